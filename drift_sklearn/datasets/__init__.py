"""Read real multi-label streams, and generate drifting ones."""

from ._arff import load_arff
from ._export import load_tags
from ._synthetic import make_drifting_stream

__all__ = ["load_arff", "load_tags", "make_drifting_stream"]
