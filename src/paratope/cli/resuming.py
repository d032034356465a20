"""`paratope fit --resume`: what was said to the saved search stands, unless it is said anew."""

from dataclasses import fields, replace
from typing import Any

from paratope.cli.fit_options import FitOptions
from paratope.cli.terminal import note
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.model.domain import Domain
from paratope.model.findings import Run
from paratope.model.model import Model
from paratope.model.several import Classes, Outputs, from_saved_model, models_of
from paratope.problem.knowledge import Knowledge
from paratope.saving.format import read_document
from paratope.wording import listed


def saved_search(options: FitOptions) -> Model | Outputs | None:
    path = options.checkpoint
    return from_saved_model(read_document(path), path) if path and path.exists() else None


def run_of(earlier: Model | Outputs | None) -> Run | None:
    return models_of(earlier)[0].run if earlier else None


def with_saved_columns(options: FitOptions, earlier: Model | Outputs | None) -> FitOptions:
    if earlier is None or (run := run_of(earlier)) is None:
        return options
    columns: dict[str, Any] = {
        "categorical": options.categorical or [*earlier.domain.categories],
        "require": options.require or [*run.required],
    }
    return FitOptions(**vars(options) | columns)  # `replace` would run the command again.


def with_saved_knowledge(given: Knowledge, run: Run | None) -> Knowledge:
    """A new direction for a column replaces its old one, and a new template its old bounds."""
    if run is None:
        return given
    saved, named = run.knowledge, {*given.increasing, *given.decreasing}
    saved = replace(
        saved,
        increasing=(*(name for name in saved.increasing if name not in named), *given.increasing),
        decreasing=(*(name for name in saved.decreasing if name not in named), *given.decreasing),
        domain={**saved.domain, **given.domain},
        bounds={
            **(saved.bounds if given.template in (None, saved.template) else {}),
            **given.bounds,
        },
    )
    said = {f.name: getattr(given, f.name) for f in fields(given) if f.default is None}
    return replace(saved, **{name: value for name, value in said.items() if value is not None})


def check_same_question(
    earlier: Model | Outputs, tables: list[Observations], options: FitOptions
) -> None:
    """Refuse other targets, other rows to hold out, or a table that lacks what the search had."""
    path, models, data = options.checkpoint, models_of(earlier), tables[0]
    if models[0].reduced_chi_squared is not None and not data.has_error_bars:
        raise InputError(f"The search in {path} had error bars. Name their column with --sigma.")
    if (fitted := models[0].data) and fitted.input_errors and not data.input_errors:
        raise InputError(f"The search in {path} had --input-sigma. Give it again.")
    before = [earlier.target] if isinstance(earlier, Classes) else [m.domain.target for m in models]
    if before != (now := [each.target_name for each in tables]):
        raise InputError(f"{path} explains {listed(before)}, not {listed(now)}.")
    if options.holdout and not _had_same_split(models[0], data, options.seed):
        raise InputError(
            f"The search in {path} may have seen the rows to hold out. Resume "
            "with the table, --holdout and --seed that it began with, or without --holdout."
        )
    if any(fit.units for fit in models[0].fits) and not data.keeps_to_units:
        raise InputError(f"The search in {path} kept to units. Give --units, or each --unit.")
    note(f"Going on from {earlier!r}")


def _had_same_split(earlier: Model, data: Observations, seed: int) -> bool:
    before, now = earlier.domain, Domain.of(data)
    is_same_table = (before.rows, before.ranges) == (now.rows, now.ranges)
    return is_same_table and (earlier.run is None or earlier.run.seed == seed)
