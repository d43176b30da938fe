import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gccm_xr

CASES = json.loads(Path(__file__).with_name("patterns.json").read_text())
CASES = {case["name"]: case for case in CASES}


def patterns(case, data_dir, **more):
    args = case["args"]
    pair, ds = (args["cause"], args["effect"]), gccm_xr.open_dataset(data_dir / case["data"])
    options = {
        key: args[key] for key in ("E", "relative", "weighted", "detrend", "pred") if key in args
    }
    if "k" in args:
        options["k"] = dict(zip(pair, np.resize(args["k"], 2).tolist(), strict=True))
    options |= {"preset": "spedm", "focal": args.get("style") == 0, "surrogates": 0}
    return ds.gccm.patterns(*pair, **options | more)


@pytest.mark.parametrize("name", ["gpc_columbus", "gpc_masked"])
def test_strengths_overall_and_by_unit(name, data_dir):
    result, expected = patterns(CASES[name], data_dir), CASES[name]["expected"]
    assert_allclose(result.strength.values.ravel(), expected["summary"]["strength"], atol=1e-9)
    by_unit = pd.DataFrame(expected["causality"])
    for link, direction in enumerate(["y_xmap_x", "x_xmap_y"]):
        rows = by_unit[by_unit.direction == direction]
        kind, strength = (result[v][link].values.ravel() for v in ("local_kind", "local_strength"))
        assert_allclose(
            strength[rows["index"]], rows[["positive", "negative", "dark"]].sum(axis=1), atol=1e-9
        )
        named = np.array(["no", "positive", "negative", "dark"])[kind[rows["index"]].astype(int)]
        assert list(named) == list(rows.type)


def test_smaller_libraries(data_dir):
    case = CASES["gpc_chain_libsizes"]
    for size, rows in pd.DataFrame(case["expected"]["xmap"]).groupby("libsizes"):
        result = patterns(case, data_dir, lib=np.arange(size), pred=np.arange(360))
        assert_allclose(result.strength.values.ravel(), rows.causality, atol=1e-9)
