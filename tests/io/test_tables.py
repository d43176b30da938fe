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


def test_a_zipped_shapefile(frame, tmp_path):
    (tmp_path / "in" / "units").mkdir(parents=True)
    frame.to_file(tmp_path / "in" / "units" / "a.shp")
    ds = open_dataset(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "in"))
    assert shapely.equals(ds.geometry.values, frame.geometry.values).all()


def test_table_and_raster_do_not_mix(data_dir):
    with pytest.raises(ValueError, match=r"popd\.csv is a table and .*npp\.tif a raster"):
        open_dataset([data_dir / "npp.tif", data_dir / "popd.csv"])
