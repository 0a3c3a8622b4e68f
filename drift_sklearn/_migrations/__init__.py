"""Loading models of older saved formats. Nothing else knows those formats.

A migration turns one format's plain state into the next one's, so they chain. An estimator inside
another is loaded first. It is left as it is, and so are the few parts that a migration makes with
today's classes: rows, empty parts, and the counts that format 1's detectors lacked.
"""

import sys

from .._saving import MIGRATIONS
from . import _from_1, _from_2, _old_hashes  # noqa: F401  (the last registers its kinds)
from ._old_modules import OldModules

MIGRATIONS.update({1: _from_1.migrate, 2: _from_2.migrate})
sys.meta_path.append(OldModules())
