"""Constants that a fit has let run off towards infinity, where they have no effect left."""

from collections.abc import Callable

import numpy as np

RUNAWAY = 100.0  # times a constant: with such an error, it may have run off
_DECADES = 2.0 ** np.arange(8, -6, -1)  # the steps by which it is brought back
_VANISHED = 1e-100


def least_factor(size: float, is_as_good: Callable[[float], bool]) -> float:
    """By which constants of this size can be multiplied, with the fit still as good.

    It is 1 unless the rows allow half of them, but not 0.
    """
    if not is_as_good(0.5) or is_as_good(_VANISHED / max(size, 1.0)):
        return 1.0
    factor = 1.0
    for decades in _DECADES:
        if is_as_good(factor * 10**-decades):
            factor *= 10**-decades
    return float(factor)
