"""What a model says of its levels and its template, and how it takes in new levels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from paratope.data.arrays import (
    columns_by_place,
    match_names,
    matched_inputs,
    named_columns,
    per_row,
)
from paratope.data.categories import as_levels
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.fitting.fit import Fit
from paratope.fitting.samples import relevelled
from paratope.formula.expression import UNBOUNDED, columns
from paratope.formula.formula import Formula
from paratope.formula.holes import fillings_in
from paratope.formula.known_form import on_table
from paratope.formula.parameters import as_numbers
from paratope.formula.template import Template
from paratope.model.domain import Domain
from paratope.model.findings import Findings
from paratope.model.new_levels import with_fitted_levels, with_new_levels
from paratope.model.problems import read_form
from paratope.problem.knowledge import Knowledge
from paratope.problem.shapes import Shapes

LEVEL_COLUMNS = ("constant", "category", "level", "value", "standard_error")


def value_names(template: Template) -> list[str]:
    """In the order of its vector. One level's is named `a[north]`."""
    by_level = (
        f"{each.name}[{level}]" for each in template.varying for level in each.levels.levels
    )
    return [*template.labels, *by_level]


def level_rows(fit: Fit, domain: Domain) -> list[dict[str, Any]]:
    errors, rows = fit.covariance.standard_errors, []
    for each in fit.template.varying:
        own, category = errors[fit.template.spans[each.name]], domain.names[each.category_column]
        for figures in zip(each.levels.levels, each.values, own.tolist(), strict=True):
            rows.append(dict(zip(LEVEL_COLUMNS, (each.name, category, *figures), strict=True)))
    return rows


def fillings_of(model: Findings) -> dict[str, Formula]:
    """A function that stands in several places is given as at the first."""
    run, domain = model.run, model.domain
    if run is None or run.knowledge.template is None:
        return {}
    typed = read_form(run.knowledge.template, domain.names, run.settings, True, domain.target)
    form = on_table(typed.expression, domain.names, domain.categories_by_column)
    found: dict[str, Formula] = {}
    for hole, filling in fillings_in(form, model.fits[model.chosen].expression) or ():
        found.setdefault(hole.name, Formula(as_numbers(filling, keeps_levels=True), domain.names))
    return found


def columns_of(models: Iterable[Findings]) -> list[int]:
    """Those that any formula uses, whether it is the chosen one or not."""
    fits = (e for m in models for e in (*m.fits, *(fit for fit, _ in m.contenders)))
    return sorted(set().union(*(columns(fit.expression) for fit in fits)))


def with_levels_of(
    model: Findings, X: Any, y: Any, needed: Sequence[int], weights: np.ndarray | None = None
) -> Findings:
    """Every formula of the model gets constants for the new levels of the `needed` columns, so that
    any can be selected. A level whose rows have no weight gets the mean of the known ones."""
    old = model.domain
    given = named_columns(X) or dict(zip(old.names, columns_by_place(X).values(), strict=False))
    places, categories = match_names(old.names, needed, list(given)), dict(old.categories)
    for column, category in old.categories_by_column.items():
        if column in places:
            levels, name = as_levels(list(given.values())[places[column]]), old.names[column]
            categories[name] = with_new_levels(name, category, levels)
    inputs = matched_inputs(given, old.names, needed, old.origins, old.units, categories)
    target = per_row(y, "y", len(inputs))
    if not (np.isfinite(inputs).all() and np.isfinite(target).all()):
        raise InputError("The rows of the new levels must hold no NaN and no infinity.")
    data = Observations(inputs, target, old.names, old.target, weights, categories=categories)
    if target.any():
        model.likelihood.suited_to(data)
    is_new = {
        at: c.places(inputs[:, at]) < 0
        for at, c in old.categories_by_column.items()
        if at in places
    }
    if not any(rows.any() for rows in is_new.values()):
        raise InputError("These rows have no new level of a category that the model uses.")
    if (np.sum(list(is_new.values()), axis=0) > 1).any():
        raise InputError("A row has new levels of two categories. Add those of one at a time.")

    def extended(fit: Fit) -> Fit:
        for column, rows in is_new.items():
            if rows.any():
                fit = with_fitted_levels(fit, column, data.take(rows), model.likelihood)
        return fit

    ranges = [*old.ranges]
    for column, category in data.categories_by_column.items():
        ranges[column] = float(category.codes[0]), float(category.codes[-1])
    run = model.run
    if run:
        formulas = (relevelled(each, data.categories_by_column) for each in run.warm_start.formulas)
        run = replace(run, warm_start=replace(run.warm_start, formulas=tuple(formulas)))
    found = Findings(
        replace(old, ranges=tuple(ranges), categories=categories),
        model.likelihood,
        tuple(map(extended, model.fits)),
        model.chosen,
        tuple((extended(fit), weight) for fit, weight in model.contenders),
        run,
    )
    return _keeping_shapes(found, run.knowledge) if run and run.knowledge.has_shapes else found


def _keeping_shapes(found: Findings, knowledge: Knowledge) -> Findings:
    """Without the formulas whose shapes cannot be proved for the new levels too."""
    domain, chosen = found.domain, found.fits[found.chosen]
    corners = np.array(domain.ranges).T, np.array(UNBOUNDED)
    data = Observations(*corners, domain.names, categories=domain.categories)
    holds = Shapes.of(knowledge, data, found.likelihood).hold
    if not holds(chosen.expression):
        raise InputError(
            "With the constants of the new levels, the formula cannot be proved to be "
            f"{knowledge.shapes_in_words}. Fit again, with warm_start."
        )
    fits = tuple(each for each in found.fits if holds(each.expression))
    others = [pair for pair in found.contenders if holds(pair[0].expression)]
    total = sum(weight for _, weight in others)
    return replace(
        found,
        fits=fits,
        chosen=[each is chosen for each in fits].index(True),
        contenders=tuple((each, weight / total) for each, weight in others),
    )
