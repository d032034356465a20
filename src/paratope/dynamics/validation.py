"""How a system does beyond what it was fitted to: on unseen stretches, and from other starts."""

import math
from dataclasses import replace

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.series import Series
from paratope.dynamics.shooting import Shooting, ShootingFit, Trajectory
from paratope.dynamics.simulation import InitialValueProblem, Schedule, solved
from paratope.dynamics.states import WARM_UP, StatePrior, estimated_start
from paratope.fitting.descent import Accuracy
from paratope.fitting.fit import Covariance
from paratope.likelihood.summaries import root_mean_square

_STRETCHES = 4
_WARM_UP_SHARE = 0.25  # of a stretch, at most
_REFIT = Accuracy(15, 0.05)
_PUSH, _GROWTH = 4.0, 2.0  # standard deviations of a state; and how that may grow in half a run
_SHARES = 0.007, 0.1  # of the error, which a constant must remove: at least, and at most


def validation_errors(shooting: Shooting, fit: ShootingFit) -> dict[str, float]:
    """By measured variable. Each stretch is left out in turn, and the rest refitted with one
    solution for each run. The stretch is then predicted as a new log would be."""
    whole, series, trajectory = shooting.whole(), shooting.series, fit.trajectory
    path, is_judged = np.full(series.values.shape, np.nan), np.zeros(len(series.times), bool)
    for rows in np.array_split(np.flatnonzero(series.has_measurement), _STRETCHES):
        values, parts = series.values.copy(), []
        for piece in np.split(rows, np.flatnonzero(np.diff(series.run_of_row[rows])) + 1):
            if len(piece) > (warm_up := min(WARM_UP, math.ceil(_WARM_UP_SHARE * len(piece)))):
                parts.append((piece[0], unseen := slice(piece[warm_up], piece[-1] + 1)))
                values[unseen] = np.nan
        rest = replace(series, values=values)
        if (rest.counts[series.counts > 0] < 2).any():  # A variable was read only there.
            continue
        others, starts = (
            replace(whole, noise=replace(whole.noise, series=rest)),
            trajectory.starts[shooting.firsts],
        )
        found = others.minimise(fit.equations, trajectory.constants, starts, _REFIT)
        for first, unseen in parts:
            is_judged[unseen] = True
            if found:
                path[unseen] = _free_run(others, fit.equations, found, first, unseen)
    errors = dict.fromkeys((data.target_name for data in shooting.noise.tables.values()), math.inf)
    for at, data in shooting.noise.tables.items():
        residuals = (series.values - path)[is_judged & series.is_measured[:, at], at]
        if len(residuals) and np.isfinite(residuals).all():
            weights = shooting.noise.likelihoods[at].robust_scales(residuals)
            errors[data.target_name] = root_mean_square(residuals * weights)
    return errors


def _free_run(
    shooting: Shooting, equations: Equations, found: Trajectory, first: int, unseen: slice
) -> np.ndarray:
    """The `unseen` rows, from the state that those between `first` and them show."""
    series, states, run = shooting.series, shooting.states, shooting.series.run_of_row[first]
    problem = _problem(equations, found.path[first, :states], found.constants[run])
    begin = first
    if equations.delays:  # It sets out a dead time earlier, as those inputs are still to act.
        earliest = series.times[first] - problem.dead_time - series.spacing
        begin -= int(np.sum(series.times[series.edges[run] : first] > earliest))
    seen, schedule = slice(begin, unseen.start), _schedule(series, slice(begin, unseen.stop))
    readings, prior = series.values[seen].copy(), StatePrior.along(found.path[:, :states])
    readings[: first - begin] = np.nan
    noise = shooting.noise.profile[seen] * found.levels
    start = estimated_start(problem, prior, schedule, readings, noise, shooting.dispersion)
    problem = _problem(equations, start.values, found.constants[run])
    return solved(problem, schedule, prior.sizes, False).values[len(readings) :]


def is_stable(series: Series, fit: ShootingFit) -> bool:
    """Whether the first run's solution comes back when any state starts far from where it did. One
    that follows a log may yet lie beside a runaway, which no stretch of that log shows."""
    run, states = next(series.runs), len(fit.equations.starts)
    path, schedule = fit.trajectory.path[run, :states], _schedule(series, run)
    prior = StatePrior.along(path)
    spreads = np.linalg.norm(prior.root, axis=1) + 1e-9 * prior.sizes
    for push in _PUSH * np.vstack([np.diag(spreads), -np.diag(spreads)]):
        problem = _problem(fit.equations, path[0] + push, fit.trajectory.constants[0])
        apart = (
            np.abs(solved(problem, schedule, prior.sizes, False).values[:, :states] - path)
            / spreads
        )
        earlier, later = np.array_split(apart, 2)
        if not later.max() <= _GROWTH * earlier.max():
            return False
    return True


def _schedule(series: Series, rows: slice) -> Schedule:
    return Schedule(series.times[rows], series.drive[rows], np.arange(rows.stop - rows.start))


def _problem(equations: Equations, start: np.ndarray, constants: np.ndarray) -> InitialValueProblem:
    values = np.r_[start, constants]
    return InitialValueProblem(equations, values, Covariance(*np.empty((2, len(values), 0))))


def validation_cost(errors: list[float], constants: int, draws: float) -> float:
    """What systems are chosen by, where each output has `draws` independent values."""
    spare = max(draws - constants / len(errors), 1.0)  # as in Akaike's criterion for small samples
    return float(np.log(np.add(errors, 1e-300)).sum() + constants * np.clip(1 / spare, *_SHARES))
