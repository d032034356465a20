"""The parts that the front's formulas keep coming back to.

An approximation often has the right argument in the wrong function. Given that argument as an
input of its own, an explorer sees a much smaller problem.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    call,
    columns,
    constants,
    evaluate,
    nodes,
    size,
)

_LARGEST = 13  # nodes


def donate(
    formulas: Sequence[Expression], inputs: np.ndarray, count: int, rng: np.random.Generator
) -> list[Expression]:
    """Up to `count` parts, the more likely the more often they recur and the larger they are."""
    spellings: dict[float, list[Expression]] = defaultdict(list)
    for part, times in Counter(part for each in formulas for part in _arguments(each)).items():
        if isinstance(part, Call) and size(part) <= _LARGEST:
            # Parts that are powers or multiples of each other are one.
            with np.errstate(all="ignore"):
                a, b, c = np.log(np.abs(evaluate(part, inputs[np.arange(3) % len(inputs)])))
                spellings[float(np.round((a - b) / (a - c), 7))] += [part] * times
    parts = [
        (min(same, key=size), len(same)) for key, same in spellings.items() if np.isfinite(key)
    ]
    if not parts:
        return []
    odds = np.array([times**2 * size(part) / 3 ** len(constants(part)) for part, times in parts])
    chosen = rng.choice(len(parts), min(count, len(parts)), replace=False, p=odds / odds.sum())
    return [parts[index][0] for index in chosen]


def _arguments(formula: Expression) -> Iterator[Expression]:
    """The operands of functions and powers, the sums within products, and the ratios of terms."""
    for node in nodes(formula):
        match node:
            case Call("+" | "-", operands):
                a, b = map(_bare, operands)
                is_short = not (_is_sum(a) or _is_sum(b) or len(constants(node)) > 2)
                if is_short and columns(a) and columns(b):
                    yield call("/", b, a)
            case Call("*" | "/", operands):
                yield from map(_bare, filter(_is_sum, operands))
            case Call(_, (operand, *_)):
                yield _bare(operand)


def _is_sum(node: Expression) -> bool:
    return isinstance(node, Call) and node.operator in ("+", "-")


def _bare(node: Expression) -> Expression:
    """Without its sign, factor and offset."""
    match node:
        case Call("+" | "*", (operand, Constant()) | (Constant(), operand)):
            return _bare(operand)
        case Call("negative", (operand,)):
            return _bare(operand)
    return node


def dimension_of(part: Expression, inputs: np.ndarray, dimensions: np.ndarray) -> float:
    """By how its value follows a change of units. NaN if it has no one dimension."""
    before, after = (evaluate(part, inputs * np.exp(step * dimensions)) for step in (0.0, 0.01))
    with np.errstate(all="ignore"):
        powers = np.log(after[before != 0] / before[before != 0]) / 0.01
    return float(np.median(powers)) if len(powers) and np.ptp(powers) < 1e-6 else np.nan
