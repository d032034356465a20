"""Whether a formula has a finite value throughout the inputs' ranges, or a reason not to."""

from collections.abc import Iterator

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import (
    Call,
    Constant,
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
from paratope.stats.jumps import has_jumps
from paratope.stats.summaries import median

_MOST_BOXES, _MOST_HALVINGS = 1024, 48
_PROBES = 4096
_MISSING_ROWS = 8.0  # so many would lie past an edge if the columns were independent
_POLE_ROWS, _POLE_DEVIATIONS = 3, 8.0
_ROWS_FOR_A_SMALL_POLE, _SMALL_POLE_ROWS = 200, 10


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


def has_gap_between(expression: Expression, inputs: np.ndarray) -> bool:
    """Whether rows lie on both sides of a pole. That is seen at once, and then no proof exists."""
    return not has_jumps(expression) and any(
        _past_an_edge(node, inputs, inputs[:1]) for node in _partial_calls(written_out(expression))
    )


def _partial_calls(expression: Expression) -> Iterator[Call]:
    for node in nodes(expression):
        if isinstance(node, Call) and operator_of(node.operator).is_partial:
            yield node


def rows_explain_gaps(expression: Expression, data: Observations) -> bool:
    """Whether the rows show each pole that it has, or plainly keep to one side of it (v < c)."""
    random, inputs = np.random.default_rng(0), data.inputs
    picks = random.integers(len(inputs), size=(_PROBES, inputs.shape[1]))
    mixed = np.take_along_axis(inputs, picks, axis=0)
    expression, explained = written_out(expression), False
    for node in _partial_calls(expression):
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
    """Whether the target is wild, as the formula has it, in the rows where the node is largest.

    Among many rows it is enough that the pole stands far out of the residuals, in more of them.
    """
    values, predicted = evaluate(node, data.inputs), evaluate(expression, data.inputs)
    nearest, misses = np.argsort(-np.abs(values)), np.abs(data.target - predicted)
    deviations = np.abs(data.target - median(data.target))
    rows = nearest[:_POLE_ROWS]
    if (
        deviations[rows] > np.maximum(_POLE_DEVIATIONS * median(deviations), 2 * misses[rows])
    ).all():
        return True
    if len(values) < _ROWS_FOR_A_SMALL_POLE:
        return False
    rows, usual = nearest[:_SMALL_POLE_ROWS], Constant(float(values[nearest[len(values) // 2]]))
    effects = np.abs(
        predicted[rows] - evaluate(_replaced(expression, node, usual), data.inputs[rows])
    )
    return bool((effects > np.maximum(_POLE_DEVIATIONS * median(misses), 2 * misses[rows])).all())


def _replaced(node: Expression, old: Call, new: Expression) -> Expression:
    if node is old or not isinstance(node, Call):
        return new if node is old else node
    return Call(node.operator, tuple(_replaced(each, old, new) for each in node.operands))
