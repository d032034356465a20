"""A tree as plain data for saved files: a flat list of its nodes, parents first."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from paratope.errors import InputError
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    UserFunction,
    Variable,
    nodes,
    operator_of,
)
from paratope.formula.levels import Category, LevelConstant, as_level_constant
from paratope.formula.operators import OPERATORS
from paratope.formula.parse import MAX_NODES, check_limits


def to_plain(expression: Expression, with_names: bool = False) -> list[Any]:
    return [_plain_node(node, with_names) for node in nodes(expression)]


def _plain_node(node: Expression, with_names: bool) -> Any:
    if constant := as_level_constant(node):
        return {"name": constant.label, "by level": constant.values.tolist()}
    match node:
        case Constant(value, True, name) if name and with_names:
            return {"fitted": float(value), "name": name}
        case Constant(value, fitted):
            return {"fitted" if fitted else "exact": float(value)}
        case Variable(column):
            return {"column": int(column)}
    return str(node.operator)


def from_plain(
    data: object,
    columns: int,
    functions: Sequence[UserFunction] = (),
    categories: Mapping[int, Category] | None = None,
) -> Expression:
    """The tree of `to_plain`, over a table of so many columns. Anything else is an InputError."""
    if not isinstance(data, list) or len(data) > MAX_NODES:
        raise InputError(f"a formula is not a list of at most {MAX_NODES:,} nodes")
    stack: list[Expression] = []
    known = {name: name for name in (*OPERATORS, *functions)}
    for item in reversed(data):
        match item:
            case {"fitted": float(value) | int(value)} if abs(value) <= sys.float_info.max:
                stack.append(Constant(float(value), name=str(item.get("name", ""))))
            case {"name": str(name), "by level": list(values)} if stack and name.isidentifier():
                stack.append(_level_constant(name, values, stack.pop(), categories or {}))
            case {"exact": float(value) | int(value)} if abs(value) <= sys.float_info.max:
                stack.append(Constant(float(value), fitted=False))
            case {"column": int(column)} if 0 <= column < columns:
                stack.append(Variable(int(column)))
            case str() if item in known and (arity := operator_of(known[item]).arity) <= len(stack):
                stack.append(Call(known[item], tuple(stack.pop() for _ in range(arity))))
            case _:
                raise InputError(f"a formula holds the bad node {item!r:.40}")
    if len(stack) != 1:
        raise InputError("a formula is incomplete")
    check_limits(stack[0])
    return stack[0]


def _level_constant(
    name: str, values: list[Any], operand: Expression, categories: Mapping[int, Category]
) -> Expression:
    column = operand.column if isinstance(operand, Variable) else -1
    numbers = np.array(values, dtype=float)
    if column not in categories or numbers.shape != categories[column].codes.shape:
        raise InputError(f"the values of {name:.40} do not match the levels of a category")
    return LevelConstant(name, column, categories[column], numbers).node
