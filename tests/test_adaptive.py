"""An adaptive cluster has no worker until it has tasks."""

import logging
import subprocess
import sys

import pytest
import xarray as xr
from distributed import Client, LocalCluster

import gccm_xr

pytestmark = pytest.mark.slow
MAPS = gccm_xr.simulate.static((32, 32))


def xmap(ds):
    return ds.gccm.xmap("cause", "effect", surrogates=19)


@pytest.fixture
def cluster():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=0, **local) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=2)
        yield cluster


def test_the_command_starts_the_first_worker(cluster, tmp_path):
    MAPS.to_netcdf(tmp_path / "maps.nc")
    words = ["xmap", "maps.nc", "--cause=cause", "--effect=effect", "--surrogates=19"]
    words += ["--store=out.zarr", f"--scheduler={cluster.scheduler_address}"]
    command = [sys.executable, "-m", "gccm_xr", *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "waiting for the scheduler's first worker" in done.stderr
    result, expected = gccm_xr.open_result(tmp_path / "out.zarr"), xmap(MAPS)
    xr.testing.assert_allclose(result.rho, expected.rho)


@pytest.mark.parametrize("ds", [MAPS, MAPS.chunk(16)], ids=["in memory", "chunked"])
def test_python_outlasts_scaling_to_zero_before_each_pass(cluster, caplog, ds):
    expected, removed = xmap(ds), []

    def scale_to_zero(record):
        """By force: left alone, the cluster keeps a worker that holds the inputs."""
        if record.getMessage().endswith(": started") and cluster.scheduler.workers:
            removed.extend(cluster.scheduler.workers)
            cluster.sync(cluster.scale_down, list(cluster.workers))
        return True

    caplog.set_level(logging.INFO, "gccm_xr")
    logging.getLogger("gccm_xr").addFilter(scale_to_zero)
    try:
        with Client(cluster):
            xr.testing.assert_allclose(xmap(ds), expected)
    finally:
        logging.getLogger("gccm_xr").removeFilter(scale_to_zero)
    assert len(set(removed)) >= 2
