import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gccm_xr

CASES = json.loads(Path(__file__).with_name("related.json").read_text())


def cases(*methods):
    chosen = [case for case in CASES if case["method"] in methods]
    return pytest.mark.parametrize("case", chosen, ids=[case["name"] for case in chosen])


def prepared(case, data_dir):
    args = case["args"]
    options = {"preset": "spedm", "focal": args.get("style") == 0, "tau": args.get("tau", 1)}
    options |= {key: args[key] for key in ("detrend", "pred") if key in args}
    if "nb" in args:
        options["graph"] = data_dir / args["nb"]
    return gccm_xr.open_dataset(data_dir / case["data"]), args, options


@cases("smap")
def test_smap(case, data_dir):
    ds, args, options = prepared(case, data_dir)
    expected = case["expected"]["xmap"]
    # On rasters spEDM averages L1 distances, whichever metric it is asked for.
    options["metric"] = "manhattan" if case["data"].endswith(".tif") else "euclidean"
    axes = {"E": args.get("E", 3), "k": args.get("k", 5), "theta": expected["theta"]}
    result = ds.gccm.tune(args["column"], target=args["target"], **axes, **options)
    for score in "rho", "mae", "rmse":
        assert_allclose(result[score].values.ravel(), expected[score], atol=1e-7)
    assert [result.best_theta] == case["expected"]["suggested"]


@cases("gccm", "scpcm")
def test_cross_mapping(case, data_dir):
    ds, args, options = prepared(case, data_dir)
    pair, given = (args["cause"], args["effect"]), np.atleast_1d(args.get("conds", [])).tolist()
    if "E" in args:  # spEDM hands its per-control values to the controls in reverse
        E = np.resize(args["E"], 2 + len(given)).tolist()
        options["E"] = dict(zip([*pair, *given[::-1]], E, strict=True))
    options |= {key: args[key] for key in ("k", "algorithm", "theta") if key in args}
    options |= {"lib_sizes": args.get("libsizes", [ds[pair[0]].shape]), "surrogates": 0}
    if given:
        result = ds.gccm.partial(*pair, given=given, chained=args.get("cumulate", False), **options)
    else:
        result = ds.gccm.xmap(*pair, **options)
    for table, expected in case["expected"].items():
        found = result[{"xmap": "rho", "pxmap": "rho_partial"}[table]]
        assert_allclose(found, [expected["y_xmap_x_mean"], expected["x_xmap_y_mean"]], atol=1e-9)


@cases("fnn")
def test_false_neighbours(case, data_dir):
    ds, args, options = prepared(case, data_dir)
    name, metric = args["target"], "euclidean" if args.get("dist.metric") == "L2" else "manhattan"
    spread = args.get("eps", 2) / float(ds.gccm.embed(name, E=1, detrend=True).std())
    limits = {"ratio": args.get("rt", 10), "spread": spread}
    result = ds.gccm.false_neighbors(name, E=args.get("E"), metric=metric, **limits, **options)
    # spEDM counts a unit whose next ring is missing as a true neighbour; here it is left out.
    units = len(args["pred"]) if "pred" in args else int(ds[name].count())
    assert_allclose(
        result.false_share * result.n_judged / units, case["expected"]["fnn"], atol=1e-9
    )
