"""How often a challenger wins a simulated trial, when it is no better and when it is."""

from typing import NamedTuple

import numpy as np
from tables import print_sections, table

from drift_sklearn.wrapper._bet import LEVEL, Bet
from drift_sklearn.wrapper._trial import MAX_ROWS, PATIENCE

N_TAGS, N_EARLIER, N_PER_LOOK, N_TRIALS = 3, 256, 32, 300


class Case(NamedTuple):
    """Each row has three true tags. A model finds each by luck, and adds a few wrong ones.

    The challenger finds as many as it takes to lead by `gain` in micro-F1 in the long run.
    """

    n_labels: int = 20
    gain: float = 0.0
    score: float = 0.6  # the serving model's micro-F1, precision and recall
    score_before: float = 0.6  # the same before the trial
    n_wrong: float = 1.2  # the challenger's wrong tags on an ordinary row, on average
    share: float = 0.0  # of the rows that are odd
    n_added: int = 0  # the challenger's further wrong tags on an odd row
    weight: float = 1.0  # of an odd row

    def counts(self, rng, n_rows):
        """Draw the challenger's counts, the serving model's, and the rows' weights."""
        is_odd = rng.random(n_rows) < self.share
        weight = np.where(is_odd, self.weight, 1)
        odd_part = self.share * self.weight / (1 + self.share * (self.weight - 1))
        goal, all_wrong = self.score + self.gain, self.n_wrong + odd_part * self.n_added
        own = _draw(rng, n_rows, goal * (N_TAGS + all_wrong) / (2 - goal), self.n_wrong)
        own[1] += is_odd * self.n_added
        serving = _draw(rng, n_rows, N_TAGS * self.score, N_TAGS * (1 - self.score))
        return own * weight, serving * weight, weight


def _draw(rng, n_rows, n_hits, n_wrong):
    hits, wrong = rng.binomial(N_TAGS, n_hits / N_TAGS, n_rows), rng.poisson(n_wrong, n_rows)
    return np.array([hits, N_TAGS + hits + wrong])


NO_BETTER = {
    "Like the serving model": Case(),
    "Adds 10 of 20 tags to 5% of rows": Case(20, share=0.05, n_added=10),
    "Adds 40 of 50 tags to 1% of rows": Case(50, share=0.01, n_added=40),
    "Adds 60 of 100 tags to 2% of rows": Case(100, share=0.02, n_added=60),
    "Adds 60 of 100 tags to 0.2% of rows": Case(100, share=0.002, n_added=60),
    "Predicts fewer tags, after a fall in F1": Case(score=0.3, score_before=0.9, n_wrong=0.1),
    "Predicts more tags, after a rise in F1": Case(score_before=0.2, n_wrong=2.8),
    "Predicts four times as many tags": Case(score=0.3, score_before=0.3, n_wrong=10),
    "Adds 4 tags to 1% of rows, of weight 50": Case(10, share=0.01, n_added=4, weight=50),
    "Adds 4 tags to 0.2% of rows, of weight 250": Case(10, share=0.002, n_added=4, weight=250),
}
NOT_COVERED = {
    "Predicts fewer tags, and F1 is 0.05": Case(score=0.05, n_wrong=1),
    "Adds 200 of 1,000 tags to 0.2% of rows": Case(1000, share=0.002, n_added=200),
    "Adds 4 tags to 0.02% of rows, of weight 2,500": Case(10, share=2e-4, n_added=4, weight=2500),
}
BETTER = {
    "Better by 0.02, 20 labels": Case(20, 0.02),
    "Better by 0.05, 20 labels": Case(20, 0.05),
    "Better by 0.02, 100 labels": Case(100, 0.02),
    "Better by 0.05, 100 labels": Case(100, 0.05),
    "Better by 0.3 after a collapse, 100 labels": Case(100, 0.3, score=0.15),
}


def rows_to_win(case, rng):
    """Run one trial. Return the rows that the challenger needed, or 0 if it did not win."""
    bet, before = Bet(), case._replace(score=case.score_before, gain=0, n_wrong=0)
    _, serving, weight = before.counts(rng, MAX_ROWS)
    bet.allow_for_weights(weight)
    bet.allow_for(serving[:, -N_EARLIER:], weight[-N_EARLIER:], case.n_labels)
    columns = case.counts(rng, MAX_ROWS)
    for start in range(0, MAX_ROWS, N_PER_LOOK):
        own, serving, weight = (one[..., start : start + N_PER_LOOK] for one in columns)
        bet.allow_for(serving, weight, case.n_labels)
        bet.play(own, serving, PATIENCE)
        if bet.evidence * LEVEL >= 1 and np.subtract(*bet.scores) >= 0:
            return bet.n_rows
        if bet.is_lost:
            break
    return 0


def wins(case, n_trials=N_TRIALS):
    """Return the rows that each winner needed."""
    rng = np.random.default_rng(0)
    return [n_rows for _ in range(n_trials) if (n_rows := rows_to_win(case, rng))]


def level_and_power():
    rows = []
    for name, case in (NO_BETTER | NOT_COVERED | BETTER).items():
        won = wins(case)
        rows.append([name, f"{len(won) / N_TRIALS:.1%}", f"{np.median(won):,.0f}" if won else ""])
    table("Simulated challenges", ["Challenger", "Wins", "Median rows to win"], rows)


if __name__ == "__main__":
    print_sections(__doc__, level_and_power)
