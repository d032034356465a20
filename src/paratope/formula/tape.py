"""A formula laid out flat, to be evaluated and differentiated many times with other constants."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from paratope.formula.expression import Call, Constant, Expression, Variable, operator_of
from paratope.formula.levels import label_of


class Tape:
    """Every fitted constant must have a name. Callers silence NumPy's warnings."""

    def __init__(self, expression: Expression) -> None:
        self.nodes: list[Expression] = []  # parents first
        self.places: dict[str, list[int]] = {}  # of each constant, by its name
        self._operands: dict[int, tuple[int, ...]] = {}
        self._steps: list[tuple[int, Any, tuple[int, ...]]] = []  # operands first
        self._tunable: set[int] = set()
        self._record(expression)

    def _record(self, node: Expression) -> int:
        place = len(self.nodes)
        self.nodes.append(node)
        if label := label_of(node):
            self.places.setdefault(label, []).append(place)
            self._tunable.add(place)
        elif isinstance(node, Call):
            self._operands[place] = below = tuple(map(self._record, node.operands))
            self._steps.append((place, operator_of(node.operator), below))
            if not self._tunable.isdisjoint(below):
                self._tunable.add(place)
        return place

    def forward(self, inputs: np.ndarray, constants: Mapping[str, Any]) -> list[Any]:
        """The value of each node, the result first. A constant may have a value for each row."""
        values: list[Any] = [None] * len(self.nodes)
        for place, node in enumerate(self.nodes):
            if isinstance(node, Variable):
                values[place] = inputs[:, node.column]
            elif isinstance(node, Constant):
                values[place] = np.float64(node.value)
        for label, places in self.places.items():
            for place in places if label in constants else ():
                values[place] = constants[label]
        for place, operator, below in self._steps:
            values[place] = operator.function(*(values[at] for at in below))
        if np.ndim(values[0]) == 0:
            values[0] = np.full(len(inputs), values[0])
        return values

    def backward(self, values: list[Any], everywhere: bool = False) -> list[Any]:
        """The slope of the result by each node that holds a constant, or by every node."""
        slopes: list[Any] = [np.ones(len(values[0])), *[None] * (len(values) - 1)]
        for place, operator, below in reversed(self._steps):
            if everywhere or place in self._tunable:
                own = operator.slopes(*(values[at] for at in below), values[place])
                for at, slope in zip(below, own, strict=True):
                    if everywhere or at in self._tunable:
                        slopes[at] = slopes[place] * slope
        return slopes

    def by_constant(self, slopes: list[Any]) -> dict[str, np.ndarray]:
        """From `backward`. A slope that is not finite counts as none."""
        return {
            label: sum(np.where(np.isfinite(slopes[at]), slopes[at], 0.0) for at in places)  # type: ignore[misc]
            for label, places in self.places.items()
        }

    def below(self, place: int, operand: int) -> range:
        """The places of one of a node's operands, and of all within it."""
        first = last = self._operands[place][operand]
        while last in self._operands:
            last = self._operands[last][-1]
        return range(first, last + 1)

    def with_node(self, place: int, replacement: Expression) -> Expression:
        def rebuild(at: int) -> Expression:
            node = self.nodes[at]
            if at == place or at not in self._operands or not isinstance(node, Call):
                return replacement if at == place else node
            return Call(node.operator, tuple(map(rebuild, self._operands[at])))

        return rebuild(0)
