"""Random values for a formula's constants, of the sizes that its columns and its numbers call for.

From the root down, each node is given an aim. A function's argument should vary by about 1 over the
rows; the terms of a sum should be alike, or cancel; and a factor takes what its product has left.
So in `exp(-k*(t - t0)/1.6e-16)`, `t0` falls among the times, and `k` makes up for the rest.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.formula import expression as tree
from paratope.formula.expression import Call, Constant, Expression, Parameter, Variable
from paratope.formula.operators import Shape
from paratope.formula.parameters import parameters_in
from paratope.formula.template import Template

_ROWS = 24  # on which sizes are measured, beside each column's extremes
_DECADES = 1.5  # by which a size may miss its aim, either way
_NARROW = 0.01  # of an input's range
_POSITIVE = 0.75  # the share of positive draws, as people write formulas for positive constants
_SCALINGS = ("*", "/", "negative", "**", "sqrt", "abs")  # which pass an aim on to a constant


class _Aim(NamedTuple):
    """One entry for each draw."""

    size: np.ndarray
    is_spread: np.ndarray  # the size is the range over the rows, and not the value at one of them
    offset: np.ndarray | float = 0.0  # the value to stay near, if a sum can shift it there


def draw_constants(
    template: Template,
    data: Observations,
    given: Mapping[str, Any],
    count: int,
    narrow: Collection[str] | None = None,
) -> np.ndarray:
    """A row of values for each draw. Those `given`, for all or for each, are kept. What lies at
    those of them that are `narrow` spans only a little of the rows."""
    draws = _Draws(data, given, count, narrow or ())
    with np.errstate(all="ignore"):
        draws.values_of(tree.written_out(template.keyed), draws.at(draws.target))
    drawn = [draws.constants.get(label, np.ones(count)) for label in template.labels]
    return np.nan_to_num(np.column_stack(drawn), nan=1.0, posinf=1.0, neginf=1.0)


class _Draws:
    def __init__(
        self, data: Observations, given: Mapping[str, Any], count: int, narrow: Collection[str]
    ) -> None:
        self.narrow = {*narrow}
        self.random, self.count, self.all_rows = np.random.default_rng(0), count, len(data.target)
        extremes = data.inputs.argmin(axis=0)[:_ROWS], data.inputs.argmax(axis=0)[:_ROWS]
        rows = np.concatenate([self.random.integers(self.all_rows, size=_ROWS), *extremes])
        self.inputs = data.inputs[rows]
        self.target = np.tile(data.target[rows], (count, 1))
        self.row = self.random.integers(len(rows), size=count)  # at which each draw takes values
        self.constants = {name: np.full(count, value, float) for name, value in given.items()}

    def values_of(self, node: Expression, aim: _Aim | None) -> np.ndarray:
        """The node's values, by draw and row, once its open constants are drawn to meet the aim."""
        if isinstance(node, Variable):
            return np.broadcast_to(self.inputs[:, node.column], self.target.shape)
        if isinstance(node, Constant):
            return np.broadcast_to(node.value, self.target.shape)
        if isinstance(node, Parameter):
            if self._is_open(node):
                self.constants[node.name] = aim.size if aim else self._factors()
            return np.broadcast_to(self.constants[node.name][:, None], self.target.shape)
        assert isinstance(node, Call)
        # The operand that can best meet an aim comes last, when the others are known.
        order = sorted(range(len(node.operands)), key=lambda at: self._freedom(node, at))
        known: dict[int, np.ndarray] = {}
        for at in order:
            operand = node.operands[at]
            own = self._aim_of(node, at, aim, known) if self._is_open(operand) else None
            known[at] = self.values_of(operand, own)
        values = tree.operator_of(node.operator).function(*(known[at] for at in sorted(known)))
        names = {each.name for each in node.operands if isinstance(each, Parameter)}
        if node.operator == "-" and names & self.narrow:  # Only the rows near it are to count.
            return np.copysign(_NARROW * np.ptp(values, axis=1, keepdims=True), values)
        return values

    def at(self, values: np.ndarray) -> _Aim:
        return _Aim(values[np.arange(self.count), self.row], np.zeros(self.count, bool))

    def _aim_of(
        self, node: Call, at: int, aim: _Aim | None, known: dict[int, np.ndarray]
    ) -> _Aim | None:
        other = next(iter(known.values()), None)
        if node.operator in ("*", "/"):
            if aim is None or other is None:
                return None
            if node.operator == "/" and at == 1:
                return aim._replace(size=self._size(other, aim) / aim.size, offset=0.0)
            size = self._size(other if node.operator == "*" else 1 / other, aim)
            return aim._replace(size=aim.size / size, offset=0.0)
        if node.operator == "**":
            return self._aim_in_power(node, at, aim, other)
        if len(node.operands) > 1:
            return aim if other is None else self._aim_beside(node, at, aim, other)
        if node.operator in _SCALINGS and aim:
            negated = np.where(aim.is_spread, aim.size, -aim.size)
            size = {"negative": negated, "sqrt": aim.size**2}.get(node.operator, aim.size)
            return aim._replace(size=size, offset=0.0)
        if node.operator in _SCALINGS:
            return None
        offset = np.log(np.abs(aim.size)) if aim and node.operator == "exp" else 0.0
        if tree.operator_of(node.operator).shape is not Shape.WAVE:
            return _Aim(self._factors(), self._coins(0.7), offset)
        # A wave may have any number of periods up to half that of the rows.
        most = np.pi * self.all_rows
        radians = most ** self.random.random(self.count), most * self.random.random(self.count)
        return _Aim(np.where(self._coins(0.6), *radians), self._coins(1.0))

    def _aim_beside(self, node: Call, at: int, aim: _Aim | None, other: np.ndarray) -> _Aim:
        """For a term of a sum, or a side of a comparison, once the other is known."""
        value, spread = self.at(other).size, np.ptp(other, axis=1)
        level = aim.offset if aim else 0.0
        meeting = {"+": level - value, "-": value + level * (1 - 2 * at)}.get(node.operator, value)
        shifts = spread * self._factors() * np.where(self._coins(0.5), 0.1, -0.1)
        alike = np.where(value == 0, 1.0, np.abs(value)) * self._factors()
        is_meeting = self._coins(0.7) & ((spread > 0) | (level != 0))
        return _Aim(np.where(is_meeting, meeting + shifts, alike), self._coins(0.0))

    def _aim_in_power(
        self, node: Call, at: int, aim: _Aim | None, other: np.ndarray | None
    ) -> _Aim | None:
        if other is None:  # the base, under an exponent that is still open
            return _Aim(np.abs(self._factors()) ** 0.5, self._coins(0.0))
        spread = np.ptp(np.log(np.abs(other)) if at == 1 else other, axis=1)
        if at == 1:
            is_steep = self._coins(0.2) & (spread > 0) & (spread < 1)
            return _Aim(self._factors(0.7) / np.where(is_steep, spread, 1), self._coins(0.7))
        if spread.any():
            return _Aim(np.exp(self._factors() / spread), self._coins(0.0))
        return aim and aim._replace(size=np.abs(aim.size) ** (1 / other[:, 0]), offset=0.0)

    def _size(self, values: np.ndarray, aim: _Aim) -> np.ndarray:
        value, spread = self.at(values).size, np.ptp(values, axis=1)
        is_varying = np.isfinite(spread) & (spread > 0)
        return np.where(aim.is_spread, np.where(is_varying, spread, np.abs(value)), value)

    def _freedom(self, node: Call, at: int) -> tuple[bool, ...]:
        operand = node.operands[at]
        if node.operator == "**":
            return (self._is_open(operand),)
        scales = node.operator in ("*", "/") and self._scales(operand)
        return self._is_open(operand), scales, not tree.columns(operand)

    def _scales(self, node: Expression) -> bool:
        """Whether an open constant can give it any size."""
        if isinstance(node, Call):
            operands = node.operands[: 1 if node.operator == "**" else 2]
            return node.operator in _SCALINGS and any(map(self._scales, operands))
        return self._is_open(node)

    def _is_open(self, node: Expression) -> bool:
        return not parameters_in(node).keys() <= self.constants.keys()

    def _factors(self, decades: float = _DECADES) -> np.ndarray:
        signs = np.where(self._coins(_POSITIVE), 1, -1)
        return signs * 10 ** self.random.uniform(-decades, decades, self.count)

    def _coins(self, odds: float) -> np.ndarray:
        return self.random.random(self.count) < odds
