"""The parts of a model as those of its file, and back, checked throughout."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.fit import Covariance, Fit, Score
from paratope.formula.components import Component
from paratope.formula.expression import (
    UNBOUNDED,
    Expression,
    Parameter,
    UserFunction,
    constants,
    nodes,
)
from paratope.formula.flat import from_plain, to_plain
from paratope.formula.levels import Category, Level
from paratope.formula.named_law import NamedLaw
from paratope.formula.parameters import parameters_in, with_parameters
from paratope.formula.printing import to_text
from paratope.formula.template import Template
from paratope.formula.user_functions import define, definitions_of, functions_in
from paratope.likelihood.families import FAMILIES
from paratope.likelihood.scatter import LEVELS, Scatter
from paratope.model.domain import Domain
from paratope.model.findings import Findings, Run
from paratope.problem.knowledge import Knowledge
from paratope.problem.problem import WarmStart
from paratope.problem.settings import Settings
from paratope.saving.model import (
    SavedAlternative,
    SavedColumn,
    SavedComponent,
    SavedFit,
    SavedKnowledge,
    SavedLikelihood,
    SavedModel,
    SavedNamedLaw,
    SavedRows,
    SavedScatter,
    SavedSearch,
    SavedSettings,
)

_MOST_NUMBERS = 250_000  # of the rows that a file keeps, in 2.7 MB


def to_saved(findings: Findings, rows: bool = True) -> SavedModel:
    domain, fits, run = findings.domain, findings.fits, findings.run
    columns = zip(domain.names, domain.ranges, domain.places, strict=True)
    functions = run.settings.user_functions if run else functions_in(fits[0].expression)
    every = (*fits, *findings.laws, *(fit for fit, _ in findings.contenders))
    laws = [*dict.fromkeys(each.law for fit in every for each in fit.components)]
    saved_fit = partial(_saved_fit, names=domain.names, laws=laws)
    levels = {name: category.levels for name, category in domain.categories.items()}
    return SavedModel(
        inputs=[
            SavedColumn(
                name=name,
                low=low,
                high=high,
                place=place,
                origin=domain.origins.get(name),
                levels=levels.get(name),
                is_whole=name in domain.whole,
            )
            for name, (low, high), place in columns
        ],
        target=domain.target,
        units=dict(domain.units),
        scales_percent=domain.scales_percent,
        rows=domain.rows,
        excluded=domain.excluded,
        functions=definitions_of(functions),
        likelihood=SavedLikelihood(loss=findings.likelihood.loss, **asdict(findings.likelihood)),
        chosen=findings.chosen,
        alternatives=[
            SavedAlternative(weight=weight, fit=saved_fit(fit))
            for fit, weight in findings.contenders
        ],
        front=[*map(saved_fit, fits)],
        textbook=[*map(saved_fit, findings.laws)],
        laws=[
            SavedNamedLaw(**{key: getattr(law, key) for key in SavedNamedLaw.model_fields})
            for law in laws
        ],
        search=_saved_search(run) if run else None,
        data=_saved_rows(findings.data) if rows else None,
    )


def _saved_rows(data: Observations | None) -> SavedRows | None:
    if data is None or data.inputs.size + data.target.size > _MOST_NUMBERS:
        return None
    return SavedRows(**{name: getattr(data, name) for name in SavedRows.model_fields})


def _saved_fit(fit: Fit, names: tuple[str, ...], laws: list[NamedLaw]) -> SavedFit:
    parameters = fit.template.parameters.items()
    return SavedFit(
        text=to_text(fit.expression, names),
        nodes=to_plain(fit.expression),
        bounds={name: each.bounds for name, each in parameters if each.bounds != UNBOUNDED},
        units=fit.units,
        error=fit.error,
        rmse=fit.rmse,
        r2=fit.r2,
        score=fit.score._asdict(),
        proposer=fit.proposer,
        freed=fit.freed,
        root=fit.covariance.root.tolist(),
        null=fit.covariance.null.tolist(),
        scatter=SavedScatter(**asdict(fit.scatter) | {"quantiles": fit.scatter.quantiles.tolist()}),
        components=[
            SavedComponent(
                law=laws.index(each.law),
                arguments=[*map(to_plain, each.arguments)],
                constants=[*map(to_plain, each.constants)],
            )
            for each in fit.laws
        ],
    )


def _saved_search(run: Run) -> SavedSearch:
    return SavedSearch(
        settings=SavedSettings(**asdict(run.settings)),
        seed=run.seed,
        guesses=run.guesses,
        required=run.required,
        stopped_by=run.stopped_by,
        evaluations=run.evaluations,
        seconds=run.seconds,
        rounds=run.warm_start.rounds,
        memory=[to_plain(formula) for formula in run.warm_start.formulas],
        knowledge=SavedKnowledge(**asdict(run.knowledge)),
    )


def from_saved(saved: SavedModel) -> Findings:
    names = tuple(column.name for column in saved.inputs)
    _check(len(set(names)) == len(names), "two columns share a name")
    _check(saved.chosen < len(saved.front), "the chosen formula is missing")
    domain = Domain(
        names=names,
        target=saved.target,
        rows=saved.rows,
        ranges=tuple((column.low, column.high) for column in saved.inputs),
        units=saved.units,
        origins={each.name: each.origin for each in saved.inputs if each.origin},
        places=tuple(column.place for column in saved.inputs),
        scales_percent=saved.scales_percent,
        categories={each.name: _category(each.levels) for each in saved.inputs if each.levels},
        whole=tuple(each.name for each in saved.inputs if each.is_whole),
        excluded=saved.excluded,
    )
    functions, family = define(saved.functions), FAMILIES[saved.likelihood.loss]()
    laws = [NamedLaw(**dict(each), functions=functions) for each in saved.laws]
    fit_of = partial(_fit, domain=domain, functions=functions, laws=laws)
    return Findings(
        domain,
        replace(family, **{name: getattr(saved.likelihood, name) for name in asdict(family)}),
        tuple(map(fit_of, saved.front)),
        saved.chosen,
        tuple((fit_of(each.fit), each.weight) for each in saved.alternatives),
        _run(saved.search, domain, functions) if saved.search else None,
        _rows(saved.data, domain) if saved.data else None,
        tuple(map(fit_of, saved.textbook)),
    )


def _rows(saved: SavedRows, domain: Domain) -> Observations:
    data = Observations(
        names=domain.names, target_name=domain.target, categories=domain.categories, **dict(saved)
    )
    per_row = [each for each in (data.target, data.weights, data.row_numbers) if each is not None]
    shapes = [data.inputs.shape, *(each.shape for each in per_row)]
    expected = [(domain.rows, len(domain.names)), *[(domain.rows,)] * len(per_row)]
    _check(shapes == expected and domain.rows > 0, "its rows do not match its columns")
    _check(all(np.isfinite(each).all() for each in (data.inputs, *per_row)), "a row has a gap")
    _check(data.weights is None or bool((data.weights > 0).all()), "a row has no weight")
    for name, errors in data.input_errors.items():
        is_sound = errors.shape == (domain.rows, 2) and np.isfinite(errors).all()
        _check(name in domain.names and bool(is_sound), "its inputs' error bars are damaged")
    for column, category in data.categories_by_column.items():
        _check((category.places(data.inputs[:, column]) >= 0).all(), "a row has an unknown level")
    return data


def _category(levels: tuple[Level, ...]) -> Category:
    category, texts = Category(levels), {isinstance(level, str) for level in levels}
    _check(len(texts) == 1 and len(set(levels)) == len(levels), "a category has bad levels")
    _check(bool((np.diff(category.codes) > 0).all()), "a category's levels are out of order")
    return category


def _fit(
    saved: SavedFit, domain: Domain, functions: Sequence[UserFunction], laws: list[NamedLaw]
) -> Fit:
    def tree(nodes: object) -> Expression:
        return from_plain(nodes, len(domain.names), functions, domain.categories_by_column)

    def component(each: SavedComponent) -> Component:
        _check(each.law < len(laws), "a law is missing")
        found = Component(
            laws[each.law], (*map(tree, each.arguments),), (*map(tree, each.constants),)
        )
        counts = len(found.law.inputs), len(found.law.roles)
        _check(counts == (len(each.arguments), len(each.constants)), "a law lacks a constant")
        texts = (found.law.formula, *found.law.follows.values())
        _check(
            not any(parameters_in(found.law.parsed(text)) for text in texts),
            "a law has a stray name",
        )
        _check(parameters_in(found.expression).keys() <= named.keys(), "a law has other constants")
        return found

    expression = tree(saved.nodes)
    named = parameters_in(expression)
    uses = (node for node in nodes(expression) if isinstance(node, Parameter))
    _check(not constants(expression), "a constant has no name")
    _check(all(node == named[node.name] for node in uses), "a constant has two values")
    _check(to_text(expression, domain.names) == saved.text, "a formula differs from its text")
    bounded = (replace(named[name], bounds=ends) for name, ends in saved.bounds.items())
    template = Template(with_parameters(expression, bounded))
    count = len(template.freed(saved.freed).values)
    _check(len(saved.scatter.quantiles) <= len(LEVELS), "the errors do not match the constants")
    score = Score(**saved.score | {"violations": int(saved.score.get("violations", 0))})  # type: ignore[arg-type]
    return Fit(
        template,
        saved.error,
        Covariance(_matrix(saved.root, count), _matrix(saved.null, count)),
        score,
        saved.proposer,
        saved.scatter.freedom,
        rmse=saved.rmse,
        r2=saved.r2,
        scatter=replace(
            Scatter(**dict(saved.scatter)), quantiles=np.array(saved.scatter.quantiles)
        ),
        units=saved.units,
        freed=saved.freed,
        components=tuple(map(component, saved.components)),
    )


def _matrix(rows: list[list[float]], count: int) -> np.ndarray:
    width = len(rows[0]) if rows else 0
    _check([*map(len, rows)] == [width] * count, "the errors do not match the constants")
    return np.array(rows, dtype=float).reshape(count, width)


def _run(saved: SavedSearch, domain: Domain, functions: Sequence[UserFunction]) -> Run:
    width, categories = len(domain.names), domain.categories_by_column
    return Run(
        settings=Settings(**dict(saved.settings)),
        seed=saved.seed,
        guesses=saved.guesses,
        required=saved.required,
        stopped_by=saved.stopped_by,
        evaluations=saved.evaluations,
        seconds=saved.seconds,
        warm_start=WarmStart(
            tuple(from_plain(nodes, width, functions, categories) for nodes in saved.memory),
            saved.rounds,
        ),
        knowledge=Knowledge(**dict(saved.knowledge)),
    )


def _check(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
