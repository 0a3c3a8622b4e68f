"""A stream's labels: their names, and the form in which `y` comes and predictions go."""

from collections import Counter
from copy import copy
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets

from .._rows.label_map import RETIRED, LabelMap
from .._rows.scores import Scores, decide
from .._rows.sparse import SparseRows
from .._saving import Component, Plain
from .._support.garbage import collector_paused
from . import Column, UserY
from .frames import column_names
from .joined import refuse_joined_tags
from .labels import as_array, check_label_count, read_matrix, read_tags, spelled, tag_lists, tidy

_SMALLEST_PROBABILITY = 1e-15


@dataclass(slots=True)
class Labels:
    on: SparseRows
    known: SparseRows | None  # None if all are
    new_names: list[str]  # for `LabelSpace.add`, once the whole batch is accepted


class LabelSpace(Component, kind="label space"):
    """Translates between the user's `y` and sets of columns. It only ever grows at the end.

    Its `form` is "matrix", "tags" or "classes". A 1-D `y` has one label for each class.
    `old_names` has the column of each name that was changed, and the `map` has the labels that were
    merged or retired. Those keep their columns, which only the users of a matrix see.
    """

    def __init__(
        self,
        form: str,
        n_labels: int = 0,
        names: list[str] | None = None,
        dtype: DTypeLike = np.int64,
        classes: np.ndarray | None = None,
    ) -> None:
        self.form, self.n_labels, self.classes = form, n_labels, classes
        self.dtype = np.dtype(dtype).str
        self.keeps_probabilities = False  # a user's trained model may give exactly 0 and 1
        self.old_names: dict[str, int] = {}
        self.map: LabelMap | None = None
        self.restore({"names": names})

    @classmethod
    def of(cls, y: UserY, classes: Column = None, *, is_whole_stream: bool = True) -> "LabelSpace":
        if tag_lists(y) is not None:
            return cls("tags", names=[])
        array = as_array(y, "y")
        if _holds_classes(array, classes):
            if classes is None:
                refuse_joined_tags(array.ravel().tolist(), "y")
                if not is_whole_stream:
                    raise ValueError(
                        "classes must be passed on the first call to partial_fit if y is 1-D."
                    )
            return cls.of_classes(array if classes is None else classes)
        if array.ndim != 2 or not array.shape[1]:
            raise ValueError(f"y must have shape (n_rows, n_labels), got {array.shape}.")
        dtype = array.dtype if array.dtype.kind in "biuf" else np.int64
        return cls("matrix", array.shape[1], column_names(y), dtype)

    @classmethod
    def of_classes(cls, values: Column) -> "LabelSpace":
        values = np.ravel(values)
        assert_all_finite(values, input_name="y")
        check_classification_targets(values)
        classes = np.unique(values)
        check_label_count(len(classes), "y")
        return cls("classes", len(classes), [str(one) for one in classes], classes=classes)

    def restore(self, state: Plain) -> None:
        super().restore(state)
        self.names: list[str] | None = state["names"]
        self._columns = {name: j for j, name in enumerate(self.names or ())}
        self._spellings = {tidy(one): one for one in self._columns if one != tidy(one) != ""}
        for name, column in self.old_names.items():
            self._spellings.setdefault(tidy(name), state["names"][column])

    def add(self, names: list[str]) -> None:
        if names:
            assert self.names is not None
            self._columns.update({name: self.n_labels + j for j, name in enumerate(names)})
            self.names.extend(names)
            self.n_labels += len(names)

    def edit(self, new_names: dict[int, str], targets: dict[int, int]) -> None:
        """Rename some columns, and merge or retire others."""
        names, old_names = self.names and list(self.names), dict(self.old_names)
        for column, name in new_names.items():
            assert names is not None
            if (holder := self._columns.get(name)) is not None:  # a label that has gone
                names[holder] = f"{name} (column {holder})"
            old_names[names[column]], names[column] = column, name
        if targets:
            moves = np.arange(self.n_labels, dtype=np.int32)
            before = moves.copy() if self.map is None else self.map.of(moves)
            moves[list(targets)] = list(targets.values())
            self.map = LabelMap(np.where(before == RETIRED, before, moves[before]))
        self.restore({"names": names, "old_names": old_names})

    def take_edits(self, other: "LabelSpace") -> None:
        self.restore({name: copy(vars(other)[name]) for name in ("names", "old_names", "map")})

    def keep_first(self, n_labels: int) -> None:
        """Take back the labels of rows that were not learned after all."""
        if self.names is not None and n_labels < self.n_labels:
            self.restore({"names": self.names[:n_labels], "n_labels": n_labels})

    def with_labels(self, names: list[str]) -> "LabelSpace":
        """Return this space, or a copy to which `names` have been added."""
        if not names:
            return self
        grown = copy(self)
        grown.restore({"names": list(self.names or ())})
        grown.add(names)
        return grown

    @property
    def is_edited(self) -> bool:
        return self.map is not None or bool(self.old_names)

    @property
    def hides_columns(self) -> bool:
        return self.map is not None and self.form == "tags"

    @property
    def shown(self) -> np.ndarray:
        """The columns of ``label_names_``."""
        return self.live if self.hides_columns else np.arange(self.n_labels)

    @property
    def live(self) -> np.ndarray:
        """The columns that have been neither merged nor retired."""
        columns = np.arange(self.n_labels)
        return columns if self.map is None else np.delete(columns, self.map.gone)

    def first_names(self, start: int, stop: int) -> list[str]:
        """Return the names that some columns had when they joined."""
        assert self.names is not None
        first = {column: name for name, column in reversed(self.old_names.items())}
        return [first.get(column, self.names[column]) for column in range(start, stop)]

    def names_of(self, columns: np.ndarray) -> np.ndarray:
        """Return the columns' names, or their classes for a 1-D `y`, or else their numbers."""
        if self.classes is not None:
            return np.asarray(self.classes[columns])
        if self.names is None:
            return columns
        return np.array([self.names[j] for j in columns.flat], object).reshape(columns.shape)

    def column_of(self, name: object) -> int | None:
        """Return the column that a name of `names_of`, or an old one, is read as, if any."""
        if self.names is not None:
            column = self._columns.get(spelled(str(name), self._columns, self._spellings))
        else:
            column = int(name) if name in range(self.n_labels) else None  # type: ignore[call-overload]
        return column if column is None or self.is_retired(column) else self._target(column)

    def live_column(self, name: str) -> int | None:
        """Return the column that is served under this name, if any."""
        column = self.column_of(name)
        if column is None or self.names is None or self.is_retired(column):
            return None
        return column if tidy(self.names[column]) == tidy(name) else None

    def is_retired(self, column: int) -> bool:
        return self._target(column) == RETIRED

    def _target(self, column: int) -> int:
        return column if self.map is None else int(self.map.of(np.array(column)))

    def encode(self, y: UserY, known: UserY = None, name: str = "y") -> Labels:
        """Read `y`, and change nothing."""
        is_plain = type(y) is np.ndarray and known is None and self.form == "matrix"
        if is_plain and self.map is None and y.ndim == 2 and y.shape[1] == self.n_labels:
            return Labels(read_matrix(y, name), None, [])
        if self.form == "classes":
            if known is not None:
                raise ValueError("known applies to labels that are on or off, but y is 1-D.")
            return self._read_classes(as_array(y, name))
        on, new_names = self._read(y, name)
        checked = None
        if isinstance(y, np.ma.MaskedArray) and y.mask.any():
            checked = self._read(~np.ma.getmaskarray(y), name)[0]
        if known is not None:
            given, more_names = self.with_labels(new_names)._read(known, "known", column_names(y))
            if len(given) != len(on):
                raise ValueError(f"known has {len(given)} rows, but y has {len(on)}.")
            if tag_lists(y) is not None:  # somebody must have checked a tag to give it
                given = SparseRows.side_by_side([given, on.where(~on.also_in(given))])
            new_names += more_names
            checked = given if checked is None else checked.where(checked.also_in(given))
        if checked is not None:
            on = on.where(on.also_in(checked))
            on.width = self.n_labels + len(new_names)
        return Labels(on, checked, new_names)

    def _read(
        self, y: UserY, name: str, names: list[str] | None = None
    ) -> tuple[SparseRows, list[str]]:
        """Read tags or a matrix. An array has the columns `names`, or else those of the stream."""
        on, new_names = self._read_columns(y, name, names)
        return on if self.map is None else self.map.fold(on), new_names

    def _read_columns(
        self, y: UserY, name: str, names: list[str] | None
    ) -> tuple[SparseRows, list[str]]:
        columns = self._columns
        if type(y) is not np.ndarray or y.ndim != 2:
            if (rows := tag_lists(y)) is not None:
                if self.names is None:
                    raise ValueError(
                        f"{name} holds tags, but the stream's labels have no names. Begin with "
                        "tags or a frame, or give from_fitted the label_names."
                    )
                return read_tags(rows, columns, name, self._spellings)
            names = column_names(y) or names
        array = as_array(y, name)
        if array.dtype.kind in "OUT" and array.shape[1:] in ((), (1,)):
            refuse_joined_tags(array.ravel().tolist(), name, columns)
            if array.ndim == 1:
                raise ValueError(
                    f"{name} has one value for each row, but the stream has several labels. Give "
                    "each row a list of its tags, and split tags that are joined in one string."
                )
        on = read_matrix(array, name)
        if names is None or self.names is None:
            shown = self.shown if self.hides_columns else None
            if on.width != (width := self.n_labels if shown is None else len(shown)):
                raise ValueError(f"{name} has {on.width} labels, but the stream has {width}.")
            if shown is not None:
                on.indices, on.width = shown.astype(np.int32)[on.indices], self.n_labels
            return on, []
        return (on, []) if names == self.names else self._by_names(on, names, name)

    def _by_names(
        self, on: SparseRows, given: list[str], name: str
    ) -> tuple[SparseRows, list[str]]:
        """Move the columns of a frame to those of the stream."""
        names = [spelled(one, self._columns, self._spellings) for one in given]
        if missing := set(self.live.tolist()).difference(map(self.column_of, names)):
            lacking = sorted(self.names_of(np.array([*missing])))
            raise ValueError(f"The columns of {name} lack labels; missing: {lacking[:10]}.")
        # A frame may have a label under both its old name and its new one.
        counts = Counter(a if a in self.old_names else b for a, b in zip(given, names, strict=True))
        if repeated := [one for one, count in counts.items() if count > 1]:
            raise ValueError(f"The columns of {name} repeat these names: {repeated[:10]}.")
        new_names = [one for one in names if one not in self._columns]
        check_label_count(self.n_labels + len(new_names), name)
        columns = self._columns | {one: self.n_labels + j for j, one in enumerate(new_names)}
        indices = np.array([columns[one] for one in names], np.int32)[on.indices]
        return SparseRows(None, indices, on.bounds, len(columns)).without_repeats(), new_names

    def _read_classes(self, y: UserY) -> Labels:
        assert self.classes is not None
        if y.ndim == 2 and y.shape[1] != 1:
            raise ValueError(f"The stream began with a 1-D y, but y has shape {y.shape}.")
        is_known, y = ~np.ma.getmaskarray(y).ravel(), np.asarray(y).ravel()
        if not is_known.all():
            raise ValueError("A 1-D y cannot be masked. Leave out the rows of unknown class.")
        columns = {one: j for j, one in enumerate(self.classes.tolist())}
        try:
            indices = np.array([columns[one] for one in y.tolist()], np.int32)
        except KeyError as error:
            refuse_joined_tags(error.args, "y", self._columns)
            raise ValueError(f"y holds {error}, which is not in {self.classes!r}.") from None
        return Labels(SparseRows(None, indices, np.arange(len(y) + 1), self.n_labels), None, [])

    def check_classes(self, classes: Column) -> None:
        if self.classes is not None and not np.array_equal(np.unique(classes), self.classes):
            raise ValueError(f"classes={classes!r} differs from the first call's {self.classes!r}.")

    def answer(self, scores: Scores, cuts: np.ndarray | None) -> UserY:
        """Return ``decode(decide(scores, cuts))``, with no detour through sets if all is dense."""
        is_dense = self.form == "matrix" and type(scores) is np.ndarray
        if is_dense and scores.shape[1] == self.n_labels and cuts is not None and len(cuts) == 1:
            return (scores > cuts).astype(self.dtype)
        return self.decode(decide(scores, cuts))

    def decode(self, labels: SparseRows) -> UserY:
        if self.classes is not None:
            if len(labels.indices) == len(labels):
                return self.classes[labels.indices]
            return self.classes[labels.toarray(self.n_labels).argmax(axis=1)]
        if self.form == "matrix":
            return labels.toarray(self.n_labels, self.dtype)
        assert self.names is not None
        tags = [self.names[j] for j in labels.indices.tolist()]
        if len(labels) == 1:  # the pause would take longer than the rest
            return [tags]
        with collector_paused():
            return [tags[start:stop] for start, stop in pairwise(labels.bounds.tolist())]

    def decode_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        if self.hides_columns:
            probabilities = probabilities[:, self.shown[self.shown < probabilities.shape[1]]]
        if self.keeps_probabilities:
            return probabilities
        if self.classes is None:
            return probabilities.clip(_SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
        probabilities = np.maximum(probabilities, 1e-300)
        return probabilities / probabilities.sum(axis=1, keepdims=True)


def _holds_classes(y: UserY, classes: Column) -> bool:
    """Tell class names from a label matrix. A lone 0/1 column is a matrix of one label."""
    if y.ndim != 2 or y.shape[1] != 1 or sparse.issparse(y):
        return bool(y.ndim == 1)
    values = set(np.ma.compressed(y).tolist())
    return not values.union(np.ravel([] if classes is None else classes)) <= {0, 1}
