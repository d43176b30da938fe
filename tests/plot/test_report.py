import os
import re
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import gccm_xr


def page_of(result, folder):
    result.gccm.report(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_names_cannot_add_markup(awkward, tmp_path):
    page = page_of(awkward, tmp_path)
    assert "_é $x^$ a-&gt;b → =&lt;script&gt;{0}@c" in page
    assert "<script" not in re.sub("<!--.*?-->", "", page)


@pytest.mark.parametrize(
    ("result", "headings"),
    [
        ("years", ["Convergence"]),
        ("two_pairs", ["Convergence", "Evidence of a link", "Direction", "Asymmetry", "All pairs"]),
        ("tuned", ["Skill"]),
        ("false_neighbors", ["Share by E"]),
        ("predicted", ["Observed and predicted", "Residuals"]),
    ],
    indirect=["result"],
)
def test_a_report_holds_the_figures_that_fit(result, headings, tmp_path):
    page = page_of(result, tmp_path)
    assert re.findall("<h2>(.*?)</h2>", page)[1:-1] == headings
    assert page.count("<svg") == len(headings)


def test_a_browser_draws_the_curves_offline(two_pairs, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    page = page_of(two_pairs, tmp_path)
    assert f"<td>{two_pairs.q_value[0].item():.3g}</td>" in page
    assert "<th>exclusion</th>\n" in page
    assert "<th>metric</th><td>euclidean</td>" in page
    assert not re.search(r'(src|href)="(?!#|data:)', page)

    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1200,1300",
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--screenshot={tmp_path / 'page.png'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    subprocess.run([browser, *flags, (tmp_path / "report.html").as_uri()], check=True, timeout=120)
    pixels = 255 * plt.imread(tmp_path / "page.png")[..., :3]
    # Only the curves are orange and this wide; their markers alone fill under 100 columns.
    orange = np.abs(pixels - (0xD5, 0x5E, 0x00)).max(axis=-1) < 40
    assert orange.any(axis=0).sum() > 400


def test_a_format_1_store_is_reported(tmp_path):
    stored = gccm_xr.open_result(Path(__file__).parents[1] / "io" / "format-1.zarr")
    page = page_of(stored.sel(link="b->a"), tmp_path)
    assert "<td>b → a</td>" in page
    assert page.count("<svg") == 2


def test_a_lazily_opened_result_is_drawn(years, tmp_path):
    lazy = years.chunk()
    assert len(lazy.gccm.plot()) == 2
    assert "<svg" in page_of(lazy, tmp_path)
