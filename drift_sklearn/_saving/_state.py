"""Turning components into dicts, lists and arrays, and back."""

from copy import deepcopy
from datetime import datetime
from types import ModuleType
from typing import Any, ClassVar, TypeVar
from zoneinfo import ZoneInfo

import numpy as np
from narwhals.dependencies import is_into_dataframe

from ._frames import frame_from_plain, frame_to_plain

KIND = "__kind__"
_SMALLEST_PACKED = 256
_SCALAR = str | int | float | bytes | np.generic | None

Plain = dict[str, Any]
_Value = TypeVar("_Value")


class Component:
    """A part of a model. It is saved under its `kind`, so its class can move or be renamed.

    Attributes that begin with an underscore are caches. They are not saved, and `restore`
    rebuilds them.
    """

    kinds: ClassVar[dict[str, type["Component"]]] = {}
    _kind: ClassVar[str | None]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        cls._kind = kind
        if kind is not None:
            Component.kinds[kind] = cls

    def state(self) -> Plain:
        return {name: one for name, one in vars(self).items() if not name.startswith("_")}

    def restore(self, state: Plain) -> None:
        vars(self).update(state)


def to_plain(value: Any, memo: dict[int, Any]) -> Any:
    """Return a snapshot of `value`. A component that is met twice becomes one dict."""
    if isinstance(value, _SCALAR):
        return value
    if isinstance(value, Component):
        # Negative keys leave the others to deepcopy. Holding the value keeps its id unique.
        if -id(value) not in memo:
            memo[-id(value)] = {KIND: value._kind} | to_plain(value.state(), memo), value
        return memo[-id(value)][0]
    if type(value) is np.ndarray:
        return _pack(value)
    if type(value) in (list, tuple):
        return type(value)([to_plain(item, memo) for item in value])
    if type(value) is dict:
        return {key: to_plain(item, memo) for key, item in value.items()}
    if type(value) is datetime:
        zone = getattr(value.tzinfo, "key", None)
        return {KIND: "datetime", "text": value.isoformat(), "zone": zone}
    if is_into_dataframe(value) and (columns := frame_to_plain(value)) is not None:
        return {KIND: "frame", **columns}
    return deepcopy(value, memo)  # other people's objects save themselves


def from_plain(value: Any, memo: dict[int, Component]) -> Any:
    if type(value) in (list, tuple):
        return type(value)([from_plain(item, memo) for item in value])
    if type(value) is not dict:
        return value
    match value.get(KIND):
        case "mostly zeros":
            array = np.zeros(value["shape"], value["values"].dtype)
            array.reshape(-1)[value["places"]] = value["values"]
            return array
        case "datetime":
            moment = datetime.fromisoformat(value["text"])
            return moment.astimezone(ZoneInfo(value["zone"])) if value["zone"] else moment
        case "frame":
            return frame_from_plain(value)
        case str(kind):
            if id(value) not in memo:
                component = memo[id(value)] = object.__new__(Component.kinds[kind])
                fields = {name: one for name, one in value.items() if name != KIND}
                component.restore(from_plain(fields, memo))
            return memo[id(value)]
    return {key: from_plain(item, memo) for key, item in value.items()}


def _pack(array: np.ndarray) -> Plain | np.ndarray:
    """Copy an array, and leave out its zeros if that is smaller."""
    if array.dtype.kind in "biuf" and array.size >= _SMALLEST_PACKED:
        place_type = np.min_scalar_type(array.size)
        if np.count_nonzero(array) * (array.itemsize + place_type.itemsize) < 0.8 * array.nbytes:
            places = np.flatnonzero(array)
            packed = {"places": places.astype(place_type), "values": array.ravel()[places]}
            return {KIND: "mostly zeros", "shape": array.shape, **packed}
    return array.copy()


def own_arrays(value: _Value, visited: dict[int, tuple[Any, Any]] | None = None) -> _Value:
    """Replace memory-mapped and read-only arrays anywhere inside `value` with copies.

    Compiled code, scikit-learn's SGD included, writes to its state unchecked and would crash.
    Nothing else is written to, since a user's container may act on any write.
    """
    if isinstance(value, _SCALAR | type | ModuleType) or is_into_dataframe(value):
        return value
    visited = {} if visited is None else visited
    if id(value) in visited:
        return visited[id(value)][1]
    visited[id(value)] = (value, value)
    if isinstance(value, np.ndarray):
        if isinstance(value, np.memmap) or not value.flags.writeable:
            visited[id(value)] = (value, np.array(value))
    elif isinstance(value, tuple):
        items = [own_arrays(item, visited) for item in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            visited[id(value)] = (value, getattr(type(value), "_make", tuple)(items))
    elif isinstance(value, list | dict):
        for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
            if (owned := own_arrays(item, visited)) is not item:
                value[key] = owned
    elif hasattr(value, "__dict__") and not callable(value):
        own_arrays(vars(value), visited)
    return visited[id(value)][1]
