"""A real cluster of two worker processes, with S3, and with parts of it killed."""

import json
import logging
import os
import signal
import subprocess
import sys
from collections import Counter

import pytest
import s3fs
import xarray as xr
from distributed import Client, LocalCluster, SchedulerPlugin, get_task_stream

import gccm_xr
from tests.maps import across_tiles, assert_same, memory, quick, raster

MANY_PIECES = {"surrogates": 39}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # Even without a dashboard, the scheduler would answer HTTP on every interface.
    options |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, env={"AWS_EC2_METADATA_DISABLED": "true"}, **options) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def threaded():
    return raster((60, 60)).gccm.xmap("a", "b", **MANY_PIECES)


def assert_shared_by_both_workers(cluster, call):
    expected = call()
    with Client(cluster) as client:
        client.wait_for_workers(2)
        call()  # or else one worker could finish while the other loads its kernels
        with get_task_stream(client) as stream:
            assert_same(call(), expected)
    searches = Counter(task["worker"] for task in stream.data if "skill" in str(task["key"]))
    assert len(searches) == 2
    assert min(searches.values()) >= searches.total() / 5


@pytest.mark.slow
def test_a_one_chunk_raster_keeps_both_workers_busy(cluster):
    ds = raster((60, 60)).chunk()

    def call():  # one search alone, so that no other work can occupy the second worker
        return ds.gccm.xmap("a", "b", samples=400, surrogates=0, bidirectional=False)

    assert_shared_by_both_workers(cluster, call)


@pytest.mark.parametrize("options", [{}, {"preset": "spedm", "E": 9}], ids=str)
@pytest.mark.slow
def test_the_county_table_keeps_both_workers_busy(cluster, data_dir, options):
    ds = gccm_xr.open_dataset(data_dir / "popd.csv")

    def call():
        return ds.gccm.xmap("pre", "popd", graph=data_dir / "popd_nb.gal", surrogates=0, **options)

    assert_shared_by_both_workers(cluster, call)


def signatures():
    from numba.core.dispatcher import Dispatcher

    return {
        (name, kernel, str(signature))
        for name, module in list(sys.modules.items())
        if name.startswith("gccm_xr.kernels")
        for kernel, function in vars(module).items()
        if isinstance(function, Dispatcher) and function.stats.cache_path
        for signature in function.signatures
    }


@pytest.mark.slow
def test_workers_need_no_signature_that_threads_do_not(cluster):
    """Arrays that have crossed the network may be read-only, which numba types apart."""
    ds = raster((60, 60))

    def everything():
        results = [quick(ds, sampling="window", lib_sizes=[50]), quick(table_of(ds))]
        with memory("1.25MB"):
            return [*results, quick(across_tiles(ds, 30), lib_sizes=[20, 2000], surrogates=39)]

    expected = everything()
    with Client(cluster) as client:
        for found, result in zip(everything(), expected, strict=True):
            assert_same(found, result)
        on_workers = set().union(*client.run(signatures).values())
    assert len(on_workers) > 5
    assert on_workers <= signatures()


def table_of(ds):
    return ds.stack(unit=("y", "x")).reset_index("unit")


def test_input_and_result_on_s3_without_credentials_in_either(cluster, s3, caplog):
    bucket, options = s3
    source, store = f"{bucket}/cluster/input.zarr", f"{bucket}/cluster/result.zarr"
    raster().chunk(10).to_zarr(source, storage_options=options, consolidated=False)
    caplog.set_level(logging.DEBUG, "gccm_xr")
    with Client(cluster) as client:
        ds = gccm_xr.open_dataset(source, storage_options=options)
        result = quick(ds, store=store, storage_options=options)
        logs = str([caplog.text, client.get_worker_logs(), client.get_scheduler_logs()])
    assert_same(result, quick(raster()))
    xr.testing.assert_identical(gccm_xr.open_result(store, storage_options=options), result)
    xr.testing.assert_equal(xr.open_zarr(store, storage_options=options).load(), result)
    with pytest.raises(ValueError, match="other settings") as refusal:
        quick(raster(), k=6, store=store, storage_options=options)
    with pytest.raises(FileExistsError):
        quick(raster(), store=source, storage_options=options, overwrite=True)

    stored = s3fs.S3FileSystem(**options).cat(store, recursive=True, on_error="omit")
    written = json.dumps([logs, str(refusal.value), str(stored)])
    assert "survey" in logs
    assert "fingerprint" in written
    assert options["key"] not in written
    assert options["secret"] not in written


@pytest.mark.slow
def test_a_write_that_s3_denies_is_clear_and_resumable(cluster, s3, threaded, caplog):
    bucket, options = s3
    place = {"store": f"{bucket}/denied.zarr", "storage_options": options}
    fs, rule = s3fs.S3FileSystem(**options), {"Effect": "Deny", "Principal": "*"}
    rule |= {"Action": "s3:PutObject", "Resource": "arn:aws:s3:::bucket/denied.zarr/rho/*"}
    fs.call_s3("put_bucket_policy", Bucket="bucket", Policy=json.dumps({"Statement": [rule]}))
    caplog.set_level(logging.INFO, "gccm_xr")
    with Client(cluster):
        try:
            with pytest.raises(OSError, match=r"cannot write to store s3:.*will resume"):
                raster((60, 60)).gccm.xmap("a", "b", **place, **MANY_PIECES)
        finally:
            fs.call_s3("delete_bucket_policy", Bucket="bucket")
        assert_same(raster((60, 60)).gccm.xmap("a", "b", **place, **MANY_PIECES), threaded)
    assert "resuming" in caplog.text


KILLED_CLIENT = """
import os, pathlib, signal, sys
from distributed import Client
from fsspec.implementations.local import LocalFileSystem
from tests.search.test_cluster import MANY_PIECES, raster

move = LocalFileSystem.mv

def move_and_die_after_three_pieces(*arguments):
    move(*arguments)
    if len(list(pathlib.Path(sys.argv[2]).glob("pieces/*.npz"))) == 3:
        os.kill(os.getpid(), signal.SIGKILL)

LocalFileSystem.mv = move_and_die_after_three_pieces
with Client(sys.argv[1]):
    raster((60, 60)).gccm.xmap("a", "b", store=sys.argv[2], **MANY_PIECES)
"""


@pytest.mark.slow
def test_a_killed_client_resumes_where_it_stopped(cluster, threaded, tmp_path, caplog):
    store = tmp_path / "result.zarr"
    command = [sys.executable, "-c", KILLED_CLIENT, cluster.scheduler_address, store]
    assert subprocess.run(command, timeout=120).returncode == -signal.SIGKILL
    with pytest.raises(ValueError, match="unfinished"):
        gccm_xr.open_result(store)

    caplog.set_level(logging.INFO, "gccm_xr")
    with Client(cluster):
        result = raster((60, 60)).gccm.xmap("a", "b", store=store, **MANY_PIECES)
    assert "resuming: 3 of" in caplog.text
    assert_same(result, threaded)
    assert_same(gccm_xr.open_result(store), threaded)


def test_a_killed_worker_changes_nothing(cluster, threaded):
    class Killer(SchedulerPlugin):
        victim = None

        def transition(self, key, start, finish, *_, worker=None, **__):
            if finish == "memory" and "skill" in str(key) and not self.victim:
                self.victim = worker
                os.kill(pids[worker], signal.SIGKILL)

    with Client(cluster) as client:
        pids, killer = client.run(os.getpid), Killer()
        cluster.scheduler.add_plugin(killer)
        assert_same(raster((60, 60)).gccm.xmap("a", "b", **MANY_PIECES), threaded)
        assert killer.victim in set(pids) - set(client.nthreads())


@pytest.mark.slow
def test_responses_and_networks_are_the_same_on_a_cluster(cluster):
    ds = across_tiles(raster((24, 24))).chunk(400)
    calls = [
        lambda: ds.gccm.response("a", "b", given="c", by=ds.c > 0),
        lambda: ds.gccm.network(),
    ]
    expected = [call() for call in calls]
    with Client(cluster):
        for call, on_threads in zip(calls, expected, strict=True):
            assert on_threads.slope.notnull().any()
            xr.testing.assert_allclose(call(), on_threads, rtol=0, atol=1e-9)
