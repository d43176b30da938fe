import holoviews as hv
import numpy as np
import pytest
import xarray as xr
from bokeh.models import HoverTool, Plot

from tests.plot.drawing import AWKWARD, legend, panels, plain, words


def test_curves_show_each_pair_with_its_verdict(two_pairs):
    result = two_pairs
    first, second = panels(result.gccm.plot())
    low, _, high, _ = result.q_value.values
    assert first.get_title() == f"rain and crop\nlinked, q = {low:.2g}"
    assert second.get_title() == f"other and crop\nno link detected, q = {high:.2g}"
    assert legend(first) == ["rain → crop", "crop → rain (drives)", "q = 0.05"]
    curves = [line.get_xydata() for line in first.lines if len(line.get_xdata()) == 3]
    np.testing.assert_allclose([xy[:, 1] for xy in curves], result.rho[:2])
    ticks = dict(zip(plain(first.get_xticklabels()), first.get_xticks(), strict=True))
    np.testing.assert_allclose(curves[0][:, 0], [ticks[size] for size in ("10", "100", "1,000")])
    assert ticks["100"] == pytest.approx((ticks["10"] + ticks["1,000"]) / 2)


@pytest.mark.parametrize("name", ["rain->crop", "other->crop"])
def test_the_strip_shows_the_evidence_that_decided(two_pairs, name):
    link = two_pairs.sel(link=name)
    figure = link.gccm.plot()
    curve, *evidence = figure.traverse(specs=[lambda element: type(element) is hv.Scatter])
    (mark,) = figure.traverse(specs=[lambda element: element.label == "q = 0.05"])
    x, y = (np.concatenate([dots[axis] for dots in evidence]) for axis in "xy")
    assert (y >= mark["y"][0]).sum() == (link.line_q_value <= 0.05).sum()
    assert (y >= mark["y"][0]).any() == (link.verdict == "linked")
    assert x.min() > curve["x"].max()
    np.testing.assert_allclose(figure.traverse(specs=[hv.Area])[0]["y2"], link.rho + link.rho_std)


def test_evidence_has_a_row_for_each_line(two_pairs, years):
    first, second = panels(two_pairs.gccm.plot("evidence"))
    assert plain(first.get_yticklabels()) == list(two_pairs.line.values)
    for axes, verdict in (first, "linked"), (second, "no link detected"):
        x = np.concatenate([dots.get_offsets()[:, 0] for dots in axes.collections])
        assert (x >= axes.lines[0].get_xdata()[0]).any() == (verdict == "linked")
        assert f"\n{verdict}, q" in axes.get_title()
    with pytest.raises(ValueError, match="no pair has lines of evidence"):
        years.gccm.plot("evidence")


def test_direction_shows_each_clues_part(two_pairs, years):
    link = two_pairs.sel(link="rain->crop")
    figure = link.gccm.plot("direction")
    markers = figure.traverse(specs=[lambda element: type(element) is hv.Scatter])
    shown = {y: x for dots in markers for x, y in zip(dots["x"], dots["y"], strict=True)}
    np.testing.assert_allclose([shown[-row] for row in range(5)], link.direction_by_clue)
    (axes,) = panels(figure)
    assert plain(axes.get_yticklabels()) == list(link.clue.values)
    assert "direction: crop → rain" in axes.get_title()
    with pytest.raises(ValueError, match="no pair has clues"):
        years.gccm.plot("direction")


def test_the_report_gives_the_direction_in_a_sentence(two_pairs, tmp_path):
    two_pairs.sel(link=["rain->crop"]).gccm.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    support = two_pairs.direction_support.sel(link="crop->rain").item()
    assert f"crop appears to drive rain, with a support of {support:.2f}." in page
    assert "leads" not in page


def test_a_preset_shows_the_published_reading(fields):
    ds = fields.assign(rain=fields.crop**2)
    result = ds.gccm.xmap("rain", "crop", preset="spedm", lib_sizes=[8, 40], stride_ratio=1)
    assert {"converges", "leads", "direction"} <= set(result.gccm.summary())
    assert legend(panels(result.gccm.plot())[0])[0] == "rain → crop (leads)"


def test_windows_slices_and_missing_years(years):
    full, empty = panels(years.gccm.plot())
    assert empty.get_title() == "rain and crop\nyear = 2002\nnot tested"
    assert full.get_xlabel() == "library window side (cells)"
    assert legend(full) == ["rain → crop"]
    assert not any("link test" in word for word in words(full))


def test_one_size_and_partial_rho(partial):
    one = partial.sel(link="crop->rain", lib_size=100)
    (axes,) = panels(one.gccm.plot())
    assert legend(axes)[:2] == ["crop → rain", "crop → rain, partial"]
    assert plain(axes.get_xticklabels())[0] == "100"
    assert [one.rho_partial.item()] in [list(line.get_ydata()) for line in axes.lines]


def test_panels_beyond_the_limit_are_announced(awkward):
    drawn = panels(xr.concat([awkward] * 25, "run").gccm.plot("asymmetry"))
    assert len(drawn) == 24
    assert "first 24 of 25 panels" in drawn[0].figure.get_suptitle()


@pytest.mark.slow
def test_the_most_panels_still_save_as_html(two_pairs, tmp_path):
    xr.concat([two_pairs] * 20, "run").gccm.plot(path=tmp_path / "many.html")
    assert "first 24 of 40 panels" in (tmp_path / "many.html").read_text()


def test_asymmetry_has_a_row_for_each_pair(two_pairs):
    result = two_pairs
    (axes,) = panels(result.gccm.plot("asymmetry"))
    rows = dict(zip(axes.get_yticks(), plain(axes.get_yticklabels()), strict=True))
    assert legend(axes) == ["linked", "no link detected"]
    for line, name in zip(axes.lines[1:], ["rain->crop", "other->crop"], strict=True):
        link = result.sel(link=name)
        assert rows[line.get_ydata()[0]] == name.replace("->", " → ")
        assert list(line.get_xdata()[:2]) == [link.rho_asymmetry_low, link.rho_asymmetry_high]


@pytest.mark.parametrize("kind", ["asymmetry", "matrix"])
def test_a_selected_link_keeps_its_names(two_pairs, kind):
    (axes,) = panels(two_pairs.sel(link="crop->other").gccm.plot(kind))
    assert " → ".join(plain(axes.get_yticklabels())) == "crop → other"


def test_matrix_runs_from_row_to_column(two_pairs):
    result = two_pairs
    figure = result.gccm.plot("matrix")
    (axes,) = panels(figure)
    rows = dict(zip(plain(axes.get_yticklabels()), axes.get_yticks(), strict=True))
    columns = dict(zip(plain(axes.get_xticklabels()), axes.get_xticks(), strict=True))
    cell, rho = (columns["crop"], rows["rain"]), result.rho_full.sel(link="rain->crop").item()
    assert figure.get(0)[cell] == rho
    reverse = columns["rain"], rows["crop"]
    written = {text.get_position(): text.get_text() for text in axes.texts}
    assert written[cell] == f"{rho:.2f}*"
    assert "*" not in written[columns["crop"], rows["other"]]
    assert np.abs(np.nanmean(axes.lines[0].get_xydata(), axis=0) - reverse).max() < 0.5


@pytest.mark.parametrize("kind", ["curves", "asymmetry", "matrix"])
def test_names_stay_text(awkward, kind, tmp_path):
    figure = awkward.gccm.plot(kind, path=tmp_path / "names.html")
    assert "<script>{" not in (tmp_path / "names.html").read_text()
    (axes,) = panels(figure)
    axes.figure.canvas.draw()  # as mathtext, "$x^$" would raise
    shown = legend(axes) if kind == "curves" else plain(axes.get_yticklabels())
    assert all(any(name in word for word in shown) for name in AWKWARD)

    plot = hv.render(figure, "bokeh").select_one(Plot)
    labels = [plot.title.text, *plot.yaxis[0].major_label_overrides.values()]
    assert not any(mark in label for label in labels for mark in ("$$", r"\("))
    tips = [tool.tooltips for tool in plot.select(HoverTool)]
    assert tips
    assert "script" not in str(tips)


@pytest.mark.parametrize(
    ("links", "options", "message"),
    [
        ([0], {"kind": "asymmetry"}, "bidirectional=True"),
        ([0], {"kind": "map"}, "curves.*asymmetry.*matrix"),
        ([], {}, "holds no link"),
        ([0], {"path": "figure.doc"}, r"\.png, \.svg"),
    ],
)
def test_refusals_name_the_fix(years, links, options, message):
    with pytest.raises(ValueError, match=message):
        years.isel(link=links).gccm.plot(**options)
