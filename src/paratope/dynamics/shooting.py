"""A system as a response: its constants and starts fitted to a series, by multiple shooting.

Each run is cut into segments that have starts of their own, so that a poor guess, or chaos, cannot
carry the solution away. A jump between segments counts as a residual, whose noise is `slack` times
that of a measurement. Each state's noise has a level of its own, which is fitted too.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from paratope.dynamics.equations import NUDGE, Equations
from paratope.dynamics.noise import EXACT, Noise
from paratope.dynamics.normal_equations import Layout, Segments
from paratope.dynamics.objective import ShootingObjective, Trajectory
from paratope.dynamics.program import compiled
from paratope.dynamics.series import Series
from paratope.dynamics.terms import Filling
from paratope.fitting.descent import Accuracy
from paratope.fitting.exact_numbers import FITTED_NATS
from paratope.fitting.fit import Covariance, Fit, Score
from paratope.formula.expression import Parameter
from paratope.formula.template import Template
from paratope.likelihood.summaries import root_mean_square, row_lengths
from paratope.scoring.priors import exponents

TIGHT, LOOSE = 0.02, 3.0  # slacks: the segments all but meet, or they hardly need to
# Where the others leave less than this share of what the rows say of an unknown, it is not
# determined. The derivatives are differences, good to about 7 digits.
_LEAST_SHARE = 1e-11


@dataclass(frozen=True, eq=False, kw_only=True)
class ShootingFit(Fit):
    """A `Fit` with what it takes to go on from it."""

    equations: Equations  # its template's
    trajectory: Trajectory
    fillings: tuple[Filling, ...] = ()  # of the skeleton's holes, in a search


@dataclass(frozen=True)
class Shooting:
    noise: Noise
    cuts: np.ndarray  # the first row of each segment
    slack: float
    known: np.ndarray  # runs × states: the starts that are given, or NaN
    dispersion: float = 1.0  # how many neighbouring rows share one draw of the noise
    steps_per_row: float = 3.0  # that a rough integration may take, beyond those of 300 rows
    joined: float = 1.0  # how many of the usual segments each one spans

    @property
    def series(self) -> Series:
        return self.noise.series

    @property
    def states(self) -> int:
        return len(self.series.names.states)

    @cached_property
    def firsts(self) -> np.ndarray:
        """The first segment of each run."""
        return np.searchsorted(self.cuts, self.series.edges[:-1])

    @cached_property
    def segments(self) -> Segments:
        series, profile = self.series, self.noise.profile
        ends = series.edges[series.run_of_row[self.cuts] + 1] - 1
        lasts = np.minimum(np.r_[self.cuts[1:], ends[-1]], ends)
        links = (lasts < ends)[:, None] / (self.slack * profile[lasts, : self.states])
        weights, spans = series.is_measured / profile, np.column_stack([self.cuts, lasts])
        is_start = np.zeros(len(self.cuts), bool)
        is_start[self.firsts] = ~np.isnan(self.known).all(axis=1)
        measured = series.times, series.drive, series.values, weights
        arrays = *measured, spans, links, self.noise.owners, is_start
        return Segments(*(np.require(array, requirements=["C", "W"]) for array in arrays))

    @cached_property
    def fineness(self) -> float:
        """Of the tolerance: less for long segments, and for a state with a large offset."""
        offset = np.nanmax(np.abs(self.series.values) / self.noise.profile.max(axis=0))
        return min(5 / offset, 1.0) / self.joined

    @cached_property
    def _layouts(self) -> dict[bytes, Layout]:
        return {}

    def layout(self, equations: Equations) -> Layout:
        if (key := equations.is_own.tobytes()) not in self._layouts:
            runs = self.series.run_of_row[self.cuts]
            self._layouts[key] = Layout.of(runs, len(equations.starts), equations.is_own)
        return self._layouts[key]

    def whole(self) -> "Shooting":
        """With one segment for each run, over which the errors of integration add up."""
        joined = self.joined * len(self.cuts) / len(self.firsts)
        return replace(self, cuts=self.series.edges[:-1], joined=joined)

    def minimise(
        self,
        equations: Equations,
        constants: np.ndarray,
        starts: np.ndarray,
        accuracy: Accuracy,
        to_beat: float = math.inf,
        fixed: np.ndarray | bool = False,
    ) -> Trajectory | None:
        """The nearest optimum. None if the equations cannot be integrated from the guess.

        It stops early once the residuals' nats `to_beat` are out of reach. `fixed` is a mask of the
        constants that stay as they are.
        """
        accuracy = accuracy._replace(nats=accuracy.nats * self.dispersion)
        with np.errstate(all="ignore"):
            objective = ShootingObjective(self, equations, constants, starts, fixed)
            if (point := objective.first_point()) is None:
                return None
            if self.noise.is_reweighted:
                return objective.reweighted_minimum(point, accuracy)
            return objective.minimum(point, accuracy, to_beat * self.dispersion)

    def fit(
        self,
        equations: Equations,
        starts: np.ndarray,
        accuracy: Accuracy,
        to_beat: float = math.inf,
        fixed: bool = False,
    ) -> ShootingFit | None:
        """The same from the equations' own constants, with their covariance and the evidence."""
        constants = equations.constants(len(self.firsts))
        if not (found := self.minimise(equations, constants, starts, accuracy, to_beat, fixed)):
            return None
        return self.assessed(self.with_values(equations, found), found)

    def with_values(self, equations: Equations, trajectory: Trajectory) -> Equations:
        starts = trajectory.path[self.series.edges[:-1], : self.states]
        table = np.hstack([starts, trajectory.constants])
        return equations.with_values(self.series.names.runs, table)

    def assessed(self, equations: Equations, trajectory: Trajectory) -> ShootingFit:
        freedom = self._freedom(trajectory)
        return ShootingFit(
            Template(equations.expression),
            root_mean_square(trajectory.levels),
            self._covariance(equations, trajectory, freedom),
            Score(trajectory.misfit / self.dispersion, self._constant_nats(equations, trajectory)),
            freedom=freedom,
            is_exact=bool(trajectory.levels.max() < 10 * EXACT),
            has_converged=trajectory.has_converged,
            equations=equations,
            trajectory=trajectory,
        )

    def residuals(self, trajectory: Trajectory) -> np.ndarray:
        """Rows × states, in units of the noise; NaN where nothing was measured."""
        return (self.series.values - trajectory.path) / (self.noise.profile * trajectory.levels)

    def unexplained(self, trajectory: Trajectory) -> float:
        """The mean share of each measured state's variance."""
        is_measured = self.series.counts > 0
        values, path = self.series.values[:, is_measured], trajectory.path[:, is_measured]
        return float(np.mean(np.nanmean((values - path) ** 2, axis=0) / np.nanvar(values, axis=0)))

    def _freedom(self, trajectory: Trajectory) -> int:
        """The measurements, less the constants and the starts that they settle."""
        layout, is_free = trajectory.normal.layout, ~trajectory.is_held
        starts = layout.starts[self.firsts if self.slack < 1 else slice(None)]
        unknowns = is_free[starts].sum() + is_free[np.unique(layout.constants)].sum()
        return max(int(self.series.counts.sum() - unknowns), 1)

    def _constant_nats(self, equations: Equations, trajectory: Trajectory) -> float:
        """For the digits of the constants and the starts, by Laplace's method."""
        layout, constants, is_free = (
            trajectory.normal.layout,
            trajectory.constants,
            ~trajectory.is_held,
        )
        # A constant's digits are given within its own size, as its magnitude is paid for apart.
        widths = (row_lengths(constants.T) / math.sqrt(len(constants))).clip(1e-100, 1e100)
        for power in exponents(equations.expression):
            if isinstance(power, Parameter):
                at = equations.labels.index(power.name)
                widths[at] = max(widths[at], 1.0)
        prior, spreads = np.zeros(len(is_free)), self.noise.profile.max(axis=0)
        links = self.segments.links / trajectory.levels[: self.states]
        prior[layout.constants] = self.dispersion / widths**2
        prior[layout.starts[self.firsts]] = self.dispersion / spreads[: self.states] ** 2
        pivots = trajectory.normal.factor(trajectory.is_held, prior=prior).diagonal
        digits = np.log(pivots[is_free]).sum() - np.log(links[links > 0]).sum()
        digits -= np.log(prior[is_free & (prior > 0)]).sum() / 2
        digits += FITTED_NATS * equations.is_own.sum() * (len(constants) - 1)
        return math.inf if math.isnan(digits) else float(digits)

    def _covariance(self, equations: Equations, trajectory: Trajectory, freedom: int) -> Covariance:
        normal, states = trajectory.normal, len(equations.starts)
        unknowns = np.hstack([normal.layout.starts[self.firsts], normal.layout.constants])
        is_shared = np.r_[np.zeros(states, bool), ~equations.is_own]
        is_held, information = trajectory.is_held[unknowns], normal.diagonal[unknowns]
        widening = self.series.counts.sum() / freedom
        if (self.noise.least_levels > EXACT).any():  # Error bars may have allowed for that already.
            is_measured = self.series.counts > 0
            squares = np.nanmean(self.residuals(trajectory)[:, is_measured] ** 2, axis=0)
            widening = max(widening * min(squares.max(), 1.0), 1.0)
        with np.errstate(all="ignore"):
            by_run = normal.factor(trajectory.is_held).inverse_root(unknowns, is_shared)
            is_open = ~is_held & ~((by_run**2).sum(axis=2) * information < 1 / _LEAST_SHARE)
        is_open |= information <= 0
        is_open[:, :states] &= np.isnan(self.known)
        by_run[is_held | (information <= 0)] = 0.0
        if equations.initial:
            by_run[:, :states] = self._initial_jacobians(equations, trajectory) @ by_run
        return equations.covariance(by_run * math.sqrt(self.dispersion * widening), is_open)

    def _initial_jacobians(self, equations: Equations, trajectory: Trajectory) -> np.ndarray:
        """Runs × states × (starts, then constants): the derivatives of the starts' formulas."""
        series, rows, states = self.series, self.series.edges[:-1], self.states
        table = np.column_stack(
            [
                trajectory.path[rows, :states],
                series.inputs[rows],
                series.times[rows],
                trajectory.constants,
            ]
        )
        formulas = compiled(equations.symbolic.initial, table.shape[1])
        jacobians = formulas.linearised(table, NUDGE * (np.abs(table).max(axis=0) + 1e-100))[1]
        return np.delete(jacobians, np.s_[states : equations.width], axis=2)
