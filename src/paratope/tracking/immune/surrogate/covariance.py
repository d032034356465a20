"""The compiled steps of the Gaussian process in `process`.

Inputs are in length scales from the origin. `variances` are those of the names below.
"""

import math

import numpy as np

from paratope.kernel import kernel, summing_kernel
from paratope.linear_algebra import cholesky_row, dot, solve_lower

RBF, QUADRATIC, BASELINE, NOISE, RELATIVE_NOISE = range(5)
LEVEL = 4.0  # The variance of a constant.
JITTER = 1e-12  # Of the prior variance: what rounding leaves of it in any case.


@summing_kernel
def _relate(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """The RBF kernel between two inputs, and the linear kernel, whose square is the quadratic."""
    squares, linear = 0.0, 1.0
    for axis in range(a.size):
        squares += (a[axis] - b[axis]) ** 2
        linear += a[axis] * b[axis]
    return math.exp(-0.5 * min(squares, 120.0)), linear


@summing_kernel
def _between(a: np.ndarray, b: np.ndarray, variances: np.ndarray) -> float:
    rbf, linear = _relate(a, b)
    return variances[RBF] * rbf + variances[QUADRATIC] * linear * linear + LEVEL


@summing_kernel
def factorise(
    z: np.ndarray, ages: np.ndarray, noises: np.ndarray, variances: np.ndarray, root: np.ndarray
) -> None:
    """Fill the lower triangle of `root` with the Cholesky factor of the readings' covariance."""
    for i in range(len(z)):
        for j in range(i + 1):
            baseline = variances[BASELINE] * min(ages[i], ages[j])
            root[i, j] = _between(z[i], z[j], variances) + baseline
        prior = root[i, i]
        root[i, i] = math.sqrt(max(cholesky_row(root, i), 0.0) + JITTER * prior + noises[i])


@kernel
def forecast(
    points: np.ndarray, z: np.ndarray, variances: np.ndarray, root: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Rows of the mean, its deviation, and that of the difference from the first point."""
    found, count = np.empty((3, len(points))), len(z)
    white, first = np.empty(count), np.empty(count)
    for row in range(len(points)):
        point = points[row]
        for i in range(count):
            white[i] = _between(point, z[i], variances)
        found[0, row] = dot(white, weights, count)
        solve_lower(root, white, count)
        own = _between(point, point, variances)
        found[1, row] = math.sqrt(max(own - dot(white, white, count), JITTER * own))
        for i in range(count):
            if row == 0:
                first[i] = white[i]
            white[i] -= first[i]
        own += _between(points[0], points[0], variances) - 2 * _between(point, points[0], variances)
        found[2, row] = math.sqrt(max(own - dot(white, white, count), 0.0))
    return found


@kernel
def derivatives(
    point: np.ndarray,
    z: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    size: int,
    hessian_size: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean's gradient in the first `size` inputs, and Hessian in the first `hessian_size`."""
    gradient, hessian = np.zeros(size), np.zeros((hessian_size, hessian_size))
    for i in range(len(z)):
        rbf, linear = _relate(point, z[i])
        rbf, square = rbf * variances[RBF] * weights[i], 2 * variances[QUADRATIC] * weights[i]
        for a in range(size):
            gradient[a] += rbf * (z[i, a] - point[a]) + square * linear * z[i, a]
        for a in range(hessian_size):
            hessian[a, a] -= rbf
            on_rbf, on_square = rbf * (z[i, a] - point[a]), square * z[i, a]
            for b in range(hessian_size):
                hessian[a, b] += on_rbf * (z[i, b] - point[b]) + on_square * z[i, b]
    return gradient, hessian


@kernel
def evidence_gradient(
    z: np.ndarray,
    ages: np.ndarray,
    heights: np.ndarray,
    variances: np.ndarray,
    root: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """The log likelihood's gradient in the logarithms of the lengths and then the variances.

    Rasmussen and Williams, Gaussian Processes for Machine Learning, equation 5.9.
    """
    count, size = z.shape
    gradient, columns = np.zeros(size + 5), np.zeros((count, count))  # Of the root's inverse.
    for j in range(count):
        column = columns[j]
        column[j] = 1 / root[j, j]
        for i in range(j + 1, count):
            column[i] = -dot(root[i, j:], column[j:], i - j) / root[i, i]
    for i in range(count):
        for j in range(i + 1):
            pull = weights[i] * weights[j] - dot(columns[i, i:], columns[j, i:], count - i)
            if j == i:
                pull /= 2
                gradient[size + NOISE] += pull * variances[NOISE]
                gradient[size + RELATIVE_NOISE] += pull * variances[RELATIVE_NOISE] * heights[i]
            rbf, linear = _relate(z[i], z[j])
            rbf, square = pull * variances[RBF] * rbf, pull * variances[QUADRATIC] * linear
            for a in range(size):
                gradient[a] += rbf * (z[i, a] - z[j, a]) ** 2 - 4 * square * z[i, a] * z[j, a]
            gradient[size + RBF] += rbf
            gradient[size + QUADRATIC] += square * linear
            gradient[size + BASELINE] += pull * variances[BASELINE] * min(ages[i], ages[j])
    return gradient
