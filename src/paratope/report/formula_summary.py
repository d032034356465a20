"""The summary of a formula, or of one for each output or class."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from paratope.data.dates import since
from paratope.data.observations import Observations
from paratope.fitting.fit import UNPROVED, Fit
from paratope.formula.typeset import MATHML, symbol
from paratope.model.components import meanings
from paratope.model.model import Model
from paratope.model.several import Classes, Outputs, models_of
from paratope.report import formula_charts as charts
from paratope.report.answer_sections import Questions, answer_sections, diagnostic_sections
from paratope.report.chart import LEVEL, MAX_DOTS
from paratope.report.law_sections import (
    components_section,
    law_sentences,
    tabulated_constants,
    textbook_section,
    whole_equation,
)
from paratope.report.notation import (
    alternative_name,
    constants_section,
    definitions,
    equation,
    r2_text,
    with_error,
    with_unit,
    within,
)
from paratope.report.summary import (
    Content,
    Gallery,
    Listing,
    Panes,
    Picker,
    Section,
    Sentence,
    Statistics,
    Summary,
)
from paratope.report.validation import Validation
from paratope.wording import counted, fitted_without, listed

# A dot takes ten bytes. The chosen formula's charts share this many, and all the others as many.
_DOTS_TO_SHARE = 24_000
_FEWEST_DOTS = 100
_CONSTANTS_IN_AN_EQUATION = 8  # of a sum
_SUGGESTIONS = 3  # on a page, if formulas are in doubt and none were asked for
_ENDINGS = {
    "exact fit": "The fit is exact",
    "budget": "The budget of work is spent",
    "time": "The time is up",
    "interrupt": "Interrupted",
}
_SCORE_PARTS = {
    "residuals": "Misfit to the rows (−log likelihood)",
    "constants": "Digits that the constants need",
    "form": "Length and rarity of the form",
    "units": "Constants that must carry units",
    "singularities": "Poles or edges within the ranges",
    "between_rows": "Wild swings between the rows",
    "total": "Total",
}
_PROPOSERS = {
    "user": "you",
    "guess": "one of your guesses",
    "saved": "an earlier pass of the search",
    "rs-IGP": "the evolutionary search, rs-IGP",
    "catalogue": "the catalogue of named laws",
    "sums": "a sum of named laws, grown one component at a time",
    "regression": "a regression",
    "ridge": "a ridge regression",
    "polynomial": "a polynomial fit",
    "neighbours": "a small change to another formula",
    "plain sums": "a search for sums of plain terms",
    "further terms": "another formula, with a term added",
}


def summarise(
    found: Model | Outputs,
    fitted: Sequence[Observations] | None = None,
    held_out: Sequence[Observations] | None = None,
    suggestions: int = 0,
    questions: Questions | None = None,
) -> Summary:
    """All that is reported of a fit.

    Parameters
    ----------
    found : one formula's model, or those of several outputs or classes.
    fitted : the rows of each formula. With them the summary has what takes longer and only a page
        shows: charts, cross-validation, and a pane for every row of a lone formula's front.
    held_out : for each formula, rows that the fit never saw.
    suggestions : at how many points to say where to measure next.
    questions : what is asked of each chosen formula.
    """
    models, summaries = models_of(found), []
    for at, model in enumerate(models):
        data = fitted[at] if fitted else None
        validation = Validation.of(model, data, held_out[at] if held_out else None)
        has_picker = bool(fitted) and len(models) == 1
        asked = questions or Questions()
        summaries.append(_summary(model, data, validation, asked, suggestions, has_picker))
    names, facts = [model.domain.target for model in models], dict[str, Any]()
    if isinstance(found, Classes):
        names, chances = [found.target], [*map(str, found.predictions)]
        facts = {"target": found.target, "classes": found.classes, "probabilities": chances}
    if len(summaries) > 1:
        return Summary(f"Formulas for {', '.join(names)}", [Section(facts=facts)], "", summaries)
    return replace(summaries[0], contents=[*summaries[0].contents, Section(facts=facts)])


def _summary(
    model: Model,
    data: Observations | None,
    validation: Validation,
    questions: Questions,
    suggestions: int,
    has_picker: bool,
) -> Summary:
    shown = [model.select(row) for row in range(len(model.fits))] if has_picker else [model]
    first, panes = model.chosen if has_picker else 0, []
    counts = [len(each.formula.columns) + 2 for each in shown]  # of charts
    for at, each in enumerate(shown):
        share = _DOTS_TO_SHARE // (counts[at] if at == first else sum(counts))
        dots = min(max(share, _FEWEST_DOTS), MAX_DOTS)
        panes.append(formula_sections(each, model, data, validation, dots))
    # These hold for the chosen formula alone. The answers follow its headline and its quality.
    holding = replace(model, data=model.data or data)
    panes[first][-1:-1] = diagnostic_sections(holding, questions, is_page=bool(data))
    panes[first][2:2] = answer_sections(holding, questions)
    if data and len(model.contenders) > 1:
        suggestions = suggestions or _SUGGESTIONS
    labels, captions = [str(each.chosen) for each in shown], [*map(repr, shown)]
    labels[first], captions[first] = f"{model.chosen}\u00a0★", f"★ Chosen: {model!r}"
    contents: list[Content] = [
        Picker("Row of the front", labels, captions, first),
        Panes(panes, first),
        textbook_section(model),
        _front(model, validation, shown if data else [], first),
        _alternatives(model),
        _suggestions(model, suggestions),
        _provenance(model),
    ]
    ending = ""
    if run := model.run:
        ending = f"{_ENDINGS[run.stopped_by]}: {run.evaluations:,} formulas in {run.seconds:.1f} s."
    return Summary(f"A formula for {model.domain.target}", contents, ending)


def formula_sections(
    model: Model, searched: Model, data: Observations | None, validation: Validation, dots: int
) -> list[Section]:
    """On one formula, which is or was selected from those of the model that was `searched`."""
    return [
        _headline(model, searched),
        _quality(model, validation),
        *(_plots(model, data, validation.held_out, dots) if data else []),
        _constants(model),
        components_section(model, data, dots),
        _levels(model),
        _score(model, searched.chosen_fit),
    ]


def _headline(model: Model, searched: Model) -> Section:
    formula, holes = model.formula, model.holes
    contents: list[Content] = [
        *(Sentence(text, "alert") for text in filter(None, [model.misfit])),
        whole_equation(model),
        *definitions([formula]),
        *(equation(f"  where {name}", body, symbol(name, MATHML)) for name, body in holes.items()),
        Sentence(str(model.rounded_formula), "code"),
        *law_sentences(model),
        *map(Sentence, filter(None, [fitted_without(model.domain.excluded)])),
    ]
    if loose := [name for name, error in model.standard_errors.items() if error == math.inf]:
        text = f"The rows do not determine {listed(loose)}: other numbers would fit as well."
        contents.append(Sentence(text))
    if model.run and model.run.knowledge.has_shapes:
        contents.append(Sentence(f"Proved: {model.run.knowledge.shapes_in_words}."))
    if model.fits is searched.fits and model.chosen != searched.chosen:
        text = f"This is row {model.chosen}. The chosen formula is row {searched.chosen}."
        contents.append(Sentence(text))
    facts = {
        "formula": str(formula),
        "latex": formula.latex(),
        "size": formula.size,
        "misfit": model.misfit,
        "holes": {name: str(body) for name, body in holes.items()},
    }
    return Section("", contents, facts)


def _quality(model: Model, validation: Validation) -> Section:
    fit, likelihood, held_out = model.chosen_fit, model.likelihood, validation.held_out
    figures = {}
    if likelihood.has_tolerance or not likelihood.is_least_squares:
        figures[likelihood.error_name] = likelihood.error_in_words(fit.error)
    figures |= {"RMSE": f"{fit.rmse:.4g}", "R²": r2_text(fit.r2)}
    if model.reduced_chi_squared is not None:
        figures["reduced χ²"] = f"{model.reduced_chi_squared:.3g}"
    if validation.metrics:
        figures[f"{validation.name} RMSE"] = f"{validation.metrics[model.chosen].rmse:.4g}"
        figures[f"{validation.name} R²"] = r2_text(validation.metrics[model.chosen].r2)
    if validation.metrics and likelihood.has_tolerance and held_out:
        worst = likelihood.error_in_words(validation.metrics[model.chosen].error)
        figures[f"{validation.name} {likelihood.error_name}"] = worst
    is_learned = likelihood.loss in ("auto", "poisson")
    contents: list[Content] = [
        Statistics(figures),
        Sentence(f"Noise: {model.noise}.", "plain" if is_learned else "remark"),
        Sentence(validation.method, "remark"),
    ]
    facts = {
        "error": fit.error,
        "rmse": fit.rmse,
        "r2": fit.r2,
        "reduced_chi_squared": model.reduced_chi_squared,
        "held_out": validation.metrics[model.chosen]._asdict() if held_out else None,
        "noise": model.noise,
    }
    return Section("", contents, facts)


def _plots(
    model: Model, data: Observations, held_out: Observations | None, dots: int
) -> list[Section]:
    rows, typical = len(data.target), charts.typical_row(model, data.sample(MAX_DOTS))
    shown, unseen = data.sample(dots), held_out and held_out.sample(dots // 2)
    columns, used = charts.shown_columns(model, data), model.formula.columns
    drawn = [charts.input_chart(model, shown, column, typical, unseen) for column in columns]
    if len(columns) == 1 and model.chosen_fit.template.varying:  # Each group's curve comes first.
        drawn.insert(0, charts.level_chart(model, data.sample(MAX_DOTS), columns[0]))
    is_class = model.likelihood.is_log_odds
    text = f"The band should hold {LEVEL:.0%} of new measurements."
    if is_class:
        text = f"The curve is the probability, and the band its {LEVEL:.0%} interval."
    if len(used) > 1:
        held = ", ".join(charts.describe(model, column, typical) for column in used)
        text += f" Along each input, the others are held at those of a typical row ({held})."
    if len(used) > 1 and not is_class:
        text += " The data are adjusted to match: each row keeps its residual, in proportion to "
        text += "the noise."
    if rows > dots:
        text += f" A random {dots:,} of the {rows:,} rows are drawn."
    residuals, remark = charts.residual_chart(model, shown), Sentence(text, "remark")
    if len(used) <= 1:
        return [Section("The formula against the data", [Gallery([*drawn, residuals]), remark])]
    return [
        Section("The formula against each input", [Gallery(drawn), remark]),
        Section("All inputs at once", [Gallery([charts.agreement_chart(model, shown), residuals])]),
    ]


def _constants(model: Model) -> Section:
    parameters = model.chosen_fit.template.parameters
    notes = {
        name: f"at its {'lower' if value == parameters[name].bounds[0] else 'upper'} bound"
        for name, value in model.constants.items()
        if name in model.at_bounds
    }
    hidden = tabulated_constants(model)
    named = (
        [] if len(hidden) > _CONSTANTS_IN_AN_EQUATION else [equation(model.subject, model.template)]
    )
    return constants_section(
        model,
        named,
        notes,
        meanings(model.chosen_fit),
        hidden,
        template=str(model.template),
        at_bounds=model.at_bounds,
    )


def _levels(model: Model) -> Section:
    constants, units = model.level_rows(), model.constant_units
    tables: dict[str, dict[str, dict[str, str]]] = {}  # for each category, a row for each level
    for each in constants:
        category, level = each["category"], str(each["level"])
        row = tables.setdefault(category, {}).setdefault(level, {category: level})
        row[with_unit(each["constant"], units)] = with_error(each["value"], each["standard_error"])
    contents: list[Content] = [Listing([*rows.values()]) for rows in tables.values()]
    return Section("Constants that differ by level", contents, {"level_constants": constants})


def _origin(fit: Fit) -> dict[str, Any]:
    """Who proposed a formula, and its score. The files of earlier versions hold no score."""
    score = fit.score._asdict() | {"total": fit.score.total} if any(fit.score) else None
    return {"proposer": fit.proposer, "score": score}


def _nats(value: float) -> str:
    return f"{value:z,.1f}" if value < UNPROVED / 1000 else "ruled out"


def _score(model: Model, chosen: Fit) -> Section:
    fit, facts = model.chosen_fit, _origin(model.chosen_fit)
    own, best = facts["score"], _origin(chosen)["score"]
    if not (own and best):
        return Section(facts=facts)
    rows = [
        {
            "part": meaning,
            "nats": _nats(own[part]),
            "the chosen formula's": "" if fit is chosen else _nats(best[part]),
        }
        for part, meaning in _SCORE_PARTS.items()
        if round(own[part], 1) or round(best[part], 1)
    ]
    source = Sentence(f"This formula came from {_PROPOSERS.get(fit.proposer, fit.proposer)}.")
    text = (
        "The score weighs fit against simplicity, and the lowest is the best. Only differences on "
        "the same rows matter: a few nats are a hint, and ten are strong evidence."
    )
    contents: list[Content] = [source, Listing(rows), Sentence(text, "remark")]
    return Section("Origin and score", contents, facts, is_detail=True)


def _front(model: Model, validation: Validation, drawn: list[Model], first: int) -> Section:
    """Each of the `drawn` models gets a chart, with a ring around its own formula."""
    front, rows = model.front_rows(), []
    for at, (entry, fit) in enumerate(zip(front, model.fits, strict=True)):
        entry |= _origin(fit)
        excess = fit.score.total - model.chosen_fit.score.total
        tested = r2_text(validation.metrics[at].r2) if validation.metrics else ""
        rows.append(
            {
                "row": str(at),
                "size": str(entry["size"]),
                model.likelihood.error_name: model.likelihood.error_in_words(fit.error),
                "R²": r2_text(fit.r2),
                f"{validation.name} R²": tested,
                "Δ score": _nats(excess) if entry["score"] else "",
                "formula": entry["formula"],
            }
        )
    contents: list[Content] = [Listing(rows, "formulas", model.chosen, brief=model.chosen + 4)]
    if any(model.chosen_fit.score):
        text = "Δ score is how many nats a formula scores above the chosen one."
        contents.append(Sentence(text, "remark"))
    if drawn:
        errors = [each.error for each in validation.metrics]
        plots = [[Gallery([charts.front_chart(each, errors, validation.name)])] for each in drawn]
        contents.insert(0, Panes(plots, first))
    heading = f"The front for {model.domain.target}, with the best formula of each size"
    return Section(heading, contents if len(rows) > 1 else [], {"front": front})


def _alternatives(model: Model) -> Section:
    rivals = model.alternative_rows()
    on_front = {row["formula"]: str(at) for at, row in enumerate(model.front_rows())}
    rows = [
        {
            "name": alternative_name(at),
            "weight": f"{rival['weight']:.0%}",
            "row": on_front.get(rival["formula"], ""),
            "formula": rival["formula"],
        }
        for at, rival in enumerate(rivals)
    ]
    contents: list[Content] = [
        Listing(rows, "formulas", brief=4),
        Sentence("The weightiest are drawn in the plots above, if their curves part.", "remark"),
    ]
    heading = "The rows cannot tell these apart"
    return Section(heading, contents if len(rows) > 1 else [], {"alternatives": rivals})


def _suggestions(model: Model, count: int) -> Section:
    points = model.suggested_rows(count) if count else []
    used = {name for fit, _ in model.contenders for name in model.formula_of(fit).variables}
    ranges = dict(zip(model.domain.names, model.domain.ranges, strict=True))
    contents: list[Content] = []
    for point in points:
        settings = (
            f"{name} = {value if name in model.domain.categories else within(value, *ranges[name])}"
            for name, value in point.items()
            if name in used or not used
        )
        contents.append(Sentence(", ".join(settings)))
    if points and len(model.contenders) > 1:
        text = "Within the fitted ranges, these points best tell those formulas apart."
        contents.append(Sentence(text, "remark"))
    return Section("Where to measure next", contents, {"suggestions": points})


def _provenance(model: Model) -> Section:
    domain, run, rows = model.domain, model.run, []
    for name, (low, high) in zip(domain.names, domain.ranges, strict=True):
        span = f"{within(low, low, high)} to {within(high, low, high)}"
        origin, is_used = domain.origins.get(name), name in model.formula.variables
        if category := domain.categories.get(name):
            levels = category.levels
            span = f"{levels[0]} to {levels[-1]} ({counted(len(levels), 'level')})"
        rows.append(
            {
                "input": name,
                "range": span,
                "unit": since(origin) if origin else domain.units.get(name, ""),
                "in the chosen formula": ("yes" if is_used else "no") if run else "",
            }
        )
    facts = {
        "target": domain.target,
        "inputs": domain.names,
        "rows": domain.rows,
        "excluded_lines": domain.excluded,
        "date_origins": domain.origins,
    }
    if run:
        facts |= {name: getattr(run, name) for name in ("stopped_by", "evaluations", "seconds")}
    seed = f", with seed {run.seed}" if run else ""
    remark = Sentence(f"Fitted by Paratope to {counted(domain.rows, 'row')}{seed}.", "remark")
    return Section("Where the formula was fitted", [Listing(rows), remark], facts, is_detail=True)
