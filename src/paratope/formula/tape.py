"""Exact derivatives of a formula, by reverse-mode automatic differentiation in NumPy."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Parameter,
    Variable,
    operator_of,
    value_at,
)
from paratope.formula.operators import Operator

Columns = Sequence[Any] | np.ndarray  # column i is the number or the array at place i


class Tape:
    """A formula without holes, laid out flat to be evaluated and differentiated many times.

    Derivatives are taken by the nodes that `is_active` picks. Callers silence NumPy's warnings.
    """

    def __init__(self, expression: Expression, is_active: Callable[[Expression], bool]) -> None:
        self.nodes: list[Expression] = []  # parents first
        self.active: list[int] = []  # places among those
        self._numbers: list[Any] = []  # by place: the value of a constant, and else None
        self._leaves: list[tuple[int, str | None]] = []  # the others, with a parameter's name
        self._steps: list[tuple[int, Operator, list[int]]] = []  # operands first
        self._needed: set[int] = set()  # the active nodes, and all that hold one
        self._record(expression, is_active)
        self._reverse = [s for s in reversed(self._steps) if not self._needed.isdisjoint(s[2])]

    def _record(self, node: Expression, is_active: Callable[[Expression], bool]) -> int:
        place = len(self.nodes)
        self.nodes.append(node)
        self._numbers.append(np.float64(node.value) if isinstance(node, Constant) else None)
        if is_active(node):
            self.active.append(place)
            self._needed.add(place)
        if isinstance(node, Call):
            below = [self._record(operand, is_active) for operand in node.operands]
            self._steps.append((place, operator_of(node.operator), below))
            if not self._needed.isdisjoint(below):
                self._needed.add(place)
        elif not isinstance(node, Constant):
            self._leaves.append((place, node.name if isinstance(node, Parameter) else None))
        return place

    def forward(self, inputs: Columns, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        """The value of each node, the result first. `parameters` override the tree's own values."""
        values, parameters = self._numbers.copy(), parameters or {}
        for place, name in self._leaves:
            is_given = name is not None and name in parameters
            values[place] = parameters[name] if is_given else value_at(self.nodes[place], inputs)  # type: ignore[index]
        value_of = values.__getitem__
        for place, operator, below in self._steps:
            values[place] = operator.function(*map(value_of, below))
        return values

    def backward(self, values: list[Any]) -> list[Any]:
        """The derivative of the result by each active node, from the values of `forward`."""
        found = self._adjoints(values, _product)
        if any(math.isnan(np.vdot(each, each)) for each in found):
            return self._adjoints(values, _careful_product)
        return found

    def _adjoints(self, values: list[Any], chain: Callable[[Any, Any], Any]) -> list[Any]:
        adjoints: list[Any] = [1.0] * len(values)
        value_of, needed = values.__getitem__, self._needed
        for place, operator, below in self._reverse:
            partials = operator.partials(*map(value_of, below), values[place])
            for at, partial in zip(below, partials, strict=False):
                if at in needed:
                    adjoints[at] = chain(adjoints[place], partial)
        return [adjoints[place] for place in self.active]

    def with_node(self, place: int, replacement: Expression) -> Expression:
        operands = {at: below for at, _, below in self._steps}

        def rebuild(at: int) -> Expression:
            node = self.nodes[at]
            if at == place or not isinstance(node, Call):
                return replacement if at == place else node
            return Call(node.operator, tuple(map(rebuild, operands[at])))

        return rebuild(0)


def _product(outer: Any, inner: Any) -> Any:
    if isinstance(outer, float) and outer == 1:
        return inner
    return outer if isinstance(inner, float) and inner == 1 else outer * inner


def _careful_product(outer: Any, inner: Any) -> Any:
    """The chain rule, in which 0 beats infinity: sqrt(c*x) does not move with c where x is 0."""
    return np.where((outer == 0) | (inner == 0), 0.0, outer * inner)


def jacobian(expression: Expression, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The formula's values, and their derivatives as rows × its unnamed fitted constants."""
    tape = Tape(expression, lambda node: isinstance(node, Constant) and node.fitted)
    matrix = np.empty((len(inputs), len(tape.active)), order="F")
    with np.errstate(all="ignore"):
        values = tape.forward(inputs.T)
        for column, derivative in enumerate(tape.backward(values)):
            matrix[:, column] = derivative
    return np.full(len(inputs), values[0], float), matrix


def derivative_by(expression: Expression, inputs: Columns, column: int) -> Any:
    """The formula's derivative by one of its columns."""
    tape = Tape(expression, lambda node: isinstance(node, Variable) and node.column == column)
    with np.errstate(all="ignore"):
        return sum(tape.backward(tape.forward(inputs)), 0.0)
