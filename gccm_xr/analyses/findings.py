"""A result's findings in sentences."""

import numpy as np
import xarray as xr

from gccm_xr.inference.verdict import LINKED
from gccm_xr.plot.panels import by_pair, named_direction, with_dims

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
