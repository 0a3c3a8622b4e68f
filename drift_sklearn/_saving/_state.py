"""Turning components into dicts, lists and arrays, and back."""

from copy import deepcopy
from datetime import datetime
from types import ModuleType
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

import numpy as np

_KIND = "__kind__"
_SMALLEST_PACKED = 256
_PLAIN = str | int | float | bytes | np.generic | None


class Component:
    """A part of a model. It is saved under its `kind`, so its class can move or be renamed."""

    kinds: ClassVar[dict[str, type["Component"]]] = {}
    _kind: ClassVar[str | None]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        cls._kind = kind
        if kind is not None:
            Component.kinds[kind] = cls

    def state(self) -> dict[str, Any]:
        return vars(self)

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def to_plain(value: Any, numbers: dict[int, tuple[int, Any]]) -> Any:
    """Return a snapshot of `value`. A component met twice is written once, and then numbered."""
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, Component):
        if id(value) in numbers:
            return {_KIND: "same", "number": numbers[id(value)][0]}
        number, _ = numbers[id(value)] = len(numbers), value
        return {_KIND: value._kind, "number": number, "state": to_plain(value.state(), numbers)}
    if type(value) is np.ndarray:
        return _pack(value)
    if type(value) in (list, tuple):
        return type(value)([to_plain(item, numbers) for item in value])
    if type(value) is dict:
        return {key: to_plain(item, numbers) for key, item in value.items()}
    if type(value) is datetime:
        zone = getattr(value.tzinfo, "key", None)
        return {_KIND: "datetime", "text": value.isoformat(), "zone": zone}
    return deepcopy(value)  # other people's objects save themselves


def from_plain(value: Any, numbered: dict[int, Component]) -> Any:
    if isinstance(value, _PLAIN):
        return value
    if type(value) in (list, tuple):
        return type(value)([from_plain(item, numbered) for item in value])
    if type(value) is not dict:
        return own_arrays(value)
    match value.get(_KIND):
        case None:
            return {key: from_plain(item, numbered) for key, item in value.items()}
        case "same":
            return numbered[value["number"]]
        case "mostly zeros":
            array = np.zeros(value["shape"], value["values"].dtype)
            array.reshape(-1)[value["places"]] = value["values"]
            return array
        case "datetime":
            moment = datetime.fromisoformat(value["text"])
            return moment.astimezone(ZoneInfo(value["zone"])) if value["zone"] else moment
    component = numbered[value["number"]] = object.__new__(Component.kinds[value[_KIND]])
    component.restore(from_plain(value["state"], numbered))
    return component


def _pack(array: np.ndarray) -> Any:
    """Copy an array, and leave out its zeros if that is smaller."""
    if array.dtype.kind in "biuf" and array.size >= _SMALLEST_PACKED:
        place_type = np.min_scalar_type(array.size)
        if np.count_nonzero(array) * (array.itemsize + place_type.itemsize) < 0.8 * array.nbytes:
            places = np.flatnonzero(array)
            packed = {"places": places.astype(place_type), "values": array.ravel()[places]}
            return {_KIND: "mostly zeros", "shape": array.shape, **packed}
    return array.copy()


def own_arrays(value: Any, visited: dict[int, tuple[Any, Any]] | None = None) -> Any:
    """Replace memory-mapped and read-only arrays anywhere inside `value` with copies.

    Compiled code, scikit-learn's SGD included, writes to its state unchecked and would crash.
    """
    if isinstance(value, _PLAIN | type | ModuleType):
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
    elif isinstance(value, list):
        value[:] = [own_arrays(item, visited) for item in value]
    elif isinstance(value, dict):
        value.update({key: own_arrays(item, visited) for key, item in value.items()})
    elif hasattr(value, "__dict__") and not callable(value):
        own_arrays(vars(value), visited)
    return visited[id(value)][1]
