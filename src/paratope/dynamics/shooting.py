"""A system as a response: its constants and starts fitted to a series, by multiple shooting.

Each run is cut into segments that have starts of their own, so that a poor guess, or chaos, cannot
carry the solution away. A jump between segments counts as a residual, whose noise is `slack` times
that of a measurement. Each state's noise has a level of its own, which is fitted too.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from paratope.dynamics.delays import DELAY_NUDGE, delayed
from paratope.dynamics.equations import NUDGE, Equations
from paratope.dynamics.noise import EXACT, Noise
from paratope.dynamics.normal_equations import CHUNK, Layout, Segments, Skyline, assemble
from paratope.dynamics.program import compiled
from paratope.dynamics.series import Series
from paratope.dynamics.terms import Filling
from paratope.fitting.descent import Accuracy, Damping, GaussNewton, levenberg_marquardt
from paratope.fitting.exact_numbers import FITTED_NATS
from paratope.fitting.fit import Covariance, Fit, Score
from paratope.formula.expression import Parameter
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import root_mean_square, row_lengths
from paratope.scoring.priors import exponents

TIGHT, LOOSE = 0.02, 3.0  # slacks: the segments all but meet, or they hardly need to
_ACCURACY = 2e-3  # of the integration, beside the noise
_ROUGH = 3e-5  # the tolerance with which every fit begins
_FINEST = 1e-13
_CEILING = 1e9  # times a state's finest size: there it has exploded
_DAMPING = Damping(after_failure=1e-5, least=1e-9)  # Tight joints make every curvature large.
# Where the others leave less than this share of what the rows say of an unknown, it is not
# determined. The derivatives are differences, good to about 7 digits.
_LEAST_SHARE = 1e-11


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A solution in segments, with the least-squares problem around it: one point of a descent."""

    unknowns: np.ndarray
    path: np.ndarray  # rows × variables
    jumps: np.ndarray  # segments × states: from each one's end to the next one's start
    levels: np.ndarray  # of each variable's noise
    misfit: float  # minus the log of the likelihood, as if all rows were independent
    normal: Skyline
    is_held: np.ndarray  # by unknown: given, or pressed against a bound
    has_converged: bool = True

    @property
    def constants(self) -> np.ndarray:
        """Runs × constants."""
        return self.unknowns[self.normal.layout.constants]

    @property
    def starts(self) -> np.ndarray:
        """Segments × states."""
        return self.unknowns[self.normal.layout.starts]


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
            objective = _Objective(self, equations, constants, starts, fixed)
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


class _Objective:
    """The problem for Levenberg-Marquardt. An integration gives the cost and the normal equations
    together, and its tolerance is tightened as the residuals shrink."""

    def __init__(
        self,
        shooting: Shooting,
        equations: Equations,
        constants: np.ndarray,
        starts: np.ndarray,
        fixed: np.ndarray | bool,
    ) -> None:
        self._shooting, self._equations, self._segments = shooting, equations, shooting.segments
        self._layout = layout = shooting.layout(equations)
        count, states, profile = len(layout.first) - 1, starts.shape[1], shooting.noise.profile
        self._guess, self._typical = np.empty(count), np.empty(count)
        self._guess[layout.starts], self._guess[layout.constants] = starts, constants
        self._typical[layout.starts] = profile[shooting.cuts, :states]
        self._typical[layout.constants] = np.where(constants == 0, 1.0, 0.01 * np.abs(constants))
        self._low, self._high = np.full(count, -math.inf), np.full(count, math.inf)
        self._low[layout.constants], self._high[layout.constants] = equations.limits
        is_known = ~np.isnan(shooting.known)
        given = layout.starts[shooting.firsts][is_known]
        self._low[given] = self._high[given] = shooting.known[is_known]
        self._is_fixed = np.zeros(count, bool)
        self._is_fixed[layout.constants] = fixed
        lanes = -(-(1 + states + len(equations.labels)) // 4) * 4  # whole vector registers
        self._solver = equations.integrator(lanes, profile.min(axis=0))
        self._scratch = (
            np.empty((CHUNK + 1, profile.shape[1] * lanes)),
            np.empty((lanes + states, CHUNK + 1)),
        )
        self._nudges, self._tolerance = np.ones(count + 1), _ROUGH

    def first_point(self) -> Trajectory | None:
        point = self._at(self._guess.clip(self._low, self._high))
        return point and self._accurate(self._accurate(point))

    def minimum(
        self, point: Trajectory, accuracy: Accuracy, to_beat: float = math.inf
    ) -> Trajectory:
        rows = self._shooting.series.counts.sum()

        def is_hopeless(point: Trajectory, gain: float) -> bool:
            reach = -rows * math.log(max(1 - gain / rows, 1e-14))  # twice what is foreseen
            is_crawling = to_beat < math.inf and gain < 2 * accuracy.nats
            return is_crawling or point.misfit - reach > to_beat

        found = levenberg_marquardt(self._around, point, accuracy, _DAMPING, is_hopeless)
        return replace(found.point, has_converged=found.is_final)

    def reweighted_minimum(self, point: Trajectory, accuracy: Accuracy) -> Trajectory | None:
        """By iteratively reweighted least squares, at first under weights that suit any path."""
        noise, best, least = self._shooting.noise, point, self._misfit(point)
        for turn in range(accuracy.iterations):
            scales = {}
            for state, data in noise.tables.items():
                likelihood, predicted = noise.likelihoods[state], noise.predicted(state, best.path)
                weigh = likelihood.step if turn else likelihood.weighed
                scales[state] = weigh(data, predicted).scales
            if (start := self._under(scales, best)) is None:
                break
            trial = self.minimum(start, accuracy._replace(iterations=2) if turn else accuracy)
            if (gain := least - self._misfit(trial)) > 0:
                best, least = trial, least - gain
            if turn and not gain > accuracy.nats:
                break
        return self._with_likelihoods(best) if math.isfinite(least) else None

    def _misfit(self, point: Trajectory) -> float:
        """Under the likelihoods themselves. Jumps count as they do in least squares."""
        noise, segments, total = self._shooting.noise, self._shooting.segments, 0.0
        jumps = ((point.jumps * segments.links) ** 2).sum(axis=0)
        for state, data in noise.tables.items():
            likelihood, predicted = noise.likelihoods[state], noise.predicted(state, point.path)
            residuals = likelihood.residuals(data, predicted)
            unit = noise.unit(state, likelihood.scales(data, predicted))
            least = noise.least_levels[state] / unit
            # Counts may scatter more than they should, so their size is fitted too.
            total += (Likelihood() if likelihood.has_known_size else likelihood).nats(
                residuals, least
            )
            squares = len(residuals) * (unit * max(root_mean_square(residuals), least)) ** 2
            total += (
                len(residuals)
                * math.log1p(jumps[segments.owners[: len(jumps)] == state].sum() / squares)
                / 2
            )
        return total

    def _with_likelihoods(self, point: Trajectory) -> Trajectory | None:
        """With the normal equations whose inverse is the covariance, which working weights miss."""
        noise, scales, levels = self._shooting.noise, {}, self._shooting.noise.least_levels.copy()
        for state, data in noise.tables.items():
            likelihood = noise.fitted(state, predicted := noise.predicted(state, point.path))
            scales[state] = likelihood.scales(data, predicted)
            size = likelihood.effective_size(likelihood.residuals(data, predicted))
            level = size * math.sqrt(likelihood.dispersion) * noise.unit(state, scales[state])
            levels[state] = max(level, levels[state])
        found = self._under(scales, point, levels)
        return found and replace(found, misfit=self._misfit(point), is_held=point.is_held)

    def _under(
        self, scales: dict[int, np.ndarray], point: Trajectory, levels: np.ndarray | None = None
    ) -> Trajectory | None:
        """The same point, where from now on each measured state's residuals have these scales."""
        noise, weights = self._shooting.noise, np.zeros(point.path.shape)
        for state, own in scales.items():
            weights[noise.series.is_measured[:, state], state] = own * noise.unit(state, own)
        self._segments = self._segments._replace(weights=weights)
        return self._at(point.unknowns, levels)

    def _around(self, point: Trajectory) -> GaussNewton[Trajectory]:
        last_damping = 0.0

        def step(damping: float, start: Trajectory = point) -> tuple[np.ndarray, float]:
            nonlocal last_damping
            last_damping = damping
            return start.normal.factor(start.is_held | self._is_fixed, damping).step()

        def moved(start: Trajectory, change: np.ndarray) -> Trajectory | None:
            change = np.where(self._is_fixed, 0.0, change)
            return self._at((start.unknowns + change).clip(self._low, self._high))

        def trial(change: np.ndarray) -> tuple[Trajectory, float]:
            found = moved(point, change)
            if found and found.misfit >= point.misfit:
                # In a bent valley a good step opens jumps, which the next one closes.
                found = moved(found, step(last_damping, found)[0])
            if not (found and found.misfit < point.misfit):
                return point, math.inf
            return self._accurate(found), 2 * found.misfit

        return GaussNewton(2 * point.misfit, step, trial)

    def _accurate(self, point: Trajectory) -> Trajectory:
        """Under a tighter tolerance, if the residuals have come near to it."""
        if not (wanted := _ACCURACY * point.levels.min()) < self._tolerance / 3:
            return point
        self._tolerance = max(wanted / 3, _ACCURACY * EXACT)
        return self._at(point.unknowns) or point

    def _at(self, unknowns: np.ndarray, levels: np.ndarray | None = None) -> Trajectory | None:
        """By default, at the likeliest levels of the noise."""
        shooting, layout, segments = self._shooting, self._layout, self._segments
        counts, noise = shooting.series.counts, shooting.noise
        self._nudges[:-1] = NUDGE * np.fmax(np.abs(unknowns), self._typical)
        rows: np.ndarray | slice = slice(None)
        if self._equations.delays:
            segments, rows = self._with_delays(unknowns)
        tolerance = max(self._tolerance * shooting.fineness, _FINEST)
        steps = shooting.steps_per_row * (300 + len(segments.times)) * (_ROUGH / tolerance) ** 0.2
        self._solver.allow(steps, tolerance, _CEILING / shooting.fineness)
        grams = np.zeros((len(counts), layout.diagonal[-1] + 1))
        path, jumps = np.empty(segments.values.shape), np.zeros(segments.links.shape)
        filled = grams, path, jumps, *self._scratch
        if not assemble(self._solver, segments, layout, unknowns, self._nudges, *filled):
            return None
        squares = grams[:, -1]
        if levels is None:
            levels = np.maximum(np.sqrt(squares / np.maximum(counts, 1)), noise.least_levels)
        normal = Skyline(levels**-2 @ grams, layout)
        if not np.isfinite(normal.packed).all():
            return None
        misfit = counts @ np.log(levels) + normal.packed[-1] / 2
        at_low, at_high = unknowns <= self._low, unknowns >= self._high
        is_held = (at_low & (normal.last_row <= 0)) | (at_high & (normal.last_row >= 0))
        return Trajectory(
            unknowns, path[rows], jumps, levels[noise.owners], misfit, normal, is_held
        )

    def _with_delays(self, unknowns: np.ndarray) -> tuple[Segments, np.ndarray]:
        """With the rows and columns that the delays need, and the places of the series' rows."""
        series, segments, equations = self._shooting.series, self._segments, self._equations
        nudge = DELAY_NUDGE * series.spacing
        self._nudges[self._layout.constants[:, equations.is_delay]] = nudge
        drives = [
            delayed(series.times[run], series.drive[run], equations.delay_times(constants), nudge)
            for run, constants in zip(series.runs, unknowns[self._layout.constants], strict=True)
        ]
        times, cubics, rows = map(np.concatenate, zip(*drives, strict=True))
        rows += np.cumsum([0, *(len(each.times) for each in drives)])[series.run_of_row]
        values, weights = np.zeros((2, len(times), series.values.shape[1]))
        values[rows], weights[rows] = segments.values, segments.weights
        measured = {"times": times, "drive": cubics, "values": values, "weights": weights}
        return segments._replace(spans=rows[segments.spans], **measured), rows
