"""Renaming, merging and retiring labels in every part of a stream, as if it had always been so."""

from dataclasses import replace

import numpy as np

from .._input.label_edits import Label, LabelEdit
from .._rows.label_map import LabelMap
from .._support.interrupts import DeferredInterrupt
from ..detectors import Change
from ..learners._mapped import mapped
from ._events import Followup
from ._log import ROWS_KEPT
from ._loop import Stream

NewNames = dict[Label, str | None]  # None for a label that is merged into another, or retired


def edit_labels(stream: Stream, edit: LabelEdit) -> None:
    labels, names = stream.events.schema.labels, {**edit.names, **dict.fromkeys(edit.targets)}
    old_names = labels.names_of(np.array([*names], int)).tolist()
    with DeferredInterrupt():
        stream.catch_up()
        stream.events.up_to_date()
        for followup in stream.followups():
            _rename_in(followup, dict(zip(old_names, names.values(), strict=True)))
        labels.edit(*edit)
        stream.follow_names(range(labels.n_labels))
        if edit.targets and labels.map is not None:
            relabel(stream, labels.map)


def relabel(stream: Stream, label_map: LabelMap) -> None:
    stream.log.relabel(label_map)
    for server in stream.servers():
        server.relabel(label_map)
    for model in stream.trial.models():
        model.learner = mapped(model.learner, label_map)
    stream.events.upkeep.doubt(0)
    stream.watch.forget_model()
    stream.watch.start_over(stream.log.latest(ROWS_KEPT), stream.server)
    stream.schedule.forget_model()
    stream.server.hold_precision(stream.log)


def _rename_in(followup: Followup, names: NewNames) -> None:
    """A share of a label that has gone is not true of any other, so it is left out."""
    claimed = [_renamed(one, names) for one in followup.claimed]
    for side in followup.sides:
        side.shares = [share for share, one in zip(side.shares, claimed, strict=False) if one]
    followup.claimed = tuple(filter(None, claimed))
    changes = (_renamed(one, names) for one in followup.event.changes)
    followup.event.changes = tuple(filter(None, changes))


def _renamed(change: Change, names: NewNames) -> Change | None:
    labels = tuple(names.get(label, label) for label in change.labels)
    return None if None in labels else replace(change, labels=labels)
