import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from xarray.backends.file_manager import FILE_CACHE

from tests.s3 import s3  # noqa: F401

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def closed_files():
    """xarray 2025 would close them during a later test's threaded reads, which can crash."""
    yield
    for key in list(FILE_CACHE):
        FILE_CACHE.pop(key).close()


@pytest.fixture(scope="session")
def data_dir():
    """The folder of third-party data, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("GCCM_XR_DATA", default))
    if not (folder / "popd.csv").exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no third-party data in {folder}; set GCCM_XR_DATA")
    return folder
