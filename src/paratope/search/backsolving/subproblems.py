"""A good formula with one node left open. Undoing the rest leaves a smaller problem.

Both directions are formulas of the table's inputs and one more column: the open node's value in
the outer formula, and the target in its inverse.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    call,
    columns,
    constants,
    size,
    sum_of,
    terms,
    with_inputs,
)
from paratope.formula.numbers import ONE
from paratope.formula.signs import factors_of, product_of

_OPPOSITES = {"+": "-", "-": "+", "*": "/", "/": "*"}
_INVERSES = {"exp": "log", "sin": "arcsin", "cos": "arccos", "negative": "negative"}
_INVERSES |= {inverse: name for name, inverse in _INVERSES.items()}
_PLAIN_TERM_ODDS, _OTHER_TERM_ODDS = 0.9, 0.4  # of staying, without and with a constant inside


class Subproblem(NamedTuple):
    outer: Expression
    removed: Expression = ONE  # what stood in the open node's place
    is_narrow: bool = False  # whether the node is likely to need no other inputs than that had


def inverse(expression: Expression, unknown: Variable) -> Expression | None:
    """Of a formula that holds `unknown` once. None if an operator on the way cannot be undone."""
    solved: Expression = unknown
    while isinstance(expression, Call):
        name, operands = expression.operator, expression.operands
        is_left = unknown.column in columns(operands[0])
        expression, other = operands[0 if is_left else -1], operands[-1 if is_left else 0]
        if name in ("-", "/") and not is_left:
            solved = call(name, other, solved)
        elif name in _OPPOSITES:
            solved = call(_OPPOSITES[name], solved, other)
        elif name == "**" and isinstance(other, Constant) and other.value:
            solved = call("**", solved, Constant(1 / other.value, other.fitted))
        elif name in _INVERSES:
            solved = call(_INVERSES[name], solved)
        elif name != "abs":
            return None
    return solved


def closed_with(outer: Expression, unknown: Variable, filling: Expression) -> Expression:
    return with_inputs(outer, [*map(Variable, range(unknown.column)), filling])


def open_whole(formula: Expression, unknown: Variable, rng: np.random.Generator) -> Subproblem:
    return Subproblem(unknown)


def open_term(formula: Expression, unknown: Variable, rng: np.random.Generator) -> Subproblem:
    """A further term, in place of those that look like approximations."""
    addends = [*terms(formula)]
    return _with_only(trusted(addends, rng), addends, unknown)


def open_column(formula: Expression, unknown: Variable, rng: np.random.Generator) -> Subproblem:
    """In place of all terms that hold one input. Where a law is a sum, few others are left."""
    addends = [*terms(formula)]
    used = [column for each in addends for column in columns(each)]
    column = int(rng.choice(used or [0]))
    kept = [each for each in addends if columns(each) and column not in columns(each)]
    return _with_only(kept, addends, unknown)._replace(is_narrow=True)


def _with_only(kept: list[Expression], addends: list[Expression], unknown: Variable) -> Subproblem:
    removed = [each for each in addends if each not in kept]
    return Subproblem(sum_of([*kept, unknown]), sum_of(removed or [ONE]))


def open_node(formula: Expression, unknown: Variable, rng: np.random.Generator) -> Subproblem:
    """In place of an operand of a function, a power or a product; the larger, the likelier."""
    addends = [*terms(formula)]
    options = [
        (place, outer, removed)
        for place, term in enumerate(addends)
        for outer, removed in _openings(term, unknown)
        if inverse(outer, unknown)
    ]
    if not options:
        return Subproblem(unknown)
    odds = np.array([size(removed) / 2 ** len(constants(outer)) for _, outer, removed in options])
    place, outer, removed = options[rng.choice(len(options), p=odds / odds.sum())]
    others = trusted(addends[:place] + addends[place + 1 :], rng)
    return Subproblem(sum_of([*others, outer]), removed, bool(rng.random() < 0.5))


def open_logarithm(formula: Expression, unknown: Variable, rng: np.random.Generator) -> Subproblem:
    """The operand of a logarithm that stands for all of a term but its powers of the inputs."""
    opened = (open_term, open_column)[rng.integers(2)](formula, unknown, rng)
    powers = [
        (base, exponent)
        for base, own in _powers(max(terms(opened.removed), key=size))
        if isinstance(base, Variable) and (exponent := round(2 * own) / 2)
    ]
    if rng.random() < 0.5:  # Some of them may belong to the approximation.
        powers = [each for each in powers if rng.random() < 0.7]
    weight = call("*", Constant(1.0), product_of(powers))
    logarithm = call("*", weight, call("log", unknown))
    return opened._replace(outer=closed_with(opened.outer, unknown, logarithm))


def _powers(term: Expression) -> Iterator[tuple[Expression, float]]:
    for factor, power in factors_of(term, 1.0):
        match factor:
            case Call("**", (base, Constant(exponent))):
                yield from ((inner, own * exponent * power) for inner, own in _powers(base))
            case _:
                yield factor, power


def trusted(addends: list[Expression], rng: np.random.Generator) -> list[Expression]:
    """Mostly those that have no constant but their weight."""
    odds = [_OTHER_TERM_ODDS if len(constants(each)) > 1 else _PLAIN_TERM_ODDS for each in addends]
    return [each for each, own in zip(addends, odds, strict=True) if rng.random() < own]


def _openings(node: Expression, unknown: Variable) -> Iterator[tuple[Expression, Expression]]:
    """The formula with `unknown` in place of a part, and that part."""
    if not isinstance(node, Call):
        return
    for place, operand in enumerate(node.operands):
        is_whole = isinstance(operand, Call) and (
            node.operator not in ("+", "*") or operand.operator not in (node.operator, "*")
        )
        own = [(unknown, operand)] if is_whole else []
        for inner, removed in [*own, *_openings(operand, unknown)]:
            operands = (*node.operands[:place], inner, *node.operands[place + 1 :])
            yield Call(node.operator, operands), removed
