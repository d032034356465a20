"""The least-squares table that asks the plain search for one hole's formula.

The whole formula is linearised in the hole's value, so that each row says what that value should
be, and how much it matters.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.links import IDENTITY, Link
from paratope.formula.expression import Expression, Hole, Variable, evaluate, rewritten, with_inputs
from paratope.formula.holes import closed
from paratope.formula.tape import derivative_by

_NEWTON_STEPS = 30
_SOLVED = 1e-9  # of a row's target
_LEAST_SCALE = 1e-12  # beside the largest


def hole_table(
    expression: Expression, site: Hole, link: Link, working: Observations, solves: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The target and the scales, from the likelihood's `working` table.

    If it `solves`, each row is linearised where the formula meets it, and not where the present
    filling stands. That is exact without noise, and needs no good filling to start from.
    """
    if expression == site and link is IDENTITY:
        return working.target, working.scales
    width = working.inputs.shape[1]
    value = with_inputs(link.formula, [Variable(width)])
    outer = closed(rewritten(expression, lambda node: value if node == site else None))

    def linearised(at: np.ndarray) -> tuple[np.ndarray, Any]:
        inputs = np.column_stack([working.inputs, at])
        return working.target - evaluate(outer, inputs), derivative_by(outer, inputs.T, width)

    with np.errstate(all="ignore"):
        at = link.inverse(evaluate(site, working.inputs))
        if solves:
            at = _solved(linearised, at, _SOLVED * np.abs(working.target))
        residuals, derivatives = linearised(at)
        target, scales = at + residuals / derivatives, working.scales * np.abs(derivatives)
    usable = np.isfinite(target) & np.isfinite(scales)
    usable &= scales > _LEAST_SCALE * scales.max(initial=0.0, where=usable)
    if not usable.any():  # At present the hole makes no difference.
        return np.zeros(len(at)), np.ones(len(at))
    return np.where(usable, target, np.median(target[usable])), np.where(usable, scales, 0.0)


def _solved(
    linearised: Callable[[np.ndarray], tuple[np.ndarray, Any]], start: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """Newton's method in each row. One that it cannot solve stays at its start."""
    at, shares = start, np.ones(len(start))
    residuals, derivatives = linearised(at)
    for _ in range(_NEWTON_STEPS):
        if not (np.abs(residuals) > room).any():
            break
        trial = at + shares * residuals / derivatives
        after, steeper = linearised(trial)
        gains = np.abs(after) < np.abs(residuals)
        at, residuals, derivatives = (
            np.where(gains, new, old)
            for new, old in ((trial, at), (after, residuals), (steeper, derivatives))
        )
        shares = np.where(gains, np.minimum(4 * shares, 1.0), shares / 4)
    return np.where(np.abs(residuals) <= room, at, start)
