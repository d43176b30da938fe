"""What a notebook sees of the accessor."""

import inspect

import pytest

from gccm_xr.options import KEYWORDS
from tests.maps import assert_same, raster

ARGUMENTS = {"given", "target", "color", "path", "exogenous", "forbid"}


@pytest.mark.parametrize("name", KEYWORDS)
def test_a_signature_names_and_types_every_keyword_with_its_declared_default(name):
    method = getattr(raster().gccm, name)
    parameters = inspect.signature(method).parameters.values()
    assert all(p.kind != p.VAR_KEYWORD and p.annotation != p.empty for p in parameters)
    found = {p.name: p.default for p in parameters if p.kind == p.KEYWORD_ONLY}
    declared = {keyword: each.default for keyword, each in KEYWORDS[name].items()}
    assert {key: found[key] for key in found.keys() - ARGUMENTS} == declared
    words = " ".join(method.__doc__.split())
    assert all(f"{keyword} {each.help}" in words for keyword, each in KEYWORDS[name].items())


def test_a_default_that_is_spelt_out_overrides_a_preset():
    usual = {"focal": True, "exclusion": "auto", "detrend": "auto", "pred": None}
    usual |= {"sampling": "random", "lib_sizes": [20], "surrogates": 0}
    gccm = raster().gccm
    assert_same(gccm.xmap("a", "b", preset="spedm", **usual), gccm.xmap("a", "b", **usual))
