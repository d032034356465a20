"""Where to start a fit, given starting values for all, some or none of the constants."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Call, Expression, Variable, operators
from paratope.formula.template import Template
from paratope.model.draws import draw_constants
from paratope.stats.least_squares import Objective

_ROWS = 500
_DRAWS = 1500
_DESCENTS = 24
_EVALUATIONS = 100  # of each descent from a drawn start
_NEARBY = 0.0137  # of the way to the next row: no simple fraction, which an alias might share


def best_start(template: Template, data: Observations, given: Mapping[str, float]) -> np.ndarray:
    """The best of several descents. Among equal minima, it is the one nearest to the user's own
    start, or else the plainest."""
    data = data.sample(_ROWS if len(given) < len(template.labels) else 20 * _ROWS)
    objective = Objective.of(template, data)
    first = np.array([given.get(label, 1.0) for label in template.labels], dtype=float)
    is_given = np.array([label in given for label in template.labels])
    ends = _minima(objective, first.clip(*template.bounds), given)
    # A start so far off that its constant has no effect leads nowhere, and so is no guide.
    if ends and not objective.slopes(ends[0])[:, is_given].any(axis=0).all():
        ends = _least(objective, ends + _minima(objective, np.ones_like(first), {}))
    if not ends:
        return first.clip(*template.bounds)

    def oddness(end: np.ndarray) -> tuple[float, int]:
        distances = np.abs(end - first) / (np.abs(end) + np.abs(first)).clip(1e-300)
        return round(distances[is_given].sum(), 2), int(np.count_nonzero(end < 0))

    calm = ends[:1] if is_given.all() else _without_aliases(ends, objective)
    return min((_within_one_turn(end, objective, ~is_given) for end in calm), key=oddness)


def _minima(
    objective: Objective, first: np.ndarray, given: Mapping[str, float]
) -> list[np.ndarray]:
    template, data = objective.template, objective.data
    projection = _Projection(objective, _linear_constants(template, len(data.names)))
    starts, evaluations = [first], 2000
    if (~projection.linear & [label not in given for label in template.labels]).any():
        draws = _within(template.bounds, draw_constants(template, data, given, _DRAWS))
        ranked = sorted(map(projection.solved, draws), key=objective.cost)
        starts += ranked[: _DESCENTS // 2] + ranked[_DESCENTS // 2 :: 20][: _DESCENTS // 2]
        evaluations = _EVALUATIONS
    starts = [first, *map(projection.descend, starts)]
    defined = (start for start in starts if objective.cost(start) < np.inf)
    return _least(objective, [objective.descend(start, evaluations) for start in defined])


def _least(objective: Objective, ends: list[np.ndarray]) -> list[np.ndarray]:
    costs = [*map(objective.cost, ends)]
    limit = min(costs, default=0.0) * (1 + 1e-6) + 1e-14
    return [end for end, cost in zip(ends, costs, strict=True) if cost <= limit]


@dataclass(frozen=True)
class _Projection:
    """The fit as a function of the nonlinear constants, with the linear ones always at their best.

    This is variable projection, with Kaufman's Jacobian. It has none of the narrow, curved valleys
    of `a*exp(b*year)`, in which `a` must change by decades for each step in `b`.
    """

    objective: Objective
    linear: np.ndarray

    def solved(self, values: np.ndarray) -> np.ndarray:
        """From zero, since the target would be lost in rounding beside a term that is far off."""
        return self.objective.step(np.where(self.linear, 0.0, values), self.linear)

    def descend(self, start: np.ndarray) -> np.ndarray:
        from scipy.optimize import leastsq

        objective, linear, start = self.objective, self.linear, self.solved(start)
        if linear.all() or not linear.any() or objective.cost(start) == np.inf:
            return start

        def whole(moving: np.ndarray) -> np.ndarray:
            values = start.copy()
            values[~linear] = moving
            return self.solved(values).clip(*objective.template.bounds)

        def residuals(moving: np.ndarray) -> np.ndarray:
            return np.nan_to_num(objective.residuals(whole(moving)), nan=1e100).clip(-1e100, 1e100)

        def slopes(moving: np.ndarray) -> np.ndarray:
            every = objective.slopes(whole(moving))
            basis = every[:, linear] / np.abs(every[:, linear]).max(axis=0).clip(1e-300)
            return every[:, ~linear] - basis @ np.linalg.lstsq(basis, every[:, ~linear])[0]

        with np.errstate(all="ignore"):  # With its full output, it gives no warning of its own.
            end = leastsq(residuals, start[~linear], (), slopes, True, maxfev=_EVALUATIONS)[0]
        return min(start, whole(end), key=objective.cost)


def _without_aliases(ends: list[np.ndarray], objective: Objective) -> list[np.ndarray]:
    """Of fits that agree on the rows, those that swing least between them."""
    rows = objective.data.inputs[np.lexsort(objective.data.inputs.T)]
    nearby = rows[:-1] + _NEARBY * np.diff(rows, axis=0)
    with np.errstate(all="ignore"):
        fits = map(objective.template.with_values, ends)
        moves = [np.abs(fit.evaluate(nearby) - fit.evaluate(rows[:-1])).sum() for fit in fits]
    swings = np.nan_to_num(moves, nan=1e300, posinf=1e300)
    return [end for end, swing in zip(ends, swings, strict=True) if swing <= 1.01 * swings.min()]


def _within_one_turn(values: np.ndarray, objective: Objective, is_free: np.ndarray) -> np.ndarray:
    """With each phase between -π and π. A phase is a constant that a whole turn does not change."""
    if {"sin", "cos"} & operators(objective.template.expression):
        for at in np.flatnonzero(is_free & (np.abs(values) > np.pi)):
            turned = values.copy()
            turned[at] = math.remainder(values[at], math.tau)
            values = _least(objective, [turned.clip(*objective.template.bounds), values])[0]
    return values


def _within(bounds: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Draws that fall outside are mirrored at the bound, and wrapped if there are two."""
    low, high = bounds
    with np.errstate(all="ignore"):
        inside = np.where(
            np.isfinite(low), low + np.abs(draws) % (high - low), high - np.abs(draws)
        )
    return np.where((low <= draws) & (draws <= high), draws, inside)


def _linear_constants(template: Template, columns: int) -> np.ndarray:
    """A mask of constants in which, taken together, the formula is linear."""
    symbolic = template.symbolic([""] * columns).expression
    chosen: set[int] = set()
    for column in range(columns, columns + len(template.labels)):
        if _degree(symbolic, chosen | {column}) == 1:
            chosen.add(column)
    return np.array([columns + at in chosen for at in range(len(template.labels))])


def _degree(node: Expression, columns: set[int]) -> int:
    """0 if free of these columns, 1 if linear in them, and otherwise more."""
    if not isinstance(node, Call):
        return int(isinstance(node, Variable) and node.column in columns)
    degrees = [_degree(operand, columns) for operand in node.operands]
    if node.operator in ("+", "-", "negative"):
        return max(degrees)
    if node.operator == "*" or (node.operator == "/" and degrees[1] == 0):
        return sum(degrees)
    return 2 * any(degrees)
