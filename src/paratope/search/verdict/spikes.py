"""Poles and runaway growth between the rows, which a formula can use to fit outliers."""

from collections.abc import Iterator

import numpy as np

from paratope.formula.expression import Call, Constant, Expression, evaluate, nodes
from paratope.search.evidence import Evidence

_BEYOND = 0.25  # of an input's range
_PROBES = 512


def has_unseen_spike(expression: Expression, evidence: Evidence, box: np.ndarray) -> bool:
    """Whether a formula runs wild within the inputs' ranges, though the target never does."""
    if evidence.tame_range is None:
        return False
    middle, reach = evidence.tame_range
    shares = np.random.default_rng(0).uniform(-0.5, 1.5, (_PROBES, len(box))).clip(0, 1)
    points = np.r_[evidence.inputs[:_PROBES], box["low"] + shares * (box["high"] - box["low"])]
    # Just past the ranges a true law may have a pole, but it will not explode all along one side.
    margin = _BEYOND * (box["high"] - box["low"])
    low = np.where(box["low"] >= 0, box["low"], box["low"] - margin)
    high = np.where(box["high"] <= 0, box["high"], box["high"] + margin)
    for probes, times, share in ((points, 300.0, 0.0), (low + shares * (high - low), 20.0, 0.03)):
        if np.mean(np.abs(evaluate(expression, probes) - middle) > times * reach) > share:
            return True
    for divisor in _divisors(expression):
        values = evaluate(divisor, points)
        if (values < 0).any() and (values > 0).any():
            ends = points[[np.argmax(values < 0), np.argmax(values > 0)]]
            for _ in range(9):
                line = np.linspace(ends[0], ends[1], 33)
                crossing = max(int(np.argmax(~(evaluate(divisor, line) < 0))), 1)
                ends = line[crossing - 1 : crossing + 1]
            if not np.abs(evaluate(expression, ends) - middle).max() < 3.0 * reach:
                return True
    return False


def _divisors(expression: Expression) -> Iterator[Expression]:
    """Every subtree of a denominator, since a square or a product hides a change of sign."""
    for node in nodes(expression):
        match node:
            case Call("/", (_, below)) | Call("log", (below,)):
                yield from nodes(below)
            case Call("**", (below, Constant(power))) if power < 0:
                yield from nodes(below)
