"""The words that figures show."""

import json
import re

import xarray as xr

RHO = "\N{GREEK SMALL LETTER RHO}"
SKILL = f"cross-map skill {RHO}"


def literal(text: object) -> str:
    """Text in which Bokeh finds no TeX delimiter, and Matplotlib no mark of a hidden label."""
    return re.sub(r"(?<=\$)(?=\$)|(?<=\\)(?=[(\[])|^(?=_)", "\N{ZERO WIDTH SPACE}", str(text))


def direction(cause: object, effect: object) -> str:
    return f"{cause} \N{RIGHTWARDS ARROW} {effect}"


def direct_link(result: xr.Dataset, *pair: str) -> str:
    """What the verdict of `partial` is about. A pair is never its own control."""
    given = json.loads(result.attrs.get("settings", "{}")).get("given", ["the controls"])
    return f"direct link given {', '.join(str(name) for name in given if str(name) not in pair)}"


def with_units(name: object, array: xr.DataArray) -> str:
    return f"{name} ({array.attrs['units']})" if array.attrs.get("units") else str(name)


def predicted_link(result: xr.Dataset) -> list[str]:
    """The cause and the effect of a `predict` result."""
    return [result.attrs.get(role, role) for role in ("cause", "effect")]
