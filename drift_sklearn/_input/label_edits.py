"""Checking a request to rename, merge or retire labels."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from .._rows.label_map import RETIRED
from .labels import tidy
from .space import LabelSpace

Label = str | int


class LabelEdit(NamedTuple):
    names: dict[int, str]  # the columns that get another name
    targets: dict[int, int]  # the columns that go into another one, or are RETIRED


def renaming(labels: LabelSpace, mapping: Mapping[Label, Label]) -> LabelEdit:
    if not hasattr(mapping, "items"):
        raise TypeError(f"rename_labels takes a dict, such as {{'old': 'new'}}, got {mapping!r}.")
    moves: dict[int, int | str] = {}  # to a column, or to a name that no label has
    for old, new in mapping.items():
        column = _live_column(labels, old)
        if (goal := _goal(labels, old, new)) != column and moves.setdefault(column, goal) != goal:
            raise ValueError(f"{old!r} is the same label as another of the old names.")
    if passed := [goal for goal in moves.values() if goal in moves]:
        raise ValueError(
            f"{labels.names_of(np.array(passed)).tolist()[0]!r} is both an old name and a new one. "
            "An old name goes on being read as its new one, so give each label its final name."
        )
    edit, columns = LabelEdit({}, {}), dict[str, int]()
    for column, goal in moves.items():
        if isinstance(goal, str) and columns.setdefault(goal, column) == column:
            edit.names[column] = goal
        else:
            edit.targets[column] = columns[goal] if isinstance(goal, str) else goal
    return edit


def _goal(labels: LabelSpace, old: Label, new: Label) -> int | str:
    if labels.names is None:
        return _live_column(labels, new)
    if not (isinstance(new, str) and tidy(new)):
        raise ValueError(f"The new name of {old!r} must be a text that is not empty, got {new!r}.")
    # Where both are old names of one label, an earlier call is being repeated.
    is_same = labels.column_of(old) == labels.column_of(new)
    is_done = is_same and labels.live_column(str(old)) is None
    column = labels.column_of(new) if is_done else labels.live_column(new)
    return tidy(new) if column is None else column


def retirement(labels: LabelSpace, names: Iterable[Label] | Label) -> LabelEdit:
    names = [names] if isinstance(names, str | int | np.integer) else list(names)
    columns = [_column(labels, name) for name in names]
    for name, column in zip(names, columns, strict=True):
        (now,) = labels.names_of(np.array([column])).tolist()
        if not labels.is_retired(column) and tidy(str(now)) != tidy(str(name)):
            raise ValueError(f"{name!r} is an old name of {now!r}. To retire that, give its name.")
    return LabelEdit({}, {one: RETIRED for one in columns if not labels.is_retired(one)})


def _live_column(labels: LabelSpace, name: Label) -> int:
    if labels.is_retired(column := _column(labels, name)):
        raise ValueError(f"{name!r} has been retired.")
    return column


def _column(labels: LabelSpace, name: Label) -> int:
    if labels.classes is not None:
        raise ValueError("The classes of a 1-D y cannot be renamed or retired.")
    if (column := labels.column_of(name)) is not None:
        return column
    if not labels.n_labels:
        raise ValueError(
            "This model knows no labels yet. Give it rows, or from_fitted label_names."
        )
    if labels.names is None:
        raise ValueError(
            f"{name!r} is no label. This model knows its {labels.n_labels} labels by their column "
            "numbers. For names, begin with tags or a frame, or give from_fitted the label_names."
        )
    alike = get_close_matches(str(name), labels.names_of(labels.shown).tolist(), 1)
    hint = f" Is {alike[0]!r} meant?" if alike else ""
    raise ValueError(f"{name!r} is not among the model's label_names_.{hint}")
