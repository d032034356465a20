"""Which constants differ by level: changes that may raise a fit's evidence, the likeliest first."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from paratope.formula.expression import Constant, Expression, call
from paratope.formula.levels import (
    LevelConstant,
    labels_in,
    level_constants,
    with_levels,
    with_named,
)
from paratope.formula.tape import Tape
from paratope.formula.template import Template
from paratope.guided.joint_fit import JointFit, JointFitter
from paratope.guided.separate_fits import started

_PLAINLY_DISTINCT = 0.97  # Levels that differ by some six standard errors stay apart.
_AGREEING_ERRORS = 3.0
_LEAST_SCORE = 1.0  # standard deviations of the score test
_MOST_OFFERS = 3


class Freedom(NamedTuple):
    """Where level constants may stand."""

    constants: Callable[[str], Collection[int]]  # the categories that one may vary by
    nodes: Mapping[int, Collection[int]]  # likewise for a new one, by the place on the tape
    operators: Collection[str] = ()  # that may join a new one to its node


def all_varying(
    expression: Expression, column: int, labels: Collection[str], fitter: JointFitter
) -> Expression:
    """With these of its shared constants fitted to each level."""
    category, template = fitter.data.categories_by_column[column], Template(expression)
    constants = [
        LevelConstant(label, column, category, np.full(len(category.levels), value))
        for label, value in zip(template.labels, template.values, strict=True)
        if label in labels
    ]
    if not constants:
        return expression
    table = fitter.noise.weighed(fitter.data)
    return started(with_levels(expression, constants), [c.label for c in constants], table)


def with_fewer(fit: JointFit, fitter: JointFitter, fixed: Collection[str]) -> Iterator[Expression]:
    """With the best known level's value for all levels of a constant that is not `fixed`."""
    shares, start = fit.distinctness, len(Template(fit.expression).labels)
    typical: dict[str, float] = {}
    for each in level_constants(fit.expression):
        values = each.values[fitter.levels[each.column].present]
        errors = np.linalg.norm(fit.spread[start : (start := start + len(values))], axis=1)
        # One level that lies in another minimum may be all that sets the levels apart.
        best = float(values[errors.argmin()])
        agrees = np.mean(np.abs(values - best) < _AGREEING_ERRORS * errors) > 0.5
        if agrees or shares[each.label] < _PLAINLY_DISTINCT or fit.is_exact:
            typical[each.label] = best
    for label in sorted(typical.keys() - {*fixed}, key=lambda label: (shares[label], label)):
        yield with_named(fit.expression, {label: Constant(typical[label], name=label)})


def with_more(fit: JointFit, fitter: JointFitter, freedom: Freedom) -> Iterator[Expression]:
    """With a level constant for a shared one, or beside a node, where a score test finds one."""
    if fit.is_exact:
        return
    with np.errstate(all="ignore"):
        offers = list(_offers(fit, fitter, freedom))
    # Several places may do the same, and a constant that is there already comes first.
    unique = {round(math.log(score), 4): (score, each) for score, each in reversed(offers)}
    for _, insertion in sorted(unique.values(), key=lambda offer: -offer[0])[:_MOST_OFFERS]:
        yield insertion.made()


def _offers(
    fit: JointFit, fitter: JointFitter, freedom: Freedom
) -> Iterator[tuple[float, "_Insertion"]]:
    expression, inputs = fit.expression, fitter.data.inputs
    tape, varying, template = Tape(expression), level_constants(expression), Template(expression)
    values = tape.forward(inputs, {each.label: each.at(inputs[:, each.column]) for each in varying})
    by_node = tape.backward(values, everywhere=True)
    by_constant, (_, scales, gaps) = tape.by_constant(by_node), fitter.step(values[0], fit.freedom)
    taken = labels_in(expression)
    fresh = next(f"#{n}" for n in range(len(taken) + 1) if f"#{n}" not in taken)
    for column, category in fitter.data.categories_by_column.items():
        own = [by_constant[each.label] * scales for each in varying if each.column == column]
        test = _ScoreTest(fitter.levels[column].of_row, own, gaps)
        sites: list[tuple[str, int | None, str | None, float, np.ndarray]] = [
            (label, None, None, value, by_constant[label])
            for label, value in zip(template.labels, template.values, strict=True)
            if column in freedom.constants(label)
        ]
        for place in (at for at, allowed in freedom.nodes.items() if column in allowed):
            if isinstance(node := tape.nodes[place], Constant):
                sites += [(fresh, place, None, node.value, by_node[place])] * (not node.fitted)
                continue
            ways = ("*", 1.0, by_node[place] * values[place]), ("+", 0.0, by_node[place])
            sites += [(fresh, place, *way) for way in ways if way[0] in freedom.operators]
        for label, at, operator, value, slopes in sites:
            score, steps = test(slopes * scales)
            if score > _LEAST_SCORE:
                start = np.full(len(category.levels), value)
                start[fitter.levels[column].present] += steps
                constant = LevelConstant(label, column, category, start)
                yield score, _Insertion(tape, constant, at, operator)


class _Insertion(NamedTuple):
    tape: Tape
    constant: LevelConstant
    place: int | None  # None for the places of the shared constant of the same name
    operator: str | None  # None if it replaces the node

    def made(self) -> Expression:
        node = self.constant.node
        if self.place is None:
            return with_levels(self.tape.nodes[0], [self.constant])
        old = self.tape.nodes[self.place]
        return self.tape.with_node(
            self.place, call(self.operator, node, old) if self.operator else node
        )


class _ScoreTest:
    """Whether each level's residuals follow a slope, beyond those of the constants that it has."""

    def __init__(self, index: np.ndarray, known: list[np.ndarray], gaps: np.ndarray) -> None:
        self._index, self._basis = index, list[np.ndarray]()
        for slopes in known:
            rest = self._rest(slopes)
            self._basis.append(rest / np.sqrt(np.bincount(index, rest**2) + 1e-300)[index])
        self._gaps = self._rest(gaps)

    def _rest(self, values: np.ndarray) -> np.ndarray:
        for each in self._basis:
            values = values - each * np.bincount(self._index, each * values)[self._index]
        return values

    def __call__(self, slopes: np.ndarray) -> tuple[float, np.ndarray]:
        """By how many standard deviations they do, and a cautious step for each level."""
        slopes = np.where(np.isfinite(slopes), slopes, 0.0)
        rest, whole = self._rest(slopes), np.bincount(self._index, slopes**2)
        pulls, weights = (np.bincount(self._index, rest * each) for each in (self._gaps, rest))
        if (usable := weights > 1e-8 * whole).sum() < 2:
            return 0.0, pulls
        # What all levels would do alike is no reason to tell them apart.
        pulls = (pulls - weights * pulls[usable].sum() / weights[usable].sum()) * usable
        count, squares = usable.sum() - 1, np.sum(pulls[usable] ** 2 / weights[usable])
        return (squares - count) / math.sqrt(2 * count), pulls / (weights + whole.mean() / 10)
