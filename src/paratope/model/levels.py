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
from paratope.formula.expression import UNBOUNDED, columns
from paratope.formula.formula import Formula
from paratope.formula.holes import reopened, sites
from paratope.formula.known_form import KnownForm
from paratope.formula.levels import level_constants
from paratope.guided.shapes import Shapes
from paratope.model.domain import Domain
from paratope.model.entry import Entry
from paratope.model.findings import Findings
from paratope.model.new_levels import relevelled, with_fitted_levels, with_new_levels
from paratope.stats.deviance import Deviance
from paratope.task.knowledge import Knowledge

LEVEL_COLUMNS = ("constant", "category", "level", "value", "standard_error")


def level_rows(entry: Entry, domain: Domain) -> list[dict[str, Any]]:
    errors, places = entry.uncertainty.standard_errors, entry.level_rows
    return [
        dict(zip(LEVEL_COLUMNS, (each.label, domain.names[each.column], *figures), strict=True))
        for each in level_constants(entry.template.expression)
        for figures in zip(
            each.category.levels,
            each.values.tolist(),
            errors[places[each.label]].tolist(),
            strict=True,
        )
    ]


def fillings_of(model: Findings) -> dict[str, Formula]:
    """A function that stands in several places is given as at the first."""
    run, domain = model.run, model.domain
    if run is None or run.knowledge.template is None:
        return {}
    functions = run.settings.user_functions
    form = KnownForm.typed(
        run.knowledge.template, domain.names, domain.categories_by_column, functions
    )
    found = reopened(form.frame, model.entries[model.chosen].template.expression)
    places = sites(found) if found else {}
    return {hole: Formula(at[0].operands[0], domain.names) for hole, at in places.items()}


def columns_of(models: Iterable[Findings]) -> list[int]:
    """Those that any formula uses, whether it is the chosen one or not."""
    entries = (e for m in models for e in (*m.entries, *(entry for entry, _ in m.contenders)))
    return sorted(set().union(*(columns(entry.template.expression) for entry in entries)))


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
    if isinstance(model.family, Deviance) and target.any():
        model.family.check(data)
    is_new = {
        at: c.places(inputs[:, at]) < 0
        for at, c in old.categories_by_column.items()
        if at in places
    }
    if not any(rows.any() for rows in is_new.values()):
        raise InputError("These rows have no new level of a category that the model uses.")
    if (np.sum(list(is_new.values()), axis=0) > 1).any():
        raise InputError("A row has new levels of two categories. Add those of one at a time.")

    def extended(entry: Entry) -> Entry:
        for column, rows in is_new.items():
            if rows.any():
                entry = with_fitted_levels(entry, column, data.take(rows), model.family)
        return entry

    ranges = [*old.ranges]
    for column, category in data.categories_by_column.items():
        ranges[column] = float(category.codes[0]), float(category.codes[-1])
    run = model.run
    if run:
        formulas = (relevelled(each, data.categories_by_column) for each in run.warm_start.formulas)
        run = replace(run, warm_start=replace(run.warm_start, formulas=tuple(formulas)))
    found = Findings(
        replace(old, ranges=tuple(ranges), categories=categories),
        model.family,
        tuple(map(extended, model.entries)),
        model.chosen,
        tuple((extended(entry), weight) for entry, weight in model.contenders),
        run,
    )
    return _keeping_shapes(found, run.knowledge) if run and run.knowledge.has_shapes else found


def _keeping_shapes(found: Findings, knowledge: Knowledge) -> Findings:
    """Without the formulas whose shapes cannot be proved for the new levels too."""
    domain, chosen = found.domain, found.entries[found.chosen]
    corners = np.array(domain.ranges).T, np.array(UNBOUNDED)
    data = Observations(*corners, domain.names, categories=domain.categories)
    holds = Shapes.of(knowledge, data, found.family).hold
    if not holds(chosen.template.expression):
        raise InputError(
            "With the constants of the new levels, the formula cannot be proved to be "
            f"{knowledge.shapes_in_words}. Fit again, with warm_start."
        )
    entries = tuple(each for each in found.entries if holds(each.template.expression))
    others = [pair for pair in found.contenders if holds(pair[0].template.expression)]
    total = sum(weight for _, weight in others)
    return replace(
        found,
        entries=entries,
        chosen=[each is chosen for each in entries].index(True),
        contenders=tuple((each, weight / total) for each, weight in others),
    )
