"""Filling the unknown functions of a formula, and telling a filling from its frame again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from paratope.formula.components import Components, final_names, summed, with_replaced
from paratope.formula.expression import (
    Call,
    Expression,
    Hole,
    Parameter,
    Variable,
    columns,
    evaluate,
    nodes,
    rewritten,
    with_inputs,
)
from paratope.formula.tape import derivative_by


def sites(expression: Expression) -> dict[str, list[Hole]]:
    """The places at which each hole stands, by its name, from left to right."""
    found: dict[str, list[Hole]] = {}
    for node in nodes(expression):
        if isinstance(node, Hole):
            found.setdefault(node.name, []).append(node)
    return found


def holes(expression: Expression) -> dict[str, Hole]:
    """Each as at its first site."""
    return {name: places[0] for name, places in sites(expression).items()}


def filled(
    expression: Expression, name: str, body: Expression, is_provisional: bool = False
) -> Expression:
    """With this body at every site of one hole."""

    def rule(node: Expression) -> Expression | None:
        if isinstance(node, Hole) and node.name == name:
            return replace(node, body=body, is_provisional=is_provisional, components=())
        return None

    return rewritten(expression, rule)


def filled_with_laws(expression: Expression, name: str, components: Components) -> Expression:
    """With the sum of these components at every site of one hole, their constants named anew."""
    components = with_replaced(components, final_names(components, ()))

    def rule(node: Expression) -> Expression | None:
        if isinstance(node, Hole) and node.name == name:
            body = summed(components)
            return replace(node, body=body, is_provisional=False, components=components)
        return None

    return rewritten(expression, rule)


def has_laws(expression: Expression) -> bool:
    return any(hole.components for hole in holes(expression).values())


def closed(expression: Expression) -> Expression:
    """An ordinary formula, with the fillings in place of the holes."""
    return rewritten(expression, lambda node: node.filling if isinstance(node, Hole) else None)


def sensitivity(expression: Expression, name: str, inputs: np.ndarray) -> Any:
    """In each row, the formula's derivative by the value of a hole at its first site."""
    site, width = holes(expression)[name], inputs.shape[1]
    outer = closed(rewritten(expression, lambda node: Variable(width) if node == site else None))
    return derivative_by(outer, [*inputs.T, evaluate(site, inputs)], width)


def fillings_in(form: Expression, formula: Expression) -> list[tuple[Hole, Expression]] | None:
    """Each site of the form, with what a closed formula has there; None for another frame."""
    match form, formula:
        case Hole(), _:
            return [(form, formula)]
        case Parameter(name), Parameter(other):
            return [] if name == other else None
        case Call(operator, parts), Call(other, operands) if operator == other:
            found = [*map(fillings_in, parts, operands)]
            return None if None in found else [pair for pairs in found for pair in pairs or ()]
    return [] if form == formula else None


def in_terms_of(formula: Expression, inputs: Sequence[Expression]) -> Expression | None:
    """The opposite of `with_inputs`. None if the formula needs more than these inputs."""
    marks = {each: -1 - at for at, each in enumerate(inputs)}  # Below 0, they meet no column.

    def rule(node: Expression) -> Expression | None:
        if node in marks:
            return Variable(marks[node])
        if isinstance(node, Parameter) and node.operands and node.operands[0] in marks:
            return replace(node, column=marks[node.operands[0]])
        return None

    marked = rewritten(formula, rule)
    if any(column >= 0 for column in columns(marked)):
        return None
    return with_inputs(marked, [*map(Variable, reversed(range(len(inputs))))])
