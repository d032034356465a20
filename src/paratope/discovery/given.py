"""A form with no holes: only its constants are to be found, and which of them vary by level."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.fitting.descent import AS_IT_STANDS, EXACT
from paratope.fitting.fit import Fit
from paratope.fitting.level_changes import MOST_CATEGORIES, all_varying, with_fewer, with_more
from paratope.fitting.minimax import minimax, rounded_within_tolerance
from paratope.fitting.samples import comparison_sample, extended, relevelled
from paratope.fitting.solver import Solver
from paratope.fitting.typed_law_starts import start_for
from paratope.formula.components import Components, with_replaced
from paratope.formula.expression import Expression, interval_at, rewritten
from paratope.formula.implicit import is_mostly_unstable, on_unstable_branch, solution_in
from paratope.formula.intervals import Interval
from paratope.formula.parameters import parameters_in, with_parameters
from paratope.formula.template import Template
from paratope.laws.catalogue import spellings
from paratope.likelihood.base import Likelihood
from paratope.problem.problem import Problem


def fit_constants(problem: Problem, start: Mapping[str, float]) -> tuple[Fit, Likelihood]:
    """To the last digit, from the starting values of any of them."""
    found, data = [_fitted(problem, start)], problem.data
    equation = found[0][0].expression
    if solution_in(equation) and is_mostly_unstable(equation, data.inputs, data.target):
        found.append(_fitted(replace(problem, known=on_unstable_branch(problem.form)), start))
    return min(found, key=lambda each: each[0].error)


def _fitted(problem: Problem, start: Mapping[str, float]) -> tuple[Fit, Likelihood]:
    data, likelihood, form = problem.data, problem.likelihood, problem.form
    if data.categories:
        formula = extended(_with_levels(problem, start), data, likelihood)
    else:
        formula = _started(
            Template(form), Solver(data, likelihood), start, problem.components
        ).expression
    solver = Solver(data, likelihood)
    if (fit := solver.fit(formula, EXACT)) is None:
        raise _no_value(Template(formula), solver)
    if likelihood.is_learned:
        sample = _shuffled_sample(data)
        on_sample = relevelled(fit.expression, sample.categories_by_column)
        solver = Solver(data, Solver(sample, likelihood).learned(on_sample))
        if solver.likelihood.is_least_squares:  # For any other, only its errors have changed.
            fit = solver.fit(fit.expression, EXACT) or fit
    if likelihood.has_tolerance:
        closest = rounded_within_tolerance(minimax(fit.expression, solver), solver)
        fit = solver.fit(closest, AS_IT_STANDS) or fit
    return _with_laws(fit, problem.components, solver), solver.likelihood


def _with_laws(fit: Fit, components: Components, solver: Solver) -> Fit:
    """Each in a spelling that never divides by 0 in the rows, so that every export has a value."""
    expression, inputs, found = fit.expression, solver.data.inputs, []
    ranges = [*map(Interval, inputs.min(axis=0), inputs.max(axis=0))]
    for each in with_replaced(components, parameters_in(expression)):
        others = (replace(each, law=law) for law in spellings() if law.name == each.law.name)
        options = [each, *others] if each.law in spellings() else [each]
        defined = (one for one in options if not np.isnan(interval_at(one.expression, ranges).low))
        found.append(next(defined, each))
        expression = rewritten(expression, {each.expression: found[-1].expression}.get)
    if expression != fit.expression:
        fit = solver.fit(expression, AS_IT_STANDS) or fit
    return replace(fit, components=tuple(found))


def _shuffled_sample(data: Observations) -> Observations:
    return comparison_sample(data.take(np.random.default_rng(0).permutation(len(data.target))))


def _started(
    template: Template, solver: Solver, start: Mapping[str, float], laws: Components
) -> Template:
    """With good values of its constants, which must all be shared."""
    data, likelihood = solver.data, solver.likelihood
    if not template.labels:
        return template
    if len(start) == len(template.labels) and not likelihood.is_least_squares:
        given = template.with_values(np.array([start[key] for key in template.labels], float))
        if np.isfinite(solver.residuals(given.expression)).all():
            return given
    started = template.with_values(start_for(template, laws, likelihood.weighed(data), start))
    if likelihood.is_least_squares or np.isfinite(solver.residuals(started.expression)).all():
        return started
    # Such a loss may have no value there, as where a mean count is below 0.
    flat = replace(data, target=np.full(len(data.target), data.target.mean()))
    return template.with_values(start_for(template, laws, likelihood.weighed(flat), start))


def _with_levels(problem: Problem, start: Mapping[str, float]) -> Expression:
    """On a sample. Where no constant is marked as varying, the evidence decides which do."""
    sample, is_marked = _shuffled_sample(problem.data), bool(Template(problem.form).varying)
    solver = Solver(sample, problem.likelihood, not is_marked, problem.likelihood.rounding(sample))
    starts = [*_level_starts(problem, solver, start)]
    if not (fits := [*filter(None, map(solver.fit, starts))]):
        raise _no_value(Template(starts[0]), solver)
    if is_marked:  # The user's own constants need no defending, so the closest fit wins.
        return min(fits, key=lambda fit: fit.error).expression
    climbed = (_best_levels(fit, solver) for fit in fits)
    return min(climbed, key=lambda fit: fit.score.evidence).expression


def _level_starts(
    problem: Problem, solver: Solver, start: Mapping[str, float]
) -> Iterator[Expression]:
    """From a fit to all rows, and from one to a single level's, as a wave's phase may differ."""
    form, laws = problem.form, problem.components
    data, marked = solver.data, {each.name: each.column for each in Template(form).varying}
    shared = Template(with_parameters(form, (v.shared() for v in parameters_in(form).values())))
    pooled = _started(shared, solver, start, laws).expression
    categories = [at for at in data.categories_by_column if at in marked.values()]
    if not marked:
        yield pooled
    for column in categories or [*data.categories_by_column][:MOST_CATEGORIES]:
        codes, counts = np.unique(data.inputs[:, column], return_counts=True)
        rows, bases = data.take(data.inputs[:, column] == codes[counts.argmax()]), [pooled]
        if len(rows.target) > len(shared.labels) and not solver.likelihood.has_known_size:
            bases.append(_started(shared, replace(solver, data=rows), start, laws).expression)
        for base in bases:
            for at in dict.fromkeys([column, *categories]):
                keys = [key for key in shared.labels if marked.get(key) == at or not marked]
                base = all_varying(base, keys, at, solver)
            yield base


def _best_levels(fit: Fit, solver: Solver) -> Fit:
    """One constant at a time comes to vary, or ceases to, while that raises the evidence."""
    for _ in range(3 * len(fit.template.parameters)):
        changes = filter(None, map(solver.fit, [*with_fewer(fit), *with_more(fit, solver)]))
        better = next((f for f in changes if f.score.evidence < fit.score.evidence), None)
        if better is None:
            break
        fit = better
    return fit


def _no_value(template: Template, solver: Solver) -> InputError:
    advice = " Give other starting values." if template.parameters else ""
    data = solver.data
    if not (is_defined := np.isfinite(template.evaluate(data.inputs))).all():
        return InputError(
            f"The formula has no value where {data.in_words(is_defined.argmin())}.{advice}"
        )
    return InputError(
        f"No start was found at which the formula's {solver.likelihood.loss} loss has a value in "
        f"every row.{advice}"
    )
