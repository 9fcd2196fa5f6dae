"""Checks that settings run on themselves."""

import math
from collections.abc import Sequence
from numbers import Real

from aidrx.errors import InputError


def check_range(name: str, value: object, low: float, high: float = math.inf, *, whole: bool = False) -> None:
    """Refuse all but a finite number from `low` to `high`. A share that was given as a percentage is told so."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and low <= number <= high and (number.is_integer() or not whole)):
        limits = f"from {low:g} to {high:g}" if math.isfinite(high) else f"of {low:g} or more"
        is_percentage = (low, high, whole) == (0, 1, False) and 1 < number <= 100
        hint = f". For {number:g}%, give {number / 100:g}" if is_percentage else ""
        raise InputError(f"{name} must be a {'whole ' if whole else ''}number {limits}, not {value!r}{hint}")


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
