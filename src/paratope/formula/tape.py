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

Columns = Sequence[Any] | np.ndarray  # column i is the number or the array at place i


class Tape:
    """A formula without holes, laid out flat to be evaluated and differentiated many times.

    Derivatives are taken by the nodes that `is_active` picks. Callers silence NumPy's warnings.
    """

    def __init__(self, expression: Expression, is_active: Callable[[Expression], bool]) -> None:
        self.nodes: list[Expression] = []  # parents first
        self.active: list[int] = []  # places among those
        self._leaves: list[int] = []
        self._steps: list[tuple[int, Any, list[int]]] = []  # operands first
        self._needed: set[int] = set()  # the active nodes, and all that hold one
        self._record(expression, is_active)

    def _record(self, node: Expression, is_active: Callable[[Expression], bool]) -> int:
        place = len(self.nodes)
        self.nodes.append(node)
        if is_active(node):
            self.active.append(place)
            self._needed.add(place)
        if isinstance(node, Call):
            below = [self._record(operand, is_active) for operand in node.operands]
            self._steps.append((place, operator_of(node.operator), below))
            if not self._needed.isdisjoint(below):
                self._needed.add(place)
        else:
            self._leaves.append(place)
        return place

    def forward(self, inputs: Columns, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        """The value of each node, the result first. `parameters` override the tree's own values."""
        values: list[Any] = [None] * len(self.nodes)
        for place in self._leaves:
            node = self.nodes[place]
            if parameters and isinstance(node, Parameter) and node.name in parameters:
                values[place] = parameters[node.name]
            else:
                values[place] = value_at(node, inputs)
        for place, operator, below in self._steps:
            values[place] = operator.function(*[values[at] for at in below])
        return values

    def backward(self, values: list[Any]) -> list[Any]:
        """The derivative of the result by each active node, from the values of `forward`."""
        adjoints: list[Any] = [1.0] * len(values)
        for place, operator, below in reversed(self._steps):
            if not self._needed.isdisjoint(below):
                partials = operator.slopes(*[values[at] for at in below], values[place])
                for at, partial in zip(below, partials, strict=True):
                    if at in self._needed:
                        adjoints[at] = _chain(adjoints[place], partial)
        return [adjoints[place] for place in self.active]

    def with_node(self, place: int, replacement: Expression) -> Expression:
        operands = {at: below for at, _, below in self._steps}

        def rebuild(at: int) -> Expression:
            node = self.nodes[at]
            if at == place or not isinstance(node, Call):
                return replacement if at == place else node
            return Call(node.operator, tuple(map(rebuild, operands[at])))

        return rebuild(0)


def _chain(outer: Any, inner: Any) -> Any:
    """The chain rule, in which 0 beats infinity: sqrt(c*x) does not move with c where x is 0."""
    if isinstance(outer, float) and outer == 1:
        return inner
    if isinstance(inner, float) and inner == 1:
        return outer
    product = outer * inner
    if math.isnan(product.sum() if isinstance(product, np.ndarray) else product):
        return np.where((outer == 0) | (inner == 0), 0.0, product)
    return product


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
