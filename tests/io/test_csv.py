import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from gccm_xr.io.datasets import open_dataset

CLEAN = "lon,lat,rain\n116.5,30.25,1527.5\n117.5,31.25,-4\n118.5,32.25,\n"
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_dataset(path, **options)

    return read


def test_counties_match_pandas(data_dir):
    ds = open_dataset(data_dir / "popd.csv")
    expected = pd.read_csv(data_dir / "popd.csv")
    assert_array_equal(ds.unit, np.arange(2806))
    assert_allclose(ds.to_dataarray().T, expected, rtol=1e-14)
    assert_allclose(shapely.get_coordinates(ds.geometry.values), expected[["lon", "lat"]])
    assert ds.xindexes["geometry"].crs == "EPSG:4326"


def test_true_and_false_are_numbers(read):
    ds = read("lon,lat,wet,dry,word\n1,2,True,FALSE,true\n2,3,False,NA,false\n3,5,True,TRUE,so\n")
    assert_array_equal([ds.wet, ds.dry], [[1, 0, 1], [0, np.nan, 1]])
    assert list(ds.word.values) == ["true", "false", "so"]


SAME = {
    "decimal commas": (SEMICOLONS.replace(".", ","), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "byte-order mark": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "blank rows": ("\n" + CLEAN.replace("\n", "\n,,\n\n"), {}),
    "padding": (CLEAN.replace(",", " , "), {}),
    "empty column": (CLEAN.replace("\n", ",\n"), {}),
    "missing": (CLEAN.replace(",\n", ",#N/A\n"), {}),
    "typeset minus": (CLEAN.replace("-", "\N{MINUS SIGN}"), {}),
    "own missing": (CLEAN.replace(",\n", ",(X)\n"), {"na_values": "(X)"}),
    "fill value": (CLEAN.replace(",\n", ",-9999\n"), {"nodata": -9999}),
    "title": ("Counties\n" + CLEAN, {"skiprows": 1}),
    "thousands": (CLEAN.replace("1527.5", '"1,527.5"'), {"thousands": ","}),
    "dots": (SEMICOLONS.replace(".", ",").replace("1527", "1.527"), {"thousands": "."}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
}


@pytest.mark.parametrize(("content", "options"), SAME.values(), ids=SAME)
def test_saved_another_way(read, content, options):
    xr.testing.assert_identical(read(content, **options), read(CLEAN))


REFUSED = {
    "title": ("Counties\n" + CLEAN, "header on line 1 has 1.*skiprows="),
    "padded title": ("Counties,,\n" + CLEAN, "column 2 has no name on line 1.*skiprows="),
    "no header": (CLEAN.partition("\n")[2], "line 1 holds numbers"),
    "units row": (CLEAN.replace("rain\n", "rain\ndeg,deg,mm\n"), "'lon' has 'deg' on line 2"),
    "dashes": (CLEAN.replace("rain\n", "rain\n,-,-\n"), "line 2 holds only dashes"),
    "cut short": (CLEAN + "119.5,33", r"line 5 has 2 field"),
    "unquoted commas": (CLEAN.replace(".", ","), "line 2 has 6 field"),
    "thousands": (CLEAN.replace("1527.5", '"1,527"'), "'1,527' on line 2.*thousands="),
    "mixed marks": (SEMICOLONS.replace("1527.5", "1527,5"), "'1527,5' on line 2.*decimal="),
    "ambiguous dot": ("a;b\n1.234;7\n12;8\n", r"'1\.234' on line 2.*decimal="),
    "ambiguous comma": ("a;b\n1,234;7\n12;8\n", "'1,234' on line 2.*decimal="),
    "per cent": ("a,b\n5%,7\n12%,8\n", "'5%' on line 2"),
    "total": ("name,a\nAda,1\nBo,2\nTotal,3\n", "line 4 is a summary row"),
    "bare total": ("a,b\n1,2\n3,4\n5,6\n7,8\n16,20\n", "line 6 is the total"),
    "repeated name": ("a,a\n1,2\n", "'a' twice"),
    "encoding": ("name,a\nCôte,1\n".encode("cp1252"), "encoding="),
    "empty": ("", "needs a header"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refused_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=rf"table\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(("decimal", "thousands", "value"), [(".", None, 1.234), (",", ".", 1234)])
def test_options_settle_an_ambiguous_number(read, decimal, thousands, value):
    ds = read("a;b\n1.234;7\n12;8\n", decimal=decimal, thousands=thousands)
    assert ds.a.values.tolist() == [value, 12]


def test_codes_and_text_are_kept_as_typed(read):
    content = "FIPS,country,n\n01001,NA,1\n10001,ZA,2\n"
    assert read(content).FIPS.values.tolist() == ["01001", "10001"]
    ds = read(content, id="fips")
    assert ds.unit.values.tolist() == ["01001", "10001"]
    assert ds.country.values.tolist() == ["NA", "ZA"]
    assert "geometry" not in ds.coords
    assert read(content, id="n").unit.values.tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"id column 'n' repeats \[1\]"):
        read(content.replace(",2", ",1"), id="n")


@pytest.mark.parametrize(
    ("header", "row", "options", "crs"),
    [
        ("LATITUDE,Longitude", (30, 116), {}, "EPSG:4326"),
        ("lat,lon", (3e6, 5e5), {}, None),
        ("Y,X", (30, 116), {}, None),
        ("n,e", (3e6, 5e5), {"x": "E", "y": "N", "crs": 32633}, "EPSG:32633"),
    ],
)
def test_coordinate_columns(read, header, row, options, crs):
    ds = read("{}\n{},{}\n".format(header, *row), **options)
    assert ds.geometry.item() == shapely.Point(row[::-1])
    assert ds.xindexes["geometry"].crs == crs
    assert list(ds.data_vars) == header.split(",")


def test_columns_named_x_and_y_need_not_be_coordinates(read):
    assert "geometry" not in read("x,y\n1,2\n", x=False).coords


def test_unknown_coordinate_column_lists_the_choices(read):
    with pytest.raises(ValueError, match=r"x='east' is not a column.*\['lon', 'lat', 'rain'\]"):
        read(CLEAN, x="east", y="lat")
