"""A smooth curve through one state's measurements, which bends freely only where it must.

It is a penalised spline. The penalty's size is chosen by the likelihood (Wahba's GML), and is
then eased wherever the curve has proved rough, as in a spike or a fast start.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, make_interp_spline
from scipy.linalg import LinAlgError, cho_solve_banded, cholesky_banded
from scipy.ndimage import uniform_filter1d

from paratope.dynamics.series import means_by_time

_DEGREE, _PENALISED = 5, 3  # of the spline, and the derivative that is penalised
_PENALTIES = 10.0 ** np.arange(-9, 11)  # beside the weight of a row
_ADAPTATIONS = 2
_CALMEST = 1e-3  # of the mean roughness: no part is taken to be calmer
_LEAST_ROWS = 8


def smooth(times: np.ndarray, values: np.ndarray, sizes: np.ndarray) -> Callable[..., np.ndarray]:
    """A function of the times and the order of a derivative. The noise is a multiple of `sizes`."""
    times, values, places = means_by_time(times, values)
    sizes = np.sqrt(np.bincount(places, sizes**2)) / np.bincount(places)
    if len(times) < _LEAST_ROWS:
        return make_interp_spline(times, values, k=min(len(times) - 1, 2))
    ends = _DEGREE + 1
    knots = np.r_[[times[0]] * ends, times[ends // 2 : -ends // 2], [times[-1]] * ends]
    weights, middle = np.median(sizes) / sizes, values.mean()
    design = sparse.diags(weights) @ BSpline.design_matrix(times, knots, _DEGREE)
    target, roughness = (values - middle) * weights, _roughness(knots)
    gram, moments = _bands(design), design.T @ target
    eased = roughness

    def fitted(penalty: float) -> tuple[float, np.ndarray]:
        with suppress(LinAlgError):
            factor = cholesky_banded(gram + penalty * bands, lower=True, check_finite=False)
            spline = cho_solve_banded((factor, True), moments, check_finite=False)
            residuals, bends = target - design @ spline, eased @ spline
            squares = residuals @ residuals + penalty * (bends @ bends) + 1e-300
            nats = (len(times) - _PENALISED) * np.log(squares / penalty) / 2
            return nats + np.log(factor[0]).sum(), spline
        return np.inf, np.zeros(len(times))

    for _ in range(1 + _ADAPTATIONS):
        bands = _bands(eased)
        unit = np.median(gram[0]) / np.median(bands[0])
        spline = min(map(fitted, unit * _PENALTIES), key=lambda pair: pair[0])[1]
        local = uniform_filter1d((roughness @ spline) ** 2, max(len(times) // 25, 7)).clip(1e-300)
        eased = sparse.diags((local / local.mean() + _CALMEST) ** -0.5) @ roughness
    return BSpline(knots, spline + middle, _DEGREE)


def _roughness(knots: np.ndarray) -> sparse.csr_matrix:
    """From a spline's coefficients to numbers whose squares sum to its derivative's integral."""
    knots = (knots - knots[0]) / np.ptp(knots)
    matrix = sparse.identity(len(knots) - _DEGREE - 1, format="csr")
    for degree in range(_DEGREE, _DEGREE - _PENALISED, -1):
        knots = knots[1:-1]
        widths = (knots[degree:] - knots[:-degree]) / degree
        matrix = sparse.diags(1 / widths) @ (matrix[1:] - matrix[:-1])
    return sparse.diags(np.sqrt(widths)) @ matrix


def _bands(matrix: sparse.csr_matrix) -> np.ndarray:
    gram = matrix.T @ matrix
    bands = np.zeros((_DEGREE + 1, gram.shape[0]))
    for below in range(_DEGREE + 1):
        bands[below, : gram.shape[0] - below] = gram.diagonal(-below)
    return bands


def scatter(times: np.ndarray, values: np.ndarray, order: int = 4) -> np.ndarray:
    """Each row's noise, as replicates and a high difference show it: what no curve explains."""
    distinct, means, places = means_by_time(times, values)
    # Of n replicates, the mean holds 1/n of the variance, and a deviation from it holds the rest.
    return values - means[places] + _differences(distinct, means, order)[places]


def _differences(times: np.ndarray, values: np.ndarray, order: int) -> np.ndarray:
    if len(times) <= (order := min(order, len(times) - 1)) or order < 2:
        return np.zeros(len(times))
    shifts = [slice(first, len(times) - order + first) for first in range(order + 1)]
    spans, differences, squares = times[shifts[-1]] - times[shifts[0]], 0.0, 0.0
    for own in shifts:  # Lagrange's form of the divided difference
        weight = math.prod(spans / (times[own] - times[other]) for other in shifts if other != own)
        differences, squares = differences + weight * values[own], squares + weight**2
    differences = differences / np.sqrt(squares)
    return np.pad(differences, (order // 2, order - order // 2), mode="edge")
