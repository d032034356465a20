"""Which delay explains a series of readings: a Bayesian comparison of output-error regressions."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from paratope.tracking.lags import Delay, Paths, felt, slowest

DEAD_TIMES = (*range(7), 8, 10, 12, 14, 17, 20, 23, 26, 30)
LAGS = np.geomspace(1, 40, 12).tolist()  # The sum of the time constants,
SECOND_SHARES = (0.0, 0.15, 0.5)  # and the second's share of it.
LONGEST_DEAD_TIME, LONGEST_LAG, SHORTEST_LAG = 40, 60.0, 0.25
PRICE = 3.0  # Nats that a dead time, a lag or a second lag must gain.
MOST_AXES, MOST_CURVED_AXES = 12, 4  # Of the trials, that are fitted; and with a full quadratic.
MOST_PATHS = 6  # With more variables, all share one delay.
PATH_DEVIATION = 0.7  # The deviation expected among the logarithms of their lengths.
WHITE = 0.7  # Residuals that are so independent leave nothing to explain.
PRECISION = 1e-6  # The least share of the readings' variance that is taken for noise.
MOST_CORRELATION = 0.8
DRIFT_POLE = 0.5
CLEARLY = 0.85  # A richer form is used if it leaves this share of the noise.
DECAYS = (2.0, 6.0, 18.0)  # Time constants, in which the effect of unknown trials may die away.
JUMP_SHARE = 0.3  # Of the squared changes in the residuals.
RIDGE = 1e-9
# It is sure of no delay with this probability, and of a delay's length to this share with that.
SURE_OF_NONE, TOLERANCE, SURE = 0.998, 0.25, 0.95


class DelayPosterior(NamedTuple):
    """Over the delays of `candidates()`."""

    weights: np.ndarray
    evidence: float  # The log Bayes factor of any response against none.

    @property
    def likeliest(self) -> Delay:
        return candidates()[self.weights.argmax()]

    @property
    def is_sure(self) -> bool:
        """Of the likeliest delay's length."""
        length = self.likeliest.length
        near = self.weights @ (np.abs(_lengths() - length) <= 1 + TOLERANCE * length)
        return bool(near > (SURE if length else SURE_OF_NONE))

    @property
    def longest(self) -> float:
        """The greatest length that is plausible."""
        order = np.argsort(_lengths())
        return float(_lengths()[order][np.searchsorted(self.weights[order].cumsum(), SURE)])


class DelayFit(NamedTuple):
    evidence: float  # The log Bayes factor against no response.
    noise: float
    gains: np.ndarray  # The steady-state gain of each variable.
    direct: np.ndarray | None  # The part of it that acts at once, if there is such a part.
    has_jump: bool  # Whether one change in the residuals stands out, as when a source trips.
    explained: float  # The share of the variance about the baseline.
    independence: float  # The share of the residuals that count as independent.


@cache
def candidates() -> list[Delay]:
    """The first is no delay at all."""
    lags = [(0.0, 0.0), *((lag * (1 - s), lag * s) for lag, s in product(LAGS, SECOND_SHARES))]
    return [Delay.of(dead_time, *pair, True) for pair in lags for dead_time in DEAD_TIMES]


@cache
def _lengths() -> np.ndarray:
    return np.array([delay.length for delay in candidates()])


@dataclass
class DelayRegression:
    """One quantity's readings, against a curve in the trials that has passed through a delay."""

    moves: np.ndarray  # The steps from an origin, and the context's,
    unit: float  # with the former in this unit.
    size: int  # How many variables there are.
    axes: np.ndarray  # Orthonormal rows, along which the curve is fitted.
    is_read: np.ndarray
    baseline: np.ndarray  # Orthonormal columns, for the level, its trend, the context and decays.
    values: np.ndarray  # Less their baseline,
    scale: float  # and in this unit.
    is_curved: bool  # Whether the curve is a full quadratic, or else has one curvature.
    is_drifting: bool = False  # Whether the level wanders, so that all is high-pass filtered.
    has_direct: bool = False  # Whether the variables also act at once, in proportion.

    @classmethod
    def of(
        cls,
        steps: np.ndarray,
        contexts: np.ndarray,
        readings: np.ndarray,
        skipped: int,
        is_curved: bool = False,
    ) -> Self | None:
        """None if too few readings differ. The first `skipped` are of trials that are unknown."""
        is_read = np.isfinite(readings) & (np.arange(readings.size) >= skipped)
        values = readings[is_read]
        if values.size < 6 or not np.ptp(values) or not np.ptp(steps, axis=0).any():
            return None
        contexts = (contexts - contexts[0]) / np.where(spans := np.ptp(contexts, axis=0), spans, 1)
        time = np.arange(readings.size) - skipped
        decays = [np.exp(-time / tau) for tau in DECAYS if skipped]
        columns = np.column_stack([time**0, time / time.size, contexts, *decays])
        baseline = _principal_axes(columns[is_read].T, None).T
        values = values - values.mean()
        values /= (span := np.ptp(values))
        values -= baseline @ (values @ baseline)
        if (rest := math.hypot(*values)) < 1e-9:
            return None
        unit = float(np.abs(steps).max())
        moves = np.hstack([steps / unit, contexts])
        axes = _principal_axes(moves, MOST_AXES)
        if len(axes) == moves.shape[1]:
            axes = np.eye(len(axes))
        is_curved = is_curved and len(axes) <= MOST_CURVED_AXES
        readout = is_read, baseline, values / rest, rest * span
        return cls(moves, unit, steps.shape[1], axes, *readout, is_curved)

    def for_value(self, paths: Paths | None = None) -> Self:
        """The same with direct action, or a level that wanders, where that fits clearly better.

        A profit may lag in its yield and not in its cost. It is judged by these or the best paths.
        """

        def fit(each: DelayRegression) -> DelayFit:
            return each.fit(paths or (each.posterior.likeliest,))

        best = self
        if fit(best).independence <= WHITE and self.size <= MOST_AXES:
            direct = replace(self, has_direct=True)
            if fit(direct).noise < CLEARLY * fit(best).noise:
                best = direct
        if fit(best).independence <= WHITE:
            drifting = best._high_passed()
            if fit(drifting).noise < CLEARLY * fit(best).noise:
                best = drifting
        return best

    def _high_passed(self) -> Self:
        # A missing reading repeats the last, and what the filter first lets through is baseline.
        latest = np.maximum(self.is_read.cumsum() - 1, 0)
        filtered = _high_pass(np.column_stack([self.values, self.baseline])[latest])[self.is_read]
        first = DRIFT_POLE ** np.arange(len(filtered))
        baseline = _principal_axes(np.column_stack([first, filtered[:, 1:]]).T, None).T
        values = filtered[:, 0] - baseline @ (filtered[:, 0] @ baseline)
        rest = math.hypot(*values)
        return replace(
            self, baseline=baseline, values=values / rest, scale=self.scale * rest, is_drifting=True
        )

    @cached_property
    def posterior(self) -> DelayPosterior:
        """Half of the prior is on no delay."""
        rows = np.maximum(np.arange(len(self.moves)) - np.array(DEAD_TIMES)[:, None], 0)
        lags = candidates()[:: len(DEAD_TIMES)]
        evidence = np.concatenate([self._solve(self._features((lag,))[rows])[0] for lag in lags])
        evidence *= self.fit((candidates()[evidence.argmax()],)).independence
        evidence[1:] -= math.log(evidence.size)
        weights = np.exp(evidence - evidence.max())
        return DelayPosterior(weights / weights.sum(), evidence.max() + math.log(weights.sum() / 2))

    def fit(self, paths: Paths) -> DelayFit:
        evidence, weights, residuals, freedom = (
            each[0] for each in self._solve(self._features(paths)[None])
        )
        squares, changes = residuals @ residuals + PRECISION, np.diff(residuals) ** 2
        correlation = min(max(residuals[1:] @ residuals[:-1] / squares, 0.0), MOST_CORRELATION)
        return DelayFit(
            float(evidence),
            self.scale * math.sqrt(squares / max(freedom, 1.0)),
            self.scale / self.unit * weights[: len(self.axes)] @ self.axes[:, : self.size],
            self.scale / self.unit * weights[-self.size :] if self.has_direct else None,
            bool(changes.max() > JUMP_SHARE * changes.sum()),
            1 - squares,
            (1 - correlation) / (1 + correlation),
        )

    def lead(self, paths: Paths, other: Paths) -> float:
        """By how many nats these paths explain the readings better, less the price of any more."""
        ours, its = self.fit(paths), self.fit(other)
        independence = max(ours.independence, its.independence)
        return independence * (ours.evidence - its.evidence) - max(_price(paths) - _price(other), 0)

    def best_near(self, paths: Paths, is_constraint: bool) -> Paths:
        """The best paths near these, in the plainest form that the readings allow.

        The value's lags may turn out to be of the knobs, and a constraint's to differ among them.
        """
        start = slowest(paths)
        meter, knobs = (
            self._refine((Delay.of(start.dead_time, *start.time_constants, is_of_meter),), 0)
            for is_of_meter in (True, False)
        )
        best = knobs if self.lead(knobs, meter) > PRICE else meter
        may_differ = is_constraint and 1 < self.size <= MOST_PATHS and len(self.axes) >= self.size
        if may_differ:
            several = paths if len(paths) > 1 else meter * self.size
            for axis in [*range(self.size)] * 2:
                several = self._refine(several, axis, is_wide=True)
            if self.lead(several, best) > PRICE:
                return several
        return best

    def _refine(self, paths: Paths, axis: int, is_wide: bool = False) -> Paths:
        """A pattern search for one of the paths, among the delays of its form.

        A wide one first tries lags of every length.
        """
        fit, is_of_meter, factor = self.fit(paths), not paths[axis].knob_lag, 1.5
        score = fit.independence * fit.evidence - _price(paths)
        far = [(paths[axis].dead_time, lag, 0.0) for lag in LAGS if is_wide]
        while factor > 1.03:
            moves = _neighbours(paths[axis], factor) + far
            delays = {Delay.of(dead_time, one, two, is_of_meter) for dead_time, one, two in moves}
            far = []
            near = [(*paths[:axis], delay, *paths[axis + 1 :]) for delay in sorted(delays)]
            evidence = self._solve(np.array([self._features(each) for each in near]))[0]
            scores = fit.independence * evidence - [_price(each) for each in near]
            if scores.max() > score + 0.1:
                paths, score = near[scores.argmax()], scores.max()
            else:
                factor **= 0.4
        return paths

    def _features(self, paths: Paths) -> np.ndarray:
        delay = slowest(paths)
        if len(paths) > 1:  # Each variable's own curve, and then their interactions.
            z = felt(paths, self.moves)
            first, second = _pairs(z.shape[1], 1)
            parts = [z @ self.axes.T, felt(paths, self.moves**2), z[:, first] * z[:, second]]
            features = np.hstack(parts if self.is_curved else parts[:2])
        elif delay.knob_lag:
            features = self._curve(delay.applied(self.moves @ self.axes.T))
        else:
            features = delay.applied(self._curve(self.moves @ self.axes.T))
        return _high_pass(features) if self.is_drifting else features

    def _curve(self, z: np.ndarray) -> np.ndarray:
        if not self.is_curved:
            return np.column_stack([z, (z * z).sum(axis=1)])
        first, second = _pairs(z.shape[1], 0)
        return np.hstack([z, z[:, first] * z[:, second]])

    def _solve(self, features: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each stack of features: the evidence, the weights, the residuals and their freedom.

        The evidence is that of Zellner's g-prior, with the g that makes it greatest.
        """
        if self.has_direct:
            direct = self.moves[:, : self.size]
            direct = _high_pass(direct) if self.is_drifting else direct
            features = np.dstack([features, np.tile(direct, (len(features), 1, 1))])
        features = features[:, self.is_read]
        features = features - self.baseline @ (self.baseline.T @ features)
        gram = features.transpose(0, 2, 1) @ features
        inverse = np.linalg.inv(gram + RIDGE * np.eye(gram.shape[1]))
        weights = inverse @ (self.values @ features)[..., None]
        residuals = self.values - (features @ weights)[..., 0]
        rest = np.minimum((residuals * residuals).sum(axis=1) + PRECISION, 1.0)
        total, used = np.subtract(*self.baseline.shape), (inverse * gram).sum(axis=(1, 2)) + 1e-9
        freedom = np.maximum(total - used, 0.0)
        g = np.where(freedom > 1.5, np.maximum((1 - rest) / used / rest * freedom - 1, 0.0), 0.0)
        evidence = (freedom * np.log1p(g) - total * np.log1p(g * rest)) / 2
        return evidence, weights[..., 0], residuals, freedom


_pairs = cache(np.triu_indices)


def _high_pass(series: np.ndarray) -> np.ndarray:
    """It whitens a random walk that is read with noise."""
    return series - Delay(1, DRIFT_POLE).applied(series)


def _price(paths: Paths) -> float:
    """The negative log prior: each part costs, and so do paths that differ in length."""
    logs = [math.log1p(delay.length) for delay in paths]
    penalty = sum((each - sum(logs) / len(logs)) ** 2 for each in logs) / (2 * PATH_DEVIATION**2)
    return PRICE * sum(bool(part) for delay in paths for part in delay) + penalty


def _neighbours(delay: Delay, factor: float) -> list[tuple[int, float, float]]:
    """Dead times and time constants. Most moves trade one for another, and keep the length."""
    dead_time, (first, second) = delay.dead_time, delay.time_constants
    moves = [(0, -first, -second), (0, second, -second), (1, 0, 0), (-1, 0, 0)]
    moves += [(way, -way, 0) for way in (1, -1)] + [(way, 0, -way) for way in (1, -1)]
    moves += [(round(second), 0, -second), (-dead_time, 0, dead_time)]
    for change in (factor - 1, 1 / factor - 1):
        own, other = change * max(first, 1.0), change * max(second, 1.0)
        moves += [(0, own, 0), (0, 0, other), (0, -other, other)]
    return [
        (min(max(dead_time + later, 0), LONGEST_DEAD_TIME), _kept(first + one), _kept(second + two))
        for later, one, two in moves
    ]


def _kept(time_constant: float) -> float:
    return min(time_constant, LONGEST_LAG) if time_constant > SHORTEST_LAG else 0.0


def _principal_axes(rows: np.ndarray, most: int | None) -> np.ndarray:
    """Orthonormal rows that span these, the widest first."""
    _, sizes, axes = np.linalg.svd(rows, full_matrices=False)
    return axes[sizes > 1e-6 * sizes[0]][:most]
