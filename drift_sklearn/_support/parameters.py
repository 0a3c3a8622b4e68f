"""Parameter checks whose messages name the parameter."""

from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

# For each parameter: a check, followed by the arguments that it takes after value and name.
Constraints = dict[str, tuple[Any, ...]]
Seed = int | np.random.RandomState | None


def check_constraints(owner: object, constraints: Constraints) -> None:
    for name, (check, *arguments) in constraints.items():
        check(getattr(owner, name), name, *arguments)


def check_unless(
    value: object, name: str, exempt: str | None, check: Callable[..., None], *arguments: object
) -> None:
    """Apply `check`, unless the value is the one special value `exempt`."""
    if not (isinstance(value, type(exempt)) and value == exempt):
        check(value, f"{name}, unless {exempt!r},", *arguments)


def check_integer(value: object, name: str, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value!r}.")


def check_real(
    value: object, name: str, low: float, high: float = float("inf"), closed: bool = False
) -> None:
    """Require a finite number between `low` and `high`, which count only if `closed`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    number = float(value)
    if not (low < number < high or (closed and number in (low, high) and number < float("inf"))):
        interval = f"[{low}, {high}]" if closed else f"({low}, {high})"
        raise ValueError(f"{name} must be a finite number in {interval}, got {value!r}.")


def check_option(value: object, name: str, options: Collection[object]) -> None:
    if not any(isinstance(value, type(option)) and value == option for option in options):
        raise ValueError(f"{name} must be one of {list(options)}, got {value!r}.")


def check_flag(value: object, name: str) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}.")


def check_function(value: object, name: str) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be a function, got {value!r}.")


def check_seed(value: object, name: str) -> None:
    if not isinstance(value, Integral | np.random.RandomState | None):
        raise TypeError(f"{name} must be an integer or a RandomState, got {value!r}.")


def draw_seed(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_instance(value: object, name: str) -> None:
    if isinstance(value, type):
        raise TypeError(f"{name} must be an instance: write {value.__name__}().")


def check_batch_size(value: object, name: str) -> None:
    check_unless(value, name, "auto", check_integer, 1)
