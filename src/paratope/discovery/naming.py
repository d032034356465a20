"""Giving a formula the name and the constants of a law that has the very same curves."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.pool import Pool
from paratope.fitting.descent import EXACT, FINE
from paratope.fitting.digits import with_exact_numbers
from paratope.fitting.fit import Fit
from paratope.fitting.law_starts import LawScan
from paratope.fitting.solver import Solver
from paratope.formula.components import Components, label_of
from paratope.formula.expression import (
    Expression,
    Hole,
    Parameter,
    Variable,
    columns,
    evaluate,
    size,
)
from paratope.formula.holes import filled_with_laws, holes
from paratope.formula.named_law import NamedLaw
from paratope.formula.names import split_unit
from paratope.formula.parameters import level_constants
from paratope.formula.template import Template
from paratope.laws.kinds import Extents
from paratope.likelihood.base import Likelihood

_ROWS, _STEPS = 192, 40
_NUDGE = 1e-3  # of each constant, so that none is a round number by chance
_SAME = 1e-12  # of the sum of squares
_AS_GOOD = 1.1  # times a formula's error: a law that could be the same has no more
_CANDIDATES = 6
_LONGER = 4  # nodes that a law's spelling may have beyond an exact formula's


def named(fit: Fit, pool: Pool, twins: Sequence[NamedLaw]) -> Fit:
    """With a law in each hole whose bred formula equals one; and then under the name of any of the
    `twins` that is the same law. Its score stays."""
    for name in holes(fit.expression):
        hole = holes(fit.expression)[name]
        if not hole.components and columns(hole.body):
            fit = _first_equal(fit, name, _near_laws(fit, name, pool), pool)
        if components := holes(fit.expression)[name].components:
            same = (law for law in twins if law.same_as == label_of(components))
            fit = _first_equal(fit, name, (((law,), components) for law in same), pool)
    return fit


def twins_for(data: Observations, laws: Iterable[NamedLaw]) -> list[NamedLaw]:
    """The laws whose field has columns of these names, the likeliest first."""
    names = [split_unit(name)[0].casefold() for name in (*data.names, data.target_name)]
    words = {word for name in names for word in re.findall(r"[^\W_]+", name)}
    words |= {re.sub(r"[\W_]", "", name) for name in names}
    matches = {law: len(words & {*law.words}) for law in laws}
    return sorted((law for law in matches if matches[law]), key=lambda law: -matches[law])


_Option = tuple[Sequence[NamedLaw], Components]  # some laws, and others whose arguments they take


def _near_laws(fit: Fit, name: str, pool: Pool) -> Iterator[_Option]:
    """A formula that has no constant to measure is given only an everyday name."""
    for other in pool.best_laws(_CANDIDATES):
        components = holes(other.expression)[name].components
        laws = [each.law for each in components]
        is_near = laws and (other.error <= _AS_GOOD * fit.error or other.is_exact)
        if is_near and (fit.template.parameters or laws[-1].use == "common"):
            yield laws, components


def _first_equal(fit: Fit, name: str, options: Iterable[_Option], pool: Pool) -> Fit:
    hole, scorer = holes(fit.expression)[name], pool.scorer
    for laws, like in options:
        curves = _curves_of(hole, scorer.data)
        arguments = tuple(map(_without_origin, like[-1].arguments))
        found = curves and _fitted_to(curves, Extents(curves).sum_of(laws, arguments), hole)
        if not found or len(Template(found).values) > len(Template(hole.body).values):
            continue
        if fit.is_exact and size(found.body) > size(hole.body) + _LONGER:
            continue
        start = filled_with_laws(fit.expression, name, found.components)
        if not holes(pool.finisher.tidy(start))[name].components:
            continue
        refitted = scorer.solver.minimise(start, FINE)
        law = refitted and scorer.as_it_stands(pool.finisher.rounded(refitted))
        if law and law.score.violations <= fit.score.violations and law.is_exact == fit.is_exact:
            return replace(law, score=fit.score, proposer=fit.proposer)
    return fit


def _without_origin(argument: Expression) -> Expression:
    used = columns(argument)
    return Variable(min(used)) if len(used) == 1 else argument


def _curves_of(hole: Hole, data: Observations) -> Observations | None:
    """Its body's values by its operands, under constants that are a little off their own."""
    inputs = np.column_stack([evaluate(each, data.inputs) for each in hole.operands])
    template = Template(hole.body)
    nudges = _NUDGE * np.random.default_rng(0).uniform(-1, 1, len(template.values))
    values = template.with_values(template.values * (1 + nudges)).evaluate(inputs)
    if not np.isfinite(values).all():
        return None
    curves = Observations(inputs, values)
    return curves if level_constants(hole.body) else curves.first(_ROWS)


def _fitted_to(curves: Observations, components: Components, like: Hole) -> Hole | None:
    """A hole of its own with these laws, if they give the curves exactly. It has exact numbers
    where the curves have, and constants that vary by level only where they must."""
    scan = LawScan(components, curves).descend(_STEPS)
    if not np.isfinite(scan.cost):
        return None
    for each in level_constants(like.body)[:1]:
        scan = scan.by_level(each.category_column, each.levels).descend(_STEPS)
    if not scan.cost < _SAME:
        return None
    own = Hole("f", tuple(map(Variable, range(len(like.operands)))))
    template = Template(filled_with_laws(own, own.name, scan.components))
    alike = (v for v in template.varying if np.ptp(v.values) <= 1e-6 * abs(v.value))
    expression = template.replaced({v.name: _shared(template, v.name) for v in alike})
    solver = Solver(curves, Likelihood(), rounding=Likelihood().rounding(curves))
    if not ((fit := solver.fit(expression, EXACT)) and fit.is_exact):
        return None
    return holes(with_exact_numbers(fit, fit.template.labels, len(curves.target))[0])[own.name]


def _shared(template: Template, key: str) -> Expression:
    node = template.owners[key][1]
    assert isinstance(node, Parameter)
    return node.shared()
