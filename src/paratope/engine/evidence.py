"""The table, shuffled, weighted and scaled, as the kernels read it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from paratope.engine.machine import blocks_of
from paratope.formula.expression import Expression, evaluate
from paratope.stats.losses import discounts, root_mean_square
from paratope.task.settings import Loss
from paratope.task.task import Problem

_EXACT = 1e-11  # A fit is exact within this share of the target's spread,
_ROUNDING = 4e-15  # or within this share of its size.
FLOOR = _EXACT**2  # An error this small is rounding.
_TAME = 30.0  # median deviations


@dataclass(frozen=True)
class Evidence:
    """The rows are in random order, so the first few are a fair sample."""

    inputs: np.ndarray
    target: np.ndarray
    scales: np.ndarray  # of each row's residual
    loss: Loss
    spread: float  # the unit of error: that of the best constant, unless that is nearly 0

    @classmethod
    def of(cls, problem: Problem, loss: Loss, seed: int) -> Self:
        rows = len(problem.target)
        scales = np.ones(rows) if problem.weights is None else np.sqrt(problem.weights)
        if loss == "relative":
            scales = scales / np.abs(problem.target)
        order = np.random.default_rng(seed).permutation(np.flatnonzero(scales))
        if problem.weights is not None and loss != "relative":
            scales = scales / root_mean_square(scales[order])
        table = cls(problem.inputs[order], problem.target[order], scales[order], loss, 1.0)
        deviation = root_mean_square((table.target - table.mean()) * table.scales)
        size = root_mean_square(table.target * table.scales)
        return replace(table, spread=max(deviation, size * _ROUNDING / _EXACT) or 1.0)

    @property
    def rows(self) -> int:
        return len(self.target)

    def first(self, rows: int) -> Self:
        return replace(
            self, inputs=self.inputs[:rows], target=self.target[:rows], scales=self.scales[:rows]
        )

    def mean(self) -> float:
        return float(np.average(self.target, weights=(self.scales / self.scales.max()) ** 2))

    def residuals(self, expression: Expression) -> np.ndarray:
        return (self.target - evaluate(expression, self.inputs)) * self.scales

    def blocks(self) -> np.ndarray:
        """Weighted so that a sum of squares is a mean square, in units of the spread."""
        return blocks_of(self.inputs, self.target, self.scales / (self.spread * self.rows**0.5))

    @cached_property
    def tame_range(self) -> tuple[float, float] | None:
        """The target's median and greatest deviation, unless some rows are wild, as near a pole."""
        middle = float(np.median(self.target))
        deviations = np.abs(self.target - middle)
        is_wild = deviations.max() > _TAME * np.median(deviations) > 0
        return None if is_wild else (middle, float(deviations.max()))

    def proportional(self) -> Self | None:
        """With noise in proportion to the target, if that spans decades and nothing else is known.

        The scales multiply to 1, so that a likelihood under them compares with one under none.
        """
        sizes = self.target * np.sign(self.target[0])
        if self.loss != "squared" or np.ptp(self.scales) or not 0 < 30 * sizes.min() < sizes.max():
            return None
        typical = float(np.exp(np.log(sizes).mean()))
        return replace(self, scales=typical / sizes, spread=typical)

    def discounted(self, expression: Expression, loss: Loss) -> Self:
        """Under a robust loss, with less weight on the rows that a formula misses widely."""
        residuals = self.residuals(expression)
        if not np.isfinite(residuals).all():
            return self
        residuals = np.maximum(np.abs(residuals), 1e-3 * _EXACT * self.spread)
        return replace(self, scales=self.scales * discounts(residuals, loss))
