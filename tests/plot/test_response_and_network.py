import holoviews as hv
import numpy as np
import pytest

from tests import maps
from tests.plot.drawing import AWKWARD, legend, panels, words


@pytest.fixture(scope="module")
def zoned(fields):
    """The crop follows the rain in the west alone."""
    ds = fields.assign(crop=fields.other + fields.rain * (fields.x < 20))
    ds.rain.attrs["units"] = "mm"
    return ds.gccm.response("rain", "crop", by=ds.x < 20)


def test_a_response_has_a_curve_for_each_zone_and_is_grey_where_unsure(zoned):
    curve, on_map = panels(zoned.gccm.plot())
    assert legend(curve) == ["zone = False", "zone = True"]
    assert curve.get_xlabel() == "rain (mm)"
    under, over = (np.ma.filled(image.get_array(), np.nan) for image in on_map.get_images())
    assert np.isfinite(under).all()
    assert np.isfinite(over[:, :20]).all()
    assert np.isnan(over[:, 20:]).mean() > 0.8


def test_slopes_stand_side_by_side(zoned):
    (axes,) = panels(zoned.gccm.plot("slopes"))
    np.testing.assert_allclose(axes.collections[0].get_offsets()[:, 0], zoned.slope[0])
    assert "p that all are equal" in axes.get_title()


def test_a_response_reports_on_points_and_blank_slices(two_years, tmp_path):
    for result in maps.table().gccm.response("a", "b"), two_years.gccm.response("rain", "crop"):
        result.gccm.report(tmp_path / "page.html")
        page = (tmp_path / "page.html").read_text()
        assert f"changes by {result.slope.values.flat[0]:.3g}" in page
        assert "By scale" in page


def test_a_network_puts_causes_on_top_and_keeps_names_as_text(fields, tmp_path):
    ds = fields.rename(dict(zip(["rain", "crop"], AWKWARD, strict=True)))
    result = ds.gccm.network(exogenous=AWKWARD[1:])
    figure = result.gccm.plot(path=tmp_path / "network.html")
    names = [layer for layer in figure if isinstance(layer, hv.Labels)][-1].data
    assert [text[0] for text in names.sort_values("y").text.str.strip("\u200b")] == ["o", "_", "="]
    assert AWKWARD[0] in words(panels(figure)[0])
    result.gccm.report(tmp_path / "page.html")
    assert "<script>" not in (tmp_path / "page.html").read_text()
