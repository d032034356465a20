"""That a formula rises, falls, or stays within a range, proved by interval arithmetic."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import (
    UNBOUNDED,
    Expression,
    Variable,
    evaluate,
    interval_at,
    nodes,
)
from paratope.formula.intervals import Boxes, Interval, holds_throughout
from paratope.formula.levels import Category
from paratope.formula.names import find_column
from paratope.formula.slope_ranges import slope_range
from paratope.likelihood.base import Likelihood
from paratope.problem.knowledge import Knowledge

_MOST_BOXES = 8192
_PROBES = 384


@dataclass(frozen=True, eq=False)
class Shapes:
    low: np.ndarray  # the domain
    high: np.ndarray
    directions: Mapping[int, int]  # 1 for a column in which it rises, and -1 if it falls
    limits: tuple[float, float]  # of the formula's value
    categories: Mapping[int, Category]

    @classmethod
    def of(cls, knowledge: Knowledge, data: Observations, likelihood: Likelihood) -> Self:
        def quantity(name: str) -> int:
            if (column := find_column(name, data.names)) in data.categories_by_column:
                raise InputError(f"{name!r} is a category, and so has no order and no range.")
            return column

        low, high = data.inputs.min(axis=0), data.inputs.max(axis=0)
        for name, ends in knowledge.domain.items():
            low[quantity(name)], high[quantity(name)] = ends
        directions = dict.fromkeys(map(quantity, knowledge.increasing), 1)
        for name in knowledge.decreasing:
            if directions.setdefault(quantity(name), -1) > 0:
                raise InputError(
                    f"The formula cannot be both increasing and decreasing in {name!r}."
                )
        limits = likelihood.limits(*(knowledge.output_range or UNBOUNDED), data)
        return cls(low, high, directions, limits, data.categories_by_column)

    def seem_to_hold(self, formula: Expression) -> bool:
        """On some points: a quick way to a refusal, and never to a proof."""
        points, moved = self._probes
        values = evaluate(formula, points)
        if not (np.isfinite(values).all() and Interval(*self.limits).holds(values).all()):
            return False
        return all(
            (sign * (evaluate(formula, moved[column]) - values) >= -1e-12 * np.abs(values)).all()
            for column, sign in self.directions.items()
        )

    def hold(self, formula: Expression) -> bool:
        """False also where no proof is found."""
        if not self.seem_to_hold(formula):
            return False
        uses = Counter(node.column for node in nodes(formula) if isinstance(node, Variable))
        # Only a column that occurs twice widens a range, and so those are halved more often.
        repeated = [at for at in sorted(uses) if uses[at] > 1 or at in self.categories]
        turns = [at for at in repeated * 2 + sorted(uses) if self.low[at] < self.high[at]]
        wanted = {*repeated, *self.directions} - {*self.categories}
        slopes = {at: slope_range(formula, at) for at in wanted}
        monotone = {at: slopes[at] for at in repeated if at not in self.categories}

        def is_within(boxes: Boxes) -> np.ndarray:
            span = interval_at(formula, boxes)
            if self.limits != UNBOUNDED:
                span = _narrowed(formula, boxes, monotone).unless(np.isnan(span.low))
            return (span.low >= self.limits[0]) & (span.high <= self.limits[1])

        def is_monotone(column: int, sign: int) -> Callable[[Boxes], np.ndarray]:
            return lambda boxes: sign * slopes[column](boxes)[sign < 0] >= 0

        claims = [is_within, *(is_monotone(*pair) for pair in self.directions.items())]
        with np.errstate(all="ignore"):
            return all(
                holds_throughout(claim, self.low, self.high, turns, _MOST_BOXES) for claim in claims
            )

    @cached_property
    def _probes(self) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Points, and the same a little further along each column that has a direction."""
        random, span = np.random.default_rng(0), self.high - self.low
        shares = random.uniform(-0.1, 1.1, (_PROBES, len(span))).clip(0, 1)
        shares[::3] **= 5  # for ranges of several decades
        points = np.minimum(self.low + shares * span, self.high)
        for column, category in self.categories.items():
            points[:, column] = random.choice(category.codes, _PROBES)
        steps = np.diag(1e-4 * span)
        return points, {at: np.minimum(points + steps[at], self.high) for at in self.directions}


def _narrowed(
    formula: Expression, boxes: Boxes, slopes: Mapping[int, Callable[[Boxes], Interval]]
) -> Interval:
    """Where the formula is monotone in a column, its extremes lie on the faces of the box."""
    least, most = list(boxes), list(boxes)
    for column, slope_over in slopes.items():
        slope, (low, high) = slope_over(boxes), boxes[column]
        rises, falls = slope.low >= 0, (slope.high <= 0) & (slope.low < 0)
        least[column] = Interval(np.where(falls, high, low), np.where(rises, low, high))
        most[column] = Interval(np.where(rises, high, low), np.where(falls, low, high))
    return Interval(interval_at(formula, least).low, interval_at(formula, most).high)
