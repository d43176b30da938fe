import pickle
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import xarray as xr
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal

from gccm_xr.data.axes import spatial_dims
from gccm_xr.io.datasets import open_dataset

VALUES = np.arange(12.0).reshape(3, 4)


def cube(values=VALUES, **attrs):
    coords = {"lat": [10.0, 11, 12], "lon": [0.0, 1, 2, 3]}
    return xr.Dataset({"rain": (("lat", "lon"), values, attrs)}, coords)


def test_bands_match_rasterio(data_dir):
    ds = open_dataset(data_dir / "npp_30km.tif")
    assert list(ds.data_vars) == ["npp", "pre", "tem", "elev", "hfp"]
    with rasterio.open(data_dir / "npp_30km.tif") as file:
        assert_array_equal(ds.tem, file.read(3))
        assert ds.rio.crs == ds.tem.rio.crs == file.crs
        assert_allclose((ds.x[5], ds.y[7]), file.xy(7, 5))
        assert ds.rio.transform().almost_equals(file.transform)


@pytest.mark.parametrize(
    ("descriptions", "names"),
    [
        ([None], ["soil"]),
        ([None, None], ["soil_1", "soil_2"]),
        (["a", "a", "b"], ["a_1", "a_2", "b"]),
        (["x", "y"], ["x", "y"]),
    ],
)
def test_band_names(write_tif, descriptions, names):
    bands = [VALUES + number for number in range(len(names))]
    ds = open_dataset(str(write_tif("soil.tif", bands, descriptions=descriptions)))
    assert list(ds.data_vars) == names
    assert_array_equal(ds[names[-1]], bands[-1])
    assert spatial_dims(ds) == ds[names[0]].dims
    assert ds[names[0]].rio.resolution() == (10, -10)


def test_fill_values_are_masked_before_each_band_is_scaled(write_tif):
    raw = np.array([[[1, -1], [3, -9999]], [[-9999, 6], [-1, 8]]], dtype="int16")
    ds = open_dataset(
        write_tif("a.tif", raw, nodata=-1, scales=(0.5, 2), offsets=(0, 10)), nodata=-9999
    )
    assert_array_equal(ds.a_1, [[0.5, np.nan], [1.5, np.nan]])
    assert_array_equal(ds.a_2, [[np.nan, 22], [np.nan, 26]])


def test_mask_band_is_applied(write_tif):
    path = write_tif("a.tif", VALUES.astype("uint8"))
    with rasterio.open(path, "r+") as file:
        file.write_mask(VALUES > 2)
    assert_array_equal(open_dataset(path).a, np.where(VALUES > 2, VALUES, np.nan))


@pytest.mark.parametrize(
    ("layout", "chunk"),
    [
        ({"tiled": True, "blockxsize": 512, "blockysize": 256}, (1024, 1024)),
        ({"blockysize": 16}, (496, 2100)),
    ],
)
def test_chunks_are_whole_blocks_of_about_a_million_cells(write_tif, layout, chunk):
    values = np.random.default_rng(0).integers(255, size=(1100, 2100), dtype="uint8")
    layer = open_dataset(write_tif("a.tif", values, **layout)).a
    assert layer.data.chunksize == chunk
    assert_array_equal(pickle.loads(pickle.dumps(layer)), values)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("transform", [Affine.identity(), Affine(8, 6, 0, 6, -8, 0)])
def test_unplaced_and_rotated_rasters_open_by_index(write_tif, transform):
    ds = open_dataset([write_tif(f"{name}.tif", VALUES, transform=transform) for name in "ab"])
    assert "x" not in ds.coords
    assert_array_equal(ds.b, VALUES)


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("name", ["a.nc", "a.zarr", "folder"])
def test_cubes_are_lazy_masked_and_quiet(tmp_path, name):
    stored = cube(VALUES.astype("int16"), scale_factor=0.5, missing_value=1)
    if name.endswith(".nc"):
        stored.to_netcdf(tmp_path / name)
    else:
        stored.to_zarr(tmp_path / name, consolidated=False)
    rain = open_dataset(tmp_path / name, nodata=4).rain
    assert rain.chunks == ((3,), (4,))
    assert_array_equal(rain, np.where(np.isin(VALUES, [1, 4]), np.nan, VALUES / 2))


def test_netcdf_keeps_its_crs(tmp_path, write_tif):
    open_dataset(write_tif("a.tif", VALUES)).to_netcdf(tmp_path / "a.nc")
    ds = open_dataset(tmp_path / "a.nc", nodata=3)
    assert (list(ds.data_vars), ds.a.rio.crs.to_epsg()) == (["a"], 32633)


def test_s3_sources_are_lazy_and_carry_their_options_through_pickle(s3, write_tif):
    import s3fs

    bucket, options = s3
    path = write_tif("a.tif", VALUES)
    s3fs.S3FileSystem(**options).put(str(path), f"{bucket}/readers/a.tif")
    store = f"{bucket}/readers/b.zarr"
    doubled = open_dataset(path).rename(a="b") * 2
    doubled.to_zarr(store, storage_options=options, consolidated=False)

    ds = open_dataset([f"{bucket}/readers/a.tif", store], storage_options=options)
    assert ds.a.chunks == ds.b.chunks == ((3,), (4,))
    assert_array_equal(pickle.loads(pickle.dumps(ds.a + ds.b)), 3 * VALUES)


@pytest.mark.parametrize("name", ["gone.tif", "gone.zarr", "gone.csv"])
def test_missing_object_is_named_without_credentials(s3, name):
    bucket, options = s3
    with pytest.raises(OSError, match=f"cannot read {bucket}/{name}") as caught:
        open_dataset(f"{bucket}/{name}", storage_options=options)
    assert options["secret"] not in str(caught.value)


def test_credentials_in_a_url_stay_out_of_messages():
    with pytest.raises(FileNotFoundError, match=r"memory://folder/a\.csv") as caught:
        open_dataset("memory://me:hunter2@folder/a.csv?token=hunter2")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("name", ["a.tif", "classic.nc", "hdf.nc", "a.gpkg"])
def test_truncated_file_is_refused_on_opening(tmp_path, write_tif, data_dir, name):
    path, noise = tmp_path / name, np.random.default_rng(0).random((200, 200))
    if name == "a.tif":
        write_tif(name, noise)
    elif name == "a.gpkg":
        path.write_bytes((data_dir / "columbus.gpkg").read_bytes())
    else:
        format = "NETCDF3_CLASSIC" if name == "classic.nc" else "NETCDF4"
        xr.Dataset({"a": (("y", "x"), noise)}).to_netcdf(path, format=format)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises((OSError, ValueError), match=f"^cannot read .*{name} as [^\n]*$") as caught:
        open_dataset(path)
    assert type(caught.value).__module__ == "builtins"


def test_missing_and_unknown_files(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.tif: no such file"):
        open_dataset(tmp_path / "gone.tif")
    (tmp_path / "notes.docx").write_text("hello")
    with pytest.raises(OSError, match=r"notes\.docx.*not recognized.*GeoTIFF.*CSV"):
        open_dataset(tmp_path / "notes.docx")


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("a.nc", "netCDF4", "netcdf"), ("a.shp", "geopandas", "vector")]
)
def test_missing_dependency_names_its_extra(tmp_path, monkeypatch, name, module, extra):
    (tmp_path / name).touch()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        open_dataset(tmp_path / name)


def test_options_for_another_format_are_refused(write_tif):
    with pytest.raises(ValueError, match="id='code' is for tables"):
        open_dataset(write_tif("a.tif", VALUES), id="code")
    with pytest.raises(TypeError, match=r"resample= is not an option.*resampling"):
        open_dataset(write_tif("a.tif", VALUES), resample="bilinear")


def test_importing_the_readers_loads_no_geospatial_library():
    heavy = {"rioxarray", "rasterio", "geopandas", "xvec", "libpysal"}
    script = f"import sys, gccm_xr.io.datasets; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
