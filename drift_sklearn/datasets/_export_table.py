"""The named columns of a CSV, JSON or Parquet file."""

import csv
import lzma
import re
import tarfile
import zipfile
import zlib
from io import BytesIO
from pathlib import Path

import pandas as pd

from .._support.extras import import_extra
from ._export_csv import read_csv
from ._export_names import missing_from, places_of
from ._export_records import read_json, records_in, with_nested_fields

_DAMAGE = (
    EOFError,
    OSError,
    RecursionError,
    csv.Error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_columns(
    path: Path, names: list[str], delimiter: str | None, quoted: bool | None, encoding: str
) -> dict[str, list[pd.Series]]:
    """Return the columns of each name. They hold objects, and their index is the row's number."""
    encoding = re.sub(r"(?i)^utf[-_]?8$", "utf-8-sig", encoding)
    kind = Path(re.sub(r"\.(gz|gzip|bz2|xz|zst|zip|snappy)$", "", path.name.lower())).suffix[1:]
    try:
        if kind in ("xls", "xlsx", "ods"):
            raise ValueError("it is a workbook. Save its sheet as CSV in UTF-8.")
        if kind in ("parquet", "pq") or path.is_dir():
            table = with_nested_fields(_read_parquet(path), names)
        elif kind in ("json", "jsonl", "ndjson"):
            records = records_in(read_json(path, encoding), names)
            table = with_nested_fields(pd.DataFrame(records, dtype=object), names)
        else:
            table = read_csv(path, names, delimiter, quoted, encoding)
    except UnicodeError as error:
        raise ValueError(
            f"it is not in the expected encoding ({error}). Pass encoding, such as 'cp1252' for "
            "Excel's CSV in Western Europe and America, or 'utf-16' for its Unicode text."
        ) from error
    except _DAMAGE as error:
        raise ValueError(f"it is damaged or cannot be opened ({error}).") from error
    if table.empty:
        raise ValueError("it has no rows.")
    header = list(table)
    if missing := missing_from(header, names):
        raise ValueError(f"it has no column {missing[0]!r}, only {header}.")
    columns = {name: [table.iloc[:, j] for j in places_of(header, name)] for name in names}
    return {
        name: [column.astype(object).where(column.notna(), "") for column in found]
        for name, found in columns.items()
    }


def _read_parquet(path: Path) -> pd.DataFrame:
    pyarrow = import_extra("pyarrow", "files")
    if path.is_dir():
        parts = import_extra("pyarrow.dataset", "files").dataset(path, partitioning="hive")
        schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive")  # not just the first
        table = pd.read_parquet(path, dtype_backend="numpy_nullable", schema=schema)
    else:
        with path.open("rb") as file:
            is_packed = file.read(4) != b"PAR1"  # a .gz in its name may only mean packed columns
        source = BytesIO(pyarrow.input_stream(path).read()) if is_packed else path
        table = pd.read_parquet(source, dtype_backend="numpy_nullable")
    return table.reset_index(drop=not any(table.index.names), allow_duplicates=True)
