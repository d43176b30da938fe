import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_array_equal

from gccm_xr import from_geodataframe, open_dataset


@pytest.fixture
def frame():
    columns = {"code": ["01", "10", "02"], "crime": [1.5, np.nan, 3.5]}
    shapes = [shapely.box(n, 0, n + 1, 1) for n in range(3)]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs="EPSG:4326")


def test_frame_becomes_units_with_indexed_geometry(frame):
    frame = frame.set_axis(["c", "a", "b"]).rename_geometry("shape")
    frame["count"] = pd.array([1, None, 3], dtype="Int64")
    frame["class"] = pd.Categorical([1, 2, 1])
    frame["unit"] = "km"
    ds = from_geodataframe(frame)
    assert list(ds.data_vars) == ["code", "crime", "count", "class", "unit_"]
    assert ds.unit.values.tolist() == ["c", "a", "b"]
    assert ds.geometry.dims == ("unit",)
    assert ds.xindexes["geometry"].crs == frame.crs
    assert ds.sel(unit="a").geometry.item() == shapely.box(1, 0, 2, 1)
    assert_array_equal(ds["count"], [1, np.nan, 3])
    assert ds["class"].dtype == object


def test_missing_geometry_becomes_an_empty_shape(frame):
    frame.loc[1, "geometry"] = None
    assert from_geodataframe(frame).geometry.values[1].is_empty


@pytest.mark.parametrize(
    ("index", "message"), [([7, 8, 7], r"repeats \[7\]"), ([7, None, 8], r"empty in rows \[1\]")]
)
def test_bad_labels_are_refused(frame, index, message):
    with pytest.raises(ValueError, match=message):
        from_geodataframe(frame.set_axis(index))


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "parquet", "gdb"])
def test_vector_formats(frame, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    driver = {"driver": "OpenFileGDB"} if suffix == "gdb" else {}
    (frame.to_parquet if suffix == "parquet" else frame.to_file)(path, **driver)
    assert open_dataset(path).unit.values.tolist() == [0, 1, 2]
    ds = open_dataset(path, id="CODE", nodata=3.5)
    assert ds.unit.values.tolist() == ["01", "10", "02"]
    assert_array_equal(ds.crime, [1.5, np.nan, np.nan])
    assert shapely.equals(ds.geometry.values, frame.geometry.values).all()
    assert ds.xindexes["geometry"].crs.to_epsg() == 4326


def test_several_layers_need_a_choice(frame, tmp_path):
    frame.to_file(tmp_path / "a.gpkg", layer="all")
    frame[:2].to_file(tmp_path / "a.gpkg", layer="two")
    with pytest.raises(ValueError, match=r"\['all', 'two'\]; choose one with layer="):
        open_dataset(tmp_path / "a.gpkg")
    assert open_dataset(tmp_path / "a.gpkg", layer="two").sizes == {"unit": 2}


def test_tables_join_by_id(frame, tmp_path):
    paths = [tmp_path / "income.csv", tmp_path / "shapes.gpkg"]
    paths[0].write_text("code,income,crime\n02,30,3.5\n01,10,1.5\n10,20,\n")
    frame.to_file(paths[1])
    ds = open_dataset(paths, id="code")
    assert list(ds.data_vars) == ["income", "crime"]
    assert ds.sel(unit="10").income == 20
    assert ds.sel(unit="10").geometry.item() == frame.geometry[1]
    assert ds.xindexes["geometry"].crs.to_epsg() == 4326

    with pytest.raises(ValueError, match="pass id="):
        open_dataset(paths)
    paths[0].write_text("code,income\n02,30\n01,10\n")
    with pytest.raises(ValueError, match=r"in only one of .*\['10'\]"):
        open_dataset(paths, id="code")


@pytest.mark.parametrize("ids", [("2", "1", "10"), ("2.0", "1.0", "10.0"), ("002", "001", "010")])
def test_ids_join_however_they_are_padded(frame, tmp_path, ids):
    paths = [tmp_path / "shapes.shp", tmp_path / "income.csv"]
    frame.to_file(paths[0])
    paths[1].write_text("Title\ncode;income\n{};30\n{};10\n{};20\n".format(*ids))
    ds = open_dataset(paths, id="code", sep=";")
    assert ds.income.to_series().to_dict() == {"01": 10, "10": 20, "02": 30}
    assert ds.xindexes["geometry"].crs.to_epsg() == 4326


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("a.gpkg b.csv", {"time": "year"}, "time='year' is not a column; choose from.*'crime'"),
        ("b.csv", {"time": "year"}, "time='year' is not a column"),
        ("a.gpkg", {"x": "crime", "y": "crime"}, "own geometry; leave out x= and y="),
        ("a.parquet", {"x": False}, "own geometry"),
        ("a.gpkg", {"sep": ";"}, r"sep= is not an option for .*a\.gpkg; leave it out"),
        ("a.gpkg", {"na_values": "?"}, "na_values= is not an option"),
        ("a.parquet", {"layer": "a"}, "layer= is not an option"),
        ("b.csv", {"layer": "b"}, "layer= is not an option"),
        ("b.xlsx", {"layer": "b"}, "layer= is not an option"),
        ("b.xlsx", {"sep": ";"}, "sep= is not an option"),
        ("a.gpkg b.csv", {"sheet": "b"}, r"sheet= is not an option for .*gpkg or .*csv"),
        ("b.csv", {"delimiter": ";"}, "delimiter= is not an option.*choose from.* sep,"),
        ("a.gpkg", {"lyer": "a"}, "lyer= is not an option.*choose from.* layer,"),
        ("b.csv", {"crs": 4326}, "crs=4326 needs locations"),
    ],
)
def test_a_keyword_that_no_file_uses_is_refused(frame, tmp_path, names, options, message):
    frame.to_file(tmp_path / "a.gpkg")
    frame.to_parquet(tmp_path / "a.parquet")
    frame[["code", "crime"]].to_csv(tmp_path / "b.csv", index=False)
    frame[["code", "crime"]].to_excel(tmp_path / "b.xlsx", index=False)
    paths = [tmp_path / name for name in names.split()]
    with pytest.raises((TypeError, ValueError), match=message):
        open_dataset(paths, id="code", **options)
    assert open_dataset(paths, id="code").sizes == {"unit": 3}


def test_each_file_of_a_join_takes_its_own_options(frame, tmp_path):
    paths = [tmp_path / "a.gpkg", tmp_path / "b.csv"]
    frame.assign(name="C\u00f4te").to_file(paths[0])
    paths[1].write_text("code,r\u00e9gion\n01,1\n10,2\n02,3\n", encoding="cp1252")
    options = {"layer": "a", "columns": ["code", "name"], "LIST_ALL_TABLES": "NO"}
    ds = open_dataset(paths, id="code", x=False, encoding="cp1252", **options)
    assert list(ds.data_vars) == ["name", "r\u00e9gion"]
    assert ds.name[0] == "C\u00f4te"


def test_a_shapefile_alone_takes_an_encoding(frame, tmp_path):
    frame.assign(name="\u041e\u043a\u0430").to_file(tmp_path / "a.shp", encoding="cp1251")
    (tmp_path / "a.cpg").unlink()
    assert open_dataset(tmp_path / "a.shp", encoding="cp1251").name[0] == "\u041e\u043a\u0430"


def test_periods_may_be_in_the_index_of_a_parquet_file(frame, tmp_path):
    panel = pd.concat([frame.assign(year=1), frame.assign(year=2)])
    panel.set_index(["code", "year"]).to_parquet(tmp_path / "a.parquet")
    assert open_dataset(tmp_path / "a.parquet", id="code", time="year").crime.shape == (2, 3)


def test_text_that_is_named_as_a_workbook(tmp_path):
    (tmp_path / "a.xls").write_text("a\tb\n1\t2\n3\t5\n")
    with pytest.raises(ValueError, match=r"not a workbook.*suffix \.csv"):
        open_dataset(tmp_path / "a.xls")
    assert list(open_dataset((tmp_path / "a.xls").rename(tmp_path / "a.csv"))) == ["a", "b"]


def test_a_zipped_shapefile(frame, tmp_path):
    (tmp_path / "in" / "units").mkdir(parents=True)
    frame.to_file(tmp_path / "in" / "units" / "a.shp")
    ds = open_dataset(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "in"))
    assert shapely.equals(ds.geometry.values, frame.geometry.values).all()


def test_table_and_raster_do_not_mix(data_dir):
    with pytest.raises(ValueError, match=r"popd\.csv is a table and .*npp\.tif a raster"):
        open_dataset([data_dir / "npp.tif", data_dir / "popd.csv"])
