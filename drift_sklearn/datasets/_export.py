"""Texts, tags and dates from the export of a tracker, a database or a spreadsheet."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from sklearn.utils import Bunch

from .._input.times import order_of_time
from .._rows.tables import take
from .._support.extras import import_extra


def load_tags(
    path: str | PathLike[str],
    *,
    text: str | Sequence[str],
    tags: str,
    time: str | None = None,
    ids: str | None = None,
    separator: str | None = None,
    date_format: str | None = None,
    delimiter: str | None = None,
    quoted: bool | None = None,
    encoding: str = "utf-8",
) -> Bunch:
    """Load texts and their tags from a CSV, TSV, JSON or Parquet file, oldest first.

    It needs the ``files`` extra. :doc:`/files` lists the forms that it reads.

    Parameters
    ----------
    path : str or path-like
        The file. Its name gives the format and the compression, as in ``issues.jsonl.gz``.
        A folder is read as the parts of one Parquet table.
    text : str or list of str
        The column of texts, or several, which are joined by line breaks. In all names of
        columns, case and padding are ignored, and ``"fields.summary"`` is a nested field.
    tags : str
        The column of tags. If several columns have this name, each holds one tag.
    time : str, default=None
        The column of dates. With None, the rows keep the file's order.
    ids : str, default=None
        The column of ids, such as ticket numbers. They stay as the file has them, so ``007`` is
        not ``7``.
    separator : str, default=None
        What stands between two tags in a cell. With None, the whole column decides.
    date_format : str, default=None
        A :meth:`~datetime.datetime.strptime` format such as ``"%d/%m/%Y"``, or ``"ISO8601"``.
        For numbers, it is ``"s"``, ``"ms"``, ``"us"`` or ``"ns"`` since 1970, or ``"excel"``.
        With None, the whole column decides.
    delimiter : str, default=None
        The character between two columns. With None, it is the comma, semicolon, tab or bar
        that parts the names in the header.
    quoted : bool, default=None
        Whether quotes enclose cells, or are ordinary characters. With None, they enclose cells,
        unless the file has tabs between its columns and shows that they do not.
    encoding : str, default="utf-8"
        The encoding of a text file.

    Returns
    -------
    dataset : :class:`~sklearn.utils.Bunch`
        ``data``, a list with one string for each row; ``target``, a list with one list of names
        for each row; ``time``, an array of datetime64, in UTC if the dates have a zone, or None;
        and ``ids``, a list of strings or integers, or None.

    Raises
    ------
    ValueError
        If the file is damaged or can be read in two ways. The message names the row, and the
        parameter that settles it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from drift_sklearn.datasets import load_tags
    >>> lines = ["Created;Title;Labels", "14.03.2026;Locked;login", "02.03.2026;Refund;card|vip"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "export.csv")
    ...     _ = path.write_text("\\n".join(lines))
    ...     history = load_tags(path, text="title", tags="labels", time="created")
    >>> history.data, history.target
    (['Refund', 'Locked'], [['card', 'vip'], ['login']])
    """
    import_extra("pandas", "files")
    from ._export_cells import read_id_cells, read_tags, read_texts
    from ._export_dates import read_dates
    from ._export_table import read_columns

    texts = [text] if isinstance(text, str) else list(text)
    names = [*texts, tags, *(name for name in (time, ids) if name is not None)]
    if not texts or not all(isinstance(name, str) for name in names):
        raise TypeError(
            f"text, tags, time and ids must name columns, got {(text, tags, time, ids)!r}."
        )
    if separator == "" or (delimiter is not None and len(delimiter) != 1):
        raise ValueError("separator must not be empty, and delimiter must be one character.")
    file = Path(path).expanduser().absolute()  # pandas would fetch what looks like a URL
    file.stat()
    try:
        columns = read_columns(file, names, delimiter, quoted, encoding)
        data = read_texts([column for name in texts for column in columns[name]])
        target = read_tags(columns[tags], separator)
        known_by = None if ids is None else read_id_cells(columns[ids][0])
        dates = None if time is None else read_dates(columns[time][0], date_format)
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {error}") from error
    found = {"data": data, "target": target, "time": dates, "ids": known_by}
    if (order := order_of_time(dates)) is not None:
        found |= {name: take(one, order) for name, one in found.items() if one is not None}
    return Bunch(**found)
