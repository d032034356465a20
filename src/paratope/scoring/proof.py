"""Whether a formula has a finite value throughout the inputs' ranges, or a reason not to."""

from collections.abc import Iterator

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.jumps import has_jumps
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    columns,
    evaluate,
    interval_at,
    nodes,
    operator_of,
    rewritten,
    terms,
    written_out,
)
from paratope.formula.intervals import Boxes, Interval, holds_throughout
from paratope.likelihood.summaries import median

_MOST_BOXES = 1024
_PROBES = 4096
_MISSING_ROWS = 8.0  # this many would lie past an edge if the columns were independent
_POLE_ROWS, _POLE_DEVIATIONS = 3, 8.0
_ROWS_FOR_A_SMALL_POLE, _SMALL_POLE_ROWS = 200, 10


def is_finite_throughout(expression: Expression, low: np.ndarray, high: np.ndarray) -> bool:
    """A proof by interval arithmetic."""
    return all(_is_proved(term, low, high) for term in terms(expression))


def _is_proved(term: Expression, low: np.ndarray, high: np.ndarray) -> bool:
    def is_finite(boxes: Boxes) -> np.ndarray:
        return ~np.isnan(interval_at(term, boxes).low)

    return holds_throughout(is_finite, low, high, sorted(columns(term)), _MOST_BOXES)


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
    predicted = evaluate(expression, inputs)
    for node in _partial_calls(expression):
        past = _past_an_edge(node, inputs, mixed)
        if explained and not past:
            continue
        is_avoided = past < 1 and past * len(inputs) >= _MISSING_ROWS
        if is_avoided or _shows_pole(node, expression, predicted, data):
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


def _shows_pole(
    node: Call, expression: Expression, predicted: np.ndarray, data: Observations
) -> bool:
    """Whether the target is wild, as the formula has it, in the rows where the node is largest.

    Among many rows it is enough that the pole stands far out of the residuals, in more of them.
    """
    values = evaluate(node, data.inputs)
    nearest, residuals = np.argsort(-np.abs(values)), np.abs(data.target - predicted)
    deviations = np.abs(data.target - median(data.target))
    rows = nearest[:_POLE_ROWS]
    if (
        deviations[rows] > np.maximum(_POLE_DEVIATIONS * median(deviations), 2 * residuals[rows])
    ).all():
        return True
    if len(values) < _ROWS_FOR_A_SMALL_POLE:
        return False
    rows, usual = nearest[:_SMALL_POLE_ROWS], Constant(float(values[nearest[len(values) // 2]]))
    effects = np.abs(
        predicted[rows]
        - evaluate(
            rewritten(expression, lambda each: usual if each is node else None), data.inputs[rows]
        )
    )
    return bool(
        (effects > np.maximum(_POLE_DEVIATIONS * median(residuals), 2 * residuals[rows])).all()
    )
