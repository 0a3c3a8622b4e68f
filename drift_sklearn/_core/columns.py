"""Column names of pandas and polars frames."""

from collections import Counter
from typing import Any


def is_frame(table: Any) -> bool:
    return hasattr(table, "columns")


def column_names(table: Any) -> list[str] | None:
    return [str(name) for name in table.columns] if is_frame(table) else None


def check_same_columns(table: Any, expected: list[str] | None, name: str) -> None:
    """Refuse a frame whose columns are not the stream's. An array goes by position."""
    if expected is None or (found := column_names(table)) in (None, expected):
        return
    missing = list(Counter(expected) - Counter(found))
    unseen = list(Counter(found) - Counter(expected))
    causes = [
        f"{what}: {names[:10]}"
        for what, names in (("missing", missing), ("unseen", unseen))
        if names
    ]
    raise ValueError(
        f"The column names of {name} should match those of the first batch; "
        f"{'; '.join(causes) or 'they are in another order'}."
    )
