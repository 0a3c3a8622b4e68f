"""MEKA and Mulan data sets."""

import bz2
import gzip
import re
import zlib
from io import TextIOWrapper
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from ._arff_syntax import Attribute, Table, parse

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_SUFFIXES = re.compile(r"(\.arff)?(\.gz|\.bz2)?$", re.I)
_PART = re.compile(r"[-_.](train|test)\d*$", re.I)
_LABEL_COUNT = re.compile(r"(?<![\w-])-C\s+([+-]?\d+)")
_TRUTH = {"0": 0.0, "1": 1.0, "0.0": 0.0, "1.0": 1.0, "false": 0.0, "true": 1.0}


def load_arff(path: str | PathLike[str], *, labels: int | str | PathLike[str] | None = None) -> Any:
    """Load a multi-label ARFF file, in the file's row and column order.

    Parameters
    ----------
    path : str or path-like
        A dense or sparse ARFF file in UTF-8. It is decompressed if it ends in ``.gz`` or
        ``.bz2``.
    labels : int, str or path-like, default=None
        Which attributes are labels: ``n`` for the first n, ``-n`` for the last n, or the path
        of a Mulan XML file. With None the file has to say so itself, through MEKA's ``-C``
        in its relation name or an XML file beside it that has its name, with or without
        ``-train`` or ``-test``.

    Returns
    -------
    dataset : :class:`~sklearn.utils.Bunch`
        ``data`` of shape (n_rows, n_features), a CSR matrix if the file is sparse;
        ``target``, a 0/1 array of shape (n_rows, n_labels); ``feature_names`` and
        ``target_names``. A nominal feature becomes one column per value, named
        ``name=value``, unless its values are 0 and 1. A ``?`` becomes NaN in ``data``, and
        makes ``target`` a masked array. ``time`` holds the first date attribute, and
        ``sample_weight`` the rows' weights; each is None if the file has none.

    Raises
    ------
    ValueError
        If the file is malformed, or nothing says which attributes are labels.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from drift_sklearn.datasets import load_arff
    >>> lines = ["@relation 'mail: -C 2'", "@attribute urgent {0,1}", "@attribute spam {0,1}",
    ...          "@attribute length numeric", "@data", "1,0,120", "0,1,35"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "mail.arff")
    ...     _ = path.write_text("\\n".join(lines))
    ...     mail = load_arff(path)
    >>> mail.target_names, mail.data.tolist()
    (['urgent', 'spam'], [[120.0], [35.0]])
    """
    if isinstance(labels, bool) or not isinstance(labels, Integral | str | PathLike | None):
        raise TypeError(f"labels must be a signed count or the path of an XML file: {labels!r}.")
    path = Path(path)
    with path.open("rb") as raw:
        try:
            return _load(path, raw, labels)
        except (ValueError, OSError, EOFError, zlib.error, ElementTree.ParseError) as error:
            raise ValueError(f"Cannot load {path}: {error}") from error


def _load(path: Path, raw: Any, labels: Any) -> Bunch:
    opener = _OPENERS.get(path.suffix.lower(), lambda file: file)
    with TextIOWrapper(opener(raw), encoding="utf-8-sig") as lines:
        relation, attributes, table, weights = parse(lines)
    names = [attribute.name for attribute in attributes]
    label_columns = _label_columns(path, relation, names, labels)
    others = sorted(set(range(len(names))) - set(label_columns))
    dates = [j for j in others if attributes[j].kind == "date"][:1]
    if others == dates:
        raise ValueError("it has no features.")
    target = np.column_stack([_label(attributes[j], table, j) for j in label_columns])
    is_unknown, target = np.isnan(target), (target == 1).astype(np.int64)
    data, feature_names = _features(attributes, table, [j for j in others if j not in dates])
    return Bunch(
        data=data,
        target=np.ma.array(target, mask=is_unknown) if is_unknown.any() else target,
        feature_names=feature_names,
        target_names=[names[j] for j in label_columns],
        time=(_column(table, dates[0]) * 1000).round().astype("datetime64[ms]") if dates else None,
        sample_weight=weights,
    )


def _label_columns(path: Path, relation: str, names: list[str], labels: Any) -> list[int]:
    if isinstance(labels, Integral):
        return _counted_columns(int(labels), len(names))
    if labels is not None:
        return _named_columns(Path(labels), names)
    stem = _SUFFIXES.sub("", path.name, count=1)
    own, shared = (path.with_name(f"{name}.xml") for name in (stem, _PART.sub("", stem)))
    beside = own if own.is_file() else shared
    stated = []
    if count := _LABEL_COUNT.search(relation):
        stated.append(_counted_columns(int(count[1]), len(names)))
    if beside.is_file():
        stated.append(_named_columns(beside, names))
    if stated and stated[0] == stated[-1]:
        return stated[0]
    cause = f"its -C and {beside.name} disagree on" if stated else "nothing says"
    raise ValueError(
        f"{cause} which columns are labels. Pass labels=n for the first n, labels=-n for "
        "the last n, or labels='names.xml' for a Mulan file."
    )


def _counted_columns(count: int, n_attributes: int) -> list[int]:
    if not 0 < abs(count) < n_attributes:
        raise ValueError(f"a count of {count} labels does not fit its {n_attributes} attributes.")
    return list(range(count) if count > 0 else range(n_attributes + count, n_attributes))


def _named_columns(xml: Path, names: list[str]) -> list[int]:
    wanted = {label.get("name", "") for label in ElementTree.parse(xml).iterfind(".//{*}label")}
    if unknown := wanted - set(names):
        raise ValueError(f"{xml.name} names labels that are not attributes: {sorted(unknown)}.")
    if not 0 < len(wanted) < len(names):
        raise ValueError(f"{xml.name} must name some of the attributes as labels, but not all.")
    return [j for j, name in enumerate(names) if name in wanted]


def _column(table: Table, j: int) -> np.ndarray:
    return table[:, j] if isinstance(table, np.ndarray) else table[:, j].toarray().ravel()


def _truth_values(declared: list[str], places: np.ndarray) -> np.ndarray:
    """Turn places in a nominal declaration into 0 and 1, and anything else into NaN."""
    meanings = np.array([*(_TRUTH.get(str(value).lower(), np.nan) for value in declared), np.nan])
    return meanings[np.nan_to_num(places, nan=-1).astype(int)]


def _label(attribute: Attribute, table: Table, j: int) -> np.ndarray:
    """Return 0, 1 or NaN for each row."""
    raw = _column(table, j)
    values = _truth_values(attribute.values, raw) if attribute.values else raw
    bad = np.flatnonzero((values != 0) & (values != 1) & ~np.isnan(raw))
    if bad.size:
        shown = attribute.values[int(raw[bad[0]])] if attribute.values else raw[bad[0]]
        raise ValueError(
            f"label {attribute.name!r} holds {shown} in data row {bad[0] + 1}, not 0 or 1."
        )
    return values


def _features(attributes: list[Attribute], table: Any, columns: list[int]) -> tuple[Any, list[str]]:
    blocks, names = [], []
    for j in columns:
        name, kind = attributes[j].name, attributes[j].values
        if kind in ([], ["0", "1"]):
            blocks.append(table[:, j : j + 1])
            names.append(name)
            continue
        places = _column(table, j)[:, np.newaxis]
        if all(str(value).lower() in _TRUTH for value in kind):
            block = _truth_values(kind, places)
            names.append(name)
        else:
            block = np.where(np.isnan(places), np.nan, places == np.arange(len(kind)))
            names.extend(f"{name}={value}" for value in kind)
        blocks.append(sparse.csc_matrix(block) if sparse.issparse(table) else block)
    if not sparse.issparse(table):
        return np.ascontiguousarray(np.hstack(blocks)), names
    data = sparse.hstack(blocks, format="csc").tocsr()
    data.eliminate_zeros()
    return data, names
