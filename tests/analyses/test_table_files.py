"""Tables as people keep them give the clean table's result, or advice that leads to it."""

import re
import shlex
import warnings
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
import xvec  # noqa: F401
from libpysal.graph import Graph
from numpy.testing import assert_allclose

from gccm_xr import from_geodataframe, open_dataset
from gccm_xr.cli import main
from tests.maps import quick, raster, table

YEARS = [2001, 2002, 2003]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def squares(seed=0):
    frame = raster((12, 12), seed=seed, missing=0).to_dataframe().reset_index(drop=True)
    y, x = np.divmod(np.arange(144), 12)
    shapes = shapely.box(x, y, x + 1, y + 1)
    return geopandas.GeoDataFrame(frame.assign(code=frame.index + 1), geometry=shapes, crs=32633)


def sites(seed=0):
    frame = table(seed=seed).to_dataframe().reset_index(drop=True)[["a", "b"]]
    return frame.assign(lon=table().x.values + 10, lat=table().y.values + 62, code=frame.index + 1)


def save(frame):
    if isinstance(frame, geopandas.GeoDataFrame):
        frame.to_file("table.gpkg", index=False)
        return "table.gpkg"
    frame.to_csv("table.csv", index=False)
    return "table.csv"


def rho(ds, **options):
    ds = from_geodataframe(ds) if isinstance(ds, pd.DataFrame) else ds
    return quick(ds, **options).rho_full.values


def shell(path, *words):
    fixed = ["--cause", "a", "--effect", "b", "--surrogates", "0", "--samples", "2"]
    failed = main(["xmap", path, *fixed, "--csv", "out.csv", *words])
    return None if failed else pd.read_csv("out.csv").rho_full.values


def panel(make, name="year", periods=YEARS):
    maps = [make(seed).assign(**{name: period}) for seed, period in enumerate(periods)]
    return pd.concat(maps).sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.mark.parametrize("make", [squares, sites])
@pytest.mark.parametrize("id", [None, "code"])
def test_a_panel_is_refused_until_it_is_sliced(make, id):
    path, expected = save(panel(make)), np.transpose([rho(make(seed)) for seed in range(3)])
    with pytest.raises(ValueError, match=r"locations repeat.*time='year'"):
        rho(open_dataset(path, id=id))
    ds = open_dataset(path, id=id, time="year")
    assert ds.year.values.tolist() == YEARS
    assert_allclose(rho(ds), expected, atol=1e-9)
    assert_allclose(rho(from_geodataframe(panel(make), id=id, time="year")), expected, atol=1e-9)


def test_the_shell_gives_advice_on_a_panel_that_works(capsys):
    path = save(panel(sites))
    assert shell(path) is None
    advice = re.search(r"--time=\S+", capsys.readouterr().err)[0].replace("'", "")
    assert_allclose(shell(path, advice), rho(open_dataset(path, time="year")).ravel(), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "periods", "kept"),
    [("yr", range(2), 0.7), ("when", range(1990, 2020), 0.3), ("survey", "AB", 1)],
)
def test_other_panels_are_noticed_and_keep_every_value(name, periods, kept):
    rows = panel(sites, name, periods).sample(frac=kept, random_state=1)
    with pytest.raises(ValueError, match=f"locations repeat.*time='{name}'"):
        rho(xr.Dataset.from_dataframe(rows.reset_index(drop=True)))
    ds = from_geodataframe(rows, time=name).swap_dims(unit="code")
    found = ds.a.to_series().dropna().to_dict()
    assert found == rows.set_index([name, "code"]).a.to_dict()


def test_periods_in_two_columns_or_none():
    rows = panel(squares, "month", [1, 2, 13, 14])
    rows = rows.assign(year=rows.month // 12, month=rows.month % 12)
    with pytest.raises(ValueError, match=r"locations repeat.*combine \['month', 'year'\]"):
        rho(rows)
    with pytest.raises(ValueError, match="'year' is empty or repeats"):
        from_geodataframe(rows, time="year")
    with pytest.raises(ValueError, match="locations repeat"):
        rho(rows[["a", "b", "geometry"]])


def test_a_panel_joins_outlines_and_a_graph():
    outlines = squares()[["code", "geometry"]]
    paths = [save(outlines), save(pd.DataFrame(panel(squares).drop(columns="geometry")))]
    expected = rho(from_geodataframe(panel(squares), time="year"))
    assert_allclose(rho(open_dataset(paths, id="code", time="year")), expected, atol=1e-9)
    write_gal("code")
    ds = from_geodataframe(panel(squares), time="year")
    assert_allclose(rho(ds, graph="w.gal"), expected, atol=1e-9)


def test_coincident_points_are_one_map():
    resampled = pd.concat([sites().assign(year=1), sites(1)[:20].assign(year=2)], ignore_index=True)
    assert (quick(from_geodataframe(resampled)).n_lib == 170).all()
    with pytest.warns(UserWarning, match="450 rows lie at 150 places"):
        flats = quick(from_geodataframe(panel(sites, "floor", range(3))))
    assert (flats.n_lib == 450).all()


def write_gal(column):
    Graph.build_contiguity(squares().set_index("code"), rook=False).to_gal("w.gal")
    with open("w.gal", "r+") as file:
        body = file.read().partition("\n")[2]
        file.seek(0)
        file.write(f"0 144 squares {column}\n{body}")


@pytest.mark.parametrize(("header", "name"), [("CODE", "code"), ("county_cod", "county_code")])
def test_a_gal_file_is_matched_by_the_column_that_it_names(header, name):
    write_gal(header)
    rows = squares().sort_values("a").rename(columns={"code": name})
    for ds in open_dataset(save(rows)), from_geodataframe(rows):
        assert_allclose(rho(ds, graph="w.gal"), rho(squares()), atol=1e-9)


@pytest.mark.parametrize("header", ["Unknown", "POLY_ID"])
def test_a_gal_file_whose_column_is_absent_must_fit_the_rows(header):
    write_gal(header)
    assert_allclose(rho(squares(), graph="w.gal"), rho(squares()), atol=1e-9)
    path = save(squares().sort_values("a"))
    with pytest.raises(ValueError, match=f"'{header}', which the table lacks.*id="):
        rho(open_dataset(path), graph="w.gal")
    assert_allclose(rho(open_dataset(path, id="code"), graph="w.gal"), rho(squares()), atol=1e-9)


@pytest.mark.parametrize("suffix", ["nc", "zarr"])
@pytest.mark.parametrize(("dim", "crs"), [("geometry", 32633), ("county", 4326), ("site", 4326)])
@pytest.mark.filterwarnings("ignore:.*onsolidated")
def test_shapes_saved_by_xvec(suffix, dim, crs):
    shapes = np.array(squares().geometry)
    shapes[0] = shapes[0].difference(shapes[0].buffer(-0.3)) | shapely.box(-3, -3, -2, -2)
    if dim == "site":
        shapes = shapely.centroid(shapes)
    values = {name: (("time", dim), [squares(0)[name], squares(1)[name]]) for name in "ab"}
    cube = xr.Dataset(values, {dim: shapes, "time": [1, 2]}).xvec.set_geom_indexes(dim, crs=crs)
    encoded, path = cube.xvec.encode_cf(), f"cube.{suffix}"
    encoded.to_netcdf(path) if suffix == "nc" else encoded.to_zarr(path)
    for ds in open_dataset(path), xr.open_dataset(path):
        assert_allclose(rho(ds), rho(cube), atol=1e-9)
    if dim != "site":
        swapped = ds.isel({dim: [0, 143, *range(2, 143), 1]})
        for part in ds.isel({dim: slice(100)}), ds[["a", "b"]], swapped:
            with pytest.raises(ValueError, match=r"incomplete.*decode_cf"):
                rho(part)


def test_x_and_y_that_may_be_degrees(capsys):
    path = save(sites().rename(columns={"lon": "X", "lat": "Y"}))
    with pytest.raises(ValueError, match=r"crs='EPSG:4326' if they are.*crs='planar'"):
        rho(open_dataset(path))
    assert shell(path) is None
    advice = re.findall(r"--crs=\S+", capsys.readouterr().err.replace("'", ""))
    planar = sites().rename(columns={"lon": "easting", "lat": "northing"})
    for word, clean in zip(advice, [sites(), planar], strict=True):
        assert_allclose(shell(path, word), rho(clean), atol=1e-5)
        assert_allclose(rho(open_dataset(path, crs=word[6:])), rho(clean), atol=1e-9)


def test_x_and_y_are_planar_where_it_matters_little_or_is_evident():
    rows = table().to_dataframe()
    with pytest.warns(UserWarning, match="taken as planar.*crs="):
        assert_allclose(rho(rows.assign(x=rows.x + 10, y=rows.y + 35)), rho(rows), atol=1e-6)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert_allclose(rho(rows.assign(x=rows.x * 80, y=rows.y * 80)), rho(rows), atol=1e-6)


@pytest.mark.parametrize(
    ("spoil", "option"),
    [
        (lambda text: text.replace("spare", "C\u00f4te").encode("cp1252"), "encoding"),
        (lambda text: text.replace(",7\n", ",trace\n", 1).encode(), "na_values"),
        (lambda text: text.replace(",7\n", ",7%\n").encode(), "text"),
    ],
)
def test_advice_on_a_csv_file_works_in_both_interfaces(spoil, option, capsys):
    Path("table.csv").write_bytes(spoil(sites().assign(spare=7).to_csv(index=False)))
    with pytest.raises(ValueError, match=f"{option}=") as refusal:
        open_dataset("table.csv")
    value = re.search(f"{option}='(.*?)'", str(refusal.value))[1]
    assert_allclose(rho(open_dataset("table.csv", **{option: value})), rho(sites()))
    assert shell("table.csv") is None
    word = re.search(rf"--{option.replace('_', '-')}=\S+", capsys.readouterr().err)[0]
    assert_allclose(shell("table.csv", *shlex.split(word)), rho(sites()), atol=1e-5)


@pytest.mark.parametrize("blank", [np.nan, -9999])
def test_a_blank_coordinate_names_its_column(blank):
    rows = sites()
    rows.loc[3, "lat"] = blank
    with pytest.raises(ValueError, match=r"rows 3 .*fill in 'lat'"):
        rho(open_dataset(save(rows), nodata=-9999))
