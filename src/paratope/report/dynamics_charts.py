"""A system's charts: each state's course beside its measurements, and the phase plane."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from paratope.dynamics.record import FittedRuns
from paratope.dynamics.series import cubics_at
from paratope.dynamics.system import System
from paratope.report.chart import (
    DATA,
    LEVEL,
    MAX_DOTS,
    OTHERS,
    Axis,
    Band,
    Chart,
    Curve,
    Dots,
    Mark,
)
from paratope.report.notation import with_unit

_LEAST_POINTS = 400  # of a line
_LEAST_DOTS = 150  # of each run in the phase plane
_MOST_PLANES = 3
_OTHER_STARTS = 3  # along each axis of the phase plane


@dataclass(frozen=True)
class SolvedRun:
    """One run: what was measured, and the fitted solution on finer times."""

    name: str
    measured_at: np.ndarray
    measured: np.ndarray
    times: np.ndarray
    inputs: np.ndarray
    path: np.ndarray
    band: np.ndarray | None  # the lows and the highs


def solved_runs(system: System, trace: FittedRuns) -> list[SolvedRun]:
    series, found = trace.series, []
    for name, run in zip(series.names.runs, series.runs, strict=True):
        times = own = series.times[run]
        inputs, path, band = series.inputs[run], trace.path[run], None
        if system.record.segments == len(system.names.runs):
            times = np.union1d(own, np.linspace(own[0], own[-1], _LEAST_POINTS))
            inputs = cubics_at(own, series.drive[run], times)[:, :, 0]
            given = dict(zip(series.names.inputs, inputs.T, strict=True)) or None
            with warnings.catch_warnings(action="ignore"):
                frame = system.for_run(name).simulate(None, times, given, LEVEL).to_numpy()
            path, ends = np.split(frame, [path.shape[1]], axis=1)
            band = np.array([ends[:, ::2], ends[:, 1::2]])
        found.append(SolvedRun(name, own, series.values[run], times, inputs, path, band))
    return found


def _every(count: int, most: int) -> slice:
    return slice(None, None, -(-count // most))


def _title(system: System, name: str) -> str:
    names = system.names
    return with_unit(name, names.units, names.origin if name == names.time else None)


def over_time(system: System, run: SolvedRun) -> list[Chart]:
    time, charts = Axis.around(_title(system, system.names.time), run.times, margin=0.02), []
    for at, state in enumerate(system.names.variables):
        measured, path = run.measured[:, at], run.path[:, at]
        marks: list[Mark] = [Curve(run.times, path, "solution")]
        if not np.isnan(measured).all():
            marks.append(Dots(run.measured_at, measured, "measured"))
        if run.band is not None:
            low, high = run.band[:, :, at]
            marks.append(Band(run.times, low, high, f"{LEVEL:.0%} band"))
        charts.append(Chart(time, Axis.around(_title(system, state), np.r_[measured, path]), marks))
    for name, values in zip(system.names.inputs, run.inputs.T, strict=True):
        line = Curve(run.times, values, "input", DATA)
        charts.append(Chart(time, Axis.around(_title(system, name), values), [line]))
    return charts


def simulated(
    system: System, start: Mapping[str, float], times: np.ndarray, inputs: Mapping[str, float]
) -> dict[str, tuple[Chart, float]]:
    """Each state's course from a start, and its last value."""
    solution, found = system.simulate(start, times, inputs or None, LEVEL), {}
    time = Axis.around(_title(system, system.names.time), times, margin=0.02)
    for name in system.names.variables:
        path, low, high = (solution[name + end].to_numpy() for end in ("", " low", " high"))
        curve, band = Curve(times, path, "solution"), Band(times, low, high, f"{LEVEL:.0%} band")
        axis = Axis.around(f"{_title(system, name)}, simulated", np.r_[path, low, high])
        found[name] = Chart(time, axis, [curve, band]), path[-1]
    return found


def phase_planes(system: System, runs: list[SolvedRun]) -> list[Chart]:
    """Pairs of states against each other; or one state's rate against the state."""
    if len(system.states) == 1:
        return [] if system.parts.delays else [_phase_line(system, runs)]
    charts = []
    for a, b in list(combinations(range(len(system.states)), 2))[:_MOST_PLANES]:
        marks: list[Mark] = [Curve(run.path[:, a], run.path[:, b], "solution") for run in runs]
        most = max(MAX_DOTS // len(runs), _LEAST_DOTS)
        dots = np.vstack([run.measured[_every(len(run.measured), most)] for run in runs])
        if (dots := dots[~np.isnan(dots[:, [a, b]]).any(axis=1)]).size:
            marks.append(Dots(dots[:, a], dots[:, b], "measured"))
        every = np.vstack([dots, *(run.path for run in runs)])
        x, y = (
            Axis.around(_title(system, system.states[at]), every[:, at], margin=0.15)
            for at in (a, b)
        )
        charts.append(Chart(x, y, [*_other_starts(system, runs[0], x, y), *marks]))
    return charts


def _other_starts(system: System, run: SolvedRun, x: Axis, y: Axis) -> list[Curve]:
    """Only two states that nothing drives have a plane of their own."""
    if len(system.states) > 2 or any(column > 1 for column in system.parts.columns):
        return []
    swings = np.abs(np.diff(run.path, axis=0)).sum(axis=0) / (np.ptp(run.path, axis=0) + 1e-300)
    times = np.linspace(0, np.ptp(run.times) / max(np.nanmax(swings), 2), 100)
    xs, ys = (axis.spaced(2 * _OTHER_STARTS + 1)[1::2] for axis in (x, y))
    with warnings.catch_warnings(action="ignore"):
        paths = [system.simulate([a, b], times).to_numpy() for a in xs for b in ys]
    return [Curve(path[:, 0], path[:, 1], "from other starts", OTHERS[1]) for path in paths]


def _phase_line(system: System, runs: list[SolvedRun]) -> Chart:
    (state,), marks, rates = system.states, list[Mark](), []
    for run in runs:
        formula = system.for_run(run.name).equations[state]
        rates.append(formula(np.column_stack([run.path[:, 0], run.inputs, run.times])))
        marks.append(Curve(run.path[:, 0], rates[-1], "solution"))
    x = Axis.around(_title(system, state), np.concatenate([run.path[:, 0] for run in runs]))
    return Chart(x, Axis.around(f"d{state}/d{system.names.time}", np.concatenate(rates)), marks)
