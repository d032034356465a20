"""Which constants differ by level: changes that may raise a fit's evidence, the likeliest first."""

import math
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.fit import Fit
from paratope.fitting.level_starts import started
from paratope.fitting.solver import Solver
from paratope.formula.expression import (
    Constant,
    Expression,
    Hole,
    Parameter,
    Variable,
    call,
    nodes,
    value_at,
)
from paratope.formula.holes import filled, sensitivity, sites
from paratope.formula.parameters import parameters_in, unused_names
from paratope.formula.tape import Tape
from paratope.formula.template import Template
from paratope.likelihood.summaries import finite, root_mean_square, row_lengths

MOST_CATEGORIES = 3  # by which `all_varying` is tried, where none is named
_PLAINLY_DISTINCT = 6.0  # Levels that differ by this many standard errors stay apart.
_AGREEING_ERRORS = 3.0
_LEAST_SCORE = 1.0  # standard deviations of the score test
_MOST_OFFERS = 3

# The score of a change, and what makes it.
_Offer = tuple[float, Callable[[], Expression]]


def by_level(
    expression: Expression, keys: Collection[str], column: int, data: Observations
) -> Expression:
    """With these shared constants varying by a category, so far with one value for all levels."""
    template, category = Template(expression), data.categories_by_column[column]
    replacements: dict[str, Parameter] = {}
    for key in keys:
        hole, node = template.owners[key]
        own = column if hole is None else hole.operands.index(Variable(column))
        if isinstance(node, Constant):
            taken = [*parameters_in(hole.body if hole else expression)]
            taken += [each.name for each in replacements.values()]
            node = Parameter(next(unused_names(taken)), (node.value,))
        replacements[key] = node.by_level(own, category)
    return template.replaced(replacements)


def all_varying(
    expression: Expression, keys: Collection[str], column: int, solver: Solver
) -> Expression:
    """With these of its shared constants fitted to each level."""
    known = {each.name for each in Template(expression).varying}
    expression = by_level(expression, keys, column, solver.data)
    new = [each.name for each in Template(expression).varying if each.name not in known]
    return started(expression, new, solver.likelihood.weighed(solver.data)) if new else expression


def with_fewer(fit: Fit) -> Iterator[Expression]:
    """With the best known level's value for all levels of one constant."""
    template, offers = fit.template, []
    for each in template.varying:
        values, span = np.array(each.values), template.spans[each.name]
        errors = row_lengths(fit.covariance.root[span]) + 1e-300
        distinctness = root_mean_square((values - values.mean()) / errors)
        # One level that lies in another minimum may be all that sets the levels apart.
        best = float(values[errors.argmin()])
        agrees = np.mean(np.abs(values - best) < _AGREEING_ERRORS * errors) > 0.5
        is_open = each.may_vary or template.owners[each.name][0]
        if is_open and (agrees or distinctness < _PLAINLY_DISTINCT or fit.is_exact):
            offers.append((distinctness, each.name, best))
    for _, key, value in sorted(offers):
        hole, node = template.owners[key]
        assert isinstance(node, Parameter)
        needs_name = not hole or hole.components or [*nodes(hole.body)].count(node) > 1
        yield template.replaced({key: node.shared(value) if needs_name else Constant(value)})


def with_more(fit: Fit, solver: Solver, operators: Collection[str] = ()) -> Iterator[Expression]:
    """With a level constant for a shared one, where a score test finds one. In
    a hole, a new one may also be joined to any node by one of the `operators`."""
    if fit.is_exact:
        return
    with np.errstate(all="ignore"):
        offers = list(_offers(fit, solver, operators))
    # Several places may do the same, and a constant that is there already comes first.
    unique = {round(math.log(score), 4): (score, make) for score, make in reversed(offers)}
    for _, make in sorted(unique.values(), key=lambda offer: -offer[0])[:_MOST_OFFERS]:
        yield make()


def _offers(fit: Fit, solver: Solver, operators: Collection[str]) -> Iterator[_Offer]:
    template, data = fit.template, solver.data
    predicted, derivatives = template.derivatives(data.inputs)
    scales, residuals = solver.standardised(predicted, fit.freedom)
    for column, category in data.categories_by_column.items():
        own = [derivatives[v.name] * scales for v in template.varying if v.column == column]
        test = _ScoreTest(category.places(data.inputs[:, column]), own, residuals, scales)
        for key in template.labels:
            hole = template.owners[key][0]
            may_vary = column in hole.categories if hole else template.parameters[key].may_vary
            if may_vary and (found := test(derivatives[key])):
                yield found[0], partial(_made_varying, fit.expression, key, column, data, found[1])
        for hole, *others in sites(fit.expression).values():
            if not (others or hole.components) and column in hole.categories:
                yield from _insertions(fit.expression, hole, column, data, test, operators)


def _made_varying(
    expression: Expression, key: str, column: int, data: Observations, steps: np.ndarray
) -> Expression:
    known = {each.name for each in Template(expression).varying}
    template = Template(by_level(expression, [key], column, data))
    (new,) = (each.name for each in template.varying if each.name not in known)
    values = template.values
    values[template.spans[new]] += steps
    return template.with_values(values.clip(*template.bounds)).expression


def _insertions(
    expression: Expression,
    hole: Hole,
    column: int,
    data: Observations,
    test: "_ScoreTest",
    operators: Collection[str],
) -> Iterator[_Offer]:
    """A new level constant in place of an exact number, or as a factor or a term beside a node."""
    tape = Tape(hole.body, lambda node: node is hole.body or not hole.is_provisional)
    values = tape.forward([value_at(each, data.inputs.T) for each in hole.operands])
    outer = sensitivity(expression, hole.name, data.inputs)
    blank = Parameter(next(unused_names(parameters_in(hole.body)))).by_level(
        hole.operands.index(Variable(column)), data.categories_by_column[column]
    )

    def made(place: int, operator: str | None, start: np.ndarray) -> Expression:
        new: Expression = blank.with_values(start)
        new = call(operator, new, tape.nodes[place]) if operator else new
        return filled(expression, hole.name, tape.with_node(place, new), hole.is_provisional)

    for place, inner in zip(tape.active, tape.backward(values), strict=True):
        node, ways = tape.nodes[place], list[tuple[str | None, float, Any]]()
        if not isinstance(node, Constant):
            ways = [
                way for way in (("*", 1.0, values[place]), ("+", 0.0, 1.0)) if way[0] in operators
            ]
        elif not node.fitted:
            ways = [(None, node.value, 1.0)]
        for operator, neutral, derivative in ways:
            if found := test(outer * inner * derivative):
                yield found[0], partial(made, place, operator, neutral + found[1])


class _ScoreTest:
    """Whether each level's residuals follow a derivative, beyond those of the constants it has."""

    def __init__(
        self, index: np.ndarray, known: list[np.ndarray], residuals: np.ndarray, scales: np.ndarray
    ) -> None:
        self._index, self._scales, self._basis = index, scales, list[np.ndarray]()
        for column in known:
            rest = self._rest(finite(column))
            self._basis.append(rest / np.sqrt(np.bincount(index, rest**2) + 1e-300)[index])
        self._residuals = self._rest(residuals)

    def _rest(self, values: np.ndarray) -> np.ndarray:
        for each in self._basis:
            values = values - each * np.bincount(self._index, each * values)[self._index]
        return values

    def __call__(self, derivative: Any) -> tuple[float, np.ndarray] | None:
        """By how many standard deviations they do, and a cautious step for each level."""
        column = finite(derivative * self._scales)
        rest, whole = self._rest(column), np.bincount(self._index, column**2)
        gradients, weights = (np.bincount(self._index, rest * v) for v in (self._residuals, rest))
        if (usable := weights > 1e-8 * whole).sum() < 2:
            return None
        # What all levels would do alike is no reason to tell them apart.
        common = gradients[usable].sum() / weights[usable].sum()
        gradients = np.where(usable, gradients - weights * common, 0.0)
        count, squares = usable.sum() - 1, np.sum(gradients[usable] ** 2 / weights[usable])
        score = (squares - count) / math.sqrt(2 * count)
        return (score, gradients / (weights + whole.mean() / 10)) if score > _LEAST_SCORE else None
