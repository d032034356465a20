"""What a term costs where it stands: in which equation, beside which others, in which units."""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from paratope.dynamics.conservation import conserving_holes, leaks
from paratope.dynamics.shooting import ShootingFit
from paratope.dynamics.skeleton import Skeleton
from paratope.dynamics.smoothed import Smoothed
from paratope.dynamics.terms import Filling, LibraryTerm
from paratope.fitting.exact_numbers import FITTED_NATS
from paratope.fitting.fit import Score
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    columns,
    constants,
    nodes,
    operator_of,
    operators,
    with_constants,
    with_inputs,
)
from paratope.formula.numbers import ONE
from paratope.formula.operators import Shape
from paratope.problem.units import term_dimensions
from paratope.scoring.prices import PRICES

_DENSE = 20  # levels of an input, which can show any curve
_NEAR_ZERO = -0.03, 0.15  # of its greatest value: where the least of an amount lies
_PROBES = 32  # rows
_OF_DRAG = {"*", "**", "abs"}
_ORNATE = Shape.WAVE, Shape.GROWTH
# A position that never turns back shows no restoring force, and can stand in for any smooth
# error. So a term in it must remove about a quarter of the variance, or be beyond doubt.
_ONE_WAY_NATS_PER_POINT, _MOST_ONE_WAY_NATS = 0.15, 40.0


class TermPrior:
    def __init__(
        self, skeleton: Skeleton, dimensions: Sequence[np.ndarray | None], smoothed: Smoothed
    ) -> None:
        """`dimensions` has, for each hole that keeps to units, its arguments' and then its own."""
        self.skeleton, self.dimensions, self._series = skeleton, dimensions, smoothed.series
        positions, states = skeleton.positions.values(), smoothed.states
        self._one_way = {x: self._series.counts[x] for x in positions if smoothed.goes_one_way(x)}
        inputs = enumerate(self._series.inputs[self._series.has_measurement].T, states.shape[1])
        self._levels = {column: len(np.unique(values)) for column, values in inputs}
        lows, highs = states.min(axis=0), states.max(axis=0)
        self._amounts: list[int] = []  # that come near 0, where no state is ever negative
        if skeleton.sites and not positions and (lows > _NEAR_ZERO[0] * highs).all():
            self._amounts += np.flatnonzero(lows < _NEAR_ZERO[1] * highs).tolist()
        self.conserving = conserving_holes(skeleton, smoothed)
        self._velocities = {h: s for s, h in skeleton.whole.items() if s in skeleton.positions}
        self.unit_nats, self._own_nats = cache(self._unit_nats), cache(self._nats_in_place)

    def term_nats(self, hole: int, term: LibraryTerm, others: Sequence[Filling]) -> float:
        """`others` are the fillings of the first holes, or of all."""
        arguments, nats = self.skeleton.arguments, term.nats
        for other, filling in enumerate(others):
            if other != hole and term in filling.terms and arguments(other) == arguments(hole):
                nats = min(nats, PRICES["shared term"] + FITTED_NATS * term.count)
        return nats + self._own_nats(hole, term)

    def score(self, fillings: Sequence[Filling]) -> Score:
        """The parts that need no fit."""
        terms = [(hole, term) for hole, filling in enumerate(fillings) for term in filling.terms]
        total = sum(self.term_nats(hole, term, fillings[:hole]) for hole, term in terms)
        total += PRICES["leak"] * leaks(fillings, self.conserving)
        units = sum(self.unit_nats(hole, term) for hole, term in terms)
        return Score(form=total - units if units < math.inf else 0.0, units=units)

    def overdraft_nats(self, fit: ShootingFit) -> float:
        """For each amount that would still fall at 0, with all else as somewhere in the fit."""
        series, trajectory, nats = self._series, fit.trajectory, 0.0
        if not len(self._amounts):
            return nats
        rows = slice(None, None, len(series.times) // _PROBES + 1)
        constants = trajectory.constants[series.run_of_row[rows]]
        along = np.column_stack(
            [trajectory.path[rows].clip(0), series.inputs[rows], series.times[rows], constants]
        )
        for state in self._amounts:
            emptied = np.where(np.arange(along.shape[1]) == state, 0.0, along)
            rates = fit.equations.program.values(emptied.T)[state]
            if (rates < 0).any() or np.isinf(rates).any():  # A pole at 0 is no way out.
                is_share = self.skeleton.whole.get(state) in self.conserving
                nats += PRICES["overdrawn share" if is_share else "overdrawn amount"]
        return nats

    def _labelled(
        self, fillings: Sequence[Filling]
    ) -> Iterator[tuple[int, LibraryTerm, list[str]]]:
        """Each term with its hole, and the labels of its constants: the coefficient's first."""
        for hole, filling in enumerate(fillings):
            labels = self.skeleton.labels(hole, filling)
            for term, at in zip(filling.terms, filling.places, strict=True):
                yield hole, term, labels[at : at + term.count]

    def pure_constants(self, fillings: Sequence[Filling]) -> list[str]:
        """Those that need no units, and so may well be ±1."""
        has_units, pure = any(known is not None for known in self.dimensions), []
        for hole, term, (coefficient, *inner) in self._labelled(fillings):
            if not self.unit_nats(hole, term):
                pure.append(coefficient)
            if not has_units:
                pure += inner
        return pure

    def transfers(self, fillings: Sequence[Filling]) -> list[list[list[str]]]:
        """For each term by which a conserved total is passed on, its labels in each equation."""
        found: dict[LibraryTerm, list[list[str]]] = {}
        for hole, term, labels in self._labelled(fillings):
            if hole in self.conserving:
                found.setdefault(term, []).append(labels)
        return [each for each in found.values() if len(each) > 1]

    def twin_constants(self, fillings: Sequence[Filling]) -> list[tuple[str, str]]:
        """Those that stand alike in two holes, the earlier one first."""
        first: dict[tuple, list[str]] = {}
        pairs: list[tuple[str, str]] = []
        for hole, term, labels in self._labelled(fillings):
            if (
                earlier := first.setdefault((term, self.skeleton.arguments(hole)), labels)
            ) != labels:
                pairs += zip(earlier, labels, strict=True)
        return pairs

    def _nats_in_place(self, hole: int, term: LibraryTerm) -> float:
        skeleton, nats = self.skeleton, self.unit_nats(hole, term)
        if self._guesses_between_levels(with_inputs(term.form, skeleton.arguments(hole))):
            return math.inf
        if hole not in skeleton.whole.values():
            return nats
        # The arguments of a whole equation are the first columns: the states, and then the inputs.
        degrees = {column: _degree(term.form, column) for column in columns(term.form)}
        inputs = range(len(skeleton.typed.rates), skeleton.typed.width - 1)
        nats += sum(PRICES["nonlinear input"] * (degrees[at] - 1) for at in inputs if at in degrees)
        if (velocity := self._velocities.get(hole)) is None:
            return nats
        position, degree = skeleton.positions[velocity], degrees.get(velocity, 0)
        if velocity in _ornate_columns(term):
            nats += PRICES["ornate drag"]
        if position in degrees:
            one_way = _ONE_WAY_NATS_PER_POINT * self._one_way.get(position, 0)
            nats += min(one_way, _MOST_ONE_WAY_NATS)
            return nats + PRICES["mixed force"] if degree else nats
        is_drag = len(degrees) == 1 and degree in (1, 2) and operators(term.form) <= _OF_DRAG
        return nats + PRICES["drag"] if is_drag else nats

    def _guesses_between_levels(self, form: Expression) -> bool:
        """Whether it claims more of an input than the levels that were tried can show. Two show a
        line, and a few a curve that does not turn and has fewer constants than they are."""
        for column in columns(form) & self._levels.keys():
            if (levels := self._levels[column]) < _DENSE and _degree(form, column) > 1:
                around = [n for n in nodes(form) if isinstance(n, Call) and column in columns(n)]
                is_wave = any(operator_of(n.operator).shape == Shape.WAVE for n in around)
                if is_wave or levels <= max(len(constants(form)), 2):
                    return True
        return False

    def _unit_nats(self, hole: int, term: LibraryTerm) -> float:
        if (known := self.dimensions[hole]) is None:
            return 0.0
        bare = with_constants(term.form, [ONE, *[1.0] * term.count])
        if (found := term_dimensions(bare, known[:-1])) is None:
            return math.inf
        return 0.0 if np.allclose(found, known[-1]) else PRICES["rate with units"]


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
    if column not in columns(node):
        return 0
    return 2 if isinstance(node, Call) else 1


def _ornate_columns(term: LibraryTerm) -> set[int]:
    """Those within a wave, an exponential or a divisor."""
    calls = (node for node in nodes(term.form) if isinstance(node, Call))
    ornate = (c for c in calls if c.operator == "/" or operator_of(c.operator).shape in _ORNATE)
    return set().union(*(columns(node.operands[-1]) for node in ornate))
