"""Every analysis gives the numbers of release 0.1.0, but for the link test and what follows it."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gccm_xr
from tests.reference.release import ANSWERS, CALLS, arrays_of

OF_THE_TEST = {"p_value", "q_value", "n_surrogates", "rho_test", "rho_null_low", "rho_null_high"}
OF_THE_TEST |= {"verdict", "reason", "leads"}


def assert_released(result, name):
    with np.load(ANSWERS) as answers:
        own = [key for key in answers if key.startswith(f"{name}:")]
        expected = {key.partition(":")[2]: answers[key] for key in own}
    found = arrays_of(result)
    assert found.keys() >= expected.keys()
    settings = [json.loads(each.pop("settings").item() or "{}") for each in (found, expected)]
    settings[1].pop("surrogates_for_every_pair", None)
    if settings[1].pop("surrogates", 0):
        expected = {name: expected[name] for name in expected.keys() - OF_THE_TEST}
    assert settings[0].items() >= settings[1].items()  # later keywords may have been added
    for variable, values in expected.items():
        assert found[variable].dtype.kind == values.dtype.kind, variable
        if values.dtype.kind == "f":
            assert_allclose(found[variable], values, rtol=0, atol=1e-9, err_msg=variable)
        else:
            assert_array_equal(found[variable], values, err_msg=variable)


@pytest.mark.parametrize("name", CALLS)
def test_in_memory(name):
    assert_released(CALLS[name](), name)


@pytest.mark.parametrize("name", ["slices", "auto", "partial table", "tune", "false neighbours"])
def test_through_a_store(name, tmp_path):
    assert_released(CALLS[name](store=tmp_path), name)
    assert_released(gccm_xr.open_result(tmp_path), name)
