"""Taking the words that only forgotten rows had out of other people's fitted estimators.

A placeholder takes each word's column, so nothing is refitted. No estimator is changed: those on
the way to the word are copied, and share all else with their originals.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from copy import copy, deepcopy
from functools import partial
from itertools import chain

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from ..._input.frames import as_sequence, column_names, columns_of
from ..._rows.cells import as_words
from ..._rows.tables import Features, as_frame, is_frame, select_columns, take
from ..._saving import Plain
from ..._support.log import logger
from .._classifier import StreamClassifier
from .._erasure import Erasure
from .._protocol import Estimator
from .answers import own_copy, transformed
from .steps import GrowingOneHot, Steps

_LATEST_TEXTS = 200  # a vectorizer's common terms are found in these, however it makes them
_METHODS = "fit", "partial_fit", "predict", "transform"


def erase_words(owner: object, erasure: Erasure) -> None:
    """Draft the removal from all the estimators among the attributes of `owner`."""
    vars(erasure.changes.draft(owner)).update(_changed_items(vars(owner), erasure))


def without_words(value: Estimator, erasure: Erasure) -> Estimator:
    """Return an estimator or a container of them, as it is if it has no such word."""
    if type(value) is dict:
        return value | changed if (changed := _changed_items(value, erasure)) else value
    if type(value) in (list, tuple):
        changed = _changed_items(dict(enumerate(value)), erasure)
        return type(value)((dict(enumerate(value)) | changed).values()) if changed else value
    if not _is_estimator(value):
        return value
    if id(value) not in erasure.copies:
        erasure.copies[id(value)] = value, value  # it may refer to itself
        erasure.copies[id(value)] = value, _copy_without_words(value, erasure)
    return erasure.copies[id(value)][1]


def steps_without_words(steps: Steps, erasure: Erasure) -> Steps:
    """Do the same for steps whose output a learner reads, by the names that it has learned."""
    found, renamed = _steps(steps, erasure)
    return _unchanged(steps) if renamed else found


def _steps(steps: Steps, erasure: Erasure) -> tuple[Steps, dict[str, str]]:
    """A step that gives a frame may name columns after the words, so return the new names too."""
    found = []
    for name, step in steps:
        found.append((name, new := without_words(step, erasure)))
        if hasattr(step, "transform"):
            given, erasure = erasure, erasure.after(partial(_output, step))
            if new is not step and (old := column_names(erasure.gone)) is not None:
                names = zip(old, column_names(_output(new, _one_row(given))) or (), strict=True)
                erasure.renamed = erasure.renamed | dict(one for one in names if one[0] != one[1])
    return found, erasure.renamed


def _one_row(erasure: Erasure) -> Features:
    """Return a row as the changed steps before would give it."""
    X = take(erasure.gone if erasure.kept is None else erasure.kept, slice(1))
    if erasure.renamed and is_frame(X):
        frame = as_frame(X)
        return frame.rename(
            {key: erasure.renamed.get(key, key) for key in frame.columns}
        ).to_native()
    return X


def _output(step: Estimator, X: Features) -> Features:
    return transformed(step, own_copy(X))


def _unchanged(value: Estimator) -> Estimator:
    logger.warning(
        "A pipeline keeps a word of the forgotten rows, since it names a column that a later step "
        "insists on. Without set_output, it would not."
    )
    return value


def _is_estimator(value: object) -> bool:
    return hasattr(value, "__dict__") and any(hasattr(type(value), name) for name in _METHODS)


def _changed_items(items: Mapping[Estimator, Estimator], erasure: Erasure) -> Plain:
    found = ((key, one, without_words(one, erasure)) for key, one in items.items())
    return {key: new for key, old, new in found if new is not old}


def _with(estimator: Estimator, attributes: Plain) -> Estimator:
    if not attributes:
        return estimator
    twin = object.__new__(type(estimator))  # `copy` would go through its way of being saved
    vars(twin).update(vars(estimator) | attributes)
    return twin


def _copy_without_words(estimator: Estimator, erasure: Erasure) -> Estimator:
    if isinstance(estimator, StreamClassifier) and estimator.__sklearn_is_fitted__():
        twin = deepcopy(estimator)
        if hasattr(twin._learner, "erase"):  # a wrapper has its own rows
            twin._learner.erase(erasure.after(twin._schema.features.check))
        return _with(twin, _changed_items(twin.get_params(deep=False), erasure))
    if isinstance(estimator, Pipeline):
        return _pipeline(estimator, erasure)
    if hasattr(type(estimator), "model_to_string"):
        return _booster(estimator, erasure)
    if not erasure.renamed.keys().isdisjoint(names := vars(estimator).get("feature_names_in_", ())):
        names = np.array([erasure.renamed.get(name, name) for name in names], object)
        estimator = _with(estimator, {"feature_names_in_": names})
    if isinstance(estimator, ColumnTransformer):
        for _, part, columns in getattr(estimator, "transformers_", estimator.transformers):
            without_words(part, erasure.through(partial(_chosen, columns)))
    for kinds, name, change in _HOLDERS:
        if isinstance(estimator, kinds):
            has_words = name in vars(estimator) and erasure.gone is not None
            return _with(estimator, change(estimator, erasure) if has_words else {})
    return _with(estimator, _changed_items(vars(estimator), erasure))


def _chosen(columns: object, X: Features) -> Features:
    return select_columns(X, columns(X) if callable(columns) else columns)


def _pipeline(pipeline: Pipeline, erasure: Erasure) -> Pipeline:
    steps, renamed = _steps(pipeline.steps, erasure)
    if all(new is old for (_, new), (_, old) in zip(steps, pipeline.steps, strict=True)):
        return pipeline
    twin = _with(pipeline, {"steps": steps})
    if renamed and not erasure.renamed:  # else the pipeline around it is tried
        try:
            (twin.predict if hasattr(twin, "predict") else twin.transform)(
                own_copy(_one_row(erasure))
            )
        except ValueError:  # XGBoost has the names in its own format
            return _unchanged(pipeline)
    return twin


def _placeholder(column: int) -> str:
    return f"[forgotten {column}]"


def _renamed(columns: dict[str, int], words: set[str]) -> dict[str, int]:
    """Its order would give a hint of each word, so the placeholders come last."""
    kept = {word: j for word, j in columns.items() if word not in words}
    return kept | {
        _placeholder(j): j for j in sorted(columns[one] for one in words & columns.keys())
    }


def _vectorizer(vectorizer: CountVectorizer, erasure: Erasure) -> Plain:
    if vectorizer.vocabulary is not None:  # the user's own list
        return {}
    analyze, vocabulary = vectorizer.build_analyzer(), vectorizer.vocabulary_
    texts = erasure.through(lambda X: list(as_sequence(X)))
    n_holders = Counter(chain.from_iterable(set(analyze(text)) for text in texts.gone))
    words, kept = n_holders.keys() & vocabulary.keys(), texts.kept or []
    if words:
        for text in chain(kept[-_LATEST_TEXTS:], take(kept, texts.survey().witnesses)):
            words.difference_update(analyze(text))
    # A few rows lack even common words, so then the vectorizer's own counts have a say.
    if len(kept) < _LATEST_TEXTS and (idf := getattr(vectorizer, "idf_", None)) is not None:
        counts = 2 * np.exp(idf.max() - idf) - 1  # of rows, if the rarest word was in one
        words = {one for one in words if erasure.explains(counts[vocabulary[one]], n_holders[one])}
    return {"vocabulary_": _renamed(vocabulary, words)} if words else {}


def _dict_vectorizer(vectorizer: DictVectorizer, erasure: Erasure) -> Plain:
    names = erasure.through(lambda X: clone(vectorizer).fit(X).vocabulary_.keys())
    if not (words := (names.gone & vectorizer.vocabulary_.keys()) - set(names.kept or ())):
        return {}
    vocabulary = _renamed(vectorizer.vocabulary_, words)
    return {
        "vocabulary_": vocabulary,
        "feature_names_": sorted(vocabulary, key=vocabulary.__getitem__),
    }


def _own_cells(erasure: Erasure, spell: Callable[[object], str] = as_words) -> set[str]:
    """Return what only forgotten rows have, in whichever column."""
    cells = erasure.through(lambda X: {*map(spell, chain(*(set(one) for one in columns_of(X))))})
    return set(cells.gone or ()) - set(cells.kept or ()) - {"", spell(None), spell(np.nan)}


def _hidden(categories: Iterable[object], cells: set[str]) -> list[object]:
    """Numbers must stay in order, so one gives way to a number just above the one before it."""
    found: list[object] = []
    for j, one in enumerate(categories):
        if as_words(one) in cells:
            last = found[-1] if found else -np.finfo(np.float32).max
            one = _placeholder(j) if isinstance(one, str) else np.nextafter(float(last), np.inf)  # type: ignore[arg-type]
        found.append(one)
    return found


def _encoder(encoder: OneHotEncoder, erasure: Erasure) -> Plain:
    cells = _own_cells(erasure) if isinstance(encoder.categories, str) else set()
    found = list(encoder.categories_)
    for j, old in enumerate(found):
        if not cells.isdisjoint(map(as_words, old.tolist())):
            found[j] = np.array(
                _hidden(old.tolist(), cells), float if old.dtype.kind in "fiu" else object
            )
    is_changed = any(new is not old for new, old in zip(found, encoder.categories_, strict=True))
    return {"categories_": found} if is_changed else {}


def _growing_encoder(encoder: GrowingOneHot, erasure: Erasure) -> Plain:
    cells = _own_cells(erasure, str)
    return {"places_": [_renamed(places, cells) for places in encoder.places_]}


def _booster(booster: Estimator, erasure: Erasure) -> Estimator:
    """LightGBM's lists the categories of the frame that it was trained on."""
    if not (old := getattr(booster, "pandas_categorical", None)):
        return booster
    cells = _own_cells(erasure)
    if (found := [_hidden(categories, cells) for categories in old]) != old:
        booster = copy(booster)
        booster.pandas_categorical = found
    return booster


# Kinds of transformer, the attribute that a fitted one has, and what gives its new attributes.
_HOLDERS = (
    (CountVectorizer, "vocabulary_", _vectorizer),
    (DictVectorizer, "vocabulary_", _dict_vectorizer),
    (OneHotEncoder | OrdinalEncoder | TargetEncoder, "categories_", _encoder),
    (GrowingOneHot, "places_", _growing_encoder),
)
