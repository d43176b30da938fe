import functools
import itertools
import json
import logging
import shutil
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import s3fs
import xarray as xr

import gccm_xr
from gccm_xr.cli import main
from tests.io import disks
from tests.maps import assert_same, quick, raster, table

FORMAT_1 = Path(__file__).with_name("format-1.zarr")
DAMAGED = "is damaged.*overwrite=True"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "result.zarr"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_store_holds_the_result_and_plain_xarray_reads_it(store):
    ds = raster((22, 22))
    ds["a"] = xr.concat([ds.a, ds.a * np.nan], pd.date_range("2020", periods=2, name="time"))
    result = quick(ds, surrogates=39, store=store)
    xr.testing.assert_identical(result, quick(ds, surrogates=39))
    xr.testing.assert_identical(gccm_xr.open_result(store), result)
    xr.testing.assert_equal(xr.open_zarr(store).load(), result)


def nudged(ds):
    ds.b[tuple(np.argwhere(ds.b.notnull().values)[-1])] += 1e-9
    return ds


@pytest.mark.parametrize(
    ("make", "change", "options", "message"),
    [
        (raster, lambda ds: ds, {"E": 2}, r"other settings \(E=3\)"),
        (raster, lambda ds: ds, {"seed": 1}, r"other settings \(seed=0\)"),
        (raster, lambda ds: ds, {"cause": "c"}, "other settings"),
        (raster, lambda ds: ds, {"lib": range(1, 141)}, "other data"),
        (raster, nudged, {}, "other data"),
        (raster, lambda ds: ds.rename(a="b", b="a"), {}, "other data"),
        (table, lambda ds: ds.assign_coords(x=ds.x**2), {}, "other data"),
    ],
)
def test_another_call_is_refused_unless_it_may_overwrite(store, make, change, options, message):
    quick(make(), store=store, lib=range(140))
    before, options = contents(store), {"lib": range(140)} | options
    with pytest.raises(ValueError, match=f"{message}.*overwrite=True"):
        quick(change(make()), store=store, **options)
    assert contents(store) == before
    quick(change(make()), store=store, overwrite=True, **options)
    xr.testing.assert_identical(gccm_xr.open_result(store), quick(change(make()), **options))


def test_overwriting_leaves_nothing_of_the_old_result(store):
    quick(raster(), store=store)
    result = quick(raster(), store=store, overwrite=True, sampling="run")
    xr.testing.assert_equal(xr.open_zarr(store, consolidated=False).load(), result)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("kind", ["file", "folder", "zarr 2", "zarr 3"])
def test_what_is_not_ours_is_never_touched(store, kind, overwrite):
    if kind == "file":
        store.write_text("mine")
    elif kind == "folder":
        (store / "pieces").mkdir(parents=True)
        (store / "pieces" / "notes.txt").write_text("mine")
    else:
        raster().to_zarr(store, zarr_format=int(kind[-1]), consolidated=False)
    before = contents(store.parent)
    with pytest.raises(FileExistsError, match="not a gccm_xr result store"):
        quick(raster(), store=store, overwrite=overwrite)
    with pytest.raises(ValueError, match="not a gccm_xr result"):
        gccm_xr.open_result(store)
    assert contents(store.parent) == before


def test_a_missing_or_newer_store_is_refused(store):
    with pytest.raises(FileNotFoundError, match="no such store"):
        gccm_xr.open_result(store)
    quick(raster(), store=store)
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["gccm_xr_format"] += 1
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(ValueError, match="use a newer"):
        gccm_xr.open_result(store)


@pytest.mark.parametrize("name", ["run[1].zarr", "run*.zarr"])
def test_a_local_name_is_never_a_pattern(tmp_path, name):
    for folder in "pieces", "rho":
        (tmp_path / "run1.zarr" / folder).mkdir(parents=True)
        (tmp_path / "run1.zarr" / folder / "notes.txt").write_text("mine")
    before = contents(tmp_path / "run1.zarr")
    quick(raster(), store=tmp_path / name)
    result = quick(raster(), store=tmp_path / name, overwrite=True, sampling="run")
    assert contents(tmp_path / "run1.zarr") == before
    assert {path.name for path in (tmp_path / name).iterdir()} == {*result.variables, "zarr.json"}
    xr.testing.assert_identical(gccm_xr.open_result(tmp_path / name), result)


def test_a_url_that_would_match_other_stores_is_refused(s3):
    bucket, options = s3
    fs, other = s3fs.S3FileSystem(**options), f"{bucket}/patterns/run1.zarr/pieces/notes.txt"
    fs.pipe_file(other, b"mine")
    with pytest.raises(ValueError, match=r"run\[1\].zarr.*wildcard"):
        quick(raster(), store=f"{bucket}/patterns/run[1].zarr", storage_options=options)
    assert fs.cat_file(other) == b"mine"


@pytest.mark.parametrize(
    "labelled",
    [
        lambda ds: ds.expand_dims(height=pd.interval_range(0, 2)),
        lambda ds: ds.expand_dims(p=[1, 2], q=[3]).stack(height=("p", "q")),
    ],
    ids=["intervals", "several levels"],
)
def test_labels_that_zarr_cannot_hold_are_refused_before_the_work(store, labelled):
    with pytest.raises(ValueError, match=r"cannot hold the labels.*'height'.*numbers"):
        quick(labelled(raster()), store=store)
    assert not store.exists()


@pytest.mark.parametrize("name", ["mm/day", "pieces"])
def test_names_that_would_lose_their_labels_are_refused(store, name):
    with pytest.raises(ValueError, match=f"named '{name}'; rename"):
        quick(raster().expand_dims({name: [5, 7]}), store=store)
    assert not store.exists()


@pytest.mark.filterwarnings("error")
def test_an_emptied_folder_of_pieces_is_ignored(store):
    result = quick(raster(), store=store)
    (store / "pieces").mkdir()
    xr.testing.assert_identical(gccm_xr.open_result(store), result)


@pytest.mark.filterwarnings("error")
def test_slices_labelled_with_text_are_stored_quietly(store):
    quick(raster().expand_dims(scenario=np.array(["low", "high"])), store=store)
    assert list(gccm_xr.open_result(store).scenario) == ["low", "high"]


@pytest.mark.parametrize("surrogates", [0, 39])
def test_a_verdict_of_the_first_release_is_not_passed_off_as_todays(store, surrogates):
    def as_first_released(settings):
        settings.pop("link_test", None)
        settings["surrogates_for_every_pair"] = surrogates

    result = quick(raster(), surrogates=surrogates, store=store)
    edit_settings(store, as_first_released)
    if surrogates:
        with pytest.raises(ValueError, match=r"link_test='that of version 0.1.0'.*overwrite=True"):
            quick(raster(), surrogates=surrogates, store=store)
    else:
        assert_same(quick(raster(), store=store), result)


def test_format_1_opens_whole():
    path = FORMAT_1
    result = gccm_xr.open_result(path)
    assert set(result.variables) == {folder.name for folder in path.iterdir() if folder.is_dir()}
    assert result.sizes == {"link": 2, "lib_size": 2, "sample": 4}
    assert result.attrs["gccm_xr_format"] == 1
    assert result.gccm.summary().verdict.to_dict() == {"a->b": "linked", "b->a": "linked"}
    np.testing.assert_allclose(result.rho_sample.mean("sample"), result.rho)
    assert result.gccm.plot().traverse(specs=[lambda layer: layer.label == "q = 0.05"])
    np.testing.assert_allclose(result.rho_full, [0.905047, 0.901297], atol=1e-6)


def small(**options):
    """A result of three arrays, which takes few writes."""
    return raster().gccm.false_neighbors("b", **{"E": 3} | options)


def interrupted(store, at="/rho/c/", **options):
    """Leave every piece of a call in the store, and not its result."""
    with disks.failing(lambda path: at in path), pytest.raises(OSError, match="No space"):
        quick(raster(), store=f"watched://{store}", **options)


def pieces_computed(store, **options):
    """The result of a call, and the pieces that it saved."""
    written = []
    with disks.watching(written.append):
        result = quick(raster(), store=f"watched://{store}", **options)
    return result, {Path(path).name.split(".")[0] for path in written if ".npz" in path}


def edit_settings(store, change):
    root = json.loads((store / "zarr.json").read_text())
    settings = json.loads(root["attributes"]["settings"])
    change(settings)
    root["attributes"]["settings"] = json.dumps(settings)
    (store / "zarr.json").write_text(json.dumps(root))


def test_the_same_call_only_reads_a_finished_store(store, caplog):
    caplog.set_level(logging.INFO, "gccm_xr")
    result, before = quick(raster(), store=store), contents(store)
    assert "predicted units" in caplog.text
    caplog.clear()
    again = quick(raster().chunk(5).sortby("y"), store=store)
    assert "predicted units" not in caplog.text
    xr.testing.assert_identical(again, result)
    xr.testing.assert_identical(quick(raster(), store=store, progress=True), result)
    assert contents(store) == before


@pytest.mark.parametrize("name", ["pieces/search", "/rho/c/", "/verdict/zarr.json"])
def test_a_failed_write_is_clear_unfinished_and_resumable(store, name):
    message = r"cannot write to store.*will resume.*No space left"
    with disks.failing(lambda path: name in path), pytest.raises(OSError, match=message):
        quick(raster(), store=f"watched://{store}")
    with pytest.raises(ValueError, match="unfinished"):
        gccm_xr.open_result(store)
    assert not xr.open_zarr(store).variables
    with pytest.raises(ValueError, match="other settings"):
        quick(raster(), store=store, k=6)
    assert_same(quick(raster(), store=store), quick(raster()))
    assert_same(gccm_xr.open_result(store), quick(raster()))


def test_the_tuning_of_E_resumes_too(store):
    interrupted(store, E="auto")
    assert list(store.glob("pieces/tuning*"))
    result, computed = pieces_computed(store, E="auto")
    assert_same(result, quick(raster(), E="auto"))
    assert not computed


def test_a_damaged_piece_is_computed_again(store):
    interrupted(store)
    piece = min((store / "pieces").iterdir())
    piece.write_bytes(piece.read_bytes()[:-40])
    result, computed = pieces_computed(store)
    assert_same(result, quick(raster()))
    assert computed == {piece.name.split(".")[0]}


def test_a_result_that_appears_during_the_survey_is_not_replaced(store):
    ds = raster()

    def overtake(block):
        if not store.exists():
            small(store=store, E=4)
        return block

    slow = da.from_array(ds.b.values).map_blocks(overtake, meta=np.empty((0, 0)))
    with pytest.raises(ValueError, match=r"other settings \(E=4\)"):
        ds.assign(b=ds.b.copy(data=slow)).gccm.false_neighbors("b", E=3, store=store)
    assert gccm_xr.open_result(store).sizes["E"] == 3


@pytest.mark.parametrize("replacing", [False, True])
@pytest.mark.parametrize(("options", "resumes"), [({}, True), ({"k": 7}, False)])
def test_overwrite_resumes_only_its_own_pieces(store, options, resumes, replacing):
    if replacing:
        quick(raster(), store=store, E=2)
    interrupted(store, overwrite=True)
    result, computed = pieces_computed(store, overwrite=True, **options)
    assert_same(result, quick(raster(), **options))
    assert (not computed) == resumes


@pytest.mark.slow
def test_edited_code_does_not_resume_the_pieces_of_other_code(store, tmp_path):
    interrupted(store)
    copy = shutil.copytree(Path(gccm_xr.__file__).parent, tmp_path / "gccm_xr")
    with (copy / "analyses" / "xmap.py").open("a") as file:
        file.write("# edited\n")
    code = f"""
import logging, sys
sys.path.insert(1, {str(Path(__file__).parents[2])!r})
from tests.maps import quick, raster
logging.basicConfig(level=logging.INFO)
quick(raster(), store={str(store)!r})
"""
    command = [sys.executable, "-c", code]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert "predicted units" in log
    assert "resuming" not in log
    assert_same(gccm_xr.open_result(store), quick(raster()))


@pytest.mark.parametrize("where", ["disk", pytest.param("s3", marks=pytest.mark.slow)])
def test_an_overwrite_that_fails_at_any_write_leaves_one_whole_result(where, tmp_path, request):
    bucket, options = request.getfixturevalue("s3") if where == "s3" else (tmp_path, None)
    old, new, seen = small(), small(E=4), []
    for turn in itertools.count():
        url = f"{bucket}/overwritten-{turn}.zarr"
        watched = url.replace("s3:", "watcheds3:") if options else f"watched://{url}"
        small(store=url, storage_options=options)
        try:
            with disks.failing(disks.at_turn(turn)):
                small(E=4, store=watched, storage_options=options, overwrite=True)
            break
        except OSError:
            found = gccm_xr.open_result(url, storage_options=options)
        seen.append(found.sizes["E"] + 1)
        xr.testing.assert_identical(found, old if seen[-1] == 3 else new)
        xr.testing.assert_identical(small(E=seen[-1], store=url, storage_options=options), found)
        plain = xr.open_zarr(url, storage_options=options).load()
        assert plain.equals(found) or not plain.variables
        small(E=4, store=url, storage_options=options, overwrite=True)
        xr.testing.assert_identical(gccm_xr.open_result(url, storage_options=options), new)
    assert seen.count(3) > 15
    assert seen == sorted(seen)
    assert seen[-1] == 4


def test_a_store_of_0_1_0_survives_two_failed_overwrites(store):
    shutil.copytree(FORMAT_1, store)
    for E in 2, 4:
        interrupted(store, at="result.zarr/rho/c/", overwrite=True, E=E)
        xr.testing.assert_identical(gccm_xr.open_result(store), gccm_xr.open_result(FORMAT_1))
    result = quick(raster(), store=store, overwrite=True)
    assert {path.name for path in store.iterdir()} == {*result.variables, "zarr.json"}


HARMS = {
    "no chunk": lambda array: (array / "c/0").unlink(),
    "no array": shutil.rmtree,
    "empty": lambda array: (array / "c/0").write_bytes(b""),
    "cut": lambda array: (array / "c/0").write_bytes((array / "c/0").read_bytes()[:-5]),
    "swapped": lambda array: shutil.copy(array.parent / "E/c/0", array / "c/0"),
    "no root": lambda array: (array.parent / "zarr.json").write_bytes(b""),
    "cut root": lambda array: (array.parent / "zarr.json").write_bytes(b'{"attributes": {"an'),
}


@pytest.mark.parametrize("harm", HARMS)
def test_damage_is_refused_with_advice_that_works(store, harm):
    result = small(store=store)
    HARMS[harm](store / "n_judged")
    with pytest.raises(ValueError, match=DAMAGED):
        gccm_xr.open_result(store)
    with pytest.raises(ValueError, match=DAMAGED):
        small(store=store)
    small(store=store, overwrite=True)
    xr.testing.assert_identical(gccm_xr.open_result(store), result)


@pytest.mark.parametrize("command", ["tune", "report"])
def test_the_shell_can_follow_the_advice(store, tmp_path, capsys, command):
    report = ["report", str(store), "--output", str(tmp_path / "page.html")]
    raster().to_netcdf(tmp_path / "maps.nc")
    words = ["tune", str(tmp_path / "maps.nc"), "--variable", "a", "--store", str(store)]
    assert main(words) == 0
    (store / "mae/c/0/0/0").unlink()
    assert main(report if command == "report" else words) == 1
    advice = capsys.readouterr().err.splitlines()[-1]
    assert "repeat the analysis that made it" in advice
    assert main([*words, advice.split()[-1]]) == 0
    assert main(report) == 0
    assert gccm_xr.open_result(store).mae.notnull().any()


@pytest.mark.parametrize("root", [b"", b"{}"])
def test_a_cut_root_of_0_1_0_is_overwritten_and_one_of_a_stranger_is_not(store, tmp_path, root):
    shutil.copytree(FORMAT_1, store)
    raster().to_zarr(tmp_path / "maps.zarr", consolidated=False)
    for folder in store, tmp_path / "maps.zarr":
        (folder / "zarr.json").write_bytes(root)
    result, before = small(store=store, overwrite=True), contents(tmp_path / "maps.zarr")
    assert {path.name for path in store.iterdir()} == {*result.variables, "zarr.json"}
    with pytest.raises(FileExistsError, match="not a gccm_xr result store"):
        small(store=tmp_path / "maps.zarr", overwrite=True)
    assert contents(tmp_path / "maps.zarr") == before


@pytest.mark.parametrize("pieces", [False, True])
def test_a_cut_root_of_an_unfinished_store_is_overwritten(store, pieces):
    interrupted(store, at="pieces/search")
    if not pieces:
        shutil.rmtree(store / "pieces")
    (store / "zarr.json").write_bytes((store / "zarr.json").read_bytes()[:90])
    xr.testing.assert_identical(small(store=store, overwrite=True), gccm_xr.open_result(store))


@pytest.mark.parametrize("files", [{"zarr.json": "mine"}, {"zarr.json": "", "pieces/a.npz": ""}])
def test_a_broken_root_alone_does_not_make_a_folder_ours(store, files):
    for name, text in files.items():
        (store / name).parent.mkdir(exist_ok=True)
        (store / name).write_text(text)
    with pytest.raises(FileExistsError, match="not a gccm_xr result store"):
        small(store=store, overwrite=True)


@pytest.mark.parametrize(
    "lost",
    ["verdict/c", "p_value/c", "rho/c", "converges/c", "lib_size/c", "exclusion/c/0", "exclusion"],
)
def test_a_loss_from_a_store_of_0_1_0_is_noticed(store, lost):
    shutil.copytree(FORMAT_1, store)
    (shutil.rmtree if (store / lost).is_dir() else Path.unlink)(store / lost)
    with pytest.raises(ValueError, match=DAMAGED):
        gccm_xr.open_result(store)


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_copies_made_with_xarray_open(store, tmp_path):
    result = quick(raster(), store=store)
    xr.open_zarr(store).drop_encoding().to_zarr(tmp_path / "whole.zarr")
    result.isel(link=[0]).to_zarr(tmp_path / "part.zarr", consolidated=False)
    xr.testing.assert_identical(gccm_xr.open_result(tmp_path / "whole.zarr"), result)
    xr.testing.assert_identical(gccm_xr.open_result(tmp_path / "part.zarr"), result.isel(link=[0]))


@pytest.mark.parametrize("listings", [True, False])
def test_results_are_read_over_http(store, site, listings):
    result = small(store=store)
    shutil.copytree(FORMAT_1, site.folder / "old.zarr")
    if listings:
        site.list_folders()
    else:
        site.fail(r"(\.zarr|/c|/)\?", 403)
    url = f"{site.url}/{{}}.zarr?token=dummy".format
    xr.testing.assert_identical(gccm_xr.open_result(url("result")), result)
    assert gccm_xr.open_result(url("old")).identical(gccm_xr.open_result(FORMAT_1))
    assert main(["report", url("result"), "--output", str(site.folder / "page.html")]) == 0
    (store / "n_judged/c/0").unlink()
    with pytest.raises(ValueError, match=DAMAGED):
        gccm_xr.open_result(url("result"))
    site.fail("", 403, times=0)
    with pytest.raises(FileNotFoundError, match="no such store"):
        gccm_xr.open_result(url("absent"))
    assert all(request["path"].endswith("?token=dummy") for request in site.requests())


@pytest.mark.parametrize(
    ("call", "keyword", "other"),
    [
        (functools.partial(quick, raster()), "metric", "manhattan"),
        (functools.partial(quick, raster()), "directions", ["N"]),
        (functools.partial(raster().gccm.tune, "a", E=2), "tau", 2),
        (small, "ratio", 5),
    ],
)
def test_a_store_that_lacks_a_keyword_matches_only_its_default(store, call, keyword, other):
    result = call(store=store)
    edit_settings(store, lambda settings: settings.pop(keyword))
    xr.testing.assert_equal(call(store=store), result)
    with pytest.raises(ValueError, match=rf"other settings \({keyword}="):
        call(store=store, **{keyword: other})


def test_a_stored_keyword_of_a_later_version_is_no_match(store):
    small(store=store)
    edit_settings(store, lambda settings: settings.update(weights="area"))
    with pytest.raises(ValueError, match=r"weights, unknown.*overwrite=True"):
        small(store=store)
