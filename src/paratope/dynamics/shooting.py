"""Fitting a system's constants and starts to the measurements, by multiple shooting.

Each run is cut into segments that have starts of their own, so that a poor guess, or chaos, cannot
carry the solution away. A jump between segments counts as a residual, whose noise is `slack` times
that of a measurement. Each state's noise has a size of its own, which is fitted too.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from paratope.dynamics.equations import NUDGE, Equations
from paratope.dynamics.integrator import Integrator
from paratope.dynamics.normal_equations import CHUNK, Course, Layout, assemble, factorise, solve
from paratope.dynamics.series import Series

EXACT = 1e-7  # No state's noise is taken to be less, as a share of its size.
TIGHT, LOOSE = 0.02, 3.0  # slacks: the segments all but meet, or they hardly need to
_ACCURACY = 2e-3  # of the integration, beside the noise
_ROUGH = 3e-5  # the tolerance with which every fit begins
_FINEST = 1e-13
_CEILING = 1e9  # times a state's finest size: there it has exploded
_SETTLED = 0.02  # nats that a further step would gain
_LEAST_DAMPING = 1e-13


@dataclass(frozen=True)
class ShootingFit:
    equations: Equations
    constants: np.ndarray  # runs × constants
    starts: np.ndarray  # segments × states
    path: np.ndarray  # rows × states
    jumps: np.ndarray  # segments × states: from each one's end to the next one's start
    sizes: np.ndarray  # of each state's noise, as a multiple of its shape
    misfit: float  # minus the log of the likelihood
    normal: np.ndarray  # the normal equations, as a skyline
    layout: Layout
    is_held: np.ndarray  # by unknown: given, or at a bound
    has_settled: bool

    @property
    def is_exact(self) -> bool:
        return bool(self.sizes.max() < 10 * EXACT)

    def factor(self, prior: np.ndarray | float = 1e-200) -> np.ndarray:
        """Cholesky's, with a prior of so much precision on each unknown."""
        matrix, places = self.normal.copy(), self.layout.diagonal[:-1]
        matrix[places] = matrix[places] * np.where(self.is_held, 1e30, 1 + _LEAST_DAMPING) + prior
        factorise(matrix, self.layout.first, self.layout.offsets)
        return matrix


class _Point(NamedTuple):
    unknowns: np.ndarray
    path: np.ndarray
    jumps: np.ndarray
    variances: np.ndarray
    misfit: float
    normal: np.ndarray


@dataclass(frozen=True)
class Shooting:
    series: Series
    shapes: np.ndarray  # rows × states: what each state's noise is a multiple of
    owners: np.ndarray  # the measured state that each takes its noise's size from
    cuts: np.ndarray  # the first row of each segment
    slack: float
    known: np.ndarray  # runs × states: the starts that are given, or NaN
    steps_per_row: float = 3.0  # that a rough integration may take, beyond those of 300 rows
    joined: float = 1.0  # how many of the usual segments each one spans

    @cached_property
    def runs(self) -> np.ndarray:
        """That of each segment."""
        return self.series.run_of_row[self.cuts]

    @cached_property
    def firsts(self) -> np.ndarray:
        """The first segment of each run."""
        return np.searchsorted(self.cuts, self.series.edges[:-1])

    @cached_property
    def course(self) -> Course:
        series = self.series
        ends = series.edges[self.runs + 1] - 1
        lasts = np.minimum(np.r_[self.cuts[1:], ends[-1]], ends)
        links = (lasts < ends)[:, None] / (self.slack * self.shapes[lasts])
        weights, spans = series.is_measured / self.shapes, np.column_stack([self.cuts, lasts])
        arrays = series.times, series.drive, series.values, weights, spans, links, self.owners
        return Course(*(np.require(array, requirements=["C", "W"]) for array in arrays))

    @cached_property
    def floors(self) -> np.ndarray:
        return self.shapes.min(axis=0)

    @cached_property
    def fineness(self) -> float:
        """Of the tolerance: less for long segments, and for a state with a large offset."""
        offset = np.nanmax(np.abs(self.series.values) / self.shapes.max(axis=0))
        return min(5 / offset, 1.0) / self.joined

    @cached_property
    def _layouts(self) -> dict[bytes, Layout]:
        return {}

    def whole(self) -> "Shooting":
        """With one segment for each run, over which the errors of integration add up."""
        joined = self.joined * len(self.cuts) / len(self.firsts)
        return replace(self, cuts=self.series.edges[:-1], joined=joined)

    def fit(
        self,
        equations: Equations,
        constants: np.ndarray,
        starts: np.ndarray,
        passes: int = 25,
        to_beat: float = math.inf,
        settled: float = _SETTLED,
    ) -> ShootingFit | None:
        """Levenberg-Marquardt. None if the equations cannot be integrated from the guess.

        It stops early once the misfit `to_beat` is out of reach.
        """
        if (key := equations.is_own.tobytes()) not in self._layouts:
            self._layouts[key] = Layout.of(self.runs, len(self.owners), equations.is_own)
        with np.errstate(all="ignore"):
            descent = _Descent(self, equations, self._layouts[key], constants, starts)
            return descent.run(passes, to_beat, settled)

    def residuals(self, fit: ShootingFit) -> np.ndarray:
        """Rows × states, in units of the noise; NaN where nothing was measured."""
        return (self.series.values - fit.path) / (self.shapes * fit.sizes)


def unexplained(shooting: Shooting, fit: ShootingFit) -> float:
    """The mean share of each measured state's variance."""
    series = shooting.series
    values, path = series.values[:, series.counts > 0], fit.path[:, series.counts > 0]
    return float(np.mean(np.nanmean((values - path) ** 2, axis=0) / np.nanvar(values, axis=0)))


class _Descent:
    def __init__(
        self,
        shooting: Shooting,
        equations: Equations,
        layout: Layout,
        constants: np.ndarray,
        starts: np.ndarray,
    ) -> None:
        self._shooting, self._equations, self._layout = shooting, equations, layout
        count, states = len(layout.first) - 1, starts.shape[1]
        self._guess, self._typical = np.empty(count), np.empty(count)
        self._guess[layout.starts], self._guess[layout.constants] = starts, constants
        self._typical[layout.starts] = shooting.shapes[shooting.cuts]
        self._typical[layout.constants] = np.where(constants == 0, 1.0, 0.01 * np.abs(constants))
        self._low, self._high = np.full(count, -math.inf), np.full(count, math.inf)
        self._low[layout.constants], self._high[layout.constants] = equations.limits
        is_known = ~np.isnan(shooting.known)
        given = layout.starts[shooting.firsts][is_known]
        self._low[given] = self._high[given] = shooting.known[is_known]
        lanes = -(-(1 + states + len(equations.labels)) // 4) * 4  # whole vector registers
        self._solver = Integrator.of(equations.program, lanes, shooting.floors)
        self._scratch = np.empty((CHUNK + 1, states * lanes)), np.empty((lanes + states, CHUNK + 1))
        self._nudges, self._tolerance = np.ones(count + 1), _ROUGH

    def run(self, passes: int, to_beat: float, settled: float) -> ShootingFit | None:
        if (best := self._first_point()) is None:
            return None
        damping, has_settled, rows = 1e-10, False, self._shooting.series.counts.sum()
        for turn in range(passes):
            unknowns, gain = self._step(best, damping)
            if gain < settled:
                has_settled = True
                break
            reach = -rows * math.log(max(1 - 2 * gain / rows, 1e-14))  # twice what is foreseen
            if turn and best.misfit - reach > to_beat:
                break
            trial = self._at(unknowns)
            if trial and trial.misfit >= best.misfit:
                # In a bent valley a good step opens jumps, which the next one closes.
                trial = self._at(self._step(trial, damping)[0])
            if trial and trial.misfit < best.misfit:
                best, damping = trial, max(damping / 10, _LEAST_DAMPING)
                if self._needs_accuracy(best):
                    best = self._at(best.unknowns) or best
            elif (damping := max(damping * 30, 1e-7)) > 1e4:
                has_settled = True
                break
        layout, unknowns = self._layout, best.unknowns
        return ShootingFit(
            self._equations,
            unknowns[layout.constants],
            unknowns[layout.starts],
            best.path,
            best.jumps,
            np.sqrt(best.variances[self._shooting.owners]),
            best.misfit,
            best.normal,
            layout,
            self._is_held(best),
            has_settled,
        )

    def _first_point(self) -> _Point | None:
        point = self._at(self._guess.clip(self._low, self._high))
        for _ in range(2):
            if point and self._needs_accuracy(point):
                point = self._at(point.unknowns) or point
        return point

    def _needs_accuracy(self, point: _Point) -> bool:
        """Tightens the tolerance, if the residuals have come near to it."""
        wanted = _ACCURACY * math.sqrt(point.variances[self._shooting.owners].min())
        if needs := wanted < self._tolerance / 3:
            self._tolerance = max(wanted / 3, _ACCURACY * EXACT)
        return needs

    def _at(self, unknowns: np.ndarray) -> _Point | None:
        shooting, layout, counts = self._shooting, self._layout, self._shooting.series.counts
        course = shooting.course
        self._nudges[:-1] = NUDGE * np.fmax(np.abs(unknowns), self._typical)
        tolerance = max(self._tolerance * shooting.fineness, _FINEST)
        steps = shooting.steps_per_row * (300 + len(course.times)) * (_ROUGH / tolerance) ** 0.2
        self._solver.allow(steps, tolerance, _CEILING / shooting.fineness)
        grams = np.zeros((len(counts), layout.diagonal[-1] + 1))
        path, jumps = np.empty(course.values.shape), np.zeros(course.links.shape)
        if not assemble(
            self._solver, course, layout, unknowns, self._nudges, grams, path, jumps, *self._scratch
        ):
            return None
        variances = grams[:, -1] / np.maximum(counts, 1) + EXACT**2
        normal = (1 / variances) @ grams
        if not np.isfinite(normal).all():
            return None
        return _Point(unknowns, path, jumps, variances, counts @ np.log(variances) / 2, normal)

    def _is_held(self, point: _Point) -> np.ndarray:
        pull = point.normal[self._layout.offsets[-1] : -1]
        at_low, at_high = point.unknowns <= self._low, point.unknowns >= self._high
        return (at_low & (pull <= 0)) | (at_high & (pull >= 0))

    def _step(self, point: _Point, damping: float) -> tuple[np.ndarray, float]:
        """The next unknowns, and the nats that they should gain."""
        layout, matrix = self._layout, point.normal.copy()
        places = layout.diagonal[:-1]
        matrix[places] = matrix[places] * np.where(self._is_held(point), 1e30, 1 + damping) + 1e-200
        factorise(matrix, layout.first, layout.offsets)
        step = matrix[layout.offsets[-1] : -1].copy()
        gain = step @ step / 2
        solve(matrix, layout.first, layout.offsets, step, False)
        return (point.unknowns + np.nan_to_num(step)).clip(self._low, self._high), gain
