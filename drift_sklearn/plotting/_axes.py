"""What the displays share."""

from typing import Any

from .._support.extras import import_extra

# Otherwise a "$" in a user's name would start a formula.
PLAIN_TEXT = {"parse_math": False, "usetex": False}


def new_axes(**options: Any) -> Any:
    return import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained", **options)[1]


def label_dates(ax: Any) -> None:
    dates = import_extra("matplotlib.dates", "plot")
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))


def shorten(name: Any, width: int = 44) -> str:
    """Cut out the middle, since long names often differ only at their end."""
    text = " ".join(str(name).split())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def add_legend(ax: Any, handles: dict[str, Any], n_columns: int) -> None:
    legend = ax.legend(
        handles.values(),
        [""] * len(handles),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=n_columns,
        frameon=False,
    )
    for text, name in zip(legend.get_texts(), handles, strict=True):
        text.set(text=shorten(name), **PLAIN_TEXT)  # set late: matplotlib hides "_name"
