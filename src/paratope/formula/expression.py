"""A formula as a tree. It knows nothing of columns' names, of text or of the search."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paratope.formula.intervals import Interval
from paratope.formula.operators import ARITHMETIC, OPERATORS, Operator

UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True, slots=True)
class Constant:
    """A number. One that is not `fitted` is exact, such as the 2 in `v**2`, or π.

    Fitted constants of one name are one constant, which stands in several places.
    """

    value: float
    fitted: bool = True
    name: str = field(default="", compare=False)
    bounds: tuple[float, float] = field(default=UNBOUNDED, compare=False)


@dataclass(frozen=True, slots=True)
class Variable:
    column: int


@dataclass(frozen=True, slots=True)
class Call:
    operator: str  # a key of OPERATORS, or a UserFunction
    operands: tuple[Expression, ...]


Expression = Constant | Variable | Call

PI = Constant(math.pi, fitted=False)


class UserFunction(str):
    """The name of a function that the user defined. Wherever it goes, its definition goes too."""

    parameters: tuple[str, ...]
    body: Expression  # over built-in operators alone; parameter k is column k
    operator: Operator  # its row, as if it were in the table


def operator_of(name: str) -> Operator:
    return name.operator if isinstance(name, UserFunction) else OPERATORS[name]


def call(operator: str, *operands: Expression) -> Call:
    return Call(operator, operands)


def is_function(node: Expression) -> bool:
    return isinstance(node, Call) and node.operator not in ARITHMETIC


def nodes(expression: Expression) -> Iterator[Expression]:
    """Every node, parents first and from left to right."""
    pending = [expression]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Call):
            pending += node.operands[::-1]


def size(expression: Expression) -> int:
    return sum(1 for _ in nodes(expression))


def columns(expression: Expression) -> set[int]:
    return {node.column for node in nodes(expression) if isinstance(node, Variable)}


def operators(expression: Expression) -> set[str]:
    return {node.operator for node in nodes(expression) if isinstance(node, Call)}


def terms(expression: Expression) -> Iterator[Expression]:
    """Those of its outermost sum, without their signs."""
    if isinstance(expression, Call) and expression.operator in ("+", "-"):
        for operand in expression.operands:
            yield from terms(operand)
    else:
        yield expression


def fitted_nodes(expression: Expression) -> list[Constant]:
    """The fitted constants, from left to right."""
    return [node for node in nodes(expression) if isinstance(node, Constant) and node.fitted]


def constants(expression: Expression) -> list[float]:
    return [node.value for node in fitted_nodes(expression)]


def with_constants(expression: Expression, values: Iterable[float | Expression]) -> Expression:
    """The same formula with other numbers, or whole expressions, for its fitted constants."""
    remaining = iter(values)

    def rebuild(node: Expression) -> Expression:
        if isinstance(node, Call):
            return Call(node.operator, tuple(map(rebuild, node.operands)))
        if isinstance(node, Variable) or not node.fitted:
            return node
        value = next(remaining)
        if isinstance(value, Expression):
            return value
        return Constant(float(value), True, node.name, node.bounds)

    return rebuild(expression)


def with_inputs(expression: Expression, inputs: Sequence[Expression]) -> Expression:
    """The formula with `inputs[i]` in place of column i."""
    match expression:
        case Variable(column):
            return inputs[column]
        case Call(operator, operands):
            return Call(operator, tuple(with_inputs(operand, inputs) for operand in operands))
    return expression


def written_out(expression: Expression) -> Expression:
    """The formula with the definitions of the user's functions in place of their names."""
    if not isinstance(expression, Call):
        return expression
    name, operands = expression.operator, tuple(map(written_out, expression.operands))
    return (
        with_inputs(name.body, operands) if isinstance(name, UserFunction) else Call(name, operands)
    )


def value_at(node: Expression, inputs: Sequence[Any] | np.ndarray) -> Any:
    """The formula's value, where column i is the number or the array `inputs[i]`."""
    if isinstance(node, Call):
        operands = [value_at(operand, inputs) for operand in node.operands]
        return operator_of(node.operator).function(*operands)
    return inputs[node.column] if isinstance(node, Variable) else np.float64(node.value)


def evaluate(expression: Expression, inputs: np.ndarray) -> np.ndarray:
    """The formula's value for each row of `inputs`, in NumPy, with nothing to compile."""
    with np.errstate(all="ignore"):
        return np.full(len(inputs), value_at(expression, inputs.T), float)


def interval_at(node: Expression, inputs: Sequence[Interval]) -> Interval:
    """A range that holds all of the formula's values, where column i stays within `inputs[i]`."""
    if isinstance(node, Call):
        operands = (interval_at(operand, inputs) for operand in node.operands)
        with np.errstate(all="ignore"):
            return operator_of(node.operator).interval(*operands)
    if isinstance(node, Variable):
        return inputs[node.column]
    return Interval(np.float64(node.value), np.float64(node.value))
