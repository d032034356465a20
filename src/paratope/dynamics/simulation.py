"""Solving a fitted system from a start, with the uncertainty that its constants leave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from paratope.data.arrays import match_names, named_columns, per_row
from paratope.dynamics.delays import DELAY_NUDGE, delayed
from paratope.dynamics.equations import NUDGE, Equations
from paratope.dynamics.integrator import STEPS_LEFT, TIME, advance
from paratope.dynamics.reading import without_missing
from paratope.dynamics.series import Names, cubics_of, is_stepwise
from paratope.errors import InputError
from paratope.fitting.fit import Covariance, Fit
from paratope.wording import listed

_TOLERANCE = 1e-11
# Of a state's size: where its error is absolute, and where it has exploded.
_FINEST, _LARGEST = 1e-6, 1e30
_STEPS, _STEPS_PER_ROW = 2e6, 100  # about a second, and more for more times
_CHUNK = 4096  # rows, between which Ctrl-C is heard
_SAMPLES = 4000  # at least, of an input that is given as a function
_PLAIN_STEPS = 0.1  # of the rows: an input that moves in fewer is held, whatever it was in the fit
_RUNAWAY = 1e6  # sizes of a state over the whole time: at such a rate it is exploding


@dataclass(frozen=True)
class Schedule:
    """The times that a solution passes, and the inputs between them."""

    times: np.ndarray
    drive: np.ndarray
    asked: np.ndarray  # the places of those that the user gave

    @classmethod
    def of(
        cls,
        times: np.ndarray,
        names: Names,
        needed: list[int],
        given: Any,
        as_fitted: Sequence[bool] = (),
    ) -> "Schedule":
        """Each input is a number, a value for each time, or a function of the time.

        A further log is held or interpolated `as_fitted`, since the fitted lags depend on that.
        """
        if len(names.inputs) == 1 and given is not None and named_columns(given) is None:
            given = {names.inputs[0]: given}
        columns = {} if given is None else named_columns(given)
        if columns is None or (needed and not columns):
            wanted = listed([names.inputs[at] for at in needed] or names.inputs)
            raise InputError(f"The system is driven by {wanted}. Give `inputs` as a dict by name.")
        if columns and not names.inputs:
            raise InputError("The system has no inputs.")
        places = match_names(names.inputs, needed, list(columns))
        sources = {at: [*columns.values()][place] for at, place in places.items()}
        parts = -(-_SAMPLES // len(times)) if any(map(callable, sources.values())) else 1
        asked = np.arange(len(times)) * parts
        grid = np.interp(np.arange(asked[-1] + 1), asked, times)
        values, held = np.zeros((len(grid), len(names.inputs))), [True] * len(names.inputs)
        for at, source in sources.items():
            name, own = names.inputs[at], np.full(len(grid), np.nan)
            if callable(source):
                own[:] = per_row([source(time) for time in grid.tolist()], name, len(grid))
            else:
                own[asked] = per_row(source, repr(name), len(times))
            if np.isinf(own).any() or np.isnan(own).all():
                raise InputError(f"The input {name!r} must hold finite numbers.")
            if as_fitted:
                held[at] = as_fitted[at] or is_stepwise(grid, own, _PLAIN_STEPS)
            else:
                held[at] = is_stepwise(grid, own)
            values[:, at] = without_missing(grid, own, held[at])
        return cls(grid, cubics_of(grid, values, held), asked)


@dataclass(frozen=True)
class Solution:
    values: np.ndarray  # times × variables; NaN from where it failed
    deviations: np.ndarray  # from the uncertainty of the start and the constants
    failure: str | None  # what happened, to be followed by the time
    last_time: float


class Start(NamedTuple):
    values: np.ndarray
    readings: np.ndarray  # how many measurements each is the mean of; 0 if it is not such a mean
    root: np.ndarray  # of their covariance, if they were estimated: states × directions


@dataclass(frozen=True)
class InitialValueProblem:
    equations: Equations
    values: np.ndarray  # the start, and then the constants
    covariance: Covariance

    @classmethod
    def of(cls, fit: Fit, start: Start | None) -> "InitialValueProblem":
        """Of a run like those fitted, whose own constants are the median of theirs. With None,
        it sets out from the fitted start."""
        equations = Equations.of(fit.expression)
        places, covariance = equations.places, fit.covariance
        values, null = (
            np.median(fit.template.values[places], axis=0),
            covariance.null[places].max(axis=0),
        )
        # The mean of the runs' covariances.
        stacked = np.hstack([*covariance.root[places]]) / np.sqrt(len(places))
        root = np.transpose(np.linalg.qr(stacked.T, "r"))
        if start is not None:
            states = len(start.values)
            values[:states], root[:states], null[:states] = start.values, 0.0, 0.0
            root = np.hstack([root, np.pad(start.root, [(0, len(root) - states), (0, 0)])])
        return cls(equations, values, Covariance(root, null))

    @property
    def dead_time(self) -> float:
        """The longest."""
        delays = self.equations.delay_times(self.values[len(self.equations.rates) :])
        return max((time for _, time in delays), default=0.0)


def solved(
    problem: InitialValueProblem, schedule: Schedule, sizes: np.ndarray, with_band: bool
) -> Solution:
    """`sizes` are typical of the states."""
    states, equations, times = len(sizes), problem.equations, schedule.times
    values, errors = problem.values, problem.covariance.standard_errors
    varied = np.flatnonzero(errors > 0) if with_band else np.empty(0, int)
    root = problem.covariance.root[varied]
    is_unseen = ~root.any(axis=1)  # The root leaves out what had no effect on any measurement.
    scales = np.abs(values) + np.r_[sizes, np.nan_to_num(errors[states:], posinf=0.0)]
    nudges = NUDGE * np.where(scales > 0, scales, 1.0)[varied]
    drive, asked = schedule.drive, schedule.asked
    if equations.delays:
        nudge = DELAY_NUDGE * (np.ptp(times) / len(times) or 1.0)
        nudges[np.r_[[False] * states, equations.is_delay][varied] > 0] = nudge
        times, drive, rows = delayed(times, drive, equations.delay_times(values[states:]), nudge)
        asked = rows[asked]
    lanes = np.tile(values[:, None], len(varied) + 1)
    lanes[varied, 1 + np.arange(len(varied))] += nudges
    solver = equations.integrator(lanes.shape[1], _FINEST * sizes)
    constants = solver.registers[states + drive.shape[1] + 1 :][: len(values) - states]
    solver.registers[:states], constants[:] = np.split(lanes, [states])
    solver.allow(_STEPS + _STEPS_PER_ROW * len(times), _TOLERANCE, _LARGEST / _FINEST)
    path, deviations = np.full((2, len(times), len(equations.sides)), np.nan)
    out, failure = np.empty((min(_CHUNK + 1, len(times)), path.shape[1] * lanes.shape[1])), None
    for first in range(0, max(len(times) - 1, 1), _CHUNK):
        chunk = slice(first, first + _CHUNK + 1)
        reached = advance(solver, times[chunk], drive[chunk], out)
        part = out[:reached].reshape(reached, path.shape[1], -1)
        path[first : first + reached] = part[:, :, 0]
        with np.errstate(all="ignore"):
            derivatives = (part[:, :, 1:] - part[:, :, :1]) / nudges
            variances = ((derivatives @ root) ** 2).sum(axis=2)
        variances[derivatives[:, :, is_unseen].any(axis=2)] = np.inf
        deviations[first : first + reached] = np.sqrt(variances)
        if reached < len(times[chunk]):
            pace = np.abs(solver.stages[0, :: lanes.shape[1]]) * np.ptp(times)
            failure = "explodes at" if (pace > _RUNAWAY * sizes).any() else "has no value beyond"
            if solver.control[STEPS_LEFT] <= 0:
                failure = "changes too fast to be followed beyond"
            break
    return Solution(path[asked], deviations[asked], failure, solver.control[TIME])


def start_of(given: Any, states: tuple[str, ...]) -> np.ndarray:
    """From values by name, or in the order of the states."""
    if hasattr(given, "keys") and any(isinstance(key, str) for key in given.keys()):  # noqa: SIM118
        by_name: Mapping[str, Any] = {str(key): value for key, value in given.items()}
        try:
            places = match_names(states, range(len(states)), list(by_name))
        except InputError as error:
            raise InputError(f"The start needs a value for each of {listed(states)}.") from error
        given = [[*by_name.values()][places[at]] for at in range(len(states))]
    try:
        start = np.asarray(given, float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"The start must hold numbers, not {given!r:.60}.") from error
    if len(start) != len(states) or not np.isfinite(start).all():
        raise InputError(f"The start needs a finite value for each of {listed(states)}.")
    return start
