"""What stands in the holes before anything is bred: constants, polynomials, or saved formulas."""

import math
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations_with_replacement

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.pool import Pool, Proposal
from paratope.errors import InputError
from paratope.fitting.descent import FINE
from paratope.fitting.fit import Fit
from paratope.fitting.typed_law_starts import start_for
from paratope.formula.expression import (
    UNBOUNDED,
    Constant,
    Expression,
    Variable,
    call,
    evaluate,
)
from paratope.formula.holes import filled, fillings_in, in_terms_of, sites
from paratope.formula.parameters import as_numbers, parameters_in, with_parameters
from paratope.formula.template import Template
from paratope.problem.problem import Problem

_RETREATS = (1.0, 0.9, 1.1, 0.5, 2.0, 0.1, 10.0, 1e-3, 1e3, -1.0, 1e-9, 1e9)
_MOST_TERMS, _HIGHEST_DEGREE = 36, 9
_ROWS_FOR_A_TERM = 4
_WIDE = 30.0  # A positive argument that spans a larger factor is taken in the logarithm.


def first_filling(problem: Problem) -> Expression:
    """The form with a constant in each hole, and with a value in every row."""
    data, form, likelihood = problem.data, problem.form, problem.likelihood
    table = likelihood.weighed(data.sample(4096))
    if problem.is_lone_hole:
        level = np.average(table.target, weights=table.weights)
        level = data.target.mean() if likelihood.is_positive else level
        level = np.clip(level, *(problem.shapes.limits if problem.shapes else UNBOUNDED))
        return Template(form).with_values(np.array([level])).expression
    typical = Template(with_parameters(form, (v.shared() for v in parameters_in(form).values())))
    start = _defined(typical, start_for(typical, problem.components, table, {}), data)
    by_key, template = dict(zip(typical.labels, start.tolist(), strict=True)), Template(form)
    values = np.array([by_key[key] for key in template.labels])
    for each in template.varying:  # Values that start all alike would be held so.
        spread = 1 + 0.1 * np.linspace(-1, 1, len(each.values))
        values = np.append(values, (by_key[each.name] or 1.0) * spread)
    return template.with_values(values.clip(*template.bounds)).expression


def _defined(template: Template, values: np.ndarray, data: Observations) -> np.ndarray:
    """These constants, or others for the holes or for all, at which every row has a value."""
    is_hole = np.array([template.owners[key][0] is not None for key in template.labels])
    for base in (values, np.ones(len(values))):
        for factor in _RETREATS:
            for start in (np.where(is_hole, factor * base, base), factor * base):
                start = start.clip(*template.bounds)
                if np.isfinite(template.with_values(start).evaluate(data.inputs)).all():
                    return start
    undefined = ~np.isfinite(template.with_values(values).evaluate(data.inputs))
    raise InputError(f"The template has no value where {data.in_words(undefined.argmax())}.")


def reopened(form: Expression, formula: Expression) -> Expression | None:
    """A closed formula as a filling of this form, if it is one."""
    if (pairs := fillings_in(form, formula)) is None:
        return None
    saved = parameters_in(formula)
    own = (
        replace(saved[name], bounds=each.bounds, may_vary=each.may_vary)
        for name, each in parameters_in(form).items()
        if name in saved
    )
    expression = with_parameters(form, own)
    for name, (site, *_) in sites(expression).items():
        filling = next(filling for hole, filling in pairs if hole.name == name)
        if (body := in_terms_of(filling, site.operands)) is None:
            return None
        expression = filled(expression, name, as_numbers(body, keeps_levels=True))
    return expression


def polynomial_fit(start: Expression, pool: Pool) -> Fit | None:
    """With a polynomial in each hole. That settles the known part's constants, and tells the holes
    apart, before any of them has a formula."""
    data, found = pool.scorer.data, sites(start)
    most = min(_MOST_TERMS, len(data.target) // (_ROWS_FOR_A_TERM * len(found)))
    for name, places in found.items():
        columns = zip(*(site.quantities for site in places), strict=True)
        values = [np.concatenate([evaluate(each, data.inputs) for each in own]) for own in columns]
        scaled = [_scaled(at, own) for at, own in enumerate(values) if np.ptp(own) > 0]
        body = places[0].body  # Each starts as the constant that fills its hole.
        for degree in range(1, _HIGHEST_DEGREE + 1):
            if math.comb(len(scaled) + degree, degree) > most:
                break
            for factors in combinations_with_replacement(scaled, degree):
                powers = (_power(each, factors.count(each)) for each in dict.fromkeys(factors))
                body = call("+", body, reduce(partial(call, "*"), powers, _NO_WEIGHT))
        start = filled(start, name, body, is_provisional=True)
    fitted = pool.scorer.solver.minimise(start, FINE)
    return pool.finish(Proposal(fitted, "polynomial"), grows=True) if fitted else None


_NO_WEIGHT: Expression = Constant(0.0)


def _power(base: Expression, exponent: int) -> Expression:
    return base if exponent == 1 else call("**", base, Constant(float(exponent), fitted=False))


def _scaled(column: int, values: np.ndarray) -> Expression:
    """To the range from -1 to 1."""
    argument: Expression = Variable(column)
    if 0 < _WIDE * values.min() < values.max():
        argument, values = call("log", argument), np.log(values)
    middle, reach = (values.min() + values.max()) / 2, np.ptp(values) / 2
    return call("/", call("-", argument, Constant(middle, False)), Constant(reach, False))
