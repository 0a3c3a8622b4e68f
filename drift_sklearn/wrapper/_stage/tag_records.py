"""How each tag has been doing lately, as inputs of the second stage."""

import numpy as np
from scipy.special import expit

from ..._rows.label_map import LabelMap
from ..._rows.record import Rows
from ..._rows.scores import CERTAIN
from ..._rows.sparse import SparseRows
from ..._saving import Component
from .candidates import COMPANION, COUNT, GONE, LEAD, MODEL, N_INPUTS, NAME, ONE, RATES
from .own_cuts import widened
from .weighted_sum import HALF_LIFE

RATE_HALF_LIVES = np.array([30, 300, 3000])
_RATE_PRIOR = 1.0  # positives that are added to both the seen and the expected ones
_ERROR_PRIOR = 3.0
# A tag that is still in use is missing where so many rows should have had it once in e ** 5 runs.
# Each further one lowers its odds by e, until it is seen again.
BAD_LUCK, LONG_GONE = 5.0, 7.0


class TagRecords(Component, kind="tag records"):
    """`counts` are each tag's rows. `misses` add up its probabilities since the last one."""

    _inputs: np.ndarray | None = None

    def __init__(self) -> None:
        self.counts, self.misses, self.counted_to = np.zeros(0), np.zeros(0), 0  # an entry
        self.retired = np.zeros(0, np.int64)  # also those that were merged into another
        self.forget_model()

    def forget_model(self) -> None:
        self.rates = np.zeros((2, len(RATE_HALF_LIVES), 0))  # positives seen, and expected
        self.errors = np.zeros((2, 0))  # each label's squared ones, of the model and the companion
        self._inputs = None

    def inputs(self) -> np.ndarray:
        """Return a row for each tag, and a last one for any that has not been seen."""
        if self._inputs is None:
            width = max(len(self.counts), len(self.misses), self.rates.shape[-1])
            width = max(width, self.retired.max(initial=-1) + 1) + 1
            seen, expected = widened(self.rates, width) + _RATE_PRIOR
            (own, other), counts = widened(self.errors, width), widened(self.counts, width)
            inputs = np.zeros((width, N_INPUTS), np.float32)
            inputs[:, LEAD] = (own - other) / (own + other + _ERROR_PRIOR)
            inputs[:, RATES:ONE] = np.log(seen / expected).T
            inputs[:, NAME] = 2 * (counts > 0)  # else its joining would give a row's label away
            inputs[:, COUNT] = np.log1p(counts) / 2 - 2
            inputs[:, GONE] = np.clip(widened(self.misses, width) - BAD_LUCK, 0, 20)
            inputs[self.retired, GONE], inputs[self.retired, NAME] = CERTAIN, 0
            self._inputs = inputs
        return self._inputs

    def count(self, labels: SparseRows) -> None:
        counts = labels.counts(len(self.counts))
        self.counts, self._inputs = widened(self.counts, len(counts)) + counts, None

    def relabel(self, label_map: LabelMap) -> None:
        self.retired, self._inputs = label_map.gone, None
        self.counts, self.misses, self.rates = (
            widened(one, len(label_map.targets)) for one in (self.counts, self.misses, self.rates)
        )
        for column, target in label_map.merges():
            if self.counts[column]:  # else an earlier call has merged it
                self.misses[target] = self.misses[[column, target]].min()
            for record in (self.counts, self.rates):
                record[..., target] += record[..., column]
                record[..., column] = 0

    def revive(self, labels: np.ndarray) -> np.ndarray:
        """Let those of these tags that had long gone start again as new ones, and return them."""
        labels = labels[labels < len(self.misses)]
        if len(back := labels[self.misses[labels] > LONG_GONE]):
            self.misses[back], self._inputs = 0, None
            for record in (self.counts, self.rates):
                record[..., back[back < record.shape[-1]]] = 0
        return back

    def note(self, rows: Rows) -> None:
        """Count each entry once, though it may be learned again. A correction brings a tag back."""
        if len(rows := rows.where(rows.entry >= self.counted_to)):
            self.count(rows.labels)
            self.counted_to = int(rows.entry.max()) + 1
            if rows.is_correction is not None:
                corrected = rows.labels[rows.is_correction].indices
                self.misses[corrected[corrected < len(self.misses)]] = 0

    def learn(
        self,
        rows: Rows,
        inputs: SparseRows,
        scores: np.ndarray,
        is_true: np.ndarray,
        is_current: np.ndarray,
    ) -> None:
        """Take in the candidates of rows, with their final `scores`."""
        width, self._inputs = max(inputs.width, rows.labels.indices.max(initial=0) + 1), None
        self.rates, self.errors, self.misses = (
            widened(one, width) for one in (self.rates, self.errors, self.misses)
        )
        row, true_row, weights = (
            inputs.row_of_entries(),
            rows.labels.row_of_entries(),
            rows.weights(),
        )
        steps = np.minimum(weights, 1)  # light rows hardly push out the old ones
        n_rows, current = float(steps.sum()), weights * is_current
        fading = 0.5 ** ((n_rows - steps.cumsum()) / RATE_HALF_LIVES[:, np.newaxis]) * current
        chances = expit(inputs.values[:, [MODEL, COMPANION]].T)
        self.rates *= 0.5 ** (n_rows / RATE_HALF_LIVES[:, np.newaxis])
        self.errors *= 0.5 ** (n_rows / HALF_LIFE)
        _add(self.rates[0], rows.labels, fading[:, true_row])
        _add(self.rates[1], inputs, fading[:, row] * chances[MODEL])
        _add(self.errors, inputs, current[row] * (chances - is_true) ** 2)

        last_seen = np.full(len(self.misses), -1)
        np.maximum.at(last_seen, rows.labels.indices, true_row)
        self.misses[last_seen >= 0] = 0
        missed = expit(scores) * steps[row] * (row > last_seen[inputs.indices])
        _add(self.misses[np.newaxis], inputs, missed[np.newaxis])


def _add(totals: np.ndarray, table: SparseRows, amounts: np.ndarray) -> None:
    """Add each entry's amounts to the totals of its label."""
    for total, amount in zip(totals, amounts, strict=True):
        total += np.bincount(table.indices, amount, len(total))
