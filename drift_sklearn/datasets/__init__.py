"""Read real multi-label streams, and generate drifting ones."""

from ._arff import load_arff
from ._synthetic import make_drifting_stream

__all__ = ["load_arff", "make_drifting_stream"]
