"""Keeping a hole's body tidy where some of its constants vary by level."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from paratope.formula import expression as tree
from paratope.formula.expression import Call, Constant, Expression, Parameter, Variable, call
from paratope.formula.numbers import ONE, ZERO
from paratope.formula.parameters import level_constants, parameters_in, unused_names, with_named
from paratope.formula.template import Template
from paratope.formula.tidying import tidy

_INVERSES = {"+": "-", "*": "/"}
_NEUTRAL = {"+": ZERO, "-": ZERO, "*": ONE, "/": ONE, "**": ONE}


def tidied(body: Expression, positive: frozenset[int], operators: Collection[str]) -> Expression:
    """In its shortest spelling. A constant that has a name stays as it is."""
    if not (named := parameters_in(body)):
        return tidy(body, positive, operators)
    # They are put first among the columns, as a coefficient comes first in its term.
    symbols = {name: Variable(at - len(named)) for at, name in enumerate(named)}
    back = dict[Expression, Expression](zip(symbols.values(), named.values(), strict=True))
    return tree.rewritten(tidy(with_named(body, symbols), positive, operators), back.get)


def untied(body: Expression) -> Expression:
    """Each use of a level constant becomes one of its own, and absorbs the numbers beside it."""
    names = unused_names(parameters_in(body))

    def apart(node: Expression) -> Expression | None:
        return (
            replace(node, name=next(names))
            if isinstance(node, Parameter) and node.operands
            else None
        )

    return _folded(tree.rewritten(body, apart))


def has_ties(body: Expression) -> bool:
    """Whether one constant stands in several places."""
    return sum(isinstance(node, Parameter) for node in tree.nodes(body)) > len(parameters_in(body))


def _folded(node: Expression) -> Expression:
    """With one level constant for each part, or each few terms or factors, that has no quantity."""
    if not isinstance(node, Call):
        return node
    if (whole := _as_one_constant(node)) is not None:
        return whole
    node = Call(node.operator, tuple(map(_folded, node.operands)))
    for direct, inverse in _INVERSES.items():
        parts = list(_chain(node, direct, direct))
        first = next((p for _, p in parts if isinstance(p, Parameter) and p.operands), None)
        if first is None or len(parts) < 2:
            continue
        near = [(sign, part) for sign, part in parts if tree.columns(part) <= {first.column}]
        start: Expression = _NEUTRAL[direct]
        joined = _as_one_constant(reduce(lambda a, b: call(b[0], a, b[1]), near, start))
        is_plain = len(near) == 1 and not (near[0][0] == inverse == "-")
        if joined is not None and not is_plain:
            far = (pair for pair in parts if pair not in near)
            return reduce(lambda a, b: call(b[0], a, b[1]), far, joined)
    return node


def _chain(node: Expression, direct: str, sign: str) -> Iterator[tuple[str, Expression]]:
    inverse = _INVERSES[direct]
    if isinstance(node, Call) and node.operator in (direct, inverse):
        yield from _chain(node.operands[0], direct, sign)
        yield from _chain(node.operands[1], direct, direct if node.operator == sign else inverse)
    else:
        yield sign, node


def _as_one_constant(node: Expression) -> Expression | None:
    varying = level_constants(node)
    if not varying or len(used := tree.columns(node)) > 1:
        return None
    with np.errstate(all="ignore"):
        values = tree.value_at(node, [varying[0].levels.codes] * (min(used) + 1))
    return varying[0].with_values(values) if np.isfinite(values).all() else None


def form_of(expression: Expression) -> Expression:
    """What formulas share that differ only in their constants' names and values."""

    def blank(_: str, node: Constant | Parameter) -> Expression:
        return call("by level", *node.operands) if node.operands else Constant(1.0)

    return Template(expression).mapped(blank)
