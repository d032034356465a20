"""Measurements in time: states, and the inputs that drive them, in one or more runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from paratope.data.observations import Observations

# Of an input's range: how far a spline may stray from the curve that never overshoots.
_SMOOTH_INPUT = 0.02
_EVEN = 15.0  # Or times its usual distance: a lively signal has its peaks between the rows.


@dataclass(frozen=True)
class Names:
    time: str
    states: tuple[str, ...]
    inputs: tuple[str, ...] = ()
    runs: tuple[str, ...] = ("",)
    run_column: str | None = None
    origin: str | None = None  # from which dates or clock times count
    units: Mapping[str, str] = field(default_factory=dict)  # by name, where they are kept to
    outputs: tuple[str, ...] = ()  # the columns that measurement equations give

    @property
    def variables(self) -> tuple[str, ...]:
        """What a solution has values of."""
        return *self.states, *self.outputs

    @property
    def columns(self) -> tuple[str, ...]:
        """What an equation may use."""
        return *self.states, *self.inputs, self.time


@dataclass(frozen=True)
class Series:
    names: Names
    times: np.ndarray  # in order within each run; replicates share one
    values: np.ndarray  # rows × variables; NaN where one was not measured
    sigmas: np.ndarray  # the error bars of the values; NaN for a state that has none
    inputs: np.ndarray  # rows × inputs
    edges: np.ndarray  # the first row of each run, and then the number of rows
    held: tuple[bool, ...] = ()  # whether each input keeps its value until the next row

    @property
    def runs(self) -> Iterator[slice]:
        return (slice(*ends) for ends in pairwise(self.edges.tolist()))

    @cached_property
    def run_of_row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))

    @cached_property
    def is_measured(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def has_measurement(self) -> np.ndarray:
        """By row."""
        return np.asarray(self.is_measured.any(axis=1))

    @cached_property
    def counts(self) -> np.ndarray:
        """Of each variable's measurements."""
        return self.is_measured.sum(axis=0)

    @cached_property
    def drive(self) -> np.ndarray:
        cubics = [cubics_of(self.times[run], self.inputs[run], self.held) for run in self.runs]
        return np.concatenate(cubics)

    @cached_property
    def spacing(self) -> float:
        """The usual time from one row to the next."""
        lapses = np.diff(self.times)
        return float(np.median(lapses[lapses > 0]))

    def observations(self, state: int) -> Observations:
        """One variable's measurements against the time, as a likelihood takes them."""
        rows, name = self.is_measured[:, state], self.names.variables[state]
        data = Observations(self.times[rows, None], self.values[rows, state], target_name=name)
        sigmas = self.sigmas[rows, state]
        return data if np.isnan(sigmas).all() else data.with_error_bars(sigmas)

    def take(self, pieces: Sequence[np.ndarray]) -> "Series":
        """With a run for each array of rows."""
        rows = np.concatenate(pieces)
        return Series(
            replace(self.names, runs=tuple(self.names.runs[self.run_of_row[p[0]]] for p in pieces)),
            self.times[rows],
            self.values[rows],
            self.sigmas[rows],
            self.inputs[rows],
            np.cumsum([0, *map(len, pieces)]),
            self.held,
        )

    def arranged(self, states: Sequence[str], outputs: Sequence[str] = ()) -> "Series":
        """With these variables. Any that it lacks were never measured."""
        known = self.names.variables
        places = [known.index(name) if name in known else -1 for name in (*states, *outputs)]
        values, sigmas = (
            np.pad(each, [(0, 0), (0, 1)], constant_values=np.nan)[:, places]
            for each in (self.values, self.sigmas)
        )
        names = replace(self.names, states=tuple(states), outputs=tuple(outputs))
        return replace(self, names=names, values=values, sigmas=sigmas)


def means_by_time(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct times, the mean of the values at each, and each row's place among them."""
    distinct, places = np.unique(times, return_inverse=True)
    return distinct, np.bincount(places, values) / np.bincount(places), places


def _is_last_at_its_time(times: np.ndarray) -> np.ndarray:
    return np.diff(times, append=np.inf) != 0


def is_stepwise(times: np.ndarray, values: np.ndarray, busiest: float = 0.5) -> bool:
    """Whether an input is a switch, or a setting: one that seldom moves twice in a row, and moves
    in less than the `busiest` share of the rows."""
    is_known = ~np.isnan(values)
    values = values[is_known][_is_last_at_its_time(times[is_known])]
    if not (moves := np.diff(values) != 0).any():
        return True
    is_switch = len(np.unique(values)) == 2 < len(values)
    is_seldom = moves.mean() < busiest and (moves[1:] & moves[:-1]).sum() <= moves.sum() / 2
    return bool(is_seldom or (is_switch and moves.mean() < 2 * busiest))


def cubics_of(times: np.ndarray, inputs: np.ndarray, held: Sequence[bool]) -> np.ndarray:
    """Rows × inputs × 4: each input from that row to the next, in powers of the time since."""
    is_last = _is_last_at_its_time(times)
    places = np.searchsorted(times[is_last], times)
    times, inputs = times[is_last], inputs[is_last]
    cubics = np.zeros((*inputs.shape, 4))
    cubics[:, :, 0] = inputs
    for column, values in enumerate(inputs.T):
        if len(times) > 1 and not held[column]:
            from scipy.interpolate import CubicSpline, PchipInterpolator

            spline, tame = CubicSpline(times, values), PchipInterpolator(times, values)
            middles = times[:-1] + np.diff(times) / 2
            apart = np.abs(spline(middles) - tame(middles))
            is_smooth = apart.max() < max(_SMOOTH_INPUT * np.ptp(values), _EVEN * np.median(apart))
            keeps_sign = values.min() < 0 or spline(middles).min() >= 0
            cubics[:-1, column] = (spline if is_smooth and keeps_sign else tame).c[::-1].T
    return cubics[places]


def cubics_at(times: np.ndarray, cubics: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The same curves, as seen from other moments."""
    rows = np.maximum(np.searchsorted(times, moments, side="right") - 1, 0)
    lapse, (a, b, c, d) = (moments - times[rows])[:, None], np.moveaxis(cubics[rows], 2, 0)
    value, slope = a + lapse * (b + lapse * (c + lapse * d)), b + lapse * (2 * c + 3 * lapse * d)
    return np.stack([value, slope, c + 3 * lapse * d, d], axis=2)
