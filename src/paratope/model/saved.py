"""The parts of a model as those of its file, and back, checked throughout."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from paratope.formula.expression import UNBOUNDED, UserFunction, constants, fitted_nodes
from paratope.formula.flat import from_plain, to_plain
from paratope.formula.levels import Category, Level, level_constants
from paratope.formula.printing import to_text
from paratope.formula.template import Template
from paratope.formula.user_functions import define, definitions_of, functions_in
from paratope.model.domain import Domain
from paratope.model.entry import Entry
from paratope.model.findings import Findings, Run
from paratope.saving.model import (
    SavedAlternative,
    SavedColumn,
    SavedEntry,
    SavedKnowledge,
    SavedModel,
    SavedNoise,
    SavedSearch,
    SavedSettings,
    SavedUncertainty,
)
from paratope.stats.doubt import with_freed
from paratope.stats.families import FAMILIES
from paratope.stats.uncertainty import LEVELS, Uncertainty
from paratope.task.knowledge import Knowledge
from paratope.task.settings import Settings
from paratope.task.task import WarmStart


def to_saved(findings: Findings) -> SavedModel:
    domain, entries, run = findings.domain, findings.entries, findings.run
    columns = zip(domain.names, domain.ranges, domain.places, strict=True)
    functions = run.settings.user_functions if run else functions_in(entries[0].template.expression)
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
            )
            for name, (low, high), place in columns
        ],
        target=domain.target,
        units=dict(domain.units),
        scales_percent=domain.scales_percent,
        rows=domain.rows,
        functions=definitions_of(functions),
        noise=SavedNoise(loss=findings.family.loss, **asdict(findings.family)),
        chosen=findings.chosen,
        alternatives=[
            SavedAlternative(weight=weight, entry=_saved_entry(entry, domain.names))
            for entry, weight in findings.contenders
        ],
        front=[_saved_entry(entry, domain.names) for entry in entries],
        search=_saved_search(run) if run else None,
    )


def _saved_entry(entry: Entry, names: tuple[str, ...]) -> SavedEntry:
    known = entry.uncertainty
    return SavedEntry(
        text=to_text(entry.template.expression, names),
        nodes=to_plain(entry.template.expression),
        constants=entry.template.places,
        bounds={
            node.name: node.bounds
            for node in fitted_nodes(entry.template.expression)
            if node.bounds != UNBOUNDED
        },
        doubted=entry.doubted,
        units=entry.units,
        error=entry.error,
        rmse=entry.rmse,
        r2=entry.r2,
        uncertainty=SavedUncertainty(
            freedom=known.freedom,
            spread=known.spread.tolist(),
            determined=known.determined.tolist(),
            floor=known.floor,
            share=known.share,
            misses=known.misses.tolist(),
            chi=known.chi,
        ),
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
        memory=[to_plain(formula, with_names=True) for formula in run.warm_start.formulas],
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
    )
    functions, family = define(saved.functions), FAMILIES[saved.noise.loss]()
    return Findings(
        domain,
        replace(family, **{name: getattr(saved.noise, name) for name in asdict(family)}),
        tuple(_entry(entry, domain, functions) for entry in saved.front),
        saved.chosen,
        tuple((_entry(each.entry, domain, functions), each.weight) for each in saved.alternatives),
        _run(saved.search, domain, functions) if saved.search else None,
    )


def _category(levels: tuple[Level, ...]) -> Category:
    category, texts = Category(levels), {isinstance(level, str) for level in levels}
    _check(len(texts) == 1 and len(set(levels)) == len(levels), "a category has bad levels")
    _check(bool((np.diff(category.codes) > 0).all()), "a category's levels are out of order")
    return category


def _entry(saved: SavedEntry, domain: Domain, functions: Sequence[UserFunction]) -> Entry:
    names = domain.names
    expression = from_plain(saved.nodes, len(names), functions, domain.categories_by_column)
    _check(len(constants(expression)) == len(saved.constants), "a constant has no name")
    template = Template.named(expression, saved.constants).with_bounds(saved.bounds)
    _check(template.with_values(template.values) == template, "a constant has two values")
    _check(to_text(expression, names) == saved.text, "a formula differs from its text")
    count = len(with_freed(template, saved.doubted).labels)
    count += sum(len(each.values) for each in level_constants(expression))
    uncertainty = _uncertainty(saved.uncertainty, count)
    figures = saved.error, saved.rmse, saved.r2
    return Entry(template, *figures, uncertainty, saved.units, saved.doubted)


def _uncertainty(saved: SavedUncertainty, count: int) -> Uncertainty:
    directions = len(saved.spread[0]) if saved.spread else 0
    _check(
        len(saved.determined) == count
        and [*map(len, saved.spread)] == [directions] * count
        and len(saved.misses) <= len(LEVELS),
        "the errors do not match the constants",
    )
    return Uncertainty(
        freedom=saved.freedom,
        spread=np.array(saved.spread, dtype=float).reshape(count, directions),
        determined=np.array(saved.determined, dtype=bool),
        floor=saved.floor,
        share=saved.share,
        misses=np.array(saved.misses, dtype=float),
        chi=saved.chi,
    )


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
