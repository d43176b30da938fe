import numpy as np

from tests import maps
from tests.plot.drawing import panels, plain


def test_surface_writes_each_rho_in_its_cell_and_outlines_the_best(tuned):
    result = tuned
    (axes,) = panels(result.gccm.plot())
    E = dict(zip(axes.get_xticks(), map(int, plain(axes.get_xticklabels())), strict=True))
    k = dict(zip(axes.get_yticks(), map(int, plain(axes.get_yticklabels())), strict=True))
    assert len(axes.texts) == 5
    for text in axes.texts:
        x, y = text.get_position()
        assert text.get_text() == f"{result.rho.sel(E=E[x], k=k[y]).item():.2f}"
    x, y = np.nanmean(axes.lines[0].get_xydata(), axis=0).round()
    assert (E[x], k[y]) == (result.best_E, result.best_k)


def test_one_varying_axis_gives_a_line(tuned_theta):
    result = tuned_theta.sel(E=2, k=6)
    (axes,) = panels(result.gccm.plot())
    assert axes.get_xlabel().startswith("theta")
    assert plain(axes.get_xticklabels()) == ["0", "0.5"]
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), result.rho.squeeze())


def test_false_neighbours(false_neighbors):
    (axes,) = panels(false_neighbors.gccm.plot())
    assert list(axes.lines[0].get_ydata()) == list(false_neighbors.false_share)


def test_the_usual_thetas_are_legible():
    (axes,) = panels(maps.raster().gccm.tune("b", algorithm="smap").gccm.plot())
    axes.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 7
