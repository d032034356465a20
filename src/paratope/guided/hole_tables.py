"""The least-squares table that asks the plain search for one hole's formula.

The whole formula is linearised in the hole's value, so that each row says what that value should
be, and how much it matters.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.derivatives import slope_by_input
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    call,
    evaluate,
    with_inputs,
)
from paratope.formula.holes import closed
from paratope.formula.levels import rewritten
from paratope.formula.numbers import ONE

_NEWTON_STEPS = 30
_SOLVED = 1e-9  # of a row's target
_LEAST_SCALE = 1e-12  # beside the largest


class Link(NamedTuple):
    """A filling may be bred within a function: one that keeps it in a range, such as exp, or one
    whose argument may be far simpler than its value, such as a root."""

    formula: Expression  # of column 0
    inverse: Callable[[np.ndarray], np.ndarray]


IDENTITY = Link(Variable(0), lambda values: values)
_ROOT = call("sqrt", Variable(0))
POWER_LINKS = (
    Link(call("/", ONE, Variable(0)), lambda values: 1 / values),
    Link(call("/", ONE, _ROOT), lambda values: values**-2.0),
    Link(_ROOT, lambda values: values**2),
)


def link_within(low: float, high: float) -> Link:
    inner, ends = Variable(0), [Constant(end, fitted=False) for end in (low, high)]

    def logarithm(gaps: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(gaps, 1e-3 * np.abs(gaps).mean() + 1e-300))

    if math.isinf(high):
        return Link(call("+", ends[0], call("exp", inner)), lambda v: logarithm(v - low))
    if math.isinf(low):
        return Link(call("-", ends[1], call("exp", inner)), lambda v: logarithm(high - v))
    share = call("/", Constant(high - low, fitted=False), call("+", ONE, call("exp", inner)))
    return Link(call("+", ends[0], share), lambda v: logarithm(high - v) - logarithm(v - low))


def hole_table(
    expression: Expression, site: Call, link: Link, working: Observations, solves: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The target and the scales, from the noise's `working` table.

    If it `solves`, each row is linearised where the formula meets it, and not where the present
    filling stands. That is exact without noise, and needs no good filling to start from.
    """
    width = working.inputs.shape[1]
    value = with_inputs(link.formula, [Variable(width)])
    outer = closed(rewritten(expression, lambda node: value if node == site else None))

    def linearised(at: np.ndarray) -> tuple[np.ndarray, Any]:
        inputs = np.column_stack([working.inputs, at])
        return working.target - evaluate(outer, inputs), slope_by_input(outer, inputs.T, width)

    with np.errstate(all="ignore"):
        at = link.inverse(evaluate(site, working.inputs))
        if solves:
            at = _solved(linearised, at, _SOLVED * np.abs(working.target))
        gaps, slopes = linearised(at)
        target, scales = at + gaps / slopes, working.scales * np.abs(slopes)
    usable = np.isfinite(target) & np.isfinite(scales)
    usable &= scales > _LEAST_SCALE * scales.max(initial=0.0, where=usable)
    if not usable.any():  # At present the hole makes no difference.
        return np.zeros(len(at)), np.ones(len(at))
    return np.where(usable, target, np.median(target[usable])), np.where(usable, scales, 0.0)


def at_one_height(table: Observations, index: np.ndarray, typical: np.ndarray) -> Observations:
    """With each level's target divided by the factor that brings the `typical` values nearest."""
    weighted = (table.scales / table.scales.max()) ** 2 * typical
    with np.errstate(all="ignore"):
        heights = np.bincount(index, weighted * table.target) / np.bincount(
            index, weighted * typical
        )
    heights = np.where(np.isfinite(heights) & (np.abs(heights) > _LEAST_SCALE), heights, 1.0)[index]
    return replace(table, target=table.target / heights).with_scales(table.scales * np.abs(heights))


def _solved(
    linearised: Callable[[np.ndarray], tuple[np.ndarray, Any]], start: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """Newton's method in each row. One that it cannot solve stays at its start."""
    at, shares = start, np.ones(len(start))
    gaps, slopes = linearised(at)
    for _ in range(_NEWTON_STEPS):
        if not (np.abs(gaps) > room).any():
            break
        trial = at + shares * gaps / slopes
        after, steeper = linearised(trial)
        gains = np.abs(after) < np.abs(gaps)
        at, gaps, slopes = (
            np.where(gains, new, old)
            for new, old in ((trial, at), (after, gaps), (steeper, slopes))
        )
        shares = np.where(gains, np.minimum(4 * shares, 1.0), shares / 4)
    return np.where(np.abs(gaps) <= room, at, start)
