"""What a term costs where it stands: in which equation, beside which others, in which units."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from paratope.dynamics.dimensions import UnitClashError, dimension_of
from paratope.dynamics.skeleton import Skeleton
from paratope.dynamics.terms import Filling, LibraryTerm
from paratope.fitting.exact_numbers import FITTED_NATS
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    columns,
    nodes,
    operator_of,
    operators,
    with_constants,
)
from paratope.formula.numbers import ONE
from paratope.formula.operators import Shape
from paratope.scoring.prices import PRICES

_OF_DRAG = {"*", "**", "abs"}
_ORNATE = Shape.WAVE, Shape.GROWTH
# A position that never turns back shows no restoring force, and can stand in for any smooth
# error. So a term in it must remove about a quarter of the variance, or be beyond doubt.
_ONE_WAY_NATS_PER_POINT, _MOST_ONE_WAY_NATS = 0.15, 40.0


class TermPrior:
    def __init__(
        self,
        skeleton: Skeleton,
        dimensions: Sequence[np.ndarray | None],
        one_way: Mapping[int, int],
    ) -> None:
        """`dimensions` has, for each hole that keeps to units, its arguments' and then its own.

        `one_way` has the number of points of each position that never turns back.
        """
        self.skeleton, self.dimensions, self._one_way = skeleton, dimensions, one_way
        self._velocities = {h: s for s, h in skeleton.whole.items() if s in skeleton.positions}
        self.unit_nats, self._own_nats = cache(self._unit_nats), cache(self._nats_in_place)

    def term_nats(self, hole: int, term: LibraryTerm, others: Sequence[Filling]) -> float:
        """`others` are the fillings of the first holes, or of all."""
        arguments, nats = self.skeleton.arguments, term.nats
        for other, filling in enumerate(others):
            if other != hole and term in filling.terms and arguments(other) == arguments(hole):
                nats = min(nats, PRICES["shared term"] + FITTED_NATS * term.count)
        return nats + self._own_nats(hole, term)

    def form_nats(self, fillings: Sequence[Filling]) -> float:
        return sum(
            self.term_nats(hole, term, fillings[:hole])
            for hole, filling in enumerate(fillings)
            for term in filling.terms
        )

    def coefficients(self, fillings: Sequence[Filling]) -> list[tuple[int, LibraryTerm, int]]:
        """Each term with its hole, and the place of its coefficient among all the constants."""
        return [
            (hole, term, place.start + at)
            for hole, place in enumerate(self.skeleton.places(fillings))
            for term, at in zip(fillings[hole].terms, fillings[hole].places, strict=True)
        ]

    def shared_constants(self, fillings: Sequence[Filling]) -> list[tuple[int, int]]:
        """The places of constants that stand alike in two holes, the earlier one first."""
        first: dict[tuple, int] = {}
        pairs = []
        for hole, term, at in self.coefficients(fillings):
            if (earlier := first.setdefault((term, self.skeleton.arguments(hole)), at)) < at:
                pairs += [(earlier + inner, at + inner) for inner in range(term.count)]
        return pairs

    def _nats_in_place(self, hole: int, term: LibraryTerm) -> float:
        skeleton, nats = self.skeleton, self.unit_nats(hole, term)
        if hole not in skeleton.whole.values():
            return nats
        # The arguments of a whole equation are the first columns: the states, and then the inputs.
        degrees = {column: _degree(term.form, column) for column in columns(term.form)}
        inputs = range(len(skeleton.typed.expressions), skeleton.typed.width - 1)
        nats += sum(PRICES["nonlinear input"] * (degrees[at] - 1) for at in inputs if at in degrees)
        if (velocity := self._velocities.get(hole)) is None:
            return nats
        position, degree = skeleton.positions[velocity], degrees.get(velocity, 0)
        nats += PRICES["ornate drag"] * (velocity in _ornate_columns(term))
        if position in degrees:
            one_way = _ONE_WAY_NATS_PER_POINT * self._one_way.get(position, 0)
            return nats + min(one_way, _MOST_ONE_WAY_NATS) + PRICES["mixed force"] * bool(degree)
        is_drag = len(degrees) == 1 and degree in (1, 2) and operators(term.form) <= _OF_DRAG
        return nats + PRICES["drag"] * is_drag

    def _unit_nats(self, hole: int, term: LibraryTerm) -> float:
        if (known := self.dimensions[hole]) is None:
            return 0.0
        try:
            found = dimension_of(with_constants(term.form, [ONE, *[1.0] * term.count]), known[:-1])
        except UnitClashError:
            return math.inf
        return PRICES["rate with units"] * (not np.allclose(found, known[-1]))


def _degree(node: Expression, column: int) -> float:
    """In one column. Whatever is no polynomial in it counts as a square."""
    match node:
        case Call("*", operands):
            return sum(_degree(operand, column) for operand in operands)
        case Call("+" | "-" | "negative" | "abs", operands):
            return max(_degree(operand, column) for operand in operands)
        case Call("/", (above, below)) if column not in columns(below):
            return _degree(above, column)
        case Call("**", (base, Constant(power, False))) if power > 1:
            return power * _degree(base, column)
    return (column in columns(node)) * (2 if isinstance(node, Call) else 1)


def _ornate_columns(term: LibraryTerm) -> set[int]:
    """Those within a wave, an exponential or a divisor."""
    calls = (node for node in nodes(term.form) if isinstance(node, Call))
    ornate = (c for c in calls if c.operator == "/" or operator_of(c.operator).shape in _ORNATE)
    return set().union(*(columns(node.operands[-1]) for node in ornate))
