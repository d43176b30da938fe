import json
import os
import signal
import socket
import subprocess
import sys
import time
import weakref
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import psutil
import pytest
import rioxarray  # noqa: F401
import shapely
import xarray as xr
from dask.callbacks import Callback

import gccm_xr
from gccm_xr.cli import main
from gccm_xr.cli.cluster import cluster
from gccm_xr.cli.parser import parse
from gccm_xr.options import KEYWORDS

PAIR = ["--cause", "cause", "--effect", "effect"]
QUICK = ["--surrogates", "0", "--lib-sizes", "20,100", "--samples", "3"]
COMMAND = [sys.executable, "-m", "gccm_xr"]


@pytest.fixture(autouse=True)
def ds(tmp_path, monkeypatch):
    """The maps in maps.tif, in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    ds = gccm_xr.simulate.static((24, 24))
    ds["west"] = (ds.x < 12).broadcast_like(ds.cause).astype(float)
    ds.rio.to_raster("maps.tif")
    return ds


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        return bound.getsockname()[1]


def stored(*words, file="maps.tif"):
    assert main(["xmap", file, *words, "--store", "out.zarr", "--overwrite"]) == 0
    return gccm_xr.open_result("out.zarr")


def failure(capsys, *words):
    """The one line that a failing command ends with."""
    assert main(words) == 1
    out, err = capsys.readouterr()
    *logged, line = err.splitlines()
    assert not out
    assert all(entry[:4].isdigit() for entry in logged)
    assert line.startswith("gccm-xr: error: ")
    return line


@pytest.mark.parametrize(
    "command",
    [
        "xmap",
        "partial",
        "tune",
        "response",
        "network",
        "cardinality",
        "patterns",
        "multiview",
        "sensitivity",
    ],
)
def test_every_keyword_is_an_option(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    flags = set(capsys.readouterr().out.replace(",", " ").split())
    assert {"--" + name.replace("_", "-") for name in KEYWORDS[command]} <= flags


@pytest.mark.parametrize("words", [["--help"], ["xmap", "--help"], ["--version"]])
def test_help_imports_nothing_heavy(words):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "gccm-xr" in done.stdout
    assert imported & {"argparse", "numpy", "dask", "fsspec"} == {"argparse"}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], {}),
        (["--E", "auto", "--tau", "2"], {"E": "auto", "tau": 2}),
        (
            ["--E", "a=2,b=auto", "c, d=4", "--E", "=e=5"],
            {"E": {"a": 2, "b": "auto", "c, d": 4, "=e": 5}},
        ),
        (["--lib-sizes", "5,", "6x8,9"], {"lib_sizes": [5, (6, 8), 9]}),
        (
            ["--no-focal", "--stack", "--no-detrend"],
            {"focal": False, "stack": True, "detrend": False},
        ),
        (["--detrend", "--no-x"], {"detrend": True, "x": False}),
        (
            ["--detrend", "auto", "--directions", "N,S"],
            {"detrend": "auto", "directions": ["N", "S"]},
        ),
        (["--nodata", "5", "--nodata", "a=0,1"], {"nodata": {"*": [5], "a": [0, 1]}}),
        (["--nodata", "-3.4e38", "-9999,-1", "1E20"], {"nodata": [-3.4e38, -9999, -1, 1e20]}),
        (
            ["--storage-options", "key=007", "secret=a,b=", "anon=false", '{"c": {"d": 1}}'],
            {"storage_options": {"key": "007", "secret": "a,b=", "anon": False, "c": {"d": 1}}},
        ),
    ],
)
def test_only_given_options_are_passed_on(words, expected):
    always = parse(["xmap", "maps.tif", *PAIR])
    assert not always.keys() & set(KEYWORDS["xmap"])
    assert parse(["xmap", "maps.tif", *PAIR, *words]) == always | expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--E", "3", "a=4"], "only NAME=VALUE pairs, not '3'"),
        (["--nodata", "sea"], "--nodata: give only numbers"),
        (["--nodata", "3", "http://127.0.0.1/a.tif?token=hunter2"], "name the files before"),
        (["--workers", "2", "--scheduler", "x"], "not both"),
        (["--storage-option", "secret=hunter2"], "unrecognized argument --storage-option "),
        (["--storage-options", "hunter2"], "word 1 is neither KEY=VALUE nor a JSON object"),
        (["--storage-options", '{"secret": hunter2}'], "Expecting value"),
    ],
)
def test_bad_usage_exits_with_2_and_keeps_secrets(capsys, words, message):
    with pytest.raises(SystemExit, match="2"):
        main(["xmap", "maps.tif", *PAIR, *words])
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert "hunter2" not in line


def test_xmap_gives_the_accessors_result_under_a_preset(ds, capsys):
    words = ["--preset", "spedm", "--lib-sizes", "8x10", "24", "--E", "effect=2", "--focal"]
    result = stored(*PAIR, *words, "--surrogates", "0")
    expected = ds.gccm.xmap(
        "cause",
        "effect",
        preset="spedm",
        lib_sizes=[(8, 10), 24],
        E={"effect": 2},
        focal=True,
        surrogates=0,
    )
    np.testing.assert_allclose(result.rho, expected.rho, atol=1e-9)
    assert result.attrs["settings"] == expected.attrs["settings"]
    out, err = capsys.readouterr()
    assert out.splitlines()[1].split()[0] == "cause->effect"
    assert f"{expected.rho_full[0]:.3g}" in out.splitlines()[1].split()
    assert "survey: started" in err


@pytest.mark.parametrize(
    ("words", "n_lib", "n_pred"),
    [
        (["--lib", "west", "--pred", "all"], 288, 288),
        (["--pred", "50"], 576, 50),
        (["--pred", "flat.csv"], 576, 3),
        (["--lib", "west", "--pred", "west"], 288, 288),
    ],
)
def test_lib_and_pred(words, n_lib, n_pred):
    pd.DataFrame({"unit": [3, 99, 400]}).to_csv("flat.csv", index=False)
    result = stored(*PAIR, *QUICK, *words)
    assert (result.n_lib[0], result.n_pred[0]) == (n_lib, n_pred)


def test_rows_and_columns_are_read_by_name(ds):
    cells = pd.DataFrame({"COL": [1, 20, 3, 15, 7], "Row": [9, 2, 22, 11, 0]})
    cells.to_csv("cells.csv")
    expected = ds.gccm.xmap("cause", "effect", pred=cells[["Row", "COL"]].to_numpy(), surrogates=0)
    result = stored(*PAIR, *QUICK, "--pred", "cells.csv")
    np.testing.assert_allclose(result.rho_full, expected.rho_full, atol=1e-9)


def test_a_likely_fill_value_is_refused_masked_or_kept(ds, capsys):
    ds["cause"] = ds.cause.where(ds.x > 1, -9999)
    ds.rio.to_raster("maps.tif")
    assert "with --nodata=-9999 to mask it" in failure(capsys, "xmap", "maps.tif", *PAIR)
    sea = int((ds.cause == -9999).sum())
    assert stored(*PAIR, *QUICK, "--nodata", "-9.999e3").n_lib[0] == 576 - sea < 576
    assert stored(*PAIR, *QUICK, "--keep", "-9999").n_lib[0] == 576


def test_a_table_with_odd_names_a_graph_and_csv_options():
    values = np.random.default_rng(0).random((120, 3))
    table = pd.DataFrame(values, columns=["rain, mm", "=b", "c"]).rename_axis("code")
    with open("units.csv", "w", encoding="cp1252") as file:
        file.write("Donn\u00e9es\n" + table.to_csv(sep=";", decimal=","))
    with open("ring.gal", "w") as file:
        file.write(
            "120\n" + "".join(f"{i} 2\n{(i - 1) % 120} {(i + 1) % 120}\n" for i in range(120))
        )
    words = ["--cause", "rain, mm", "--effect", "=b,c", "--no-bidirectional", "--graph", "ring.gal"]
    reading = ["--id", "code", "--skiprows", "1", "--encoding", "cp1252", "--decimal", ","]
    result = stored(*words, *reading, *QUICK, "--csv", "table.csv", file="units.csv")
    assert result.link.values.tolist() == ["rain, mm->=b", "rain, mm->c"]
    np.testing.assert_allclose(pd.read_csv("table.csv").rho_full, result.rho_full, atol=1e-6)
    assert not pd.read_csv("table.csv").effect[0].startswith("=")


def test_slice_labels_are_printed_in_full(ds, capsys):
    ds.expand_dims(year=[2001.5, 2002.5]).to_netcdf("cube.nc")
    stored(*PAIR, *QUICK, "--chunks", "12", file="cube.nc")
    assert capsys.readouterr().out.count("2002.5") == 2


def test_tune(ds):
    words = ["--variable", "effect", "--target", "cause", "--E", "2,3", "--k", "5"]
    assert main(["tune", "maps.tif", *words, "--csv", "table.csv"]) == 0
    expected = ds.gccm.tune("effect", target="cause", E=[2, 3], k=5)
    np.testing.assert_allclose(pd.read_csv("table.csv").rho, expected.rho.values.ravel(), atol=1e-6)


@pytest.mark.slow
def test_demo_runs_twice_and_is_reported(tmp_path):
    assert main(["demo"]) == main(["demo"]) == 0
    assert (tmp_path / "gccm-demo/convergence.png").read_bytes().startswith(b"\x89PNG")
    assert main(["report", "gccm-demo/result.zarr", "--csv", "table.csv"]) == 0
    linked = pd.read_csv("table.csv", index_col="link").verdict == "linked"
    assert linked["cause->effect"]
    assert not linked.filter(like="unrelated").any()
    assert "unrelated" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.tif"], "absent.tif: no such file"),
        (["cut.tif"], "cannot read"),
        (
            ["maps.tif", "--cause", "wets"],
            "error: no variable is named 'wets'; did you mean 'west'",
        ),
        (["maps.tif", "--metric", "taxi"], "--metric=taxi is not one of"),
        (["maps.tif", "--samples", "-1"], "samples must be a whole number of at least 1"),
        (["maps.tif", "--workers", "0"], "workers must be a whole number of at least 1"),
        (["cut.tif", "--csv", "absent/table.csv"], "cannot write --csv"),
        (["cut.tif", "--csv", "."], "cannot write --csv"),
        (["cut.tif", "--figure", "figure.docx"], "figure.docx"),
        (["cut.tif", "--store", "maps.tif/out.zarr"], "cannot write --store"),
        (["maps.tif", "--csv", "./maps.tif"], "would alter the input"),
        (["maps.tif", "--csv", "link.csv"], "would alter the input"),
        (["maps.tif", "--pred", "cut.tif", "--csv", "cut.tif"], "would alter the input"),
        (["cube.zarr", "--store", "cube.zarr/out"], "would alter the input"),
        (["maps.tif", "--csv", "a.png", "--figure", "a.png"], "would alter --csv"),
    ],
)
def test_bad_requests_give_one_line_and_change_nothing(tmp_path, capsys, words, message):
    whole = (tmp_path / "maps.tif").read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "cube.zarr").mkdir()
    os.link("maps.tif", "link.csv")
    before = set(tmp_path.rglob("*"))
    assert message in failure(capsys, "xmap", *words, *PAIR)
    assert set(tmp_path.rglob("*")) == before
    assert (tmp_path / "maps.tif").read_bytes() == whole


@pytest.mark.parametrize("option", ["--lib", "--pred"])
def test_a_url_where_none_belongs_keeps_its_token(capsys, option):
    url = "http://127.0.0.1/units?token=hunter2"
    assert "hunter2" not in failure(capsys, "xmap", "maps.tif", *PAIR, option, url)


def test_unreachable_scheduler(capsys, closed_port):
    address = f"tcp://127.0.0.1:{closed_port}"
    words = ["--scheduler", address, "--connect-timeout", "0.2"]
    assert f"cannot reach the scheduler {address}" in failure(
        capsys, "xmap", "maps.tif", *PAIR, *words
    )


def test_unreachable_store(capsys, closed_port):
    access = {
        "key": "dummy",
        "secret": "hunter2",
        "endpoint_url": f"http://127.0.0.1:{closed_port}",
    }
    access["config_kwargs"] = {"retries": {"max_attempts": 0}}
    words = ["s3://bucket/out.zarr", "--storage-options", json.dumps(access)]
    line = failure(capsys, "report", *words)
    assert "cannot read s3://bucket/out.zarr" in line
    assert "hunter2" not in line


def test_input_and_store_on_s3(ds, s3, capsys):
    bucket, access = s3
    ds.to_zarr(f"{bucket}/cli-maps.zarr", storage_options=access, consolidated=False)
    words = ["--store", f"{bucket}/cli-out.zarr", "--storage-options"]
    words += [f"{key}={value}" for key, value in access.items()]
    assert main(["xmap", f"{bucket}/cli-maps.zarr", *PAIR, *QUICK, *words]) == 0
    assert access["secret"] not in "".join(capsys.readouterr())
    result = gccm_xr.open_result(f"{bucket}/cli-out.zarr", storage_options=access)
    xr.testing.assert_allclose(result.rho, stored(*PAIR, *QUICK).rho)


def test_scheduler(capsys):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=1, protocol="tcp", **local) as running:
        result = stored(*PAIR, *QUICK, "--scheduler", running.scheduler_address)
        assert running.workers[0].state.executed_count
    xr.testing.assert_allclose(result.rho, stored(*PAIR, *QUICK).rho)


@pytest.fixture
def foreground():
    """A shell starts background jobs with SIGINT ignored, and their children inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def raise_in_a_finalizer(number):
    """Where Python drops the exception. The work goes on until the signal takes effect."""
    weakref.finalize(set(), signal.raise_signal, number)
    for _ in range(1000):
        time.sleep(0.01)


@pytest.mark.parametrize("send", [signal.raise_signal, raise_in_a_finalizer])
@pytest.mark.parametrize(
    ("number", "code", "word"),
    [(signal.SIGINT, 130, "interrupted"), (signal.SIGTERM, 143, "terminated")],
)
@pytest.mark.usefixtures("foreground")
def test_signals(capsys, send, number, code, word):
    with Callback(start=lambda _: os.path.exists("out.zarr") and send(number)):
        assert main(["xmap", "maps.tif", *PAIR, *QUICK, "--store", "out.zarr"]) == code
    assert capsys.readouterr().err.endswith(f"gccm-xr: {word}\n")
    assert "is unfinished" in failure(capsys, "report", "out.zarr")


@pytest.mark.slow
def test_local_workers_that_are_stopped_in_mid_task_end_quietly(capfd):
    from distributed import Event, fire_and_forget, get_client

    def work():
        Event("begun").set()
        time.sleep(2)

    with cluster(connect_timeout=30, workers=1):
        fire_and_forget(get_client().submit(work))
        assert Event("begun").wait(60)
    assert "CancelledError" not in capfd.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("send", "number", "word"),
    [("kill", signal.SIGTERM, "terminated"), ("killpg", signal.SIGINT, "interrupted")],
)
@pytest.mark.usefixtures("foreground")
def test_local_workers_listen_on_loopback_and_end_with_the_command(send, number, word):
    long = ["--workers", "2", "--samples", "10000", "--surrogates", "50000"]
    command = [*COMMAND, "xmap", "maps.tif", *PAIR, *long]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            assert any("workers: 2" in line for line in process.stderr)
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            sockets = [each for member in family for each in member.net_connections()]
            assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
            time.sleep(1)
            getattr(os, send)(process.pid, number)
            log = process.communicate(timeout=60)[1]
        finally:
            process.terminate()
    assert log.endswith(f"gccm-xr: {word}\n")
    assert "KeyboardInterrupt" not in log
    assert process.returncode == 128 + number
    psutil.wait_procs(family[1:], timeout=10)
    assert all(not each.is_running() or each.status() == "zombie" for each in family[1:])


def test_response_takes_zones_in_any_form_and_writes_its_maps(ds, capsys):
    boxes = [shapely.box(-1, -1, 11.5, 30), shapely.box(11.5, -1, 30, 30)]
    geopandas.GeoDataFrame({"name": ["west", "east"]}, geometry=boxes, crs=3857).to_file("by.gpkg")
    ds.west.rio.to_raster("by.tif")
    expected = ds.gccm.response("cause", "effect", by="west")
    for by in "west", "by.tif", "by.gpkg":
        words = ["--by", by, "--csv", "out.csv", "--map", "out.tif"]
        assert main(["response", "maps.tif", *PAIR, *words]) == 0
        np.testing.assert_allclose(pd.read_csv("out.csv").slope, expected.slope[0])
    assert list(pd.read_csv("out.csv").zone) == ["east", "west"]
    written = gccm_xr.open_dataset("out.tif").local_slope
    np.testing.assert_allclose(written, expected.local_slope[0], rtol=1e-6)
    capsys.readouterr()
    line = failure(capsys, "response", "maps.tif", *PAIR, "--by", "by.tif", "--map", "by.tif")
    assert "would alter the input" in line


def test_network_takes_knowledge_and_its_store_makes_a_report():
    words = ["--variables", "cause,effect", "--forbid", "cause->effect", "--store", "out.zarr"]
    assert main(["network", "maps.tif", *words]) == 0
    assert main(["report", "out.zarr"]) == 0
    assert "effect appears to drive cause directly" in Path("report.html").read_text()
