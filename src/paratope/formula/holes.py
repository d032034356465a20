"""Unknown functions within a known formula.

While it is searched for, a hole is a node whose first operand is its present filling, and whose
others are its arguments.
"""

from collections.abc import Callable, Sequence
from typing import Any

from paratope.formula.expression import Call, Expression, UserFunction, Variable, nodes
from paratope.formula.levels import label_of, rewritten
from paratope.formula.operators import Operator


class Hole(UserFunction):
    @classmethod
    def named(cls, name: str, operands: int) -> "Hole":
        hole = cls(name)
        hole.parameters, hole.body = (), Variable(0)
        hole.operator = Operator(name, operands, _first, _slopes, searched="never")
        return hole


def _first(filling: Any, *_: Any) -> Any:
    return filling


def _slopes(*known: Any) -> tuple[float, ...]:
    return 1.0, *[0.0] * (len(known) - 2)


def as_site(node: Expression) -> Call | None:
    """The node, if it is one of the places at which a hole stands."""
    return node if isinstance(node, Call) and isinstance(node.operator, Hole) else None


def sites(expression: Expression) -> dict[str, list[Call]]:
    """By the hole's name, from left to right."""
    found: dict[str, list[Call]] = {}
    for site in filter(None, map(as_site, nodes(expression))):
        found.setdefault(str(site.operator), []).append(site)
    return found


def refilled(
    expression: Expression,
    hole: str,
    filling: Callable[[Expression, Sequence[Expression]], Expression],
) -> Expression:
    """Each site of the hole gets a new filling, made of its old one and its arguments."""

    def rule(node: Expression) -> Expression | None:
        if not (site := as_site(node)) or site.operator != hole:
            return site
        old, *arguments = site.operands
        return Call(site.operator, (filling(old, arguments), *arguments))

    return rewritten(expression, rule)


def closed(expression: Expression) -> Expression:
    """An ordinary formula, with the fillings in place of the holes."""
    return rewritten(expression, lambda node: site.operands[0] if (site := as_site(node)) else None)


def reopened(frame: Expression, formula: Expression) -> Expression | None:
    """The opposite of `closed`, or None if the formula is no filling of this frame."""
    if site := as_site(frame):
        return Call(site.operator, (formula, *site.operands[1:]))
    if label_of(frame):
        return formula if label_of(formula) == label_of(frame) else None
    if not (isinstance(frame, Call) and isinstance(formula, Call)):
        return frame if frame == formula else None
    if frame.operator != formula.operator:
        return None
    operands = tuple(filter(None, map(reopened, frame.operands, formula.operands)))
    return Call(frame.operator, operands) if len(operands) == len(frame.operands) else None
