"""Checks of one keyword's value. Each takes a name and a value, and returns it made plain."""

import difflib
import math
import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

Check = Callable[[str, Any], Any]
LARGEST = 2**40
MAX_VALUES = 1_000  # in a list


def suggestion(word: Any, known: Iterable[Any]) -> str:
    """The end of an error message: the close matches, or else the choices."""
    names = {str(name).casefold(): name for name in known}
    close = difflib.get_close_matches(str(word).casefold(), names, cutoff=0.5)
    listed = ", ".join(repr(names[name]) for name in close or list(names)[:30])
    return f"did you mean {listed}?" if close else f"choose from {listed}"


def plain(value: Any) -> Any:
    """A scalar of NumPy or xarray, such as a tuned `best_E`, as Python's own."""
    return value.__array__().item() if getattr(value, "ndim", None) == 0 else value


def as_list(value: Any) -> list[Any]:
    """One item or several, as a list."""
    value = value.tolist() if hasattr(value, "tolist") else plain(value)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def anything(name: str, value: Any) -> Any:
    return value


def word(name: str, value: Any) -> str:
    if not isinstance(value := plain(value), str) or not value:
        raise ValueError(f"{name} must be a name, not {value!r}")
    return value


def whole(least: int, most: int = LARGEST) -> Check:
    def check(name: str, value: Any) -> int:
        value = plain(value)
        if not isinstance(value, numbers.Real) or isinstance(value, bool):
            raise TypeError(f"{name} must be a whole number, not {value!r}")
        if not least <= float(value) or float(value) % 1:
            raise ValueError(f"{name} must be a whole number of at least {least}, not {value}")
        if float(value) > most:
            raise ValueError(f"{name}={value} is above the limit of {most:,}; ask for less")
        return int(value)  # type: ignore[call-overload]

    return check


def number(*, zero: bool) -> Check:
    def check(name: str, value: Any) -> float:
        value = plain(value)
        finite = isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
        if not finite or not (value or zero):
            least = "0 or more" if zero else "above 0"
            raise ValueError(f"{name} must be one finite number, {least}, not {value!r}")
        return float(value)

    return check


def choice(*choices: Any) -> Check:
    def check(name: str, value: Any) -> Any:
        value = plain(value)
        if not isinstance(value, Hashable) or value not in choices:
            raise ValueError(f"{name}={value!r} is not one of {', '.join(map(repr, choices))}")
        return choices[choices.index(value)]

    return check


flag = choice(True, False)


def or_auto(other: Check) -> Check:
    def check(name: str, value: Any) -> Any:
        if isinstance(value, str) and value != "auto":
            raise ValueError(f"{name} must be 'auto' or a whole number, not {value!r}")
        return value if isinstance(value, str) else other(name, value)

    return check


def by_variable(one: Check) -> Check:
    def check(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {variable: one(name, entry) for variable, entry in value.items()}
        return one(name, value)

    return check


def several(one: Check) -> Check:
    """One value or a list, as a list that ascends and has each once."""

    def check(name: str, values: Any) -> list[Any]:
        if isinstance(values, Mapping):
            raise TypeError(f"{name} is a list of values here, so give numbers, not {values!r}")
        given = values if isinstance(values, range) else as_list(values)
        if not 0 < len(given) <= MAX_VALUES:
            raise ValueError(f"{name} has {len(given):,} values; give 1 to {MAX_VALUES:,}")
        return sorted({one(name, value) for value in given})

    return check
