"""Least squares on a Gram matrix, by the sweep operator (Goodnight 1979).

Index 0 is the target. Once a column k is swept, `gram[k, 0]` is its coefficient and `-gram[k, k]`
the variance of that; `gram[0, 0]` is always the sum of squares that remains.
"""

import numpy as np

from paratope.kernel import bare_kernel

MAX_COLUMNS = 56
GRAM = (float, (MAX_COLUMNS, MAX_COLUMNS))

# The plain values that a coefficient may be pinned to: none, 0, 0 or ±1, a multiple of ½ or of 1.
FREE, TO_ZERO, TO_UNIT, TO_HALF, TO_WHOLE = range(5)
_SAVING = 3.0  # the cost of a constant and its operator


@bare_kernel
def copy_gram(gram: np.ndarray, source: np.ndarray, size: int) -> None:
    for row in range(size):
        for column in range(size):
            gram[row, column] = source[row, column]


@bare_kernel
def _eliminate(gram: np.ndarray, size: int, pivot: int, keep: float) -> None:
    """Take the pivot out of the other rows, then scale its own row and column by `keep`."""
    inverse, own = 1.0 / gram[pivot, pivot], gram[pivot]
    for index in range(size):
        row = gram[index]
        share = row[pivot] * inverse
        if index != pivot and share != 0.0:
            for column in range(size):
                row[column] -= share * own[column]
            row[pivot] = share * keep
    for column in range(size):
        own[column] *= inverse * keep
    own[pivot] = -inverse * abs(keep)


@bare_kernel
def sweep(gram: np.ndarray, size: int, pivot: int, least: float) -> None:
    """Bring a column into the fit. With no more than `least` left of it, its coefficient is 0."""
    if gram[pivot, pivot] > least + 1e-280:
        _eliminate(gram, size, pivot, 1.0)
    else:
        for index in range(size):
            gram[pivot, index] = gram[index, pivot] = 0.0


@bare_kernel
def toggle(gram: np.ndarray, pivot: int) -> None:
    """Bring a column into the fit or, if it is in, take it out again."""
    _eliminate(gram, len(gram), pivot, 1.0 if gram[pivot, pivot] > 0.0 else -1.0)


@bare_kernel
def _pinned_value(value: float, kind: int) -> float:
    if kind == TO_UNIT and abs(value) > 0.5:
        return 1.0 if value > 0.0 else -1.0
    if kind == TO_WHOLE or (kind == TO_HALF and abs(value - np.rint(value)) < 0.3):
        return np.rint(value)
    return np.rint(2.0 * value) / 2.0 if kind == TO_HALF else 0.0


@bare_kernel
def simplify(
    gram: np.ndarray,
    size: int,
    values: np.ndarray,
    kinds: np.ndarray,
    pressure: float,
    floor: float,
    force: bool,
) -> bool:
    """Add a swept fit's coefficients to `values`, pinning to a plain value each that allows it.

    A pin is taken, the cheapest first, while it raises the log of the error by less than its
    saving × `pressure`. With `force`, exponents are pinned whatever that costs.
    """
    pinned = False
    while True:
        allowed = (max(gram[0, 0], 0.0) + floor) * np.expm1(_SAVING * pressure)
        best, least, shift = 0, np.inf, 0.0
        for index in range(1, size):
            if kinds[index] == FREE or not gram[index, index] < 0.0:
                continue
            value = values[index] + gram[index, 0]
            distance = value - _pinned_value(value, kinds[index])
            harm = distance * distance / -gram[index, index]
            forced = kinds[index] == TO_WHOLE or (force and kinds[index] == TO_HALF)
            if harm < least and (harm < allowed or forced):
                best, least, shift = index, harm, distance
        if not best:
            break
        values[best] = _pinned_value(values[best] + gram[best, 0], kinds[best])
        gram[best, 0] = gram[0, best] = shift
        _eliminate(gram, size, best, 0.0)
        pinned = True
    for index in range(1, size):
        values[index] += gram[index, 0]
    return pinned
