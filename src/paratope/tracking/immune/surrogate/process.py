"""A Gaussian process over position, context and time, which tunes itself a step at a time.

Its covariance is an RBF plus a quadratic kernel, both with a length scale for each input, plus a
baseline that walks at random. Its noise has a fixed part, and one that grows with the value.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from paratope.linear_algebra import cholesky_solve
from paratope.tracking.immune.surrogate import covariance
from paratope.tracking.immune.surrogate.covariance import BASELINE, NOISE, RBF, RELATIVE_NOISE

# The prior of the variances' logarithms, in units of the values' variance: means and deviations.
VARIANCES, VARIANCE_DEVIATIONS = (0.0, -1.0, -14.0, -6.0, -6.5), (2.5, 3.0, 4.0, 2.5, 3.0)
SHARED_DEVIATION, OWN_DEVIATION = 1.0, 0.6  # Of the variables' lengths: their mean, and about it.
BELOW, ABOVE = 12.0, 9.0  # How far any logarithm may go from its mean.
LEAST_NOISE, MOST_RELATIVE_NOISE = 1e-6, -2.0  # A share of the scale; and a logarithm.
# The most that the scale falls with one fit, as when a far reading leaves the window.
FADE, WARY_FADE = 0.98, 0.999
WARY_LEEWAY = 1.5  # How far the logarithms of a wary process may go toward flat ground.
# Resilient propagation: each logarithm has a step, which grows while its derivative keeps its sign.
FIRST_STEP, LEAST_STEP, LONGEST_STEP, FASTER, SLOWER = 0.3, 0.03, 0.7, 1.3, 0.5


class ProcessPrior(NamedTuple):
    """What is expected before any reading."""

    lengths: np.ndarray
    deviations: np.ndarray  # Of the logarithms of the lengths that follow those of the variables.
    noise: float | None
    least_noise: float
    least_scale: float
    is_wary: bool = False  # Readings that hardly differ must not make it sure of flat ground.


class ProcessPrediction(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray  # Of the true value,
    contrast: np.ndarray  # and of its difference from that at the first point.


@dataclass
class Process:
    """Inputs are rows of the variables, the context, the jumps from now, and the time from now."""

    logs: np.ndarray  # Of the lengths and then the variances, a step ahead of those last fitted.
    steps: np.ndarray
    signs: np.ndarray
    lengths: np.ndarray
    variances: np.ndarray
    origin: np.ndarray  # The input at which the quadratic is centred.
    inputs: np.ndarray  # From there, in lengths.
    weights: np.ndarray
    root: np.ndarray  # The Cholesky factor of the readings' covariance.
    offset: float = 0.0
    scale: float = 0.0
    lowest: float = 0.0
    has_varied: bool = False

    @classmethod
    def expecting(cls, prior: ProcessPrior) -> Self:
        logs, none = np.append(np.log(prior.lengths), VARIANCES), np.zeros(0)
        steps, signs = np.full(logs.size, FIRST_STEP), np.zeros(logs.size)
        return cls(logs, steps, signs, prior.lengths, np.exp(VARIANCES), none, none, none, none)

    @property
    def noise(self) -> float:
        return self.scale * math.sqrt(self.variances[NOISE])

    def noise_at(self, value: float) -> float:
        relative = math.sqrt(self.variances[RELATIVE_NOISE]) * max(value - self.lowest, 0.0)
        return math.hypot(self.noise, relative)

    def fit(
        self,
        inputs: np.ndarray,
        values: np.ndarray,
        error_bars: np.ndarray,
        origin: np.ndarray,
        prior: ProcessPrior,
        passes: int,
    ) -> None:
        """Fit these readings, with `passes` steps of tuning. Error bars add to the noise."""
        count, size = inputs.shape
        self.origin, self.lowest = origin, float(values.min())
        self.offset = float(values.sum()) / count
        self._rescale(values - self.offset, prior)
        ages, heights = -inputs[:, -1], ((values - self.lowest) / self.scale) ** 2
        values, error_bars = (values - self.offset) / self.scale, (error_bars / self.scale) ** 2
        self.root = np.zeros((count, count))
        for _ in range(max(passes, 1)):
            fitted = np.exp(self.logs)
            self.lengths, self.variances = fitted[:size], fitted[size:]
            self.inputs = (inputs - origin) / self.lengths
            noises = self.variances[NOISE] + self.variances[RELATIVE_NOISE] * heights + error_bars
            covariance.factorise(self.inputs, ages, noises, self.variances, self.root)
            self.weights = values.copy()
            cholesky_solve(self.root, self.weights, count)
            if passes:
                state = self.variances, self.root, self.weights
                self._tune(covariance.evidence_gradient(self.inputs, ages, heights, *state), prior)

    def forecast(self, inputs: np.ndarray) -> ProcessPrediction:
        z = (inputs - self.origin) / self.lengths
        found = self.scale * covariance.forecast(
            z, self.inputs, self.variances, self.root, self.weights
        )
        return ProcessPrediction(self.offset + found[0], found[1], found[2])

    def gradient(self, at: np.ndarray, size: int) -> np.ndarray:
        """The gradient of the mean in the first `size` inputs, in units of the `scale`."""
        return self._derivatives(at, size, 0)[0] / self.lengths[:size]

    def hessian(self, at: np.ndarray, size: int) -> np.ndarray:
        """The Hessian of the mean, likewise."""
        return self._derivatives(at, 0, size)[1] / self.lengths[:size] / self.lengths[:size, None]

    def _derivatives(
        self, at: np.ndarray, size: int, hessian_size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        z = (at - self.origin) / self.lengths
        return covariance.derivatives(
            z, self.inputs, self.variances, self.weights, size, hessian_size
        )

    def _rescale(self, values: np.ndarray, prior: ProcessPrior) -> None:
        """The noise and the baseline's pace stay what they were, in the values' own units."""
        deviation = math.hypot(*values.tolist()) / math.sqrt(values.size)
        fade = WARY_FADE if prior.is_wary else FADE
        known = fade * self.scale if self.has_varied else 0.0
        before, logs = self.scale, self.logs[prior.lengths.size :]
        self.scale = max(deviation, prior.least_scale, prior.least_noise, known) or before or 1.0
        self.has_varied = deviation > 0
        if before:
            shift = 2 * (math.log(before) - math.log(self.scale))
            logs[BASELINE] = min(max(logs[BASELINE] + shift, -60.0), 0.0)
            logs[NOISE] = min(max(logs[NOISE] + shift, self._log_noise(prior.least_noise)), 1.0)
        elif prior.noise is not None:
            logs[NOISE] = self._log_noise(prior.noise)

    def _log_noise(self, noise: float) -> float:
        return 2 * math.log(min(max(noise / self.scale, LEAST_NOISE), 1.0))

    def _tune(self, gradient: np.ndarray, prior: ProcessPrior) -> None:
        """One step up the posterior, given the `gradient` of the likelihood."""
        first = prior.lengths.size  # The place of the first variance.
        means, size = (
            np.concatenate([np.log(prior.lengths), VARIANCES]),
            first - prior.deviations.size,
        )
        if prior.noise is not None:
            means[first + NOISE] = self._log_noise(prior.noise)
        off = self.logs - means
        shared = off[:size].sum() / size
        gradient[:size] -= (
            off[:size] - shared
        ) / OWN_DEVIATION**2 + shared / SHARED_DEVIATION**2 / size
        gradient[size:] -= off[size:] / np.concatenate([prior.deviations, VARIANCE_DEVIATIONS]) ** 2
        signs = np.sign(gradient)
        steps = self.steps * np.where(signs == self.signs, FASTER, SLOWER)
        self.steps, self.signs = np.minimum(np.maximum(steps, LEAST_STEP), LONGEST_STEP), signs
        low, high = means - BELOW, means + ABOVE
        low[first + NOISE], high[first + NOISE] = self._log_noise(prior.least_noise), 1.0
        high[first + RELATIVE_NOISE] = MOST_RELATIVE_NOISE
        if prior.is_wary:
            low[first + RBF] = means[first + RBF] - WARY_LEEWAY
            high[:size] = means[:size] + WARY_LEEWAY
        self.logs = np.minimum(np.maximum(self.logs + signs * self.steps, low), high)
