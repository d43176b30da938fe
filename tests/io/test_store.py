import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import s3fs
import xarray as xr
from fsspec.implementations.local import LocalFileSystem

import gccm_xr
from gccm_xr.analyses.study import Study
from gccm_xr.engine import plan
from gccm_xr.io.store import ResultStore
from tests.maps import assert_same, quick, raster, table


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


def test_the_same_call_only_reads_a_finished_store(store, monkeypatch):
    result, before = quick(raster(), store=store), contents(store)
    monkeypatch.setattr(plan.Plan, "pieces", lambda _: pytest.fail("searched again"))
    again = quick(raster().chunk(5).sortby("y"), store=store, progress=True)
    xr.testing.assert_identical(again, result)
    assert contents(store) == before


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


def fill_disk(patch, name):
    """Writing to a path that holds `name` stops half way."""
    write = LocalFileSystem.pipe_file

    def failing(fs, path, content):
        write(fs, path, content[: len(content) // 2] if name in path else content)
        if name in path:
            raise OSError(28, "No space left on device")

    patch.setattr(LocalFileSystem, "pipe_file", failing)


@pytest.mark.parametrize("name", ["search-1-0", "/rho/c/", "/verdict/zarr.json"])
def test_a_failed_write_is_clear_unfinished_and_resumable(store, monkeypatch, name):
    with monkeypatch.context() as patch:
        fill_disk(patch, name)
        with pytest.raises(OSError, match=r"cannot write to store.*will resume.*No space left"):
            quick(raster(), store=store)
    with pytest.raises(ValueError, match="unfinished"):
        gccm_xr.open_result(store)
    assert not xr.open_zarr(store).variables
    with pytest.raises(ValueError, match="other settings"):
        quick(raster(), store=store, k=6)
    assert_same(quick(raster(), store=store), quick(raster()))
    assert_same(gccm_xr.open_result(store), quick(raster()))


def test_the_tuning_of_E_resumes_too(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ResultStore, "finish", lambda *_: None)
        expected = quick(raster(), E="auto", store=store)
    monkeypatch.setattr(plan, "task", lambda *_, **__: pytest.fail("searched again"))
    assert_same(quick(raster(), E="auto", store=store), expected)


def test_a_damaged_piece_is_computed_again(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ResultStore, "finish", lambda *_: None)
        expected = quick(raster(), store=store)
    piece = min((store / "pieces").iterdir())
    piece.write_bytes(piece.read_bytes()[:-40])
    assert_same(quick(raster(), store=store), expected)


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


def test_a_result_that_appears_during_the_survey_is_not_replaced(store, monkeypatch):
    survey = Study.survey

    def overtaken(study, groups):
        monkeypatch.setattr(Study, "survey", survey)
        quick(raster(), store=store, E=2)
        return survey(study, groups)

    monkeypatch.setattr(Study, "survey", overtaken)
    with pytest.raises(ValueError, match=r"other settings \(E=2\)"):
        quick(raster(), store=store)
    assert (gccm_xr.open_result(store).E == 2).all()


@pytest.mark.parametrize(("change", "resumes"), [("nothing", True), ("k", False), ("code", False)])
def test_overwrite_resumes_only_its_own_pieces(store, monkeypatch, change, resumes):
    with monkeypatch.context() as patch:
        patch.setattr(ResultStore, "finish", lambda *_: None)
        quick(raster(), store=store)
    options, computed = {"k": 7} if change == "k" else {}, []
    if change == "code":
        monkeypatch.setattr("gccm_xr.io.store.source_digest", lambda *_: "edited")
    monkeypatch.setattr(ResultStore, "save", lambda _, name, result: computed.append(name))
    assert_same(quick(raster(), store=store, overwrite=True, **options), quick(raster(), **options))
    assert (not computed) == resumes


def test_surrogates_in_stages_are_other_settings_than_as_many_at_once(store):
    ds = raster().assign(d=raster(seed=1).a.fillna(0))
    pairs = {"cause": list("abcd"), "effect": list("abcd"), "store": store}
    staged = quick(ds, **pairs, surrogates=None)
    with pytest.raises(ValueError, match="surrogates_for_every_pair=199"):
        quick(ds, **pairs, surrogates=json.loads(staged.attrs["settings"])["surrogates"])


def test_format_1_opens_whole():
    path = Path(__file__).with_name("format-1.zarr")
    result = gccm_xr.open_result(path)
    assert set(result.variables) == {folder.name for folder in path.iterdir() if folder.is_dir()}
    assert result.sizes == {"link": 2, "lib_size": 2, "sample": 4}
    assert result.attrs["gccm_xr_format"] == 1
    assert result.gccm.summary().verdict.to_dict() == {"a->b": "linked", "b->a": "linked"}
    np.testing.assert_allclose(result.rho_sample.mean("sample"), result.rho)
    np.testing.assert_allclose(result.rho_full, [0.905047, 0.901297], atol=1e-6)
