"""Fill numba's cache by running each kind of search on small maps."""

import dask

from gccm_xr import simulate

raster = simulate.static((32, 32))
points = raster.stack(unit=("y", "x")).reset_index("unit")
for ds in raster, points:
    ds.gccm.xmap("cause", "effect", surrogates=19)
    ds.gccm.cardinality("cause", "effect", surrogates=0)
    ds.gccm.xmap("cause", "effect", surrogates=0, preset="spedm")
raster.gccm.xmap("cause", "effect", surrogates=0, samples=2, algorithm="smap")
raster.gccm.xmap("cause", "effect", surrogates=0, samples=2, stack=True)
with dask.config.set({"gccm-xr.memory": "600kB"}):  # so that this map is larger than memory
    raster.gccm.xmap("cause", "effect", surrogates=0, samples=2)
