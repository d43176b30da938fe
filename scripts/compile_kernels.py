"""Fill numba's cache by running each kind of search on small maps."""

from gccm_xr import simulate

raster = simulate.static((32, 32))
points = raster.stack(unit=("y", "x")).reset_index("unit")
for ds in raster, points:
    ds.gccm.xmap("cause", "effect", surrogates=19)
    ds.gccm.xmap("cause", "effect", surrogates=0, preset="spedm")
