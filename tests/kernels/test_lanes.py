"""Memory access needs no typed pointers, which llvmlite is removing."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from gccm_xr.kernels import lanes


class Opaque(types.CPointer):
    """A pointer as all will be: LLVM does not know what it points to."""


@register_model(Opaque)
class OpaqueModel(models.PrimitiveModel):
    def __init__(self, manager, kind):
        super().__init__(manager, kind, ir.PointerType())


@intrinsic
def opaque(typing, address):
    def emit(context, builder, signature, values):
        return builder.inttoptr(values[0], ir.PointerType())

    return Opaque(types.float64)(types.intp), emit


def test_loads_and_stores_through_an_opaque_pointer():
    @numba.njit
    def combine(address):
        pointer = opaque(address)
        lanes.store(pointer, 2, lanes.load(pointer, 1) * lanes.element(pointer, 3))

    values = np.arange(24.0)
    combine(values.ctypes.data)
    assert values.tolist() == [*range(16), *range(24, 48, 3)]


SEARCHES = """
import gccm_xr
ds = gccm_xr.simulate.static((32, 32))
for algorithm in "simplex", "smap":
    result = ds.gccm.xmap("cause", "effect", surrogates=0, samples=2, algorithm=algorithm)
    print(result.rho.values.tolist())
"""


@pytest.mark.slow
def test_results_are_identical_with_typed_pointers_off(tmp_path):
    def results(**variables):
        command = [sys.executable, "-c", SEARCHES]
        return subprocess.check_output(command, env=os.environ | variables)

    off = results(LLVMLITE_ENABLE_IR_LAYER_TYPED_POINTERS="0", NUMBA_CACHE_DIR=str(tmp_path))
    assert any(tmp_path.rglob("*.nbc"))
    assert off == results()
