"""Small, real results for the tests of tables, figures and reports."""

import numpy as np
import pytest
import xarray as xr

from gccm_xr import simulate
from tests.plot.drawing import AWKWARD


@pytest.fixture(scope="session")
def fields():
    ds = simulate.static((40, 40), cause="exp3", share=0.8).rename(cause="rain", effect="crop")
    return ds.assign(other=simulate.field((40, 40), "exp2", seed=3))


@pytest.fixture(scope="session")
def two_pairs(fields):
    """One pair is linked. Its second link is the true one, and its first link leads."""
    ds = fields.assign(rain=fields.crop**2)
    return ds.gccm.xmap(["rain", "other"], "crop", lib_sizes=[10, 100, 1000], samples=4)


@pytest.fixture(scope="session")
def partial(fields):
    options = {"lib_sizes": [10, 100], "samples": 3, "surrogates": 0}
    return fields.gccm.partial("rain", "crop", given="other", **options)


@pytest.fixture(scope="session")
def awkward(fields):
    ds = fields.rename(dict(zip(["rain", "crop"], AWKWARD, strict=True)))
    return ds.gccm.xmap(*AWKWARD, lib_sizes=[10, 100], samples=3, surrogates=0)


@pytest.fixture(scope="session")
def two_years(fields):
    """The second has no data."""
    return xr.concat([fields, fields * np.nan], "year").assign_coords(year=[2001, 2002])


@pytest.fixture(scope="session")
def years(two_years):
    options = {"sampling": "window", "lib_sizes": [20, 30], "stride_ratio": 1}
    return two_years.gccm.xmap("rain", "crop", surrogates=0, bidirectional=False, **options)


@pytest.fixture(scope="session")
def tuned(fields):
    return fields.gccm.tune("crop", E=[2, 3, 4], k=[3, 6])


@pytest.fixture(scope="session")
def tuned_theta(fields):
    return fields.gccm.tune("crop", E=[2, 3, 4], k=[3, 6], theta=[0, 0.5])


@pytest.fixture(scope="session")
def predicted(fields):
    return fields.gccm.predict("rain", "crop")


@pytest.fixture(scope="session")
def false_neighbors(fields):
    return fields.gccm.false_neighbors("crop", E=4)


@pytest.fixture
def result(request):
    """The result that a test's indirect parameter names."""
    return request.getfixturevalue(request.param)
