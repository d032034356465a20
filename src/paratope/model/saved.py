"""The parts of a model as those of its file, and back, checked throughout."""

from dataclasses import asdict
from typing import Any

import numpy as np

from paratope.formula.expression import constants
from paratope.formula.flat import from_plain, to_plain
from paratope.formula.printing import to_text
from paratope.formula.template import Template
from paratope.model.domain import Domain
from paratope.model.entry import Entry
from paratope.model.run import Run
from paratope.model.uncertainty import LEVELS, Uncertainty
from paratope.saving.model import (
    SavedColumn,
    SavedEntry,
    SavedModel,
    SavedSearch,
    SavedSettings,
    SavedUncertainty,
)
from paratope.task.settings import Loss, Settings
from paratope.task.task import WarmStart

Parts = tuple[Domain, Loss, tuple[Entry, ...], int, Run | None]


def to_saved(
    domain: Domain, loss: Loss, entries: tuple[Entry, ...], chosen: int, run: Run | None
) -> SavedModel:
    columns = zip(domain.names, domain.ranges, domain.places, strict=True)
    return SavedModel(
        inputs=[
            SavedColumn(name=name, low=low, high=high, place=place, origin=domain.origins.get(name))
            for name, (low, high), place in columns
        ],
        target=domain.target,
        units=dict(domain.units),
        scales_percent=domain.scales_percent,
        rows=domain.rows,
        loss=loss,
        chosen=chosen,
        front=[_saved_entry(entry, domain.names) for entry in entries],
        search=_saved_search(run) if run else None,
    )


def _saved_entry(entry: Entry, names: tuple[str, ...]) -> SavedEntry:
    known = entry.uncertainty
    return SavedEntry(
        text=to_text(entry.template.expression, names),
        nodes=to_plain(entry.template.expression),
        constants=entry.template.places,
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
        rounds=run.memory.rounds,
        memory=[to_plain(formula) for formula in run.memory.formulas],
    )


def from_saved(saved: SavedModel) -> Parts:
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
    )
    loss: Any = saved.loss
    entries = tuple(_entry(entry, names) for entry in saved.front)
    run = _run(saved.search, len(names)) if saved.search else None
    return domain, Settings(loss=loss).loss, entries, saved.chosen, run


def _entry(saved: SavedEntry, names: tuple[str, ...]) -> Entry:
    template = Template(from_plain(saved.nodes, len(names)), saved.constants)
    _check(len(constants(template.expression)) == len(template.places), "a constant has no name")
    _check(template.with_values(template.values) == template, "a constant has two values")
    _check(to_text(template.expression, names) == saved.text, "a formula differs from its text")
    uncertainty = _uncertainty(saved.uncertainty, len(template.labels))
    return Entry(template, saved.error, saved.rmse, saved.r2, uncertainty, saved.units)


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


def _run(saved: SavedSearch, width: int) -> Run:
    return Run(
        settings=Settings(**dict(saved.settings)),
        seed=saved.seed,
        guesses=saved.guesses,
        required=saved.required,
        stopped_by=saved.stopped_by,
        evaluations=saved.evaluations,
        seconds=saved.seconds,
        memory=WarmStart(tuple(from_plain(nodes, width) for nodes in saved.memory), saved.rounds),
    )


def _check(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
