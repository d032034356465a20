"""What `paratope fit` does: check, read, fit, save and print."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from paratope.cli.fit_options import FitOptions
from paratope.cli.fit_view import live_progress, print_json, print_result
from paratope.cli.signals import Interrupts
from paratope.cli.table_options import (
    bounds_in,
    functions_in,
    names_in,
    numbers_in,
    pairs_in,
    read_options,
)
from paratope.cli.terminal import note
from paratope.data.files import read_table
from paratope.data.observations import Observations
from paratope.data.options import ReadOptions
from paratope.data.selection import select
from paratope.data.table import Table
from paratope.data.units import long_name
from paratope.errors import InputError
from paratope.formula.names import find_column
from paratope.formula.parse import left_hand_side, operators_in
from paratope.model.discovery import Discovery
from paratope.model.domain import Domain
from paratope.model.given_formula import columns_in, fit_given
from paratope.model.model import Model
from paratope.saving.outputs import MODEL, REPORT, check_outputs
from paratope.task.settings import Settings

_CLUSTER_SECONDS = 15


def run(options: FitOptions) -> None:
    settings = _settings(options)
    _check_combination(options)
    _check_outputs(options)
    reading = _reading(options)
    table = read_table(options.file, reading)
    named, formula = None, options.formula
    if formula is not None and (named := left_hand_side(formula, table.header.names)):
        formula = formula.partition("=")[2]
    data = _observations(table, reading, options.target or named, formula, options, settings)
    data, held_out = _split(data, options.holdout, options.seed)
    interrupts = Interrupts()
    with interrupts.heeded():
        if formula is None:
            model = _search(options, data, settings)
        else:
            model = fit_given(
                formula,
                data,
                settings.loss,
                settings.user_functions,
                numbers_in(options.start, "--start", "k=0.1"),
                bounds_in(options.bound),
            )
        with suppress(KeyboardInterrupt), interrupts.held():
            _deliver(options, model, data, held_out)


def _deliver(
    options: FitOptions, model: Model, data: Observations, held_out: Observations | None
) -> None:
    """Each output is tried, so that a closed pipe or a full disk costs no hours of search."""
    with ExitStack() as later:
        if options.report:
            from paratope.report.formula_page import write_page

            later.callback(write_page, options.report, model, data, held_out)
        later.callback(
            print_json if options.json else print_result, model, held_out, options.suggest
        )
        if options.save:
            model.save(options.save)


def _settings(options: FitOptions) -> Settings:
    """A typed formula is fitted by least squares unless a loss is named, as other tools do."""
    given: dict[str, Any] = {
        "max_time": options.max_time,
        "effort": options.effort,
        "operators": options.operators and operators_in(options.operators),
        "max_size": options.max_size,
        "max_nesting": options.max_nesting,
        "loss": options.loss.lower() if options.loss else options.formula and "squared",
        "preset": options.preset and options.preset.lower(),
        "functions": functions_in(options.function),
    }
    return Settings(**{name: value for name, value in given.items() if value is not None})


def _check_combination(options: FitOptions) -> None:
    if options.resume and not options.checkpoint:
        raise InputError("--resume needs --checkpoint FILE.")
    for name in ("start", "bound"):
        if getattr(options, name) and options.formula is None:
            raise InputError(f"--{name} is for the constants of --formula.")
    if options.formula is not None:
        for name in ("guess", "require", "operators", "scheduler", "checkpoint"):
            if getattr(options, name):
                raise InputError(f"--{name} is for the search, which --formula does without.")


def _check_outputs(options: FitOptions) -> None:
    # The last checkpoint is the model, so one file may serve as both.
    models = [(path, MODEL) for path in dict.fromkeys([options.save, options.checkpoint])]
    check_outputs([*models, (options.report, REPORT)], inputs=[options.file])
    if options.checkpoint and options.checkpoint.exists() and not options.resume:
        raise InputError(
            f"{options.checkpoint} exists. Add --resume to go on from it, or remove it."
        )


def _reading(options: FitOptions) -> ReadOptions:
    return read_options(
        options.sheet,
        options.header,
        options.rows,
        options.decimal,
        options.day_first,
        options.year_first,
        options.missing,
        expected=[options.target, options.sigma, *names_in(options.inputs)],
    )


def _observations(
    table: Table,
    reading: ReadOptions,
    target: str | None,
    formula: str | None,
    options: FitOptions,
    settings: Settings,
) -> Observations:
    names = list(table.header.names)
    inputs = names_in(options.inputs, names)
    if formula is not None:
        inputs += columns_in(formula, names, target or names[-1], settings.user_functions)
    data, summary = select(table, reading, target, inputs, options.sigma)
    note(f"Read {summary}")
    if options.units or options.unit:
        typed = pairs_in(options.unit, "--unit", "v=m/s")
        given = {names[find_column(name, names)]: unit for name, unit in typed.items()}
        used = (*data.names, data.target_name)
        data = data.with_units({n: given[n] for n in used if n in given}, from_headers=True)
        note("Units: " + "; ".join(f"{n} in {long_name(u)}" for n, u in data.units.items()) + ".")
    return data


def _split(data: Observations, share: float, seed: int) -> tuple[Observations, Observations | None]:
    if not share:
        return data, None
    rows = len(data.target)
    held = np.random.default_rng(seed).permutation(rows) < round(share * rows)
    if not 2 <= held.sum() < rows:
        raise InputError(f"{rows} rows are too few for --holdout {share:g}.")
    return data.take(~held), data.take(held)


def _search(options: FitOptions, data: Observations, settings: Settings) -> Model:
    earlier = None
    if options.checkpoint and options.checkpoint.exists():
        earlier = Model.load(options.checkpoint)
        if (before := earlier.domain.target) != data.target_name:
            raise InputError(f"{options.checkpoint} explains {before!r}, not {data.target_name!r}.")
        if options.holdout and not _had_same_split(earlier, data, options.seed):
            raise InputError(
                f"The search in {options.checkpoint} may have seen the rows to hold out. Resume "
                "with the table, --holdout and --seed that it began with, or without --holdout."
            )
        note(f"Going on from {earlier!r}")
    elif options.resume:
        note(f"There is no {options.checkpoint} yet, so the search starts afresh.")
    required = names_in(options.require, data.names)
    search = Discovery(data, settings, options.seed, options.guess or (), required)
    with _cluster(options.scheduler) as executor, live_progress(data) as report:
        return search.run(options.jobs, executor, earlier, options.checkpoint, report)


def _had_same_split(earlier: Model, data: Observations, seed: int) -> bool:
    before, now = earlier.domain, Domain.of(data)
    is_same_table = (before.rows, before.ranges) == (now.rows, now.ranges)
    return is_same_table and (earlier.run is None or earlier.run.seed == seed)


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--scheduler needs the "dask" extra: pip install distributed') from error
    try:
        client = Client(address, timeout=_CLUSTER_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CLUSTER_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from error
        yield client
