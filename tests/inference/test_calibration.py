"""A small seeded run of benchmarks/calibration.py."""

import numpy as np
import pytest

from benchmarks import calibration, linked, real_pairs, unrelated

SMALL = (28, 28)


def test_unrelated_maps_are_seldom_linked_where_the_published_reading_links_most():
    rng = np.random.default_rng(0)
    rates = []
    for kind in "exp8", "gau3", "counts", "hetero":
        maker = unrelated.field(kind, SMALL)
        rates.append(calibration.false_links(unrelated.Unrelated(maker, maker), 100, rng))
    assert np.mean([rate["Linked"] for rate in rates]) <= 9
    assert np.mean([rate["Published"] for rate in rates]) >= 50


@pytest.mark.parametrize("name", ["Ten outlier cells", "Two or three belts of latitude"])
def test_features_that_maps_share_seldom_link_them(name):
    scenario = dict(unrelated.shared_scenarios())[name]
    assert calibration.false_links(scenario, 50, np.random.default_rng(0))["Linked"] <= 12


@pytest.mark.slow
def test_most_real_links_are_found(data_dir):
    listed = real_pairs.listed(data_dir).query("link == 'firm'")
    p = [
        calibration.p_values(unrelated.opened(data_dir / "pairs" / file), [(a, b, ())], 0)
        for file, a, b in listed[["file", "cause", "effect"]].values
    ]
    assert np.sum(np.array(p) <= 0.05) >= 30


@pytest.mark.parametrize(("name", "make"), list(linked.linked_scenarios(None))[:5])
def test_linked_maps_are_found(name, make):
    """At the measured powers of 94% and up, 9 of 12 are found for all but one seed in 200."""
    rng, cheap = np.random.default_rng(0), {"lib_sizes": [20], "samples": 1, "pred": 9}
    verdicts = [make(rng).gccm.xmap("cause", "effect", **cheap).verdict[0] for _ in range(12)]
    assert verdicts.count("linked") >= 9
