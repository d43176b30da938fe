import dask
import pytest

from tests.maps import quick, raster


@pytest.fixture(scope="session")
def clean():
    """The result that every disguise of the default raster must give."""
    return quick(raster())


@pytest.fixture
def no_compute():
    def refuse(*_, **__):
        pytest.fail("data was computed")

    with dask.config.set(scheduler=refuse):
        yield
