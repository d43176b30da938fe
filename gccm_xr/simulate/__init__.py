"""Seeded maps whose causal links are known.

Rasters are on the dimensions ``("y", "x")``, with cells of size 1 and north first, and ``shape``
gives their rows and columns. A Dataset's ``attrs["links"]`` lists its direct links, such as
``"cause->effect"``, or is ``"none"``. Every ``seed`` is an int, a sequence of ints or a
`numpy.random.Generator`, and the same seed gives the same maps.
"""

from gccm_xr.simulate.fields import autoregression, field
from gccm_xr.simulate.links import (
    chain,
    common_driver,
    independent,
    logistic_lattice,
    reaction_diffusion,
    static,
)

__all__ = [
    "autoregression",
    "chain",
    "common_driver",
    "field",
    "independent",
    "logistic_lattice",
    "reaction_diffusion",
    "static",
]
