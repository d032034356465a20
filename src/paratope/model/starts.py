"""Where to start a fit, given starting values for all, some or none of the constants."""

from collections.abc import Mapping

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Call, Expression, Variable
from paratope.formula.template import Template
from paratope.stats.least_squares import Objective

_ROWS = 500
_DRAWS = 1500
_DESCENTS = 24


def best_start(template: Template, data: Observations, given: Mapping[str, float]) -> np.ndarray:
    """The best of several descents. A later one must be clearly better, so that among equal
    minima the one nearest to the user's start is kept."""
    data = data.sample(_ROWS if len(given) < len(template.labels) else 20 * _ROWS)
    objective = Objective.of(template, data)
    linear = _linear_constants(template, len(data.names))
    free = np.array([label not in given for label in template.labels])
    first = np.array([given.get(label, 1.0) for label in template.labels], dtype=float)
    first = first.clip(*template.bounds)
    starts = [first, objective.step(first, linear)]
    evaluations = 2000
    if (free & ~linear).any():
        draws = np.where(free & ~linear, _within(template.bounds, _draws(data, len(first))), first)
        solved = sorted((objective.step(draw, linear) for draw in draws), key=objective.cost)
        starts += solved[: _DESCENTS // 2] + solved[_DESCENTS // 2 :: 20][: _DESCENTS // 2]
        evaluations = 150
    best, least = first, np.inf
    for start in starts:
        if objective.cost(start) < np.inf:
            end = objective.descend(start, evaluations)
            if (cost := objective.cost(end)) < least * (1 - 1e-6) - 1e-14:
                best, least = end, cost
    return best


def _within(bounds: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Draws that fall outside are mirrored at the bound, and wrapped if there are two."""
    low, high = bounds
    with np.errstate(all="ignore"):
        inside = np.where(
            np.isfinite(low), low + np.abs(draws) % (high - low), high - np.abs(draws)
        )
    return np.where((low <= draws) & (draws <= high), draws, inside)


def _draws(data: Observations, constants: int) -> np.ndarray:
    """Values that constants tend to have: a place, width or rate of some column, or near 1."""
    random = np.random.default_rng(0)
    shape = _DRAWS, constants
    table = np.column_stack([data.inputs, data.inputs, data.target])
    column = random.integers(table.shape[1], size=shape)
    place = table[random.integers(len(table), size=shape), column]
    spread = np.where(np.ptp(table, axis=0) > 0, np.ptp(table, axis=0), 1.0)[column]
    factor = 10 ** random.uniform(-1.5, 1.5, shape) * random.choice([1, 1, 1, -1], shape)
    kinds = [place, spread * factor / 10, factor * 3 / spread, factor, factor / spread**2]
    return np.choose(random.choice(len(kinds), shape, p=[0.2, 0.2, 0.3, 0.25, 0.05]), kinds)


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
