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


def test_labels_that_are_mostly_digits_stay_text(read):
    assert read("site,a\n11,1\n12A,2\n13,3\n").site.values.tolist() == ["11", "12A", "13"]


def test_a_title_above_the_row_names_of_r(read):
    assert read('Survey\n"a" "b"\n"1" 5 6\n"2" 7 8\n').b.values.tolist() == [6, 8]


def test_a_class_called_total(read):
    rows = [f"{'total' if n % 8 == 0 else 'dissolved'},{n % 5}\n" for n in range(80)]
    assert read("fraction,a\n" + "".join(rows)).sizes == {"unit": 80}


SAME = {
    "full-width minus": (CLEAN.replace("-4", "\uff0d\uff14"), {}),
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
    "bare title": ("Counties\n" + CLEAN, {}),
    "padded title": ("Counties,,\n" + CLEAN, {}),
    "wordy title": ("Rain, snow, hail, sleet, fog, 2024\nRows: 3\n\n" + CLEAN, {}),
    "title over semicolons": ("Rain, by county\n" + SEMICOLONS.replace(".", ","), {}),
    "title as wide as the table": ("Survey,2024,north\n\n" + CLEAN, {}),
    "group names": ("Place,,Weather\n" + CLEAN, {}),
    "separator line": ("sep=;\n" + SEMICOLONS, {}),
    "units row": (CLEAN.replace("rain\n", "rain\ndeg,deg,mm\n"), {}),
    "dashes": (CLEAN.replace("rain\n", "rain\n,-,-\n"), {}),
    "footnotes": (CLEAN + "\nSource: the survey,,\n* estimated\n", {}),
    "separator after the rows only": (CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1), {}),
    "evident thousands": (CLEAN.replace("1527.5", '"1,527.5"'), {}),
    "evident dots": (SEMICOLONS.replace(".", ",").replace("1527", "1.527"), {}),
    "spaced thousands": (CLEAN.replace("1527", "1\N{NO-BREAK SPACE}527"), {}),
    "marks by column": (SEMICOLONS.replace("1527.5", "1527,5"), {}),
    "trailing minus": (CLEAN.replace("-4", "4-"), {}),
}


@pytest.mark.parametrize(("content", "options"), SAME.values(), ids=SAME)
def test_saved_another_way(read, content, options):
    xr.testing.assert_identical(read(content, **options), read(CLEAN))


REFUSED = {
    "no header": (CLEAN.partition("\n")[2], "line 1 holds numbers"),
    "stray word": (CLEAN.replace("-4", "trace"), "'trace' on line 3.*na_values='trace'"),
    "cut short": (CLEAN + "119.5,33", r"line 5 has 2 field"),
    "unquoted commas": (CLEAN.replace(".", ","), "line 2 has 6 field"),
    "marks mixed in a column": ("a;b\n1.5;7\n2.5;8\n3,5;9\n", "'3,5' on line 4"),
    "pasted decimals": ("a;b\n116.512;7,5\n117.255;8\n", r"'116\.512' on line 2.*decimal="),
    "brackets": (CLEAN.replace("-4", "(4)"), r"'\(4\)' on line 3"),
    "mean": ("name,a,b\nAda,1,5\nBo,2,9\nAverage,1.5,7\n", "line 4 is a summary row"),
    "unnamed": ("a,,c\n1,2,3\n", "no name on line 1.*skiprows="),
    "one bare decimal comma": ("id,a\n1,3,5\n2,4,5\n", "line 2 has 3 field"),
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


def test_other_columns_settle_a_thousands_mark(read):
    assert_array_equal(read(CLEAN.replace("1527.5", '"1,527"')).rain, [1527, -4, np.nan])


@pytest.mark.parametrize(
    "content",
    [
        '"","lon","lat","rain"\n"1",1.5,2.5,7\n"2",3.5,4.5,NA\n',
        '"lon" "lat" "rain"\n"1" 1.5 2.5 7\n"2" 3.5 4.5 NA\n',
        '"lon","lat","rain"\n"1",1.5,2.5,7\n"2",3.5,4.5,NA\n',
        "lon\tlat\train\nAda\t1.5\t2.5\t7\nBo\t3.5\t4.5\tNA\n",
        '"";"lon";"lat";"rain"\n"1";1,5;2,5;7\n"2";3,5;4,5;NA\n',
        ",index,lon,lat,rain\n0,0,1.5,2.5,7\n1,1,3.5,4.5,\n",
    ],
)
def test_row_names_of_r_and_pandas(read, content):
    ds = read(content)
    assert_array_equal([ds.lon, ds.lat, ds.rain], [[1.5, 3.5], [2.5, 4.5], [7, np.nan]])


@pytest.mark.parametrize("classes", ["poor average average", "poor good Average", "total x total"])
def test_classes_are_not_summary_rows(read, classes):
    rows = [f"{name},{2**n}" for n, name in enumerate(classes.split())]
    assert read("\n".join(["class,a", *rows])).a.values.tolist() == [1, 2, 4]


def test_years_may_name_columns(read):
    assert read("Yield\nfips,2020,2021\n1,5,6\n2,7,8\n")["2021"].values.tolist() == [6, 8]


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
        ("Y_CENTROID,X_CENTROID", (3e6, 5e5), {}, None),
        ("Northing (m),Easting (m)", (3e6, 5e5), {}, None),
        ("INTPTLAT,INTPTLON", (30, 116), {}, "EPSG:4326"),
        ("dec_lat_va,dec_long_va", (30, 116), {}, "EPSG:4326"),
        ("decimalLatitude,decimalLongitude", (30, 116), {}, "EPSG:4326"),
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


def test_components_are_not_coordinates(read):
    assert "geometry" not in read("flux_x,flux_y,max,may\n1,2,3,4\n").coords


def earth_engine(shape):
    return shapely.to_geojson(shape).replace("{", '{"geodesic":false,', 1)


@pytest.mark.parametrize(
    ("name", "spell", "crs"),
    [
        ("WKT", lambda shape: shape.wkt, None),
        ("geometry", lambda shape: f"SRID=32633;{shape.wkt}", "EPSG:32633"),
        (".geo", earth_engine, "EPSG:4326"),
    ],
)
def test_a_column_of_outlines(read, name, spell, crs):
    shapes = [shapely.Point(0, 0).buffer(1, quad_segs=2000), shapely.box(1, 0, 2, 1)]
    ds = read(pd.DataFrame({"a": [1, 2], name: map(spell, shapes)}).to_csv(index=False))
    assert shapely.equals_exact(ds.geometry.values, shapes, 1e-12).all()
    assert ds.xindexes["geometry"].crs == crs


def test_outlines_beside_coordinates_are_chosen_by_name(read):
    content = 'lon,lat,wkt\n1,2,"POLYGON ((0 0, 3 0, 0 4, 0 0))"\n'
    assert read(content).geometry.item() == shapely.Point(1, 2)
    assert read(content, x="wkt").geometry.item().area == 6


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    table = pd.DataFrame({"lon": np.arange(20) + 0.125, "lat": 3.5, "code": "007", "a": "12.5"})
    table["b"] = pd.Series([1.5, "2.5"] * 10, dtype=object)
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["Made in", 2024]]).to_excel(book, sheet_name="About", header=False)
        table.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Soil survey"
    ds = open_dataset(path)
    assert_array_equal([ds.lon, ds.a, ds.b], [table.lon, [12.5] * 20, [1.5, 2.5] * 10])
    assert (ds.code == "007").all()

    with pd.ExcelWriter(path, mode="a") as book:
        table.assign(a="7,5").to_excel(book, sheet_name="2025", index=False)
    with pytest.raises(ValueError, match=r"\['Data', '2025'\].*sheet='Data'"):
        open_dataset(path)
    xr.testing.assert_identical(open_dataset(path, sheet="Data"), ds)
    assert (open_dataset(path, sheet="2025").a == 7.5).all()


def test_unknown_coordinate_column_lists_the_choices(read):
    with pytest.raises(ValueError, match=r"x='east' is not a column.*\['lon', 'lat', 'rain'\]"):
        read(CLEAN, x="east", y="lat")
