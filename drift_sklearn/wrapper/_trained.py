"""Finding out which labels a model has been trained on."""

from typing import Any

import numpy as np
from scipy import sparse

from .._input.labels import as_array, tag_lists
from .._input.space import LabelSpace
from .._rows.tables import take
from ..learners._foreign.answers import own_copy
from ..learners._foreign.traits import is_native


def labels_of(trained: Any, X: Any, y: Any, names: Any) -> tuple[LabelSpace, int]:
    """Return the labels of a stream that goes on from a model, and how many of them it knows.

    `X` holds checked rows to try the model on. `y` and `names` may be None.
    """
    if is_native(trained):
        own = trained._schema.labels
        space = LabelSpace(
            own.form, own.n_labels, own.names and list(own.names), own.dtype, own.classes
        )
        if space.names is None and y is not None and tag_lists(y) is None:
            names = names or LabelSpace.of(y).names
        return space if names is None else _named(
            space.n_labels, space.dtype, y, names
        ), own.n_labels
    answer = trained.predict(own_copy(take(X, slice(2))))
    answer = answer.toarray() if sparse.issparse(answer) else np.asarray(answer)
    is_one_label = y is not None and tag_lists(y) is None and as_array(y, "y").shape[1:] == (1,)
    if answer.ndim == 1 and not (is_one_label and LabelSpace.of(y).form == "matrix"):
        if y is not None and LabelSpace.of(y).form != "classes":
            raise ValueError(
                f"This {type(trained).__name__} was trained on one class for each row, but y has "
                "several labels. Pass an unfitted one, or call fit."
            )
        classes = getattr(trained, "classes_", y)
        if classes is None:
            raise ValueError("The model has no classes_, so from_fitted needs its history in y.")
        space = LabelSpace.of_classes(classes)
        return space, space.n_labels
    width = answer.shape[1] if answer.ndim == 2 else 1
    return _named(width, answer.dtype if answer.dtype.kind in "biuf" else np.int64, y, names), width


def _named(width: int, dtype: Any, y: Any, names: Any) -> LabelSpace:
    given = None if y is None else LabelSpace.of(y)
    if names is not None:
        names = [str(name) for name in names]
        if len(names) != width or len(set(names)) != width:
            raise ValueError(
                f"label_names must give the model's {width} labels {width} distinct names."
            )
    elif given is not None and given.form == "tags":
        names = sorted(given.encode(y).new_names)  # the order of scikit-learn's MultiLabelBinarizer
        if len(names) != width:
            raise ValueError(
                f"The model predicts {width} labels, but y holds {len(names)} tags. Give "
                "from_fitted the label_names of the model's columns."
            )
    elif given is not None:
        if given.n_labels < width:
            raise ValueError(f"The model predicts {width} labels, but y has {given.n_labels}.")
        return given
    if given is None:
        return LabelSpace("matrix", width, names, dtype)
    return LabelSpace(given.form, width, names, given.dtype)
