"""A surrogate's measure: the error in its worst row, which must keep within a tolerance."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.likelihood.base import Likelihood, Relative
from paratope.likelihood.scatter import Scatter


@dataclass(frozen=True)
class Worst(Likelihood):
    """Formulas are found by least squares, and only the last few are fitted to their worst rows."""

    loss = "worst"
    error_name = "worst error"

    def suited_to(self, data: Observations) -> Likelihood:
        if data.weights is not None:
            raise InputError(
                "A tolerance holds for every row alike: give no weights or error bars."
            )
        return super().suited_to(data)

    def in_words(self, scatter: Scatter, rmse: float, r2: float, rows: int) -> str:
        return f"none is assumed, and the tolerance is {self.error_in_words(self.tolerance)}"

    def _average(self, residuals: np.ndarray) -> float:
        return float(np.abs(residuals).max())


@dataclass(frozen=True)
class WorstRelative(Worst, Relative):
    loss = "worst relative"
    error_name = "worst relative error"

    def error_in_words(self, error: float) -> str:
        return f"{100 * error:.3g}%"


def within_tolerance(tolerance: object) -> Worst:
    """For a number in the target's unit, or a text such as "0.5%"."""
    text = str(tolerance).strip() if isinstance(tolerance, str | Real) else ""
    try:
        size = float(text.removesuffix("%"))
    except ValueError:
        size = math.nan
    if not 0 < size < math.inf:
        raise InputError(
            f'A tolerance is a positive number, or a share such as "0.5%"; not {tolerance!r}.'
        )
    return WorstRelative(tolerance=size / 100) if text.endswith("%") else Worst(tolerance=size)
