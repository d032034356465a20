"""Constants in which a formula is linear need no starting values: they are solved for."""

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Call, Expression, Parameter
from paratope.formula.template import Template
from paratope.likelihood.summaries import finite

_CELLS = 200_000  # draws × rows that are worked on at once
_RIDGE = 1e-14  # for each row, of columns that reach 1


def linear_constants(template: Template) -> np.ndarray:
    """A mask of shared constants in which, taken together, the formula is linear."""
    chosen: set[str] = set()
    for key in template.labels:
        if _degree(template.keyed, chosen | {key}) == 1:
            chosen.add(key)
    return np.array([key in chosen for key in template.labels], bool)


def _degree(node: Expression, keys: set[str]) -> int:
    """0 if free of these constants, 1 if linear in them, and otherwise more."""
    if not isinstance(node, Call):
        return int(isinstance(node, Parameter) and node.name in keys)
    degrees = [_degree(operand, keys) for operand in node.operands]
    if node.operator in ("+", "-", "negative"):
        return max(degrees)
    if node.operator == "*" or (node.operator == "/" and degrees[1] == 0):
        return sum(degrees)
    return 2 if any(degrees) else 0


def projected(
    template: Template, linear: np.ndarray, draws: np.ndarray, data: Observations
) -> tuple[np.ndarray, np.ndarray]:
    """Each row of constants with its `linear` ones at their least squares, within their bounds;
    and its sum of squares, which is infinite where the formula has no value."""
    parts = np.array_split(draws, min(1 + len(draws) * len(data.target) // _CELLS, len(draws)))
    with np.errstate(all="ignore"):
        values, costs = zip(
            *(_projected(template, linear, each, data) for each in parts), strict=True
        )
    return np.concatenate(values), np.concatenate(costs)


def _least_squares(designs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Draws are only ranked, and for that the normal equations serve in a fifth of the time."""
    if len(designs) == 1:
        return np.linalg.lstsq(designs[0], targets[0], rcond=1e-15)[0][None]
    transposed = designs.swapaxes(1, 2)
    ridge = _RIDGE * designs.shape[1] * np.eye(designs.shape[2])
    return np.linalg.solve(transposed @ designs + ridge, transposed @ targets)


def _projected(
    template: Template, linear: np.ndarray, draws: np.ndarray, data: Observations
) -> tuple[np.ndarray, np.ndarray]:
    # They start from 0, since the target would be lost in rounding beside a term that is far off.
    values, shape = np.where(linear, 0.0, draws), (len(draws), len(data.target))
    by_key = dict(zip(template.labels, values.T[..., None], strict=True))
    rest, derivatives = template.derivatives(data.inputs, by_key)
    scales = data.scales / (np.abs(data.target * data.scales).max() or 1.0)
    residuals = np.broadcast_to((data.target - rest) * scales, shape)
    if linear.any():
        columns = [derivatives[key] * scales for key in np.array(template.labels)[linear]]
        design = np.stack([np.broadcast_to(each, shape) for each in columns], axis=2)
        lengths = np.abs(design).max(axis=1).clip(1e-300)
        solved = _least_squares(finite(design / lengths[:, None]), finite(residuals)[..., None])
        values[:, linear] = solved[..., 0] / lengths
        values = values.clip(*template.bounds)
        residuals = residuals - (design @ values[:, linear, None])[..., 0]
    return values, np.fmin((residuals**2).sum(axis=1), np.inf)
