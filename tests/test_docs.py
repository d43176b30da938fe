import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from gccm_xr.analyses.settings import KEYWORDS

from gccm_xr import simulate
from gccm_xr.analyses.link_result import RESERVED
from tests import maps

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def write_inputs():
    """The files that the examples open."""
    import rioxarray  # noqa: F401

    ds = simulate.chain((48, 48)).rename(cause="tem", mediator="pre", effect="npp").drop_attrs()
    ds = ds.rio.write_crs(3857)
    ds.rio.to_raster("npp.tif")
    ds.pre.rename("elev").coarsen(x=2, y=2).mean().rio.to_raster("elev.tif")
    ds.to_zarr("cube.zarr")
    maps.table().rename(x="lon", y="lat").to_dataframe().to_csv("counties.csv", index=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.stem
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    made = {}
    for example in EXAMPLE.findall(page.read_text()):
        exec(compile(example, page.name, "exec"), made)
    assert any(isinstance(value, xr.Dataset) for value in made.values())
    if page.stem == "confounders":
        assert (made["plain"].verdict == "linked").all()
        assert (made["given"].verdict == "no link detected").all()
        assert np.all(made["given"].rho_partial_full < made["given"].rho_full)


@pytest.mark.parametrize(("page", "names"), [("api", KEYWORDS), ("reading-a-result", RESERVED)])
def test_every_name_is_documented(page, names):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
