"""Putting a bred formula into a hole, and keeping it tidy there.

The user's constants keep their names. Those of a filling start with #, and those of a stand-in
with ~.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count, repeat

import numpy as np

from paratope.formula import expression as tree
from paratope.formula.expression import Call, Constant, Expression, Variable, call
from paratope.formula.holes import refilled, sites
from paratope.formula.levels import (
    as_level_constant,
    label_of,
    labels_in,
    level_constants,
    rewritten,
    with_named,
)
from paratope.formula.tidying import tidy

_INVERSES = {"+": "-", "*": "/"}


def is_bred(label: str) -> bool:
    return label.startswith("#")


def _fresh(expression: Expression, prefix: str = "#") -> Iterator[str]:
    taken = set(labels_in(expression))
    return (label for number in count(1) if (label := f"{prefix}{number}") not in taken)


def relabelled(node: Expression, label: str) -> Expression:
    if constant := as_level_constant(node):
        return replace(constant, label=label).node
    return replace(node, name=label) if isinstance(node, Constant) else node


def _with_names(expression: Expression, labels: Iterator[str]) -> Expression:
    fitted = tree.fitted_nodes(expression)
    return tree.with_constants(expression, (relabelled(node, next(labels)) for node in fitted))


def renamed(expression: Expression, labels: Iterator[str]) -> Expression:
    """With these names for the constants that are not the user's, from left to right."""
    nodes = {label_of(node): node for node in tree.nodes(expression)}
    own = [label for label in labels_in(expression) if not label.isidentifier()]
    return with_named(expression, {old: relabelled(nodes[old], next(labels)) for old in own})


def filled(
    context: Expression,
    hole: str,
    body: Expression,
    further: Sequence[Expression] = (),
    prefix: str = "#",
) -> Expression:
    """`body` is a formula of the hole's arguments, and then of any `further` inputs."""
    taken = reduce(lambda a, b: call("+", a, b), further, context)
    body = _with_names(body, _fresh(taken, prefix))
    return refilled(context, hole, lambda _, given: tree.with_inputs(body, [*given, *further]))


def untied(expression: Expression, hole: str) -> Expression:
    """Each use of a level constant in the hole becomes its own, and absorbs its neighbours."""
    if len(sites(expression)[hole]) > 1:
        return expression
    labels = _fresh(expression)

    def apart(node: Expression) -> Expression | None:
        is_own = as_level_constant(node) and is_bred(label_of(node))
        return relabelled(node, next(labels)) if is_own else None

    return refilled(expression, hole, lambda old, _: _folded(rewritten(old, apart)))


def _folded(node: Expression) -> Expression:
    """With one level constant for each part, or each few terms or factors, that has no quantity."""
    if not isinstance(node, Call) or as_level_constant(node):
        return node
    if (whole := _as_one_constant(node)) is not None:
        return whole
    node = Call(node.operator, tuple(map(_folded, node.operands)))
    for direct, inverse in _INVERSES.items():
        parts = list(_chain(node, direct, direct))
        first = next(filter(None, (as_level_constant(part) for _, part in parts)), None)
        if first is None or len(parts) < 2:
            continue
        near = [(sign, part) for sign, part in parts if tree.columns(part) <= {first.column}]
        start: Expression = Constant(float(direct == "*"), fitted=False)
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
    constants = level_constants(node)
    if not constants or len(tree.columns(node)) > 1 or not all(map(is_bred, labels_in(node))):
        return None
    first = constants[0]
    with np.errstate(all="ignore"):
        values = tree.value_at(node, [first.category.codes] * (first.column + 1))
    return replace(first, values=values).node if np.isfinite(values).all() else None


def tidied(
    expression: Expression, positive: Collection[int], operators: Collection[str]
) -> Expression:
    """Within each filling. A constant that varies, recurs or is the user's stays as it is."""
    labels = _fresh(expression)
    for hole, places in sites(expression).items():
        fillings = [site.operands[0] for site in places]
        own = [node for each in fillings for node in tree.nodes(each) if label_of(node)]
        names = [*map(label_of, own)]
        if any(label.startswith("~") for label in names):
            continue
        kept = {
            label: node
            for label, node in zip(names, own, strict=True)
            if isinstance(node, Call) or names.count(label) > 1 or not is_bred(label)
        }

        def tidy_one(old: Expression, _: object, kept: dict[str, Expression] = kept) -> Expression:
            # They are put first among the columns, as a coefficient comes first in its term.
            symbols = {label: Variable(at - len(kept)) for at, label in enumerate(kept)}
            plain = _with_names(
                tidy(with_named(old, symbols), frozenset(positive), operators), labels
            )
            back: dict[Expression, Expression] = dict(
                zip(symbols.values(), kept.values(), strict=True)
            )
            return rewritten(plain, back.get)

        expression = refilled(expression, hole, tidy_one)
    return expression


def in_terms_of(filling: Expression, inputs: Sequence[Expression]) -> Expression | None:
    """The opposite of `filled`, as far as the inputs can still be made out."""
    symbols = {each: Variable(-1 - at) for at, each in enumerate(inputs)}
    body = rewritten(filling, symbols.get)
    if any(column >= 0 for column in tree.columns(body)):
        return None
    return tree.with_inputs(body, [*map(Variable, reversed(range(len(inputs))))])


def form_of(expression: Expression) -> Expression:
    """What formulas share that differ only in their constants' names and values."""

    def blank(node: Expression) -> Expression | None:
        constant = as_level_constant(node)
        return call("by level", Variable(constant.column)) if constant else None

    return tree.with_constants(rewritten(expression, blank), repeat(Constant(1.0)))
