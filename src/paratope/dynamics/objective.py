"""Multiple shooting as a problem for the Levenberg-Marquardt driver."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from paratope.dynamics.delays import DELAY_NUDGE, delayed
from paratope.dynamics.equations import NUDGE, Equations
from paratope.dynamics.noise import EXACT
from paratope.dynamics.normal_equations import CHUNK, Segments, Skyline, assemble
from paratope.fitting.descent import Accuracy, Damping, GaussNewton, levenberg_marquardt
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import root_mean_square

if TYPE_CHECKING:
    from paratope.dynamics.shooting import Shooting

_ACCURACY = 2e-3  # of the integration, beside the noise
_ROUGH = 3e-5  # the tolerance with which every fit begins
_FINEST = 1e-13
_CEILING = 1e9  # times a state's finest size: there it has exploded
_DAMPING = Damping(after_failure=1e-5, least=1e-9)  # Tight joints make every curvature large.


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


class ShootingObjective:
    """An integration gives the cost and the normal equations
    together, and its tolerance is tightened as the residuals shrink."""

    def __init__(
        self,
        shooting: "Shooting",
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
