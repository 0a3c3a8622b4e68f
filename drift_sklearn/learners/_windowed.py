"""`partial_fit` for estimators that only have `fit`."""

import numpy as np

from .._input.features import InputRules
from .._rows.record import Rows
from .._rows.scores import FLOOR, Scores
from .._rows.tables import Features
from .._saving import Plain
from .._support.parameters import Seed, check_flag, check_integer, check_real, check_seed
from ._classifier import StreamClassifier
from ._erasure import Erasure
from ._foreign.static import MIN_ROWS, StaticLearner
from ._foreign.traits import check_classifier, foreign_rules, seeded_clone
from ._foreign.words import without_words
from ._protocol import Estimator, Learner, Task, try_scores


class WindowedClassifier(StreamClassifier):
    """Give ``partial_fit`` to any classifier, by refitting it on a window of recent rows.

    A refit on n rows waits for ``refit_fraction * n`` new ones, so the total cost is linear in
    the length of the stream. A label that is constant in the window, or too rare for the
    estimator, is predicted by its frequency. So is every label until there are enough rows to fit.

    Parameters
    ----------
    estimator : estimator
        A classifier or Pipeline with ``fit``. One that cannot take a label matrix is cloned
        for each label.
    window_size : int, default=2000
        How many of the latest rows are kept, at least 10.
    refit_fraction : float, default=0.25
        New rows needed for a refit, as a share of the rows in the last one.
    frozen : bool, default=False
        Stop refitting once the window has filled. Under
        :class:`~drift_sklearn.DriftAwareMultiLabel` the model then changes only on drift.
    random_state : int, RandomState instance or None, default=None
        Seeds `estimator` if that is unseeded.

    Attributes
    ----------
    estimator_ : estimator or None
        The latest fit, on the labels that varied in its window.
    n_refits_ : int
        Number of fits so far.
    n_samples_seen_ : int
        Rows received.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from drift_sklearn.learners import WindowedClassifier
    >>> model = WindowedClassifier(DecisionTreeClassifier(), window_size=20)
    >>> for _ in range(30):
    ...     _ = model.partial_fit([[0.0], [1.0]], [[1, 0], [0, 1]])
    >>> model.predict([[1.0]])
    array([[0, 1]])
    """

    _constraints = {
        "estimator": (check_classifier,),
        "window_size": (check_integer, MIN_ROWS),
        "refit_fraction": (check_real, 0),
        "frozen": (check_flag,),
        "random_state": (check_seed,),
    }

    def __init__(
        self,
        estimator: Estimator,
        *,
        window_size: int = 2000,
        refit_fraction: float = 0.25,
        frozen: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.window_size = window_size
        self.refit_fraction = refit_fraction
        self.frozen = frozen
        self.random_state = random_state

    @property
    def estimator_(self) -> Estimator:
        return self._fitted()._learner.model.estimator

    @property
    def n_refits_(self) -> int:
        return int(self._fitted()._learner.n_refits)

    def _has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def _input_rules(self) -> InputRules:
        return foreign_rules(self.estimator)

    def _learner_for(self, task: Task) -> "WindowedLearner":
        return WindowedLearner(self, task)


class WindowedLearner(Learner, kind="windowed learner"):
    """A window of rows, and a static model that is fitted on it now and then."""

    may_fail = True

    def __init__(self, template: WindowedClassifier, task: Task) -> None:
        super().__init__(template, task)
        self.model = StaticLearner(seeded_clone(template.estimator, template.random_state), task)
        if self.model.is_frozen:
            self.model.go_on_from(self.model.template, task.n_labels)
        self.window: list[Rows] = []  # blocks, of which the oldest may reach too far back
        self.n_new = self.n_refits = self._n_rows = 0

    def fixed_parts(self) -> list[object]:
        return [self.template, *self.model.fixed_parts(), *self.window]

    def erase(self, erasure: Erasure) -> None:
        draft = erasure.changes.draft(self)
        draft.template = without_words(self.template, erasure)
        if self.window:
            window = self._latest(self.window)
            erasure, draft.window = erasure.with_rows(window), erasure.remaining([window])
            draft._n_rows = sum(map(len, draft.window))
        self.model.erase(erasure)

    def grow(self, n_labels: int) -> None:
        super().grow(n_labels)
        self.model.grow(n_labels)

    def accept(self, rows: Rows) -> None:
        self.model.accept(rows)

    def scores(self, X: Features, floor: float = FLOOR) -> Scores:
        return self.model.scores(X, floor)

    def probabilities(self, X: Features) -> np.ndarray:
        return self.model.probabilities(X)

    def test_then_learn(self, rows: Rows, batch_size: int) -> Scores | None:
        if len(rows) > batch_size:
            return super().test_then_learn(rows, batch_size)
        scores = try_scores(self, rows.X)
        # Rows that the model cannot read may join the window only if a new fit can.
        self._take(rows, must_refit=scores is None)
        return scores

    def learn(self, rows: Rows) -> None:
        self.test_then_learn(rows, len(rows))

    def learn_history(self, rows: Rows, batch_size: int = 0) -> None:
        self._take(rows, must_refit=True)

    def _take(self, rows: Rows, must_refit: bool) -> None:
        size, n_fitted = self.template.window_size, self.model.n_fitted
        window = [*self.window, rows[-size:].copy_to_fit()]
        n_rows = self._n_rows + len(window[-1])
        has_filled = n_fitted < size <= n_rows
        is_due = has_filled or self.n_new + len(rows) >= self.template.refit_fraction * n_fitted
        is_fixed = self.model.is_frozen or (self.template.frozen and n_fitted == size)
        refits = (is_due or must_refit or n_fitted < MIN_ROWS) and not is_fixed
        if refits or n_rows > 2 * size:
            window = [self._latest(window)]
            n_rows = len(window[0])
        if refits:
            self.model.fit(window[0], may_drop=True)
            self.n_refits += self.model.estimator is not None
        self.window, self._n_rows = window, n_rows
        self.n_new = 0 if refits else self.n_new + len(rows)
        self.n_seen += len(rows)

    def _latest(self, blocks: list[Rows]) -> Rows:
        """Join blocks into one window. A correction replaces the earlier row of its id."""
        rows = Rows.join(blocks)
        if rows.id is not None:
            is_kept = rows.id == 0
            is_kept[-1 - np.unique(rows.id[::-1], return_index=True)[1]] = True
            rows = rows.where(is_kept)
        return rows[-self.template.window_size :]

    def state(self) -> Plain:
        window = [self._latest(self.window)] if self.window else []
        return super().state() | {"window": window}

    def restore(self, state: Plain) -> None:
        super().restore(state)
        self._n_rows = sum(map(len, self.window))
