"""A small seeded run of benchmarks/calibration.py."""

import numpy as np

from benchmarks import calibration

SMALL = (28, 28)


def test_unrelated_maps_are_seldom_linked_where_the_published_reading_links_most():
    rng = np.random.default_rng(0)
    rates = []
    for kind in "exp8", "gau3", "counts", "hetero":
        maker = calibration.field(kind, SMALL)
        rates.append(calibration.false_links(calibration.Unrelated(maker, maker), 50, rng))
    assert np.mean([rate["Link test"] for rate in rates]) <= 9
    assert np.mean([rate["Published"] for rate in rates]) >= 50


def test_linked_maps_are_found():
    rng = np.random.default_rng(0)
    for name, make in list(calibration.linked_scenarios(None))[:5]:
        assert calibration.power(make, 2, rng)["Linked"] == 100, name
