"""Checking what users pass, and answering in the same form."""

from typing import Any

# These come from many libraries that need not be installed, so they have no common type.
UserX = Any  # an array, a sparse matrix, a frame, or a sequence of texts
UserY = Any  # a 0/1 matrix or frame, lists of tags, or classes
Column = Any  # one id, time or weight for each row
