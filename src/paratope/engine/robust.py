"""An error that a few wild rows cannot rule: the likeliest scale of Cauchy noise.

Near a pole, or where one term dwarfs the others, least squares sees a handful of rows. This error
falls whenever most rows come closer, so a law can be found one term at a time.
"""

import math

import numpy as np

from paratope.engine.machine import BLOCK, TARGET, WEIGHT, load, read, result_slot, run
from paratope.engine.rules import FLOOR
from paratope.kernel import Record, bare_kernel, summing_kernel
from paratope.linear_algebra import dot

MOST_BLOCKS = 4
_MEAN_LOG = math.log(4.0)  # of 1 + (residual/scale)², at Cauchy's likeliest scale
_STEPS = 5  # of Newton's method, which rises to the scale from below

_MANTISSA, _ONE = 2**52 - 1, 1023 << 52  # bits of a float

SQUARES = (float, MOST_BLOCKS * BLOCK)


@bare_kernel
def reweigh(
    squares: np.ndarray, fitter: Record, antibody: Record, blocks: np.ndarray, scales: np.ndarray
) -> float:
    """Return an antibody's robust error, and weigh the rows so that it is their sum of squares.

    `scales` are the rows' own. A fit under the new weights is a step of reweighted least squares.
    """
    machine, rows = fitter.machine, len(blocks) * BLOCK
    load(machine, antibody)
    for index in range(len(blocks)):
        block, own = blocks[index], squares[index * BLOCK :]
        run(machine, antibody, block)
        values = read(machine, block, result_slot(machine))
        for row in range(BLOCK):
            own[row] = ((block[TARGET, row] - values[row]) * scales[index, row]) ** 2
    fitter.work += len(blocks) * (machine.effort + 150) + 100
    if not dot(squares, squares, rows) < math.inf:
        return math.inf
    error = 0.01 * FLOOR
    for _ in range(_STEPS):
        logarithm, derivative = _means(squares, rows, error)
        if not logarithm > _MEAN_LOG + 1e-4:
            break
        error *= math.exp((logarithm - _MEAN_LOG) / derivative)
    share = error / (rows * max(derivative, 0.1))
    for index in range(len(blocks)):
        weights, own = blocks[index, WEIGHT], squares[index * BLOCK :]
        for row in range(BLOCK):
            weights[row] = scales[index, row] * math.sqrt(share / (error + own[row]))
    return error


@summing_kernel
def _means(squares: np.ndarray, rows: int, error: float) -> tuple[float, float]:
    """Of log(1 + square/error), and of its fall with the logarithm of the error.

    Adding the exponents and multiplying the mantissas leaves one logarithm to take.
    """
    exponents, mantissas, shares, inverse = np.int64(0), 1.0, 0.0, 1.0 / error
    for row in range(rows):
        ratio = 1.0 + squares[row] * inverse
        bits = np.float64(ratio).view(np.int64)
        exponents += (bits >> 52) & 0x7FF
        mantissas *= np.int64((bits & _MANTISSA) | _ONE).view(np.float64)
        shares += 1.0 / ratio
    total = math.log(mantissas) + math.log(2.0) * (exponents - 1023 * rows)
    return total / rows, 1.0 - shares / rows
