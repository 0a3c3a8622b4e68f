"""Echo: labels that only repeat what was served.

With honest labels, a tag just above the threshold is true about as often as one just below it. So
the share of the first that people remove, and the share of the second that they add, sum to 1.
What they lack of that is the share of rows that nobody checked. This needs no belief about how
good the model is.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, kl_div, logsumexp, xlogy

from .._input.identity import label_digests
from .._input.labels import MAX_LABELS
from .._rows.record import Rows
from .._rows.scores import EVEN_ODDS, count_hits, decide
from .._saving import Component
from ..detectors._changes import split_gain
from ._threshold import NEAR

_N_BINS = 24
_MARGINS = (np.arange(_N_BINS) + 0.5) * (2 * NEAR / _N_BINS) - NEAR
_NEARNESS = 1 - (_MARGINS / NEAR) ** 2  # the curve need only hold near the threshold
_BURST = 64  # among so many rows, a label counts once in each bin
_CHANGE_EVIDENCE, _CHANGE_RATIO = 12.0, 1.7
_ENOUGH_REMOVED, _FEWEST_ROWS, _ROWS_FOR_RATES = 1500, 16, 300
_EVIDENCE_TO_BEGIN, _EVIDENCE_TO_STAY, _MOST_CHECKED = 6.0, 1.0, 0.9
_VOTE = 7.0  # a model that gives only 0 and 1 has no score nearer to 0
_NEVER = 30  # an edit that is in fewer rows than one in so many is not made at all
_STREAK = 10
_FEWEST_FOR_BLANKS, _MOST_HELD = 100, 3000
_LIKELY = EVEN_ODDS - NEAR
_BURST_OF_BLANKS = 3  # honest rows may have so many times the usual share
_PLAINLY_CHECKED = 0.82  # where the two shares sum to more, no curve need be fitted
_MODEL_ERROR = 0.04  # of the checked share, relative to it, however many rows there are
_VOTES_CHECKED, _VOTES_ERROR = 0.65, 0.25  # for votes, which drift as well as echo can change

# How often a tag is true near the threshold: the logistic curves that are tried, and their prior.
# Noise is how often even a sure tag is changed.
_GRID = np.arange(-3.6, 3, 0.07), np.r_[-2:1.4:0.12, 1.5:4:0.35], [0.001, 0.03]
_OFFSETS, _LOG_SLOPES, _NOISE = map(np.ravel, np.meshgrid(*_GRID))
_LOG_PRIOR = -0.5 * (_LOG_SLOPES**2 + ((_OFFSETS + 0.5) / 1.3) ** 2)
_OFFSETS *= np.exp(np.maximum(_LOG_SLOPES - 0.5, 0))  # a steep one can still rise anywhere
_LOGITS = _OFFSETS[:, np.newaxis] + np.exp(_LOG_SLOPES)[:, np.newaxis] * _MARGINS
# For a tag that was not served and for one that was: the chance that a check changes it.
_EDITS = _NOISE[:, np.newaxis] + (1 - 2 * _NOISE[:, np.newaxis]) * expit([_LOGITS, -_LOGITS])
_LOG_EDITS = np.log(_EDITS)


class Finding(NamedTuple):
    echo: "Echo | None"
    start: int  # the row from which on this holds


class Fit(NamedTuple):
    share: float
    error: float  # relative to the share
    evidence: float  # the log-likelihood ratio against a share of 1
    curve: int


@dataclass(eq=False)
class Echo(Component, kind="echo"):
    """In which share of rows somebody adds the missing tags, and also removes the wrong ones.

    `curve` is the offset and slope that turn a score's margin into the odds of its tag. Without
    one, a score is taken at its word. `scales` bring the errors that this foretells in line with
    the edits that were seen.
    """

    adds: float
    removes: float
    error: float
    curve: list[float] | None
    scales: np.ndarray

    def chance_of_check(self, rows: Rows, cuts: np.ndarray | None) -> np.ndarray:
        """Return the chance that each row was checked in full, given its labels."""
        (has_added, has_removed), (missing, wrong) = _edits(rows), self._expected_errors(rows, cuts)
        none_wrong = np.exp(-self.scales[1, has_added.astype(int)] * wrong)
        chance = _if_unchanged(self._chance_by_additions(rows, has_added, missing), none_wrong)
        return np.where(has_removed & (self.adds > 0), 1.0, chance)

    def fit_scales(self, rows: Rows, cuts: np.ndarray | None) -> "Echo":
        (has_added, has_removed), (missing, wrong) = _edits(rows), self._expected_errors(rows, cuts)
        has_served = rows.predicted.sizes() > 0
        self.scales[0] = _scales(np.full(len(rows), self.adds), missing, has_added, has_served)
        chance = self._chance_by_additions(rows, has_added, missing)
        self.scales[1] = _scales(chance, wrong, has_removed, has_added)
        return self

    def _chance_by_additions(
        self, rows: Rows, has_added: np.ndarray, missing: np.ndarray
    ) -> np.ndarray:
        """Return the chance of a full check, before it is known whether a tag was removed."""
        none_missing = np.exp(-self.scales[0, np.minimum(rows.predicted.sizes(), 1)] * missing)
        chance = np.where(has_added, 1, _if_unchanged(self.adds, none_missing))
        return chance * (self.removes / self.adds if self.adds else 1.0)

    def _expected_errors(self, rows: Rows, cuts: np.ndarray | None) -> np.ndarray:
        """Return -log of the chances that no tag is missing, and that none is wrong."""
        offset, slope = self.curve or (0, 1)
        margins = rows.scores.values if self.curve is None else rows.margins(cuts)
        is_likely = margins > -2
        scores = rows.scores.where(is_likely)
        is_on, p = scores.also_in(rows.predicted), expit(offset + slope * margins[is_likely])
        surprise = -np.log(np.where(is_on, p, 1 - p).clip(0.05, 1))
        places = 2 * scores.row_of_entries() + is_on
        sums = np.bincount(places, surprise, 2 * len(rows)).reshape(-1, 2)
        return np.add(sums, [0.05, 0]).T  # a tag can be missing that had no score


def echo_in_scores(
    rows: Rows, cuts: np.ndarray | None, last: Echo | None, is_raised: bool
) -> Finding:
    """Return the echo in the latest of these rows, if there is one, and where those begin.

    Where the threshold `is_raised` for precision's sake, an echo shows less and misleads more.
    """
    margin = rows.margins(cuts)
    is_near = (margin >= -NEAR) & (margin < NEAR)
    scores, margin = rows.scores.where(is_near), margin.compress(is_near)
    row, bins = scores.row_of_entries(), ((margin + NEAR) * (_N_BINS / 2 / NEAR)).astype(int)
    # A label that is never served, such as one with a constant score, has nothing to compare.
    is_served = np.isin(scores.indices, rows.predicted.indices, kind="table")
    near = np.flatnonzero((bins < _N_BINS) & is_served)
    keys = (row[near] // _BURST * MAX_LABELS + scores.indices[near]) * _N_BINS + bins[near]
    keys, places = np.divmod(np.sort(keys * len(row) + near), len(row) or 1)  # quicker than unique
    near = np.sort(places[np.diff(keys, prepend=-1) > 0])
    is_on, is_true = (scores.also_in(one)[near] for one in (rows.predicted, rows.labels))
    row, cells, is_edit = row[near], bins[near] + _N_BINS * is_on, is_on != is_true

    n_removed = np.r_[0, (is_edit & is_on).cumsum()]
    first = int(n_removed.searchsorted(n_removed[-1] - _ENOUGH_REMOVED))
    start = int(row[first]) if first else 0
    # As the model changes, additions and removals move opposite ways, so their sum is steadier.
    is_copied = last is not None and last.adds == last.removes
    is_watched = is_on | is_copied
    while (later := _last_change(row[is_watched], is_edit[is_watched], start)) > start:
        start = later
    if len(rows) - start < _FEWEST_ROWS:
        return Finding(last, start)
    is_kept = row >= start

    def counts(is_chosen: np.ndarray) -> np.ndarray:
        found = [
            np.bincount(cells[k], minlength=2 * _N_BINS) for k in (is_chosen, is_chosen & is_edit)
        ]
        return np.reshape(found, (2, 2, _N_BINS))

    everything = counts(is_kept)
    n_tags, n_edits = everything[:, :, abs(_MARGINS) < NEAR / 3].sum(axis=2)
    if last is None and not is_raised and (n_edits / (n_tags + 1)).sum() > _PLAINLY_CHECKED:
        return Finding(None, start)
    copied, kept = _fit(everything, 1.0), _fit(everything, None)
    # A mild echo does little harm, and a sharp model can look like one, so it needs more evidence.
    likely = [one for one in (copied, kept) if one.share < _MOST_CHECKED]
    evidence = max((one.evidence / (1 + one.share) for one in likely), default=0)
    if evidence < (_EVIDENCE_TO_STAY if last else _EVIDENCE_TO_BEGIN / (1 + is_raised)):
        if last is None or last.removes > _MOST_CHECKED - 0.1:
            return Finding(None, start)
        # A few rows that show no echo are no proof that a strong one has ended.
        is_over = copied.share * np.exp(-2 * copied.error) > last.removes
        return Finding(None if is_over else last, start)
    # A row with another tag added is no copy. So if a gap remains there, tags are never removed.
    n_added = rows.labels.sizes() - count_hits(rows.predicted, rows.labels)
    beside = _fit(counts(is_kept & (n_added[row] > (is_edit & ~is_on))), None)
    rows = rows[start:]
    (has_added, has_removed), has_served = _edits(rows), rows.predicted.sizes() > 0
    is_never_removed = has_removed[has_added].sum() + 1 < (has_added & has_served).sum() / _NEVER
    needed = 2.0 if last is None else 4.0 if is_copied else 0.5  # it seldom changes its form
    is_kept_likelier = beside.share < 0.5 and kept.evidence + beside.evidence > copied.evidence
    fit, adds, removes = copied, copied.share, copied.share
    if cuts is not None and (is_never_removed or is_kept_likelier or beside.evidence > needed):
        fit, adds, removes = kept, 1.0, kept.share
        mixed = _fit(everything, beside.share)
        # To take a copy for a row that lacks no tag does harm, and the other way round does little.
        if mixed.share < _MOST_CHECKED and beside.error < 0.75:
            fit, adds, removes = mixed, mixed.share, mixed.share * beside.share
    # Edits far from the threshold show checks too, which matters when there are very few.
    removes = max(removes, has_removed.sum() / max(has_served.sum(), 1))
    adds = max(adds, removes, has_added.mean())
    removes = adds if fit is copied else removes
    if has_added[has_removed].sum() + 1 < has_removed.sum() / _NEVER:
        adds = removes = 0.0  # nobody adds a tag, so a removal is no sign of a full check
    curve = [float(_OFFSETS[fit.curve]), float(np.exp(_LOG_SLOPES[fit.curve]))]
    echo = Echo(
        float(adds),
        float(removes),
        float(np.hypot(fit.error, _MODEL_ERROR)),
        curve,
        np.ones((2, 2)),
    )
    return Finding(echo.fit_scales(rows, cuts), start)


def echo_in_blanks(rows: Rows, usually_blank: float, found: Finding, last: Echo | None) -> Finding:
    """Add the evidence of rows that had a likely tag, but were served none for precision's sake.

    Few scores lie near so high a threshold. But such a row comes back blank if nobody checks it.
    With honest labels, at worst all the rows that are `usually_blank` had nothing served.
    """
    is_unserved = rows.predicted.sizes() == 0
    held = np.flatnonzero(is_unserved & (decide(rows.scores, _LIKELY).sizes() > 0))[-_MOST_HELD:]
    start, is_blank = int(held[0]) if len(held) == _MOST_HELD else 0, rows.labels.sizes()[held] == 0
    while (later := _last_change(held, is_blank, start)) > start:
        start = later
    n_rows, n_tagged = (held >= start).sum(), (~is_blank & (held >= start)).sum()
    blank = usually_blank / max(is_unserved[start:].mean(), 0.01)
    expected, fewest = n_rows * max(1 - blank, 0), n_rows * (1 - _BURST_OF_BLANKS * blank)
    evidence = kl_div(n_tagged, expected) + kl_div(n_rows - n_tagged, 1.01 * n_rows - expected)
    needed = _EVIDENCE_TO_STAY if last else _EVIDENCE_TO_BEGIN
    if n_tagged < _MOST_CHECKED * fewest and evidence > needed:
        share = float((n_tagged + 0.5) / (expected + 0.5))
        error = float(np.hypot(_MODEL_ERROR, max(n_tagged, 1) ** -0.5))
        if found.echo is None or found.echo.adds == 1 or error < found.echo.error:
            found = Finding(Echo(share, share, error, None, np.ones((2, 2))), start)
    if found.echo is None:
        return found
    echo = replace(found.echo, curve=None, scales=np.ones((2, 2)))
    return Finding(echo.fit_scales(rows[found.start :], None), found.start)


def blank_share(rows: Rows) -> float:
    """Return the share of rows without a tag, or 1 if there are too few to tell."""
    return float(np.mean(rows.labels.sizes() == 0)) if len(rows) >= _FEWEST_FOR_BLANKS else 1.0


def is_in_streak(rows: Rows) -> np.ndarray:
    """Mark edited rows that got the same labels one after another, as a short bad import does.

    In an echo they would pass for the few checked rows, and so decide all that is learned.
    """
    has_added, has_removed = _edits(rows)
    edited, found = np.flatnonzero(has_added | has_removed), np.zeros(len(rows), bool)
    digests = label_digests(rows.labels)[edited]
    streaks = (digests != np.roll(digests, 1)).cumsum()
    found[edited] = np.bincount(streaks, has_removed[edited])[streaks] >= _STREAK
    return found


def are_votes(rows: Rows) -> bool:
    """Whether the model gave only 0 and 1, so that no score lies near the threshold."""
    sizes = abs(rows.scores.values)
    return bool(len(sizes) and sizes.min() == sizes.max() >= _VOTE)


def edit_rates(rows: Rows) -> np.ndarray:
    """Return the shares of rows that had a tag added, and one removed."""
    return np.asarray(np.mean(_edits(rows), axis=1))


def echo_in_votes(
    rows: Rows, usual: np.ndarray | None, last: Echo | None
) -> tuple[Echo | None, int, np.ndarray | None]:
    """Find an echo by a sudden fall below the lowest edit rates so far. Return those as well."""
    start, edits, order = 0, _edits(rows), np.arange(len(rows))
    while (later := max(_last_change(order, one, start) for one in edits)) > start:
        start = later
    if last is None:
        usual = _lowest(usual, rows[:start])
    # A model that learns makes fewer errors too, but not from one row to the next.
    after = rows[start:] if last else rows[start : start + _ROWS_FOR_RATES]
    if usual is not None:
        seen, expected = len(after) * edit_rates(after), len(after) * usual
        adds, removes = np.minimum(seen / (expected + 1e-9), 1).tolist()
        needed = _EVIDENCE_TO_STAY if last else _EVIDENCE_TO_BEGIN
        if removes < _VOTES_CHECKED and kl_div(seen[1], expected[1]) > needed:
            adds = 1.0 if adds > _VOTES_CHECKED else adds if adds > 2 * removes else removes
            error = float(np.hypot(_VOTES_ERROR, max(seen[1], 1) ** -0.5))
            echo = Echo(adds, removes, error, [0.0, 0.0], np.ones((2, 2)))
            return echo.fit_scales(rows[start:], EVEN_ODDS), start, usual
    return None, start, _lowest(usual, rows[start:])


def _lowest(usual: np.ndarray | None, rows: Rows) -> np.ndarray | None:
    if len(rows) < _ROWS_FOR_RATES:
        return usual
    rates = edit_rates(rows[-2 * _ROWS_FOR_RATES :])
    return rates if usual is None or rates[1] < usual[1] else usual


def _last_change(row: np.ndarray, is_edit: np.ndarray, start: int) -> int:
    """Return the row after `start` from which tags are edited at another rate, or else `start`."""
    # A row's tags are checked together, so one of them speaks for all.
    chosen = np.flatnonzero((row >= start) & (np.diff(row, prepend=-1) > 0))
    n_tags, edits = len(chosen), is_edit[chosen][::-1].cumsum()
    if n_tags < 2 * _FEWEST_ROWS:
        return start
    n_after = np.arange(_FEWEST_ROWS, n_tags - _FEWEST_ROWS + 1)
    after = edits[n_after - 1]
    low, high = np.sort([after / n_after, (edits[-1] - after) / (n_tags - n_after)], axis=0)
    gains = split_gain(after, edits[-1], n_after, n_tags) * (high > _CHANGE_RATIO * low)
    return int(row[chosen[-n_after[gains.argmax()]]]) if gains.max() > _CHANGE_EVIDENCE else start


def _fit(counts: np.ndarray, removed_per_added: float | None) -> Fit:
    """Fit a share to the numbers of tags and of edits, each by side and by bin.

    It is the share of rows in which tags are added or, if `removed_per_added` is None because all
    have that done, of those in which tags are removed. Edits are taken as Poisson counts.
    """
    # A very good model leaves a gap at the threshold. The crowds beside it say little about it.
    totals = counts[0].sum(axis=0)
    central = totals[_N_BINS // 2 - 2 : _N_BINS // 2 + 2].reshape(2, 2).mean(axis=1).min()
    n_tags, n_edits = (
        counts * _NEARNESS * np.minimum(3 * max(central - 0.4, 0.01) / (totals + 1e-9), 1)
    )
    additions, removals = (_EDITS @ n_tags[:, :, np.newaxis])[:, :, 0]
    shape = _LOG_PRIOR + (_LOG_EDITS @ n_edits[:, :, np.newaxis]).sum(axis=(0, 2))
    if removed_per_added is None:
        shape, expected, seen = shape - additions, removals, n_edits[1].sum()
    else:
        expected, seen = additions + removed_per_added * removals, n_edits.sum()
    shares = np.minimum(seen / (expected + 1e-9), 1)
    likelihood = shape + xlogy(seen, shares) - shares * expected
    total = logsumexp(likelihood)
    belief, logs = np.exp(likelihood - total), np.log(shares + 1e-9)
    error = np.sqrt(belief @ (logs - belief @ logs) ** 2 + 1 / max(seen, 1))
    share, curve = float(belief @ shares), int(belief.argmax())
    # Labels that each follow a curve of their own fit badly, and the evidence is then overstated.
    factors = [1, share] if removed_per_added is None else [share, share * removed_per_added]
    rates = _EDITS[:, curve] * np.reshape(factors, (2, 1))
    misfit = (counts[1] - counts[0] * rates) ** 2 / (counts[0] * rates * (1 - rates) + 0.5)
    dispersion = max(misfit.sum() / _N_BINS, 1)
    evidence = (total - logsumexp(shape - expected)) / dispersion
    return Fit(share, float(error), float(evidence), curve)


def _edits(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Say for each row whether a tag was added, and whether one was removed."""
    hits = count_hits(rows.predicted, rows.labels)
    return rows.labels.sizes() > hits, rows.predicted.sizes() > hits


def _if_unchanged(chance: np.ndarray | float, is_right: np.ndarray) -> np.ndarray:
    """Return the chance of a check after it showed no edit, by Bayes' rule."""
    return np.asarray(1 - (1 - chance) / np.maximum(chance * is_right + 1 - chance, 1e-300))


def _scales(
    chances: np.ndarray, errors: np.ndarray, is_edited: np.ndarray, groups: np.ndarray
) -> list[float]:
    """For two groups of rows, find the factor on `errors` that foretells the edits seen."""

    def excess(log_scale: float, chosen: np.ndarray) -> float:
        expected = chances[chosen] @ -np.expm1(-np.exp(log_scale) * errors[chosen])
        return float(expected - is_edited[chosen].sum() + 2 * log_scale)  # few edits leave it at 1

    def solve(chosen: np.ndarray, low: float = -4.0, high: float = 3.0) -> float:
        if excess(low, chosen) < 0 < excess(high, chosen):
            return float(brentq(excess, low, high, (chosen,), xtol=0.01))
        return low if excess(0, chosen) > 0 else high

    return [np.exp(solve(chosen)) for chosen in (~groups, groups)]
