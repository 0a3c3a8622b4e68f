"""The report that users get."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .._input.times import format_date
from .._rows.scores import f1
from ._page import render

_LABELS_PRINTED, _EVENTS_PRINTED = 5, 3


@dataclass(repr=False, eq=False)
class Report:
    """How a model is doing, as ``report()`` found it. ``print`` it, or show it in a notebook.

    Scores are micro-F1 of what was predicted before the labels were known, and None where there
    are no rows to score. They count each row by its ``sample_weight``, leave out broken labels,
    and estimate the truth where labels only repeat what was served.
    Each table is a list of dicts, which ``pandas.DataFrame`` takes.

    Attributes
    ----------
    status : {"ok", "watch", "act"}
        The verdict on how things stand now. "act" is for a loss that lasts, broken labels or a
        failed refit, and "watch" for what may become one, or cannot be judged.
    reason, advice : str
        Why, and what to do.
    precision, recall : float or None
        The share of the served labels that were right, and of the true ones that were served.
    recent_precision, recent_recall : float or None
        The same on the rows of `recent_score`.
    served_score : float or None
        The score on all `n_scored` rows that have been predicted and then labelled.
    recent_score : float or None
        The score on the last `n_recent` of those: 2,000, or half of them if that is fewer.
        Where few rows are checked, it takes enough to hold 800 checked ones.
    served_interval, recent_interval : tuple of float or None
        Their 90% intervals. These have no width while all rows are checked.
    unchecked_share : float
        The estimated share of the latest labelled rows that only repeat what was served, or that
        add to it and remove nothing.
    notes : list of str
        In what way the latest labels are not trusted, and what follows from that. Also which
        names in `threshold` no label has yet.
    estimated_score : float or None
        An estimate for the rows that wait for labels, or the last 5,000 of them. It needs 200
        scored rows. It cannot see a change in what the features mean.
    estimated_interval : tuple of float or None
        Its 90% interval.
    n_pending : int
        The rows that wait for labels.
    timeline : list of dict
        For up to 128 equal periods: the rows from "start" to "stop", their last "time", "n_rows"
        scored, their "score", "precision" and "recall", and the mean of the detector's
        "statistic".
    labels : list of dict
        For each "label": "n_true", "n_predicted" and "score" over the whole stream;
        "score_recent", "precision_recent", "recall_recent" and "rate_recent" on the recent rows;
        "score_before" and "rate_before" on up to 8,000 rows before those; the "change" in score;
        and why it needs "attention", or None. Those that do come first, then those that lost most.
    events : list of dict
        The fields of each :class:`DriftEvent`, with its "title", its "text", the "action" taken,
        whether it "is_open" and so counts towards the status, and whether its
        "examples_are_rows" rather than ids. "usual_score" is the score that a loss is measured
        from, and for an open event "latest_score" is that of the last rows since it began.

    Examples
    --------
    >>> from drift_sklearn import DriftAwareMultiLabel
    >>> from drift_sklearn.datasets import make_drifting_stream
    >>> stream = make_drifting_stream(random_state=0)
    >>> model = DriftAwareMultiLabel().fit(stream.data[:11_000], stream.target[:11_000])
    >>> _ = model.monitor(stream.data[11_000:])
    >>> report = model.report()
    >>> report.n_pending, len(report.events), round(report.estimated_score, 1)
    (1000, 2, 0.9)
    """

    status: str
    reason: str
    advice: str
    precision: float | None
    recall: float | None
    recent_precision: float | None
    recent_recall: float | None
    served_score: float | None
    served_interval: tuple[float, float] | None
    n_scored: int
    recent_score: float | None
    recent_interval: tuple[float, float] | None
    n_recent: int
    unchecked_share: float
    notes: list[str]
    estimated_score: float | None
    estimated_interval: tuple[float, float] | None
    n_pending: int
    timeline: list[dict[str, Any]]
    events: list[dict[str, Any]]
    _label_columns: dict[str, np.ndarray]
    _by_period: tuple[Any, ...]

    @cached_property
    def labels(self) -> list[dict[str, Any]]:
        return self._first_labels(None)

    def _first_labels(self, n_labels: int | None) -> list[dict[str, Any]]:
        columns = (column[:n_labels].tolist() for column in self._label_columns.values())
        return [
            {
                key: None if cell != cell else cell
                for key, cell in zip(self._label_columns, row, strict=True)
            }
            for row in zip(*columns, strict=True)
        ]

    def label_timeline(self, label: Any = None) -> list[dict[str, Any]]:
        """Return the score of a label in each period of `timeline` that had or predicted it.

        Parameters
        ----------
        label : str or int, default=None
            An entry of ``label_names_``. None gives all labels.

        Returns
        -------
        table : list of dict
            With "label", "start", "time", "n_true", "n_predicted" and "score".
        """
        names, labels, starts, counts = self._by_period
        if label is not None and label not in names:
            raise ValueError(f"{label!r} is not among the model's label_names_.")
        chosen = slice(None) if label is None else labels == names.index(label)
        times = {period["start"]: period["time"] for period in self.timeline}
        return [
            {"label": names[j], "start": start, "time": times[start], "n_true": round(true)}
            | {"n_predicted": round(guessed), "score": float(f1(hits, guessed + true))}
            for j, start, (hits, guessed, true) in zip(
                labels[chosen].tolist(),
                starts[chosen].tolist(),
                counts[chosen].tolist(),
                strict=True,
            )
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain JSON values, with dates as ISO 8601 text.

        Returns
        -------
        report : dict
            An entry for each attribute.
        """
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return _as_json(public | {"labels": self.labels})

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """Make one self-contained page, with its plots. It needs the ``plot`` extra.

        Parameters
        ----------
        path : str or path-like, default=None
            Where to write it, if anywhere.

        Returns
        -------
        html : str
            The page.
        """
        page = render(self, is_whole_page=True)
        if path is not None:
            Path(path).write_text(page, encoding="utf-8", errors="xmlcharrefreplace")
        return page

    def _repr_html_(self) -> str | None:
        try:
            return render(self, is_whole_page=False)
        except ImportError:
            return None  # a notebook then shows the text

    def __repr__(self) -> str:
        lines = [f"Status: {self.status}. {self.reason}", f"What to do: {self.advice}"]
        if self.served_score is not None:
            served = _with_interval(self.served_score, self.served_interval)
            lines.append(f"Served micro-F1, from 0 to 1: {served} on {self.n_scored:,} rows.")
        if self.recent_score is not None:
            recent = _with_interval(self.recent_score, self.recent_interval)
            lines[-1] = f"{lines[-1][:-1]}, and {recent} on the last {self.n_recent:,}."
        if self.precision is not None and self.recall is not None:
            lines.append(
                f"In all, {self.precision:.1%} of the suggested tags were right (precision), and "
                f"{self.recall:.1%} of the true tags were found (recall)."
            )
        lines += [note for note in self.notes if note != self.reason]
        lines.append(f"Rows waiting for labels: {self.n_pending:,}.")
        if self.estimated_score is not None:
            estimate = _with_interval(self.estimated_score, self.estimated_interval)
            lines[-1] += f" Their estimated micro-F1 is {estimate}."
        if labels := [row for row in self._first_labels(_LABELS_PRINTED) if row["attention"]]:
            lines.append("Tags that need attention:")
            lines += [f"- {named(row['label'])} {row['attention']}." for row in labels]
        events = sorted(self.events, key=lambda event: event["is_open"])[::-1]
        lines.append(f"Events: {len(events):,}.")
        if len(events) > _EVENTS_PRINTED:
            lines[-1] += " The open ones come first, and then the latest:"
        return "\n".join(lines + [_in_short(event) for event in events[:_EVENTS_PRINTED]])


def named(label: object) -> str:
    return f"The tag {label!r}" if isinstance(label, str) else f"Label {label}"


def when(event: dict[str, Any]) -> str:
    """Return the date, or else the row, at which an event's change began."""
    has_start = event["start"] is not None
    row, time = (
        (event["start"], event["start_time"]) if has_start else (event["index"], event["time"])
    )
    return f"row {row:,}" if time is None else format_date(time)


def _in_short(event: dict[str, Any]) -> str:
    is_over = event["severity"] != "ok" and not event["is_open"]
    text = f"- {when(event)} ({event['severity']}{', past' * is_over}): {event['title']}."
    if event["is_open"] and event["examples"]:
        kind = "rows" if event["examples_are_rows"] else "ids"
        text += f" See {kind} {', '.join(map(str, event['examples']))}."
    return text


def _with_interval(score: float, interval: tuple[float, float] | None) -> str:
    low, high = interval or (score, score)
    return f"{score:.3f}" + f" ({low:.3f} to {high:.3f})" * (low < high)


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, datetime):
        return value.isoformat()
    return value.item() if isinstance(value, np.generic) else value
