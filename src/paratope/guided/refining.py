"""Small changes to a fitted formula, each kept if it shortens the description."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from paratope.choice.exact_numbers import Estimate, snap
from paratope.choice.neighbours import neighbours
from paratope.formula import expression as tree
from paratope.formula.expression import Call, Constant, Expression
from paratope.formula.holes import as_site, refilled, sites
from paratope.formula.levels import is_lookup, label_of, labels_in, level_constants, with_named
from paratope.formula.numbers import MINUS_ONE, ONE, ZERO
from paratope.formula.tape import Tape
from paratope.formula.template import Template
from paratope.guided.fillings import filled, form_of, in_terms_of, is_bred, tidied, untied
from paratope.guided.joint_fit import AS_IT_STANDS, FINE, JointFitter
from paratope.guided.scoring import GuidedScorer, Scored
from paratope.guided.standard_curves import Match, as_curve
from paratope.guided.varying import Freedom, with_fewer, with_more

_NEUTRAL = {"+": ZERO, "-": ZERO, "*": ONE, "/": ONE, "**": ONE}
_MOST_CHANGES = 12
_WEAK, _MOST_DROPS = 3.0, 3  # Within so many standard errors, so many plain numbers are tried.
_ROUNDING_SHARES = (0.1, 0.01, 1e-3, 1e-5, 1e-7)  # of a standard error
_NATS_FOR_ROUNDING = 0.1  # for each value


class Refiner:
    def __init__(self, scorer: GuidedScorer, is_late: Callable[[], bool]) -> None:
        self._scorer, self._job, self._is_late = scorer, scorer.job, is_late
        self._unpooled = JointFitter(scorer.data, scorer.noise, scorer.fitter.least, pools=False)
        shapes = self._job.shapes
        low = scorer.data.inputs.min(axis=0)
        low = np.minimum(low, shapes.low) if shapes else low
        self._positive = np.flatnonzero(low >= 0).tolist()

    def tidied(self, expression: Expression) -> Expression:
        return tidied(expression, self._positive, self._job.task.settings.operators)

    def plain(self, expression: Expression) -> Expression:
        """Without the exact numbers that a standard curve has kept for the sake of its form."""
        for hole, curve in _curves(expression).items():
            if tree.size(curve.argument) > 1 or not all(n.fitted for n in curve.constants.values()):
                bare = refilled(expression, hole, lambda old, _: _without_neutral_numbers(old))
                tidy = self.tidied(bare)
                # Constants that tidying works out anew would have all their digits again.
                keeps_numbers = {*map(abs, tree.constants(tidy))} <= {
                    *map(abs, tree.constants(bare))
                }
                expression = min(tidy, bare, key=tree.size) if keeps_numbers else bare
        return expression

    def neighbours(self, expression: Expression, hole: str) -> Iterator[Expression]:
        """Those that the plain choice would try, with the level constants as inputs."""
        filling, *arguments = sites(expression)[hole][0].operands
        further = [each.node for each in level_constants(filling)]
        body = in_terms_of(filling, inputs := [*arguments, *further])
        if not (body and inputs):
            return
        table = np.column_stack([tree.evaluate(each, self._scorer.data.inputs) for each in inputs])
        table[:, len(arguments) :] *= 0  # Only a positive input is given a free power.
        for each in neighbours(body, table, self._scorer.dimensions(hole, len(inputs))):
            yield self.tidied(filled(expression, hole, each, further))

    def refined(self, best: Scored, grows: bool = True) -> Scored:
        """If it `grows`, further constants may come to vary by level."""
        tried = {form_of(best.expression)}
        for _ in range(_MOST_CHANGES):
            better = self._first_better(self._changes(best, grows), best, tried)
            if better is None:
                break
            best = better
        return best

    def _first_better(
        self, changes: Iterable[Expression], best: Scored, tried: set[Expression]
    ) -> Scored | None:
        for change in changes:
            if self._is_late():
                break
            if (form := form_of(change)) not in tried:
                tried.add(form)
                fit = self._scorer.fitter(change)
                # No change to the form saves as much as this, unless it mends a fault.
                if fit and (fit.nats < best.fit.nats + 40 or best.length > best.nats + 40):
                    scored = self._scorer.score(fit)
                    if scored.length < best.length:
                        return scored
        return None

    def _changes(self, best: Scored, grows: bool) -> Iterator[Expression]:
        expression = best.expression
        if best.is_whole:
            yield from map(self.tidied, self._without_redundancy(expression))
        yield from with_fewer(best.fit, self._scorer.fitter, self._job.form.by_level)
        if grows and self._scorer.fitter.levels:
            for change in with_more(best.fit, self._scorer.fitter, self._freedom(expression)):
                yield self._absorbed(change)
        if best.is_whole:
            is_curve = bool(_curves(expression))
            for change in chain(self._snapped(best), self._with_plain_numbers(best)):
                yield from [change] * is_curve + [self.tidied(change)]
            for hole in sites(expression):  # The first has constants for its exact numbers.
                yield from islice(self.neighbours(expression, hole), 1)

    def _absorbed(self, expression: Expression) -> Expression:
        """A new level constant takes in the constants beside it, unless some are tied."""
        labels = [label for label in map(label_of, tree.nodes(expression)) if is_bred(label)]
        for hole in sites(expression) if len(labels) == len(set(labels)) else ():
            expression = expression if hole in _curves(expression) else untied(expression, hole)
        return expression

    def _freedom(self, expression: Expression) -> Freedom:
        tape, holes = Tape(expression), sites(expression)
        owners, nodes = dict[str, str](), dict[int, tuple[int, ...]]()
        for place, node in enumerate(tape.nodes):
            if site := as_site(node):
                own = labels_in(site.operands[0])
                owners |= {label: site.operator for label in own if not label.isidentifier()}
                if len(holes[site.operator]) == 1:
                    allowed = self._job.categories_of(site.operator)
                    is_stand_in = any(label.startswith("~") for label in own)
                    nodes |= dict.fromkeys(
                        tape.below(place, 0)[: 1 if is_stand_in else None], allowed
                    )
        operators = self._job.task.settings.operators
        return Freedom(
            lambda label: self._job.categories_of(owners.get(label, label)), nodes, operators
        )

    def _without_redundancy(self, expression: Expression) -> Iterator[Expression]:
        """In a*x*b[batch], or in the user's a*f(x), a constant of the filling can be 1 or 0."""
        if (fit := self._unpooled(expression, AS_IT_STANDS)) is None:
            return
        template = Template(expression)
        spare = zip(template.labels, template.values, fit.determined, strict=False)
        for label, value in [(n, v) for n, v, is_set in spare if is_bred(n) and not is_set][:3]:
            for number in (ZERO, ONE if value > 0 else MINUS_ONE):
                if moved := self._pinned(expression, label, value, number):
                    yield moved

    def _pinned(
        self, expression: Expression, label: str, value: float, number: Constant
    ) -> Expression | None:
        """The others follow in a few strides, since the constant may have far to go."""
        strides = math.ceil(min(abs(math.log(abs(value) or 1.0)), 12) / 2) if number.value else 1
        between = value * (1 / abs(value or 1.0)) ** (np.arange(1, strides) / max(strides, 1))
        start = expression
        for stop in (*(Constant(float(each), fitted=False) for each in between), number):
            if (fit := self._unpooled(with_named(start, {label: stop}))) is None:
                return None
            moved = {label_of(node): node for node in tree.nodes(fit.expression) if label_of(node)}
            start = with_named(expression, moved)
        return with_named(start, {label: number})

    def _snapped(self, best: Scored) -> Iterator[Expression]:
        """With all the numbers that could be exact, and then with one at a time."""
        template = Template(best.expression)
        rows = [template.labels.index(label) for label in template.places]
        spread, is_set = best.fit.spread[rows], best.fit.determined[rows]
        # A constant that others stand in for has no error to go by.
        kept = [
            label
            for label, known in zip(template.places, is_set, strict=True)
            if not (known and is_bred(label))
        ]

        def allows(expression: Expression) -> bool:
            return set(kept) <= set(Template(expression).places)

        snapped = snap(best.expression, Estimate(template.values[rows], spread @ spread.T), allows)
        # One of a constant's places may have been made exact before another.
        pairs = zip(tree.nodes(best.expression), tree.nodes(snapped), strict=True)
        exact = {label_of(old): new for old, new in pairs if label_of(old) and not label_of(new)}
        yield with_named(snapped, exact)
        for label, number in islice(exact.items(), _MOST_DROPS * (len(exact) > 1)):
            yield with_named(best.expression, {label: number})

    def _with_plain_numbers(self, best: Scored) -> Iterator[Expression]:
        """With 0 for a constant that the rows cannot tell from it. In a law, ±1 is as likely."""
        template, gaps = Template(best.expression), {}
        errors = np.linalg.norm(best.fit.spread[: len(template.labels)], axis=1) + 1e-300
        is_law = self._job.has_template or bool(_curves(best.expression))
        for label, value, error in zip(template.labels, template.values, errors, strict=True):
            numbers = (ZERO, ONE if value > 0 else MINUS_ONE)[: 1 + is_law]
            for number in numbers if is_bred(label) else ():
                gap = abs(value - number.value) / error
                if gap < _WEAK or (best.faults and number is ZERO):
                    gaps[label, number] = gap
        for label, number in sorted(gaps, key=gaps.__getitem__)[:_MOST_DROPS]:
            yield with_named(best.expression, {label: number})

    def finished(self, expression: Expression) -> Scored | None:
        """Fitted finely, and with each value cut to the digits that the rows support."""
        if (fit := self._scorer.fitter(expression, FINE)) is None:
            return None
        data, noise, least = self._scorer.data, self._scorer.noise, self._scorer.fitter.least

        def misfit(predicted: np.ndarray) -> float:
            with np.errstate(all="ignore"):
                return noise.nats(noise.residuals(data, predicted), least) / noise.rows_per_draw

        allowed = misfit(fit.predicted) + _NATS_FOR_ROUNDING * len(fit.spread) ** 0.5
        errors = np.linalg.norm(fit.spread, axis=1)
        # A constant that others stand in for has no error to go by, and then its size serves.
        sizes = np.abs(Template(fit.expression).values)
        is_known = fit.determined[: len(sizes)] & (errors[: len(sizes)] < sizes)
        errors[: len(sizes)] = np.where(is_known, errors[: len(sizes)], sizes)
        for share in _ROUNDING_SHARES:
            short = self._rounded(fit.expression, share * errors)
            if misfit(predicted := tree.evaluate(short, data.inputs)) <= allowed:
                return self._scorer.score(replace(fit, expression=short, predicted=predicted))
        return self._scorer.score(fit)

    def _rounded(self, expression: Expression, room: np.ndarray) -> Expression:
        template, named = Template(expression), dict[str, Expression]()
        for label, value, own in zip(template.labels, template.values, room, strict=False):
            named[label] = Constant(_within(value, own), name=label)
        at = len(template.labels)
        for each in level_constants(expression):
            count = len(self._scorer.fitter.levels[each.column].present)
            own, at = float(room[at : at + count].min()), at + count
            values = np.array([_within(value, own) for value in each.values.tolist()])
            named[each.label] = replace(each, values=values).node
        return with_named(expression, named)


def _curves(expression: Expression) -> dict[str, Match]:
    """By the name of each hole that a standard curve fills."""
    found = {hole: as_curve(at[0].operands[0]) for hole, at in sites(expression).items()}
    return {hole: curve for hole, curve in found.items() if curve}


def _without_neutral_numbers(node: Expression) -> Expression:
    if not isinstance(node, Call) or is_lookup(node.operator):
        return node
    operands = tuple(map(_without_neutral_numbers, node.operands))
    if node.operator in ("+", "*") and operands[0] == _NEUTRAL[node.operator]:
        return operands[1]
    is_neutral = operands[-1] == _NEUTRAL.get(node.operator)
    return operands[0] if is_neutral else Call(node.operator, operands)


def _within(value: float, room: float) -> float:
    """At the coarsest decimal place that moves it by no more than `room`."""
    if not (value and 1e-15 * abs(value) < room < math.inf):
        return float(value)
    return round(float(value), -math.floor(math.log10(min(2 * room, abs(value) / 10))))
