"""The words and numbers that figures show."""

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


def verdict(link: xr.Dataset) -> str:
    """The pair's verdict, with the number that decided it."""
    word, p, q = link.verdict.item(), link.p_value.item(), link.q_value.item()
    if np.isnan(q):
        return word
    return f"{word}, {'p' if np.isclose(p, q) else 'q'} = {q:.2g}"
