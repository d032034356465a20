"""Finding and replacing the named constants of a formula. A hole's body has its own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from paratope.formula.expression import (
    Constant,
    Expression,
    Parameter,
    Variable,
    nodes,
    rewritten,
)


def parameters_in(expression: Expression) -> dict[str, Parameter]:
    """By name, from left to right."""
    return {node.name: node for node in nodes(expression) if isinstance(node, Parameter)}


def level_constants(expression: Expression) -> list[Parameter]:
    """The parameters that vary by level, each once."""
    return [each for each in parameters_in(expression).values() if each.column is not None]


def with_named(expression: Expression, replacements: Mapping[str, Expression]) -> Expression:
    return rewritten(
        expression,
        lambda node: replacements.get(node.name) if isinstance(node, Parameter) else None,
    )


def with_parameters(expression: Expression, parameters: Iterable[Parameter]) -> Expression:
    """With these in place of their namesakes."""
    return with_named(expression, {each.name: each for each in parameters})


def as_numbers(expression: Expression, keeps_levels: bool = False) -> Expression:
    """With each parameter's value in its place: a typical level's, unless it `keeps_levels`."""

    def rule(node: Expression) -> Expression | None:
        if not isinstance(node, Parameter) or (keeps_levels and node.column is not None):
            return None
        return Constant(node.value)

    return rewritten(expression, rule)


def lifted(expression: Expression, names: Sequence[str]) -> tuple[Expression, list[Parameter]]:
    """With its level constants as columns that follow the real ones, for an export to define."""
    varying = level_constants(expression)
    symbols = {each.name: Variable(at) for at, each in enumerate(varying, len(names))}
    return as_numbers(with_named(expression, symbols)), varying


def unused_names(taken: Iterable[str]) -> Iterator[str]:
    """c1, c2, ..., without those that are taken."""
    taken = set(taken)
    return (name for number in count(1) if (name := f"c{number}") not in taken)
