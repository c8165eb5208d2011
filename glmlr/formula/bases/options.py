"""Checks on the literal options of a basis. Each returns the value in the form that is used."""

import reprlib
from numbers import Real
from typing import Any

import numpy as np

from glmlr.core.arrays import Array
from glmlr.errors import InputError, listing

# Far above any sensible count, and low enough for arithmetic on counts to be exact and quick.
_LARGEST_COUNT = 1_000_000
# The largest float64, as a Python float, which compares exactly with an int of any size.
_LARGEST_NUMBER = float(np.finfo(float).max)


def whole(name: str, value: Any, least: int, most: int = _LARGEST_COUNT) -> int:
    if not (_is_number(value) and value >= least and value == int(value)):
        raise wrong(name, value, f"a whole number, at least {least}")
    if value > most:
        raise wrong(name, value, f"at most {most:,}")
    return int(value)


def number(name: str, value: Any) -> float:
    if not _is_number(value):
        raise wrong(name, value, "a finite number")
    return float(value)


def positive(name: str, value: Any) -> float:
    if number(name, value) <= 0:
        raise wrong(name, value, "above 0")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not (isinstance(value, Real | np.bool_) and value in (0, 1)):
        raise wrong(name, value, "True or False")
    return bool(value)


def choice(name: str, value: Any, *choices: str) -> str:
    if not (isinstance(value, str) and value in choices):
        raise wrong(name, value, f"one of {listing(choices)}")
    return value


def numbers(name: str, value: Any, wanted: str, most_dimensions: int) -> Array:
    """A number, a list of them or a list of such lists, as an array."""
    try:
        array = np.atleast_1d(value)
    except ValueError:  # lists of unequal lengths
        raise wrong(name, value, wanted) from None
    if (
        array.dtype.kind not in "iuf"
        or array.ndim > most_dimensions
        or not np.isfinite(array).all()
    ):
        raise wrong(name, value, wanted)
    return array.astype(float)


def wrong(name: str, value: Any, wanted: str) -> InputError:
    try:
        shown = reprlib.repr(value)
    except ValueError:  # Python refuses to print an int of thousands of digits
        shown = "so large a number"
    return InputError(f"{name} must be {wanted}, not {shown}.")


def _is_number(value: Any) -> bool:
    value = value.item() if isinstance(value, np.generic) else value
    return (
        isinstance(value, int | float) and type(value) is not bool and abs(value) <= _LARGEST_NUMBER
    )
