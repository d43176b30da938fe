"""The words and numbers that figures show."""

import json
import re

import numpy as np
import xarray as xr

RHO = "\N{GREEK SMALL LETTER RHO}"
SKILL = f"cross-map skill {RHO}"


def literal(text: object) -> str:
    """Text in which Bokeh finds no TeX delimiter, and Matplotlib no mark of a hidden label."""
    return re.sub(r"(?<=\$)(?=\$)|(?<=\\)(?=[(\[])|^(?=_)", "\N{ZERO WIDTH SPACE}", str(text))


def direction(cause: object, effect: object) -> str:
    return f"{cause} \N{RIGHTWARDS ARROW} {effect}"


def link_name(link: xr.Dataset) -> str:
    return direction(link.cause.item(), link.effect.item())


def direct_link(result: xr.Dataset, *pair: str) -> str:
    """What the verdict of `partial` is about. A pair is never its own control."""
    given = json.loads(result.attrs.get("settings", "{}")).get("given", ["the controls"])
    return f"direct link given {', '.join(str(name) for name in given if str(name) not in pair)}"


def verdict(link: xr.Dataset, *, adjusted: bool) -> str:
    """The pair's verdict, with the number that decided it."""
    word, q = link.verdict.item(), link.q_value.item()
    return word if np.isnan(q) else f"{word}, {'q' if adjusted else 'p'} = {q:.2g}"


def with_units(name: object, array: xr.DataArray) -> str:
    return f"{name} ({array.attrs['units']})" if array.attrs.get("units") else str(name)


def predicted_link(result: xr.Dataset) -> tuple[str, str]:
    """The variable that a `predict` result estimates, and the name of its link."""
    cause, effect = (result.attrs.get(role, role) for role in ("cause", "effect"))
    return cause, direction(cause, effect)
