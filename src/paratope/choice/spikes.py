"""What a formula does between the rows to fit their noise: poles, runaway growth and buzzing."""

from collections.abc import Iterator

import numpy as np

from paratope.choice.held_out import greatest_leverage
from paratope.engine.evidence import Evidence
from paratope.formula.expression import Call, Constant, Expression, evaluate, nodes

_BAN = 1e9  # nats
_DOUBT = 10.0  # enough to settle a near tie, and no more: the probes may lie where no row could
_BEYOND = 0.25  # of an input's range
_PROBES = 512
_BUZZ = 4 * np.pi  # two turns for each row


def spike_nats(expression: Expression, evidence: Evidence, box: np.ndarray) -> float:
    """What it counts against a formula to run wild, though the target never does."""
    if evidence.tame_range is None:
        return 0.0
    shares = np.random.default_rng(0).uniform(-0.5, 1.5, (_PROBES, len(box))).clip(0, 1)
    within = np.r_[evidence.inputs[:_PROBES], box["low"] + shares * (box["high"] - box["low"])]
    if _has_pole(expression, within, *evidence.tame_range):
        return _BAN
    margin = _BEYOND * (box["high"] - box["low"])
    low = np.where(box["low"] >= 0, box["low"], box["low"] - margin)
    high = np.where(box["high"] <= 0, box["high"], box["high"] + margin)
    middle, reach = evidence.tame_range
    inside, outside = (
        np.abs(evaluate(expression, probes) - middle) / reach
        for probes in (within, low + shares * (high - low))
    )
    # Just past the ranges a true law may have a pole, but it will not explode all along one side.
    if (inside > 50.0).any() or np.mean(outside > 20.0) > 0.03:
        # A steep law runs away too, in corners that few rows reach. But it hangs on no one row.
        return _BAN if greatest_leverage(expression, evidence) > 0.75 else _DOUBT
    return _DOUBT if _buzzes(expression, evidence) else 0.0


def _buzzes(expression: Expression, evidence: Evidence) -> bool:
    """Whether a wave turns so often between neighbouring rows that it acts as a random number."""
    return any(
        np.ptp(evaluate(node.operands[0], evidence.inputs[:_PROBES])) > _BUZZ * evidence.rows
        for node in nodes(expression)
        if isinstance(node, Call) and node.operator in ("sin", "cos")
    )


def _has_pole(expression: Expression, points: np.ndarray, middle: float, reach: float) -> bool:
    """Close in on where a divisor changes its sign, and see what the formula does there."""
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
