"""Many small positive-definite systems, solved side by side. LAPACK takes them one at a time."""

import numpy as np

from gccm_xr.kernels.compiler import inline, kernel


@inline
def _subtract(target: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] -= first[i] * second[i]


@inline
def _multiply(target: np.ndarray, factor: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] *= factor[i]


@kernel
def solve_in_place(systems: np.ndarray) -> None:
    """`systems` is (row, column, system): a lower triangle, and then rows of right-hand sides.

    Those rows become the solutions.
    """
    rows, size, count = systems.shape
    for column in range(size):
        for row in range(column, rows):
            for earlier in range(column):
                _subtract(systems[row, column], systems[row, earlier], systems[column, earlier])
        pivot = systems[column, column]
        for i in range(count):
            pivot[i] = 1 / np.sqrt(pivot[i])
        for row in range(column + 1, rows):
            _multiply(systems[row, column], pivot)
    for row in range(size, rows):
        for column in range(size - 1, -1, -1):
            for later in range(column + 1, size):
                _subtract(systems[row, column], systems[row, later], systems[later, column])
            _multiply(systems[row, column], systems[column, column])
