"""Whether a formula has a finite value throughout the inputs' ranges, or a reason not to."""

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import (
    Call,
    Expression,
    columns,
    evaluate,
    interval_at,
    nodes,
    operator_of,
    terms,
    written_out,
)
from paratope.formula.intervals import Interval

_MOST_BOXES, _MOST_HALVINGS = 1024, 48
_PROBES = 4096
_MISSING_ROWS = 8.0  # so many would lie past an edge if the columns were independent
_POLE_ROWS, _POLE_DEVIATIONS = 3, 8.0


def is_finite_throughout(expression: Expression, low: np.ndarray, high: np.ndarray) -> bool:
    """A proof by interval arithmetic. A box that it cannot clear is halved, up to a limit."""
    return all(_is_proved(term, low, high) for term in terms(expression))


def _is_proved(term: Expression, low: np.ndarray, high: np.ndarray) -> bool:
    used, lows, highs = sorted(columns(term)), np.array([low], float), np.array([high], float)
    for halving in range(_MOST_HALVINGS):
        span = interval_at(term, [*map(Interval, lows.T, highs.T)])
        unclear = np.broadcast_to(np.isnan(span.low), len(lows))
        if not unclear.any():
            return True
        if not used or unclear.sum() > _MOST_BOXES:
            break
        lows, highs = np.tile(lows[unclear], (2, 1)), np.tile(highs[unclear], (2, 1))
        column, half = used[halving % len(used)], len(lows) // 2
        middle = (lows[:half, column] + highs[:half, column]) / 2
        highs[:half, column] = lows[half:, column] = middle
    return False


def rows_explain_gaps(expression: Expression, data: Observations) -> bool:
    """Whether the rows show each pole that it has, or plainly keep to one side of it (v < c)."""
    random, inputs = np.random.default_rng(0), data.inputs
    picks = random.integers(len(inputs), size=(_PROBES, inputs.shape[1]))
    mixed = np.take_along_axis(inputs, picks, axis=0)
    calls = (node for node in nodes(written_out(expression)) if isinstance(node, Call))
    explained = False
    for node in calls:
        if not operator_of(node.operator).is_partial:
            continue
        past = _past_an_edge(node, inputs, mixed)
        if (past < 1 and past * len(inputs) >= _MISSING_ROWS) or _shows_pole(
            node, expression, data
        ):
            explained = True
        elif past:
            return False
    return explained


def _past_an_edge(node: Call, inputs: np.ndarray, mixed: np.ndarray) -> float:
    """The share of mixed rows that a gap of this node parts from the real ones: 1 if it parts
    those too."""
    ranges = []
    for operand in node.operands:
        real, values = evaluate(operand, inputs), evaluate(operand, mixed)
        ranges.append(Interval(np.fmin(values, real.min()), np.fmax(values, real.max())))
    with np.errstate(all="ignore"):
        return float(np.isnan(operator_of(node.operator).interval(*ranges).low).mean())


def _shows_pole(node: Call, expression: Expression, data: Observations) -> bool:
    """Whether the target is wild, as the formula has it, in the rows where the node is largest."""
    rows = np.argsort(-np.abs(evaluate(node, data.inputs)))[:_POLE_ROWS]
    deviations = data.target - np.median(data.target)
    misses = data.target[rows] - evaluate(expression, data.inputs[rows])
    least = np.maximum(_POLE_DEVIATIONS * np.median(np.abs(deviations)), 2 * np.abs(misses))
    return bool((np.abs(deviations[rows]) > least).all())
