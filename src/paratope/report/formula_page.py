"""One self-contained page about a fitted formula, on which any row of its front can be picked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from paratope.data.dates import since
from paratope.data.observations import Observations
from paratope.formula.formula import Formula
from paratope.formula.levels import Category
from paratope.formula.user_functions import functions_in
from paratope.model.model import Model
from paratope.model.several import Classes, Outputs, by_output, models_of
from paratope.report import formula_charts as charts
from paratope.report import formula_facts as facts
from paratope.report import page
from paratope.report.formula_plots import MAX_DOTS, as_fitted
from paratope.saving.files import FilePath

# A dot takes ten bytes. The chosen formula's charts share so many, and all the others as many.
_DOTS_TO_SHARE = 24_000
_FEWEST_DOTS = 100
_SUGGESTIONS = 3


def write_report(
    path: FilePath,
    model: Any,
    X: Any,
    y: Any,
    sigma: Any = None,
    held_out: tuple[Any, Any] | None = None,
) -> None:
    """X and y are the rows that were fitted, and `held_out` is an X and y that were not.

    Without `held_out`, the page cross-validates the constants.
    """
    found = getattr(model, "model_", model)
    tests = _tables(found, *held_out) if held_out else [None] * len(models_of(found))
    write_page(path, found, _tables(found, X, y, sigma), tests)


def _tables(found: Model | Outputs, X: Any, y: Any, sigma: Any = None) -> list[Observations]:
    """The rows of each formula."""
    models = models_of(found)
    if not isinstance(found, Classes):
        each = zip(models, by_output(y, len(models)), by_output(sigma, len(models)), strict=True)
        return [as_fitted(model, X, target, bars)[1] for model, target, bars in each]
    places = found.places(y)
    return [
        as_fitted(model, X, places == at)[1].take(places >= at) for at, model in enumerate(models)
    ]


def write_page(
    path: FilePath,
    found: Model | Outputs,
    tables: Sequence[Observations],
    tests: Sequence[Observations | None],
) -> None:
    """A page has one picker, and so with several formulas it shows only the chosen ones."""
    models = models_of(found)
    if len(models) == 1:
        title, html = (
            f"A formula for {models[0].domain.target}",
            _parts(models[0], tables[0], tests[0]),
        )
    else:
        names = [found.target] if isinstance(found, Classes) else [m.domain.target for m in models]
        title, each = f"Formulas for {', '.join(names)}", zip(models, tables, tests, strict=True)
        html = (part for one in each for part in _among_several(*one))
    page.save_page(path, title, html)


def _among_several(
    model: Model, data: Observations, held_out: Observations | None
) -> Iterator[str]:
    yield page.section(model.subject, " ")
    yield from _parts(replace(model, fits=(model.chosen_fit,), chosen=0), data, held_out)
    header, *rows = facts.front_table(model)
    yield page.section(f"The front for {model.subject}", page.table(header, rows))


def _parts(model: Model, data: Observations, held_out: Observations | None) -> Iterator[str]:
    models = [model.select(row) for row in range(len(model.fits))]
    test = facts.scores if held_out else facts.cross_validated
    kind = facts.HELD_OUT if held_out else facts.CROSS_VALIDATED
    tested = [test(model, fit, held_out or data) for fit in model.fits]
    counts = [len(each.formula.columns) + 2 for each in models]
    if len(models) > 1:
        captions = [repr(each) for each in models]
        captions[model.chosen] = f"★ Chosen: {model!r}"
        yield page.picker("Row of the front", captions, model.chosen)
    for row, each in enumerate(models):
        share = _DOTS_TO_SHARE // (counts[row] if row == model.chosen else sum(counts))
        yield page.pane(
            row,
            _headline(each, model.chosen),
            page.figures(facts.quality(each, None) + facts.tested_quality(tested[row], kind)),
            page.paragraph(f"Noise: {each.noise}."),
            page.remark(_method(model, held_out)),
            _plots(each, data, held_out, min(max(share, _FEWEST_DOTS), MAX_DOTS)),
            _constants(each),
            _levels(each, data),
        )
    yield _alternatives(model)
    if len(models) > 1:
        yield _front(models, tested, kind)
    yield page.section("Where the formula was fitted", _ranges(model))
    yield page.remark(_provenance(model))


def _headline(model: Model, chosen: int) -> str:
    html = page.equation(model.subject, model.formula if model.run else model.template)
    for function in functions_in(model.formula.expression):
        body = Formula(function.body, function.parameters)
        html += page.equation(str(function), body, function.parameters)
    for hole, filling in model.holes.items():
        html += page.equation(hole, filling)
    html += page.code(str(model.rounded_formula))
    if model.run and model.run.knowledge.has_shapes:
        html += page.paragraph(f"Proved: {model.run.knowledge.shapes_in_words}.")
    if model.chosen != chosen:
        html += page.paragraph(f"This is row {model.chosen}. The chosen formula is row {chosen}.")
    return html


def _method(model: Model, held_out: Observations | None) -> str:
    if held_out:
        return f"Held out: {len(held_out.target):,} rows that the fit never saw."
    text = (
        f"Cross-validated: each of {facts.FOLDS} parts of the rows is predicted with constants "
        "fitted to the others."
    )
    if model.run:
        text += (
            " The search saw every row, so this flatters the formula; "
            "--holdout hides rows from the search too."
        )
    return text


def _plots(model: Model, data: Observations, held_out: Observations | None, dots: int) -> str:
    rows, typical = len(data.target), charts.typical_row(model, data.sample(MAX_DOTS))
    shown, unseen = data.sample(dots), held_out and held_out.sample(dots // 2)
    columns, used = charts.shown_columns(model, data), model.formula.columns
    drawn = [charts.input_chart(model, shown, column, typical, unseen) for column in columns]
    is_class = model.likelihood.is_log_odds
    text = f"The band should hold {charts.LEVEL:.0%} of new measurements."
    if is_class:
        text = f"The curve is the probability, and the band its {charts.LEVEL:.0%} interval."
    if len(used) > 1:
        held = ", ".join(charts.describe(model, column, typical) for column in used)
        text += f" Along each input, the others are held at those of a typical row ({held})."
    if len(used) > 1 and not is_class:
        text += " The data are adjusted to match: each row keeps its residual, in proportion to "
        text += "the noise."
    if rows > dots:
        text += f" A random {dots:,} of the {rows:,} rows are drawn."
    residuals = charts.residual_chart(model, shown)
    if len(used) <= 1:
        return page.section(
            "The formula against the data", page.pictures([*drawn, residuals]), page.remark(text)
        )
    overall = [charts.agreement_chart(model, shown), residuals]
    return page.section(
        "The formula against each input", page.pictures(drawn), page.remark(text)
    ) + page.section("All inputs at once", page.pictures(overall))


def _constants(model: Model) -> str:
    if not model.constants:
        return ""
    template = model.chosen_fit.template
    notes = [
        "at its lower bound" if value == low else "at its upper bound" if value == high else ""
        for value, low, high in zip(template.values, *template.bounds, strict=True)
    ][: len(template.labels)]
    rows = [[*row, note] for row, note in zip(facts.constant_rows(model), notes, strict=True)]
    text = "Standard errors assume that the form of the formula is right."
    if model.at_bounds:
        text += " A constant at its bound was set by the bound, and not by the rows."
    return page.section(
        "Constants",
        page.equation(model.subject, model.template) if model.run else "",
        page.table(["constant", "value", "standard error", "unit", "note"], rows),
        page.remark(text),
    )


def _levels(model: Model, data: Observations) -> str:
    tables = [page.table(header, rows) for header, *rows in facts.level_tables(model)]
    columns, drawn = charts.quantities(model, model.formula.columns), ""
    if tables and len(columns) == 1:
        drawn = page.pictures([charts.level_chart(model, data.sample(MAX_DOTS), columns[0])])
    return page.section("Constants that differ by level", drawn, *tables)


def _alternatives(model: Model) -> str:
    if len(model.contenders) < 2:
        return ""
    on_front = {row["formula"]: str(at) for at, row in enumerate(model.front_rows())}
    rows = [
        [
            facts.alternative_name(at),
            f"{row['weight']:.0%}",
            on_front.get(row["formula"], ""),
            row["formula"],
        ]
        for at, row in enumerate(model.alternative_rows())
    ]
    used = {name for fit, _ in model.contenders for name in model.formula_of(fit).variables}
    names = [name for name in model.domain.names if name in used]
    points = [
        [facts.plainly(point[name]) for name in names]
        for point in model.suggested_rows(_SUGGESTIONS)
    ]
    return page.section(
        "Formulas that the rows cannot tell apart",
        page.table(["name", "weight", "row", "formula"], rows),
        page.remark("The weightiest are drawn in the plots above, if their curves part."),
    ) + page.section(
        "Where to measure next",
        page.table(names, points),
        page.remark("Within the fitted ranges, these points best tell those formulas apart."),
    )


def _front(models: list[Model], tested: list[facts.Scores], kind: str) -> str:
    header, *rows = facts.front_table(models[0], tested, kind)
    errors = [each.error for each in tested]
    return page.section(
        "The front: the best formula of each size",
        *(
            page.pane(row, page.pictures([charts.front_chart(each, errors, kind)]))
            for row, each in enumerate(models)
        ),
        page.table(header, rows, picks=True),
    )


def _ranges(model: Model) -> str:
    domain, used = model.domain, model.formula.variables
    rows = [
        [
            name,
            *_ends(ends, domain.categories.get(name)),
            since(domain.origins[name]) if name in domain.origins else domain.units.get(name, ""),
            "yes" if name in used else "no",
        ]
        for name, ends in zip(domain.names, domain.ranges, strict=True)
    ]
    return page.table(
        ["input", "from", "to", "unit", f"in the {'chosen ' * bool(model.run)}formula"], rows
    )


def _ends(ends: tuple[float, float], category: Category | None) -> list[str]:
    if category is None:
        return [f"{end:.8g}" for end in ends]
    return [str(category.levels[0]), f"{category.levels[-1]} ({len(category.levels):,} levels)"]


def _provenance(model: Model) -> str:
    text = f"Fitted by Paratope to {model.domain.rows:,} rows."
    if run := model.run:
        text += (
            f" The search, with seed {run.seed}, tried {run.evaluations:,} formulas in "
            f"{run.seconds:.1f} s (stopped by: {run.stopped_by})."
        )
    return text
