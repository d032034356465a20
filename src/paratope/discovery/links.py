"""A filling may be bred within a function: one that keeps it in a range, such as exp, or one whose
argument may be far simpler than its value, such as a root."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from paratope.formula.expression import Constant, Expression, Variable, call
from paratope.formula.numbers import ONE


class Link(NamedTuple):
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
