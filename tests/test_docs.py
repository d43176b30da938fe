import re
from pathlib import Path

import pandas as pd
import pytest

from gccm_xr import simulate
from gccm_xr.analyses.link_result import RESERVED
from gccm_xr.options import KEYWORDS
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

    import geopandas

    units = maps.table().to_dataframe().rename_axis("fips").reset_index()
    gdf = geopandas.GeoDataFrame(
        units[["fips"]], geometry=geopandas.points_from_xy(units.x, units.y)
    )
    gdf.set_crs(3857).to_file("counties.shp")
    units[["fips", "a"]].to_excel("census.xlsx", index=False)
    years = [units.drop(columns="fips").assign(year=year) for year in (2001, 2002)]
    pd.concat(years).to_csv("stations.csv", index=False)
    return {"gdf": gdf}


def linked(result, link):
    return result.verdict.sel(link=link).item() == "linked"


def drawn(*names):
    return all(Path(name).stat().st_size > 1000 for name in names)


# By page, what its examples must have made.
OUTCOMES = {
    "README": lambda made: linked(made["result"], "pre->npp") and drawn("curves.png"),
    "api": lambda made: (made["result"].k == 8).all() and drawn("residual.tif"),
    "big-rasters": lambda made: linked(made["result"], "pre->npp"),
    "coming-from-spedm": lambda made: list(made["result"].E) == [10, 2],
    "confounders": lambda made: (
        (made["plain"].verdict == "linked").all()
        and (made["given"].verdict == "no link detected").all()
        and (made["given"].rho_partial_full < made["given"].rho_full).all()
    ),
    "contributing": lambda made: made["result"].rho_full.min() > 0.3,
    "direction": lambda made: (
        (made["result"].direction == "cause->effect").all() and drawn("direction.png")
    ),
    "figures": lambda made: drawn("curves.png", "states.png", "report.html", "curves.pdf"),
    "inputs": lambda made: made["ds"].elev.shape == (48, 48) and "geometry" in made["counties"],
    "network": lambda made: set(made["graph"].edges) == {("tem", "pre"), ("pre", "npp")},
    "other-methods": lambda made: (
        all(made[name].p_value.max() <= 0.05 for name in ("overlap", "kinds", "views"))
        and drawn("kinds.png")
    ),
    "response": lambda made: (
        made["result"].slope_low > 0 and drawn("response.png", "slopes.tif", "slopes.png")
    ),
    "sensitivity": lambda made: (made["result"].verdict == "linked").all(),
    "reading-a-result": lambda made: linked(made["result"], "cause->effect"),
    "tables": lambda made: made["stations"].a.sizes == {"year": 2, "unit": 150},
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.stem
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = write_inputs()
    for example in EXAMPLE.findall(page.read_text()):
        exec(compile(example, page.name, "exec"), made)
    assert OUTCOMES[page.stem](made)


@pytest.mark.parametrize(
    ("page", "names"), [("api", KEYWORDS["xmap"]), ("reading-a-result", RESERVED)]
)
def test_every_name_is_documented(page, names):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
