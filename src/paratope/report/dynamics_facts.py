"""A system's figures as text, the same in the terminal and on the page."""

import math
from collections.abc import Iterable

from paratope.data.dates import since
from paratope.dynamics.system import System
from paratope.report.formula_facts import to_error
from paratope.wording import counted

_MOST_RUNS = 30


def with_error(value: float, error: float) -> str:
    if error == math.inf:
        return f"{value:.4g}, undetermined"
    return f"{to_error(value, error)} ± {error:#.2g}".rstrip(".") if error else f"{value:.10g}"


def constant_rows(system: System) -> list[list[str]]:
    """The name, the value with its error, and the unit of each that all runs share."""
    errors, units = system.standard_errors, system.constant_units
    return [
        [name, with_error(value, errors[name]), "" if units.get(name, "1") == "1" else units[name]]
        for name, value in system.constants.items()
        if not isinstance(value, dict)
    ]


def run_table(system: System) -> list[list[str]]:
    """A header, and each run's start and own constants."""
    names, estimate, units = system.names, system.estimate, system.constant_units
    labels = [*(f"{state} at the start" for state in names.states), *estimate.equations.labels]
    labels = [name if units.get(name, "1") == "1" else f"{name} ({units[name]})" for name in labels]
    shown = [at for at, own in enumerate([*names.states, *estimate.equations.is_own]) if own]
    table = [[names.run_column or "", *(labels[at] for at in shown)]]
    for run, values, errors in zip(
        names.runs[:_MOST_RUNS], estimate.values, estimate.errors, strict=False
    ):
        table.append([run, *(with_error(values[at], errors[at]) for at in shown)])
    if (more := len(names.runs) - _MOST_RUNS) > 0:
        table.append([f"and {more:,} more", *[""] * len(shown)])
    return table


def state_table(system: System) -> list[list[str]]:
    """A header, and how well each measured state is followed."""
    record = system.record
    figures = zip(record.r2, record.rmse, record.noise_floors, record.noise_shares, strict=True)
    return [["state", "R²", "RMSE", "noise"]] + [
        [state, f"{r2:z.6f}", f"{rmse:.4g}", _noise(floor, share, r2)]
        for state, (r2, rmse, floor, share) in zip(system.states, figures, strict=True)
        if not math.isnan(r2)
    ]


def _noise(floor: float, share: float, r2: float) -> str:
    if r2 > 1 - 1e-12:
        return "none"
    return f"{100 * share:.2g}% of the value, at least {floor:.2g}" if share else f"{floor:.2g}"


def remarks(system: System) -> Iterable[str]:
    names, record = system.names, system.record
    if names.origin:
        yield f"{names.time!r} is in {since(names.origin)}."
    if record.outliers:
        yield f"Left out: {counted(record.outliers, 'lone reading')} far from the course."
    if record.rows_per_draw > 1.5 and min(system.r2.values()) < 1 - 1e-12:
        draws = round(record.points / record.rows_per_draw)
        yield f"Neighbouring errors are alike, so the {record.points:,} values count as {draws:,}."
    if record.is_unbroken and record.segments > len(names.runs):
        yield (
            "Small errors add up in chaos and over very long runs, so the fit is of "
            f"{record.segments:,} segments that nearly meet. A simulation from the start follows "
            "the measurements only for a while."
        )
    if system.estimate.equations.per_run:
        yield "Where a constant differs between the runs, the equations show its median."
