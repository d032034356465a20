"""Doing without `abs` where the rows show that it changes nothing."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce

import numpy as np

from paratope.formula.expression import Call, Constant, Expression, call, evaluate
from paratope.formula.numbers import ONE

_Factor = tuple[Expression, float]  # a base and its exponent


def without_idle_abs(node: Expression, inputs: np.ndarray) -> Expression:
    """An operand that has one sign on every row needs no abs, nor do roots whose product has."""
    if not isinstance(node, Call):
        return node
    node = call(node.operator, *(without_idle_abs(operand, inputs) for operand in node.operands))
    if node.operator == "abs":
        return _positive(node.operands[0], inputs) or node
    return (_under_one_root(node, inputs) if node.operator in ("*", "/") else None) or node


def _positive(node: Expression, inputs: np.ndarray) -> Expression | None:
    values = evaluate(node, inputs)
    return node if (values >= 0).all() else call("negative", node) if (values <= 0).all() else None


def _under_one_root(product: Call, inputs: np.ndarray) -> Expression | None:
    roots, others = [], []
    for factor, power in factors_of(product, 1.0):
        match factor:
            case Call("**", (Call("abs", (base,)), Constant(own))) if own % 1 and not own % 0.25:
                roots.append((base, own * power))
            case _:
                others.append((factor, power))
    degree = 4.0 if any(power % 0.5 for _, power in roots) else 2.0
    inside = product_of([(base, power * degree) for base, power in roots])
    if len(roots) < 2 or (positive := _positive(inside, inputs)) is None:
        return None
    return product_of([*others, (positive, 1 / degree)])


def factors_of(node: Expression, power: float) -> Iterator[_Factor]:
    if isinstance(node, Call) and node.operator in ("*", "/"):
        yield from factors_of(node.operands[0], power)
        yield from factors_of(node.operands[1], power if node.operator == "*" else -power)
    else:
        yield node, power


def product_of(factors: Sequence[_Factor]) -> Expression:
    powers = [b if p == 1 else call("**", b, Constant(p, fitted=False)) for b, p in factors]
    return reduce(partial(call, "*"), powers or [ONE])
