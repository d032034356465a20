"""Tables 2 to 5 and Figure 4 of the Lopt-aiNet paper, as `paratope reproduce` lays them out."""

from collections.abc import Iterator
from functools import partial
from multiprocessing import get_context

from matplotlib.figure import Figure
from rich.box import SIMPLE_HEAD
from rich.progress import track
from rich.table import Column, Table

from paratope.cli.terminal import console, say
from paratope.papers.lopt_ainet import (
    PRESETS,
    PUBLISHED,
    TABLE_NUMBERS,
    DriftCase,
    Experiment,
    Measured,
    measure,
    score,
)
from paratope.report.papers import plot_figure_4
from paratope.tracking.landscapes.functions import DRIFTS
from paratope.tracking.strategy import find_preset

_MEASURES = {"Our offline error": "offline", "Our best before change": "before_change"}


def print_tables(
    presets: list[str] | None, experiment: Experiment, jobs: int
) -> dict[DriftCase, Measured]:
    for preset in presets or ():
        find_preset(preset)
    chosen = [preset for preset in PRESETS if not presets or preset in map(str.lower, presets)]
    cells = [
        DriftCase(f, drift, preset) for f in TABLE_NUMBERS for drift in DRIFTS for preset in chosen
    ]
    measured = _in_processes(partial(measure, experiment=experiment), cells, jobs)
    progress = track(measured, "Tracking", len(cells), console=console(stderr=True), transient=True)
    results = dict(zip(cells, progress, strict=True))
    for function in TABLE_NUMBERS:
        console().print(_table(function, chosen, results))
    _say_method(experiment, chosen)
    return results


def figure_4(results: dict[DriftCase, Measured]) -> Figure:
    curves: dict[str, dict] = {}
    for cell, errors in results.items():
        if cell.drift == "circular":
            by_function = curves.setdefault(PRESETS[cell.preset], {})
            by_function[cell.function.title()] = errors.offline.mean(axis=0)
    main = {name: curves[name] for name in (PRESETS["paper"], PRESETS["default"]) if name in curves}
    return plot_figure_4(main or curves)


def _say_method(experiment: Experiment, presets: list[str]) -> None:
    changes, runs = experiment.changes, experiment.runs
    say(f"Ours: 30 dimensions, τ = 0.1, {changes:,} unannounced changes; runs a cell: {runs}.")
    say("Mean ± standard deviation over the changes of the second half.")
    if experiment.frequency is None:
        say(f"A change every {experiment.period:,} evaluations; --frequency 1 is the paper's f.")
    else:
        say(f"Iterations between changes: f = {experiment.frequency:,}. The paper has f = 1.")
        if "default" in presets:
            say("The default tracker has no iterations, and gets Lopt-aiNet's evaluations.")
    if "dopt-ainet" in presets:
        say("* Our dopt-aiNet is a reconstruction.")


def _in_processes(work: partial[Measured], cells: list[DriftCase], jobs: int) -> Iterator[Measured]:
    if jobs == 1:
        yield from map(work, cells)
    else:
        with get_context("spawn").Pool(min(jobs, len(cells))) as pool:
            yield from pool.imap(work, cells)


def _table(function: str, presets: list[str], results: dict[DriftCase, Measured]) -> Table:
    title = f"Table {TABLE_NUMBERS[function]}: {function.title()}"
    columns = (Column(drift.title(), justify="right") for drift in DRIFTS)
    table = Table(title, *columns, box=SIMPLE_HEAD, padding=0, pad_edge=False)
    table.add_row("Published offline error", style="bold")
    for algorithm, cells in PUBLISHED[function].items():
        table.add_row(f" {algorithm}", *(f"{mean:.2f} ± {spread:.2f}" for mean, spread in cells))
    for heading, kind in _MEASURES.items():
        table.add_row(heading, style="bold")
        for preset in presets:
            row = (getattr(results[DriftCase(function, drift, preset)], kind) for drift in DRIFTS)
            texts = (" ± ".join(map(_short, score(errors))) for errors in row)
            table.add_row(f" {PRESETS[preset]}", *texts)
    table.add_row("Our evaluations per change", style="bold")
    for preset in presets:
        counts = (results[DriftCase(function, drift, preset)].evaluations for drift in DRIFTS)
        table.add_row(f" {PRESETS[preset]}", *(f"{score(count)[0]:,.0f}" for count in counts))
    return table


def _short(error: float) -> str:
    """In 7 characters, since errors run from 1e-30 to 1e10."""
    if error == 0 or 0.001 <= error < 100_000:
        return f"{error:.0f}" if error >= 100 else f"{error:.3g}"
    mantissa, exponent = f"{error:.1e}".split("e")
    return f"{mantissa}e{int(exponent)}"
