"""A result's findings in sentences."""

import itertools
from collections.abc import Iterator

import numpy as np
import xarray as xr

from gccm_xr.inference.verdict import LINKED
from gccm_xr.plot.panels import by_pair, interval, named_direction, slices, with_dims

_MOST_SENTENCES = 50


def directions_in_words(result: xr.Dataset) -> list[str]:
    """A sentence on each linked pair and slice."""
    if "clue" not in result.dims:
        return []
    linked = [
        (where, part, positions[0])
        for where, part, positions in by_pair(with_dims(result, "link"))
        if part.verdict.values[positions[0]] == LINKED
    ]
    sentences = [_sentence(where, part.isel(link=i)) for where, part, i in linked[:_MOST_SENTENCES]]
    if rest := len(linked) - len(sentences):
        sentences.append(f"The table has {rest:,} more linked pairs.")
    return sentences


def _links(result: xr.Dataset, like: str, shown: xr.DataArray) -> Iterator[tuple[str, xr.Dataset]]:
    """The first links and slices that are `shown`, each with words for its place."""
    result = with_dims(result.assign(shown=shown), "link")
    links = (result.isel(link=i) for i in range(result.sizes["link"]))
    parts = (each for link in links for each in slices(link, like) if each[1].shown)
    for where, part in itertools.islice(parts, _MOST_SENTENCES):
        yield f" at {where}" if where else "", part


def slopes_in_words(result: xr.Dataset) -> list[str]:
    sentences = []
    for place, link in _links(result, "slope", result.slope.notnull()):
        cause, effect = link.cause.item(), link.effect.item()
        words = (
            f"With one unit more of {cause}, {effect} changes by {interval(link, 'slope')}{place}."
        )
        if link.scale_slope_low.max() > link.scale_slope_high.min():
            words += " That depends on the scale, so read it as the slope between nearby units."
        sentences.append(words)
    return sentences


def network_in_words(result: xr.Dataset) -> list[str]:
    undetermined = (result.direction == "undetermined") & (result.cause < result.effect)
    shown, sentences = result.direct & (undetermined | (result.direction == result.link)), []
    for place, link in _links(result, "direct", shown):
        cause, effect, sign = (link[name].item() for name in ("cause", "effect", "sign"))
        if named_direction(link):
            basis = link.direction_basis.item()
            sentences.append(
                f"{cause} appears to drive {effect} directly{place} "
                f"({sign}; direction from: {basis})."
            )
        else:
            sentences.append(
                f"{cause} and {effect} are directly linked{place} ({sign}), "
                "with no clear direction."
            )
    return sentences


def sensitivity_in_words(result: xr.Dataset) -> list[str]:
    sentences = []
    for where, part in slices(with_dims(result, "variant"), "verdict", "variant")[:_MOST_SENTENCES]:
        for name in "verdict", "direction":
            first, place = part[name].to_numpy()[0], f" at {where}" if where else ""
            others = ", ".join(part.variant.to_numpy()[part[name] != first])
            but = f" but {others}" if others else ""
            sentences.append(f'The {name}{place} is "{first}" in every variant{but}.')
    return sentences


def _sentence(where: str, link: xr.Dataset) -> str:
    pair, parts = (link.cause.item(), link.effect.item()), link.direction_by_clue.to_numpy()
    place = f" at {where}" if where else ""
    if (named := named_direction(link)) is None:
        return f"{pair[0]} and {pair[1]} are linked{place}, but their direction is undetermined."
    support = link.direction_support.item()
    if named != pair:  # the reverse link may not be in the result
        support, parts = support * np.exp(-parts.sum()), -parts
    return (
        f"{named[0]} appears to drive {named[1]}{place}, with a support of {support:.2f}. "
        f'The strongest clue is "{link.clue.values[parts.argmax()]}".'
    )
