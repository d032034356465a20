"""A tree as plain data for saved files: a flat list of its nodes, parents first."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from paratope.errors import InputError
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Parameter,
    UserFunction,
    Variable,
    nodes,
    operator_of,
)
from paratope.formula.implicit import solution_in, solution_of
from paratope.formula.levels import Category
from paratope.formula.operators import OPERATORS
from paratope.formula.parse import MAX_NODES, check_limits

_MOST_BRACKETS = 100


def to_plain(expression: Expression) -> list[Any]:
    return [*map(_plain_node, nodes(expression))]


def _plain_node(node: Expression) -> Any:
    match node:
        case Parameter(name, values, column=None):
            return {"fitted": values[0], "name": name}
        case Parameter(name, values):
            return {"name": name, "by level": [*values]}
        case Constant(value, fitted):
            return {"fitted" if fitted else "exact": float(value)}
        case Variable(column):
            return {"column": int(column)}
    assert isinstance(node, Call), "only a closed formula is saved"
    if solution := solution_in(node):
        body, brackets = to_plain(solution.body), [*map(list, solution.brackets)]
        return {"solved for": solution.unknown, "equals": body, "brackets": brackets}
    return str(node.operator)


def from_plain(
    data: object,
    columns: int,
    functions: Sequence[UserFunction] = (),
    categories: Mapping[int, Category] | None = None,
) -> Expression:
    """The tree of `to_plain`, over a table of that many `columns`. Anything else is refused."""
    if not isinstance(data, list) or len(data) > MAX_NODES:
        raise InputError(f"a formula is not a list of at most {MAX_NODES:,} nodes")
    stack: list[Expression] = []
    known = {name: name for name in (*OPERATORS, *functions)}
    for item in reversed(data):
        match item:
            case {"fitted": float(value) | int(value)} if abs(value) <= sys.float_info.max:
                label = str(item.get("name", ""))
                stack.append(Parameter(label, (float(value),)) if label else Constant(float(value)))
            case {"name": str(name), "by level": list(values)} if stack and name.isidentifier():
                stack.append(_level_constant(name, values, stack.pop(), categories or {}))
            case {"exact": float(value) | int(value)} if abs(value) <= sys.float_info.max:
                stack.append(Constant(float(value), fitted=False))
            case {"column": int(column)} if 0 <= column < columns:
                stack.append(Variable(int(column)))
            case {"solved for": str(name), "equals": list(body), "brackets": list(ends)} if (
                item is data[0] and stack
            ):
                stack = [_solution(name, body, ends, stack[::-1])]
            case str() if item in known and (arity := operator_of(known[item]).arity) <= len(stack):
                stack.append(Call(known[item], tuple(stack.pop() for _ in range(arity))))
            case _:
                raise InputError(f"a formula holds the bad node {item!r:.40}")
    if len(stack) != 1:
        raise InputError("a formula is incomplete")
    check_limits(stack[0])
    return stack[0]


def _solution(name: str, body: list[Any], ends: list[Any], operands: list[Expression]) -> Call:
    """Only a whole formula is one."""
    brackets = []
    for pair in ends:
        match pair:
            case [float(start), float(end)] if len(ends) <= _MOST_BRACKETS:
                brackets.append((start, end))
    is_nested = any(isinstance(item, dict) and "solved for" in item for item in body)
    if is_nested or not 0 < len(brackets) == len(ends):
        raise InputError("an implicit equation is damaged")
    right = from_plain(body, len(operands) + 1)
    return Call(solution_of(name, right, len(operands), (*brackets,)), (*operands,))


def _level_constant(
    name: str, values: list[Any], operand: Expression, categories: Mapping[int, Category]
) -> Expression:
    column = operand.column if isinstance(operand, Variable) else -1
    if column not in categories or len(values) != len(categories[column].levels):
        raise InputError(f"the values of {name:.40} do not match the levels of a category")
    return Parameter(name).by_level(column, categories[column]).with_values(values)
