"""The rows that `paratope fit` works on: their columns, their outputs or classes, and a split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paratope.cli.fit_options import FitOptions
from paratope.cli.table_options import names_in, pairs_in
from paratope.data.categories import as_levels, category_of, looks_numbered
from paratope.data.observations import Observations
from paratope.data.options import ReadOptions
from paratope.data.selection import explaining_names, select
from paratope.data.table import Table
from paratope.data.units import long_name
from paratope.errors import InputError
from paratope.formula.levels import Level
from paratope.formula.names import find_column
from paratope.formula.parse import left_hand_side
from paratope.model.given_formula import columns_in, marked_columns
from paratope.model.model import Model
from paratope.model.several import Classes, Outputs
from paratope.problem.settings import Settings
from paratope.wording import listed


@dataclass(frozen=True)
class FitRows:
    data: Observations  # Any further outputs are among its inputs.
    further: tuple[int, ...] = ()  # their columns
    classes: tuple[Level, ...] = ()  # If there are any, the target is a place among them.

    @property
    def outputs(self) -> list[Observations]:
        data = self.data
        first = data
        if self.further:
            kept = [at for at in range(len(data.names)) if at not in self.further]
            names, places = [data.names[at] for at in kept], [data.places[at] for at in kept]
            first = replace(data, inputs=data.inputs[:, kept], names=(*names,), places=(*places,))
        others = ((data.inputs[:, at], data.names[at]) for at in self.further)
        return [
            first,
            *(replace(first, target=values, target_name=name) for values, name in others),
        ]

    def tables_of(self, found: Model | Outputs) -> list[Observations]:
        """One for each model."""
        return found.tables(self.data, self.classes) if isinstance(found, Classes) else self.outputs

    def split(self, share: float, seed: int) -> tuple["FitRows", "FitRows | None"]:
        if not share:
            return self, None
        rows = len(self.data.target)
        held = np.random.default_rng(seed).permutation(rows) < round(share * rows)
        if not 2 <= held.sum() < rows:
            raise InputError(f"{rows} rows are too few for --holdout {share:g}.")
        return replace(self, data=self.data.take(~held)), replace(self, data=self.data.take(held))


def read_rows(
    table: Table,
    reading: ReadOptions,
    targets: Sequence[str],
    formula: str | None,
    options: FitOptions,
    settings: Settings,
    note: Callable[[str], None],
) -> FitRows:
    names, target = list(table.header.names), next(iter(targets), None)
    is_paper = settings.preset == "paper"
    with explaining_names(table):
        inputs = names_in(options.inputs, names)
        if formula is not None:
            own = columns_in(formula, names, target or names[-1], settings)
            inputs += [name for name in own if not name == target == left_hand_side(formula, names)]
        declared = names_in(options.categorical, names)
        declared += marked_columns(formula or options.template, names, settings)
        further = [names[find_column(name, names)] for name in targets[1:]]
        categorical = None if is_paper and not declared else declared
        inputs = inputs and [*inputs, *further]
        errors = (
            pairs_in(options.input_sigma, "--input-sigma", "x=dx"),
            pairs_in(options.input_correlation, "--input-correlation", "x=rho"),
        )
        data, summary = select(table, reading, target, inputs, options.sigma, categorical, *errors)
    # To `select`, the further targets are inputs.
    others = [name for name in data.names if name not in further]
    said = f"{listed([data.target_name, *dict.fromkeys(further)])} from {listed(others)}"
    note("Read " + summary.replace(f"{data.target_name!r} from {listed(data.names)}", said, 1))
    for name in further:
        if name not in data.names or name in data.categories or len(data.names) == len(further):
            raise InputError(f"{name!r} cannot be a further output: it needs numbers, and inputs.")
    columns = tuple(map(data.names.index, dict.fromkeys(further)))
    if columns and options.sigma:
        raise InputError("--sigma gives the error bars of one target, and there are several.")
    for at, name in enumerate(data.names):
        is_quantity = name not in (*data.categories, *further, *data.origins)
        if formula is None and is_quantity and looks_numbered(name, data.inputs[:, at]):
            note(
                f"{name!r} is taken as a quantity. If it numbers groups, add --categorical {name}."
            )
    if options.units or options.unit:
        typed = pairs_in(options.unit, "--unit", "v=m/s")
        given = {names[find_column(name, names)]: unit for name, unit in typed.items()}
        used = (*data.names, data.target_name)
        data = data.with_units({n: given[n] for n in used if n in given}, from_headers=True)
        note("Units: " + "; ".join(f"{n} in {long_name(u)}" for n, u in data.units.items()) + ".")
    if columns and data.target_name not in data.categories:
        return FitRows(data, columns)
    return _with_classes(data, options, bool(columns), note)


def _with_classes(
    data: Observations, options: FitOptions, has_further: bool, note: Callable[[str], None]
) -> FitRows:
    """A target of text is one of classes. So is one of two values, unless told otherwise."""
    name, categories = data.target_name, dict(data.categories)
    loss = (options.loss or "").lower()
    is_open = not (
        loss
        or options.formula
        or options.sigma
        or options.tolerance
        or options.preset
        or options.output_range
    )
    counts = np.unique(data.target, return_counts=True)[1]
    if name not in categories and is_open and len(counts) == 2 and len(data.target) > 3:
        categories[name] = category_of(name, as_levels(data.target))
        note(f"{name!r} has two values, and so classes. To fit it as a number, add --loss auto.")
    if (category := categories.pop(name, None)) is None:
        return FitRows(data)
    if has_further or loss not in ("", "logistic") or options.quantile:
        raise InputError(f"{name!r} holds classes, which take no other loss and no further output.")
    if options.formula and (len(category.levels) != 2 or not loss):
        raise InputError(
            f"{name!r} holds classes. For two, --loss logistic fits the formula as log-odds."
        )
    data = replace(data, target=category.places(data.target).astype(float), categories=categories)
    if options.formula:
        return FitRows(replace(data, target_name=f"{name} = {category.levels[1]}"))
    return FitRows(data, classes=category.levels)
