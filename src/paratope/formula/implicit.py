"""An equation with the target on both sides, as a function that solves it in each row.

It is an operator like any other, whose operands are the equation's columns and constants. So
everything that evaluates or differentiates a formula serves it too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from paratope.formula.expression import (
    Call,
    DefinedFunction,
    Expression,
    Parameter,
    Variable,
    call,
    evaluate,
    rewritten,
    with_inputs,
    written_out,
)
from paratope.formula.intervals import Interval
from paratope.formula.operators import Operator
from paratope.formula.tape import Tape, derivative_by

Brackets = tuple[tuple[float, float], ...]

# At a root, the two sides differ by less than this share of what they do across its bracket. At a
# pole or a jump they do not.
AT_A_ROOT = 1e-6
_ITERATIONS = 100
_TOWARD_ZERO = np.array([0.5, 1e-2, 1e-6, 0.0, -1e-6])  # of the least value: a formula's usual edge
_FAR = np.array([4.0, 1e2, 1e6])  # spans of the target


class ImplicitFunction(DefinedFunction):
    """The y for which y = body(operands, y), in the first of the brackets that holds one.

    A bracket holds one if y - body rises through 0 from its first end to its second.
    """

    unknown: str  # the name of y
    brackets: Brackets


def solution_of(unknown: str, body: Expression, arity: int, brackets: Brackets) -> ImplicitFunction:
    function, solver = (
        ImplicitFunction(f"{unknown} = {body} in {brackets}"),
        _RootFinder(body, arity, brackets),
    )
    function.unknown, function.body, function.brackets = unknown, body, brackets
    function.operator = Operator(
        unknown, arity, solver.value, solver.partials, solver.bound, searched="never"
    )
    return function


def solved_for(right: Expression, column: int, unknown: str, measured: np.ndarray) -> Expression:
    """The solution of `unknown = right`, in which the unknown is that column."""
    operands: list[Expression] = []

    def collect(node: Expression) -> Expression | None:
        if isinstance(node, Variable | Parameter) and node not in (*operands, Variable(column)):
            operands.append(node)
        return node if isinstance(node, Parameter) else None

    rewritten(right := written_out(right), collect)
    places = {node: Variable(at) for at, node in enumerate([*operands, Variable(column)])}
    body = rewritten(right, places.get)
    return Call(solution_of(unknown, body, len(operands), brackets_for(measured)), (*operands,))


def solution_in(expression: Expression) -> ImplicitFunction | None:
    """Its solver, if the formula is that of an implicit equation."""
    operator = expression.operator if isinstance(expression, Call) else None
    return operator if isinstance(operator, ImplicitFunction) else None


def as_typed(expression: Expression, names: Sequence[str]) -> tuple[Expression, Sequence[str]]:
    """Of an implicit equation, the right side, with the target as one more column. Any other
    formula stays as it is."""
    if (solution := solution_in(expression)) is None:
        return expression, names
    right = with_inputs(solution.body, [*expression.operands, Variable(len(names))])
    return right, (*names, solution.unknown)


def on_unstable_branch(equation: Expression) -> Expression:
    """The same equation, for which an unstable fixed point comes before a stable one."""
    solution = solution_in(equation)
    assert solution
    brackets = tuple((end, start) for start, end in solution.brackets)
    other = solution_of(solution.unknown, solution.body, len(equation.operands), brackets)
    return Call(other, equation.operands)


def is_mostly_unstable(equation: Expression, inputs: np.ndarray, measured: np.ndarray) -> bool:
    """Whether at most of the measurements, the right side rises faster than the target."""
    right = as_typed(equation, [""] * inputs.shape[1])[0]
    return bool(np.mean(derivative_by(right, [*inputs.T, measured], inputs.shape[1]) > 1) > 0.5)


def has_nearer_solution(
    equation: Expression, inputs: np.ndarray, measured: np.ndarray
) -> np.ndarray:
    """For each row, whether another solution lies nearer to its measurement than the one found."""
    right = as_typed(equation, [""] * inputs.shape[1])[0]
    reach = 0.5 * np.abs(measured - evaluate(equation, inputs))
    below, above = (
        y - evaluate(right, np.column_stack([inputs, y]))
        for y in (measured - reach, measured + reach)
    )
    return (np.sign(below) * np.sign(above) < 0) & (reach > 1e-9 * np.ptp(measured))


def brackets_for(measured: np.ndarray) -> Brackets:
    """Near the measured values first, and there first for a solution that is a stable fixed point:
    a gas's volume, or a magnet's moment, and not the unstable one beside it."""
    low, middle, high = np.quantile(measured, [0, 0.5, 1])
    span = high - low or abs(high) or 1.0
    near = [*np.quantile(measured, np.linspace(0, 1, 5)), low - span / 2, high + span / 2]
    near += [*(min(abs(low), abs(high)) * np.sign(middle) * _TOWARD_ZERO)]
    points = sorted(
        {float(f"{x:.4g}") for x in [*near, *(low - span * _FAR), *(high + span * _FAR)]}
    )
    cells = sorted(pairwise(points), key=lambda cell: abs(cell[0] + cell[1] - 2 * middle))
    inner = [cell for cell in cells if low - span < cell[0] and cell[1] < high + span]
    outer = [cell for cell in cells if cell not in inner]
    return *inner, *(c[::-1] for c in inner), *(way for c in outer for way in (c, c[::-1]))


@dataclass(frozen=True)
class _RootFinder:
    body: Expression
    arity: int
    brackets: Brackets

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return _RootFinder, (self.body, self.arity, self.brackets)  # Its tape is made anew.

    @cached_property
    def _tape(self) -> Tape:
        unknown = Variable(self.arity)
        return Tape(call("-", unknown, self.body), lambda node: node == unknown)

    def value(self, *operands: Any) -> Any:
        columns = np.broadcast_arrays(*operands)
        flat, found = [each.ravel() for each in columns], np.full(columns[0].size, np.nan)
        passed = np.zeros(len(found), int)  # how many of the brackets hold none for each row
        while (rows := np.flatnonzero(np.isnan(found) & (passed < len(self.brackets)))).size:
            own = [each[rows] for each in flat]
            places, rise = self._first_brackets(own, passed[rows])
            passed[rows], has_one = places + 1, places < len(self.brackets)
            ends = np.array(self.brackets)[places[has_one]].T
            roots, excess = self._narrowed([each[has_one] for each in own], *ends)
            found[rows[has_one]] = np.where(abs(excess) <= AT_A_ROOT * rise[has_one], roots, np.nan)
        return found.reshape(columns[0].shape)[()]

    def _first_brackets(
        self, operands: list[np.ndarray], passed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the next bracket that may hold one, and the finite rise across it."""
        places, rise = np.full(len(passed), len(self.brackets)), np.zeros(len(passed))
        excess: dict[float, np.ndarray] = {}
        for place, (start, end) in enumerate(self.brackets):
            for y in {start, end} - excess.keys():
                excess[y] = self._tape.forward([*operands, np.float64(y)])[0]
            holds = (excess[start] <= 0) & (excess[end] >= 0) & (passed <= place) & (place < places)
            first, last = (np.where(np.isinf(excess[y]), 0.0, excess[y]) for y in (start, end))
            places[holds], rise[holds] = place, (last - first)[holds]
            if places.max() <= place:
                break
        return places, rise

    def _narrowed(
        self, operands: list[np.ndarray], start: np.ndarray, end: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """By Newton's method, with bisection wherever that would leave the bracket or crawl."""
        y, step, tape = (start + end) / 2, end - start, self._tape
        least = 1e-18 * np.abs(step)
        for _ in range(_ITERATIONS):
            values = tape.forward([*operands, y])
            excess, newton = values[0], -values[0] / sum(tape.backward(values))
            start, end = np.where(excess < 0, y, start), np.where(excess < 0, end, y)
            is_moving = ~(abs(newton) <= 1e-14 * abs(y) + least) & (abs(step) > 1e-16 * abs(y))
            if not is_moving.any():
                break
            is_inside = (y + newton - start) * (y + newton - end) <= 0
            step = np.where(
                is_inside & (2 * abs(newton) < abs(step)), newton, (start + end) / 2 - y
            )
            step[~is_moving] = 0.0
            y = y + step
        return y, excess

    def partials(self, *known: Any) -> tuple[Any, ...]:
        """By the implicit function theorem. The last of what is `known` is the solution."""
        *others, own = (derivative_by(self.body, known, at) for at in range(len(known)))
        return tuple(each / (1 - own) for each in others)

    def bound(self, _: Any, *operands: Interval) -> Interval:
        return Interval(np.float64(np.nan), np.float64(np.nan))
