"""MEKA and Mulan data sets."""

import gzip
import re
import zlib
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import arff
import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

Attribute = tuple[str, str | list[str]]

_DECLARATION = re.compile(
    r"""\s*(@relation|@attribute)\s+('(?:\\.|[^'])*'|"(?:\\.|[^"])*"|[^\s{]+)\s*(.*)""", re.I
)
_LABEL_COUNT = re.compile(r"(?<![\w-])-C\s+([+-]?\d+)")
_TRUTH = {"0": 0.0, "1": 1.0, "0.0": 0.0, "1.0": 1.0, "false": 0.0, "true": 1.0}


def load_arff(path: str | PathLike[str], *, labels: int | str | PathLike[str] | None = None) -> Any:
    """Load a multi-label ARFF file, in the file's row and column order.

    Parameters
    ----------
    path : str or path-like
        A dense or sparse ARFF file in UTF-8. It is decompressed if it ends in ``.gz``.
    labels : int, str or path-like, default=None
        Which attributes are labels: ``n`` for the first n, ``-n`` for the last n, or the path
        of a Mulan XML file. With None the file has to say so itself, through MEKA's ``-C``
        in its relation name or an XML file of the same name beside it.

    Returns
    -------
    dataset : :class:`~sklearn.utils.Bunch`
        ``data`` of shape (n_rows, n_features), a CSR matrix if the file is sparse;
        ``target``, a 0/1 array of shape (n_rows, n_labels); ``feature_names`` and
        ``target_names``. A nominal feature becomes one column per value, named
        ``name=value``, unless its values are 0 and 1. A ``?`` becomes NaN.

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
    try:
        relation, attributes, table = _read(path)
        names = [name for name, _ in attributes]
        label_columns = _label_columns(path, relation, names, labels)
        feature_columns = sorted(set(range(len(names))) - set(label_columns))
        target = np.column_stack([_label(attributes[j], table, j) for j in label_columns])
        data, feature_names = _features(attributes, table, feature_columns)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error, ElementTree.ParseError) as error:
        raise ValueError(f"Cannot load {path}: {error}") from error
    return Bunch(
        data=data,
        target=target,
        feature_names=feature_names,
        target_names=[names[j] for j in label_columns],
    )


def _read(path: Path) -> tuple[str, list[Attribute], Any]:
    """Return the file as numbers; a nominal value is its place in the declaration."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        lines = [_tidy(line.strip()) for line in file]
    if not any(lines):
        raise ValueError("it is empty.")
    rows = [line for line in lines if line and line[0] not in "@%"]
    is_sparse = bool(rows) and all(row[0] == "{" for row in rows)
    decoder = arff.ArffDecoder()
    try:
        content = decoder.decode(
            iter(lines), encode_nominal=True, return_type=arff.LOD if is_sparse else arff.DENSE
        )
    except arff.ArffException as error:
        raise ValueError(_describe(error, lines)) from error
    attributes, records = content["attributes"], content["data"]
    for name, kind in attributes:
        if kind == "STRING":
            raise ValueError(f"attribute {name!r} holds text; only numbers and nominals load.")
    if not records:
        raise ValueError("it has no data rows.")
    if not is_sparse:
        return content["relation"], attributes, np.array(records, dtype=float, order="F")
    values = np.array([value for record in records for value in record.values()], dtype=float)
    columns = [column for record in records for column in record]
    ends = np.cumsum([0, *map(len, records)])
    table = sparse.csr_matrix((values, columns, ends), shape=(len(records), len(attributes)))
    return content["relation"], attributes, table.tocsc()


def _tidy(line: str) -> str:
    """Space a declaration the one way liac-arff reads; Weka accepts any."""
    match = _DECLARATION.fullmatch(line)
    if match is None:
        return line
    keyword, name, kind = match.groups()
    # liac-arff would cut the fraction off an integer attribute, which Weka keeps.
    return f"{keyword} {name} {'numeric' if kind.lower() == 'integer' else kind}".strip()


def _describe(error: Any, lines: list[str]) -> str:
    # str(error) itself fails when the offending line holds a percent sign.
    causes = {
        arff.BadDataFormat: "has too few or too many values",
        arff.BadNominalValue: "has a value that its attribute does not declare",
        arff.BadNumericalValue: "has text where a number belongs",
        arff.BadAttributeType: "declares an unsupported attribute type",
        arff.BadAttributeName: "repeats an attribute name",
    }
    line = lines[error.line - 1] if 0 < error.line <= len(lines) else ""
    return f"line {error.line} {causes.get(type(error), 'is not valid ARFF')}: {line[:80]!r}."


def _label_columns(path: Path, relation: str, names: list[str], labels: Any) -> list[int]:
    if isinstance(labels, Integral):
        return _counted_columns(int(labels), len(names))
    if labels is not None:
        return _named_columns(Path(labels), names)
    beside = path.with_name(re.sub(r"(\.arff)?(\.gz)?$", ".xml", path.name, count=1, flags=re.I))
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


def _column(table: Any, j: int) -> np.ndarray:
    return table[:, j].toarray().ravel() if sparse.issparse(table) else table[:, j]


def _truth_values(declared: list[str], places: np.ndarray) -> np.ndarray:
    """Turn places in a nominal declaration into 0 and 1, and anything else into NaN."""
    meanings = np.array([*(_TRUTH.get(str(value).lower(), np.nan) for value in declared), np.nan])
    return meanings[np.nan_to_num(places, nan=-1).astype(int)]


def _label(attribute: Attribute, table: Any, j: int) -> np.ndarray:
    name, kind = attribute
    raw = _column(table, j)
    values = _truth_values(kind, raw) if isinstance(kind, list) else raw
    bad = np.flatnonzero((values != 0) & (values != 1))
    if bad.size:
        value = raw[bad[0]]
        shown = "?" if np.isnan(value) else kind[int(value)] if isinstance(kind, list) else value
        raise ValueError(f"label {name!r} holds {shown} in data row {bad[0] + 1}, not 0 or 1.")
    return values.astype(np.int64)


def _features(attributes: list[Attribute], table: Any, columns: list[int]) -> tuple[Any, list[str]]:
    blocks, names = [], []
    for j in columns:
        name, kind = attributes[j]
        if not isinstance(kind, list) or kind == ["0", "1"]:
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
