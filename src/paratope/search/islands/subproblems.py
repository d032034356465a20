"""What is left to find, if most of a good formula is right.

The formula is solved for one of its nodes, row by row. That gives a table of its own, often of a
far simpler law: a remainder, a factor, or what stands under a root.
"""

from typing import NamedTuple

import numpy as np

from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    call,
    columns,
    evaluate,
    with_inputs,
)

_STOP_ODDS = 0.3  # at each node on the way down
_REMAINDER_ODDS, _FACTOR_ODDS = 0.45, 0.15  # of keeping the node; else it is sought anew


class Subproblem(NamedTuple):
    frame: Expression  # the formula around it, which has it as one more column
    target: np.ndarray  # not finite in a row that no value would fit
    start: Expression | None  # what the formula has there now


def subproblem(
    node: Expression, inputs: np.ndarray, target: np.ndarray, rng: np.random.Generator
) -> Subproblem:
    """At a random node, the nearer the root the likelier."""
    hole = Variable(inputs.shape[1])
    with np.errstate(all="ignore"):
        if isinstance(node, Call) and (_is_scaled(node) or rng.random() > _STOP_ODDS):
            side = rng.choice([at for at, each in enumerate(node.operands) if columns(each)] or [0])
            wanted = _solved_for(node, side, target, [evaluate(o, inputs) for o in node.operands])
            if wanted is not None:
                inner = subproblem(node.operands[side], inputs, wanted, rng)
                operands = (*node.operands[:side], inner.frame, *node.operands[side + 1 :])
                return inner._replace(frame=Call(node.operator, operands))
        draw, values = rng.random(), evaluate(node, inputs)
        if draw < _REMAINDER_ODDS:
            return Subproblem(call("+", node, hole), target - values, None)
        if draw < _REMAINDER_ODDS + _FACTOR_ODDS:
            return Subproblem(call("*", node, hole), target / values, None)
    return Subproblem(hole, target, node)


def filled(frame: Expression, filling: Expression, width: int) -> Expression:
    return with_inputs(frame, [*map(Variable, range(width)), filling])


def _is_scaled(node: Call) -> bool:
    """A search finds a factor or a sign by itself, so nothing is gained by stopping at one."""
    has_number = any(isinstance(each, Constant) for each in node.operands)
    return node.operator in ("abs", "negative") or (node.operator == "*" and has_number)


def _solved_for(
    node: Call, side: int, target: np.ndarray, values: list[np.ndarray]
) -> np.ndarray | None:
    own, other = values[side], values[-1 - side]
    match node.operator, side:
        case "+", _:
            return target - other
        case "-", _:
            return other - target if side else target + other
        case "*", _:
            return target / other
        case "/", _:
            return other / target if side else target * other
        case "**", 0:
            root = np.abs(target) ** (1 / other)
            return np.copysign(root, target if (other % 2 == 1).all() else own)
        case "abs", _:  # It was put there for a root or a logarithm, whose operand has one sign.
            return target * np.sign(np.median(own))
        case "negative", _:
            return -target
        case "exp", _:
            return np.log(target)
        case "log", _:
            return np.exp(target)
    return None
