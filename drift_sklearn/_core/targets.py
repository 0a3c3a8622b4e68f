"""The form of a stream's `y`, fixed by its first batch."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets

from .columns import check_same_columns, column_names
from .labels import as_label_array, check_label_count, check_label_matrix

_SMALLEST_PROBABILITY = 1e-15


class TargetSchema:
    """Translates between the user's `y` and a uint8 label matrix.

    A 1-D `y` becomes one label per class, of which the best is predicted.
    """

    def __init__(self, y: Any, classes: Any, *, is_whole_stream: bool) -> None:
        array = _as_array(y)
        self.is_single_label = _holds_classes(array, classes)
        self.names: list[str] | None = None
        if self.is_single_label:
            self.classes = _classes_of(array, classes, is_whole_stream)
            self.names = [str(name) for name in self.classes]
        else:
            n_labels = check_label_matrix(array[:1] if array.ndim == 2 else array, "y").shape[1]
            dtype = array.dtype if array.dtype.kind in "biuf" else np.int64
            # The one shape that suits both the ranking scorers and cross_val_predict.
            self.classes = np.tile(np.array([0, 1], dtype), (n_labels, 1))
            self.names = column_names(y)
        self.n_labels = len(self.classes)

    def encode(self, y: Any, classes: Any = None) -> np.ndarray:
        array = _as_array(y)
        if self.is_single_label:
            return self._one_hot(array, classes)
        check_same_columns(y, self.names, "y")
        labels = check_label_matrix(array, "y")
        if labels.shape[1] != self.n_labels:
            raise ValueError(
                f"y has {labels.shape[1]} labels, but the stream began with {self.n_labels}."
            )
        return labels

    def decode(self, labels: np.ndarray) -> np.ndarray:
        if self.is_single_label:
            return self.classes[labels.argmax(axis=1)]
        return labels.astype(self.classes.dtype)

    def decode_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        if not self.is_single_label:
            return probabilities.clip(_SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
        probabilities = np.maximum(probabilities, 1e-300)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def _one_hot(self, y: Any, classes: Any) -> np.ndarray:
        if classes is not None and not np.array_equal(np.unique(classes), self.classes):
            raise ValueError(f"classes={classes!r} differs from the first call's {self.classes!r}.")
        if y.ndim == 2 and y.shape[1] != 1:
            raise ValueError(f"The stream began with a 1-D y, but y has shape {y.shape}.")
        labels = y.reshape(-1, 1) == self.classes
        if not (known := labels.any(axis=1)).all():
            raise ValueError(f"y holds {y[~known][0]!r}, which is not in {self.classes!r}.")
        return labels.view(np.uint8)


def best_label(scores: np.ndarray) -> np.ndarray:
    """Turn on the highest-scoring label of each row, and no other."""
    return (scores.argmax(axis=1)[:, np.newaxis] == np.arange(scores.shape[1])).view(np.uint8)


def _as_array(y: Any) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    array = as_label_array(y, "y")
    return array if isinstance(array, np.ndarray) else array.tocsr()


def _holds_classes(y: Any, classes: Any) -> bool:
    """Tell class names from a label matrix. A lone 0/1 column is a matrix of one label."""
    if y.ndim != 2 or y.shape[1] != 1 or sparse.issparse(y):
        return bool(y.ndim == 1)
    return not set(y.ravel().tolist()).union(np.ravel([] if classes is None else classes)) <= {0, 1}


def _classes_of(y: np.ndarray, classes: Any, is_whole_stream: bool) -> np.ndarray:
    if classes is None and not is_whole_stream:
        raise ValueError("classes must be passed on the first call to partial_fit if y is 1-D.")
    values = np.ravel(y if classes is None else classes)
    assert_all_finite(values, input_name="y")
    check_classification_targets(values)
    unique = np.unique(values)
    check_label_count(len(unique), "y")
    return unique
