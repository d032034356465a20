"""The compiled dot product and Cholesky's method, for kernels that may allocate nothing."""

import numpy as np

from paratope.kernel import summing_kernel


@summing_kernel
def dot(a: np.ndarray, b: np.ndarray, count: int) -> float:
    """Of the first `count` elements."""
    total = 0.0
    for index in range(count):
        total += a[index] * b[index]
    return total


@summing_kernel
def cholesky_row(matrix: np.ndarray, row: int) -> float:
    """Turn one row of a lower triangle into that of L, in place, once the rows above are L's.

    Returns the pivot. The caller regularises it as it needs, and puts its root on the diagonal.
    A root of infinity leaves that unknown out of every solution.
    """
    own = matrix[row]
    solve_lower(matrix, own, row)
    return own[row] - dot(own, own, row)


@summing_kernel
def solve_lower(factor: np.ndarray, vector: np.ndarray, size: int) -> None:
    """Solve L x = vector for the first `size` unknowns, in place."""
    for i in range(size):
        vector[i] = (vector[i] - dot(factor[i], vector, i)) / factor[i, i]


@summing_kernel
def cholesky_solve(factor: np.ndarray, vector: np.ndarray, size: int) -> None:
    """Solve L Lᵀ x = vector for the first `size` unknowns, in place."""
    solve_lower(factor, vector, size)
    for i in range(size - 1, -1, -1):
        vector[i] /= factor[i, i]
        for j in range(i):
            vector[j] -= factor[i, j] * vector[i]
