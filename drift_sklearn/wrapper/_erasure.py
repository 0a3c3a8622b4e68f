"""Forgetting rows: finding every part of a stream that holds them or their words."""

import warnings
from functools import partial

import numpy as np

from .._input import Column
from .._input.features import FeatureSchema
from .._input.frames import columns_of
from .._input.identity import hash_ids, read_ids
from .._rows.cells import as_words
from .._rows.columns import CATEGORIES, CODES
from .._rows.growing import Blocks
from .._rows.tables import Features
from .._support.changes import Changes
from .._text.tokens import forget_last_tokens, shortened
from ..learners._erasure import Erasure
from ..learners._foreign.traits import is_trained
from ..learners._foreign.words import steps_without_words, without_words
from ..learners._protocol import Estimator
from ._explanation import LAST_MEMORIES
from ._ids import NO_DOUBT
from ._loop import Stream


def forget(ids: Column, stream: Stream, estimator: Estimator) -> Estimator:
    """Erase rows from a stream that has caught up, and return its `estimator` without their words.

    All changes are drafted first, since other people's code runs meanwhile and may fail.
    """
    if ids is None:
        raise ValueError("forget needs the ids of the rows to forget, got None.")
    if not (ids := read_ids(ids)):
        return estimator
    log, changes = stream.log, Changes()
    erasure, (positions, entries) = Erasure(hash_ids(ids), changes), log.locate(ids)
    if not len(positions) and log.index.are_forgotten(erasure.ids) is None:
        warnings.warn(
            "The model knows none of these ids, so it has erased no row. Those rows may be too old "
            "to be stored, or may have been learned without ids or with others. It will ignore "
            "later rows with these ids.",
            UserWarning,
            stacklevel=4,
        )
    began_empty = estimator is None or not is_trained(estimator)
    given, inputs = (
        erasure.of(partial(_stored, blocks, entries), began_empty and not blocks.first)
        for blocks in (log.features, log.inputs)
    )
    estimator = without_words(estimator, given)
    _erase_models(stream, given, given if log.inputs is log.features else inputs)
    _erase_events(stream, set(map(str, ids)), given)
    _erase_examples(stream.events.schema.features, given)
    log.erase(erasure.ids, positions, entries, changes)
    if len(entries):
        changes.draft(stream).id_doubt = NO_DOUBT  # it has a row's hash
    forget_last_tokens()
    LAST_MEMORIES.pop(log, None)
    changes.commit()
    return estimator


def _stored(blocks: Blocks, entries: np.ndarray, is_gone: bool) -> Features:
    numbers = blocks.numbers()
    numbers = numbers[np.isin(numbers, entries) == is_gone]
    return blocks.take(numbers) if len(numbers) else None


def _erase_models(stream: Stream, given: Erasure, inputs: Erasure) -> None:
    servers = stream.servers()
    if (fixed := stream.server.fixed_steps) is not None:  # all servers share them
        given.changes.draft(fixed).steps = steps_without_words(fixed.steps, given)
    origins = [one.origin for one in stream.trial.challengers if one.origin is not None]
    for model in dict.fromkeys([*(one.model for one in servers), *stream.trial.models(), *origins]):
        model.learner.erase(inputs)
    for companion in {server.companion for server in servers}:
        if companion is not None and companion.features and companion.learner:
            companion.learner.erase(given.after(companion.features.check))


def _erase_events(stream: Stream, ids: set[str], given: Erasure) -> None:
    """An event outlasts its rows, so it names a word only while a remaining row has it."""
    events = [one.event for one in stream.followups()]
    words = {one.name for event in events for one in event.features if one.is_word}
    if words:
        holds = given.through(_all_texts).survey().holds_word
        words = {name for name in words if holds(str(name).rpartition(": ")[2])}
    for event in events:
        draft = given.changes.draft(event)
        draft.features = tuple(
            one for one in event.features if not one.is_word or one.name in words
        )
        draft.examples = tuple(one for one in event.examples if str(one) not in ids)


def _all_texts(X: Features) -> Features:
    if getattr(X, "ndim", 2) == 1:
        return X
    columns = (column for column in columns_of(X) if column.dtype == object)
    return [shortened(as_words(cell)) for column in columns for cell in column]


def _erase_examples(features: FeatureSchema, given: Erasure) -> None:
    """The type of a column of categories has one of them, from the first row that had any."""
    types = given.changes.draft(features).column_types = features.column_types.copy()
    columns = given.through(columns_of)
    for j, known in enumerate(types):
        if known is not None and (kind := known[0][:1]) in (CATEGORIES, CODES):
            cells = (
                [] if columns.kept is None else list(filter(None, map(as_words, columns.kept[j])))
            )
            if known[0][1] not in cells:
                types[j] = (*kind, cells[0] if cells else "0"), known[1]
