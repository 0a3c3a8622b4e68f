"""Reading what another process has served."""

import numpy as np
from sklearn.utils import check_array

from .._rows.scores import CERTAIN, Scores, to_scores
from . import UserY
from .frames import column_names
from .joined import refuse_joined_tags
from .labels import tag_lists
from .space import LabelSpace


def read_served(served: UserY, n_rows: int, labels: LabelSpace) -> Scores:
    """Return the sets of labels that tags stand for, or the dense scores of probabilities."""
    if labels.classes is not None or tag_lists(served) is None:
        if np.ndim(served) == 1:
            refuse_joined_tags(served, "served", labels.names or ())
        return _read_probabilities(served, n_rows, labels)
    tags = labels.encode(served, name="served")
    if tags.new_names:
        raise ValueError(f"served holds tags that are not in label_names_: {tags.new_names[:10]}.")
    if len(tags.on) != n_rows:
        raise ValueError(f"served has {len(tags.on)} rows, but X has {n_rows}.")
    return tags.on


def _read_probabilities(served: UserY, n_rows: int, labels: LabelSpace) -> Scores:
    names, shown = column_names(served), labels.shown
    if names and labels.names and names != labels.names_of(shown[: len(names)]).tolist():
        raise ValueError("The columns of served must be in the order of label_names_.")
    probabilities = check_array(served, input_name="served")
    width = probabilities.shape[1]
    is_too_narrow = labels.names is None and width < len(shown)
    if len(probabilities) != n_rows or width > len(shown) or is_too_narrow:
        raise ValueError(f"served has shape {probabilities.shape}, not {(n_rows, len(shown))}.")
    if not 0 <= probabilities.min() <= probabilities.max() <= 1:
        raise ValueError("served must hold probabilities, from 0 to 1.")
    scores = np.full((n_rows, shown[width - 1] + 1), -CERTAIN, np.float32)
    scores[:, shown[:width]] = to_scores(probabilities)
    return scores if labels.map is None else labels.map.fold_scores(scores)
