"""A Kalman filter that fits the loss near the optimum with a quadratic in position and time.

The model is Σ θᵢⱼ vᵢ vⱼ over v = (1, t, z), where z is the position in the probes' own frame.
Each kind of coefficient wanders at a rate of its own, and the filter learns those rates and the
noise. That is how it tells noise from a drifting baseline, and both from a moving optimum.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from paratope.tracking.immune.noisy import kalman
from paratope.tracking.immune.noisy.kalman import CURVATURE, GRADIENT, KINDS, LEVEL, TREND, VELOCITY

MAX_COUPLED = 20  # With more variables than this, products of two different ones are left out.
# The belief before any reading. For each kind, the variance and what one evaluation adds to it;
FIRST_VARIANCES = (10.0, 7e-5, 2.5, 1e-5, 0.15)
FIRST_PROCESS_NOISE = (1.6e-5, 1e-10, 6e-7, 2.6e-11, 2e-5)
FIRST_CURVATURE, CURVATURE_VARIANCE = 0.6, 0.65  # a curvature that all axes share;
FIRST_MISFIT, LEAST_FIRST_NOISE = 0.05, 1e-3  # and the variances of a reading.
# A jump is three outliers close together, or surprises above an allowance that add up to enough.
STRIKE_FADE, STRIKES = 0.7, 1.9
ALLOWED_SURPRISE, MAX_SURPRISE, JUMP_EVIDENCE = 0.6, 3.0, 7.0
JUMP_GRADIENT, JUMP_CURVATURE = 6.0, 0.015  # The variance that a jump adds to these.
# On another peak: the curvature's variance, over its square; the level's deviation, in probes.
OTHER_CURVATURE, ELSEWHERE = 9.0, 4.0


class Jump(NamedTuple):
    age: int
    rise: float


@dataclass
class DriftingQuadratic:
    """Losses are in units that make the first probes spread by about 1."""

    terms: np.ndarray  # For each coefficient: i, j and its kind.
    theta: np.ndarray
    covariance: np.ndarray
    process_noise: np.ndarray  # For each kind, the variance that one evaluation adds.
    sensitivity: np.ndarray  # For each kind, how θ would differ had it wandered faster,
    power: np.ndarray  # and the mean square of what that would do to a prediction.
    scatter: np.ndarray  # A reading's variances: noise, misfit at radius 1, and all but misfit.
    stiffness: np.ndarray  # After a shift of the optimum by variance 1: the gradient's covariance,
    steepness: float = 1.0  # and the mean loss.
    curvature: float = 1.0  # The mean curvature.
    strikes: float = 0.0  # Outliers, fading.
    excess: float = 0.0  # The evidence for a jump too small to make outliers,
    excess_size: float = 0.0  # and its cost.
    suspects: int = 0  # The readings since either kind of evidence began.

    @classmethod
    def vague(cls, dimensions: int, noise: float, share: float = 1.0) -> Self:
        """A round bowl, with the variance `noise` and a `share` of the usual prior variance."""
        axes, coupled = range(2, dimensions + 2), dimensions <= MAX_COUPLED
        rows = [(0, 0, LEVEL), (0, 1, TREND), *((0, i, GRADIENT) for i in axes)]
        rows += [(1, 1, TREND), *((1, i, VELOCITY) for i in axes)]
        rows += [(i, j, CURVATURE) for i in axes for j in axes if i == j or (coupled and i < j)]
        terms = np.array(rows, dtype=np.int64)
        by_kind, process_noise = np.array(FIRST_VARIANCES), np.array(FIRST_PROCESS_NOISE)
        by_kind[CURVATURE] /= dimensions
        by_kind[[GRADIENT, CURVATURE]] *= share
        process_noise[GRADIENT:] /= dimensions
        variances = by_kind[terms[:, 2]]
        variances[dimensions + 2] *= 1e-6  # That of t².
        squares = np.where((terms[:, 0] == terms[:, 1]) & (terms[:, 2] == CURVATURE), 1.0, 0.0)
        noise = max(noise, LEAST_FIRST_NOISE)
        return cls(
            terms,
            theta=FIRST_CURVATURE * squares,
            covariance=np.diag(variances) + share * CURVATURE_VARIANCE * np.outer(squares, squares),
            process_noise=process_noise,
            sensitivity=np.zeros((KINDS, len(terms))),
            power=np.zeros(KINDS),
            scatter=np.array([noise, FIRST_MISFIT, noise]),
            stiffness=np.eye(dimensions),
        )

    @property
    def noise(self) -> float:
        """The standard deviation of a reading."""
        return math.sqrt(self.scatter[kalman.NOISE])

    def keep_noise_above(self, least: float) -> None:
        self.scatter[kalman.NOISE] = max(self.scatter[kalman.NOISE], least**2)

    def deviation(self, z: np.ndarray) -> float:
        """That of a prediction's error at z."""
        return math.sqrt(self.scatter[kalman.REST] + self.scatter[kalman.MISFIT] * (z @ z) ** 3)

    def level(self, time: int) -> float:
        """The loss at the centre of the frame."""
        return float(self.theta[0] + self.theta[1] * time)

    def age(self) -> None:
        """Add one evaluation's process noise."""
        kalman.age(self.covariance, self.process_noise, self.stiffness, self.curvature)

    def learn(self, time: int, z: np.ndarray, loss: float) -> Jump | None:
        """Take in a reading, unless it is an outlier. If it proves a jump, return how many readings
        have come since and what it cost."""
        state = (
            self.theta,
            self.covariance,
            self.process_noise,
            self.sensitivity,
            self.power,
            self.scatter,
        )
        error, surprise = kalman.update(self.terms, *state, float(time), z, loss)
        self.strikes *= STRIKE_FADE
        if abs(surprise) > kalman.OUTLIER:
            self.strikes += 1
        self.excess = max(0.0, self.excess + min(surprise, MAX_SURPRISE) - ALLOWED_SURPRISE)
        tamed = error * MAX_SURPRISE / max(abs(surprise), MAX_SURPRISE)
        self.excess_size += (tamed - self.excess_size) / 5
        is_suspect = self.excess > 0 or self.strikes > STRIKE_FADE**3
        self.suspects = suspects = self.suspects + 1 if is_suspect else 0
        if self.strikes <= STRIKES and self.excess <= JUMP_EVIDENCE:
            return None
        return Jump(suspects, error if self.strikes > STRIKES else self.excess_size)

    def relearn(self, time: int, z: np.ndarray, loss: float) -> None:
        """Take in a reading again after a jump. The rates and the noise have had their lesson."""
        process_noise, power, scatter = (
            self.process_noise.copy(),
            self.power.copy(),
            self.scatter.copy(),
        )
        state = self.theta, self.covariance, process_noise, self.sensitivity, power, scatter
        kalman.update(self.terms, *state, float(time), z, loss)

    def expect_jump(self, cost: float, share: float) -> None:
        """Add the variance of a jump of this `cost`, a `share` of which is the optimum's move."""
        rates = np.zeros(KINDS)
        rates[LEVEL], rates[GRADIENT] = cost**2, JUMP_GRADIENT * share * cost / self.steepness
        rates[CURVATURE] = JUMP_CURVATURE / len(self.stiffness)
        kalman.age(self.covariance, rates, self.stiffness, self.curvature)
        self.strikes, self.excess, self.suspects = 0.0, 0.0, 0

    def start_over(self, level: float) -> None:
        """Keep the curvature, the noise and the rates, and take the centre for a new top."""
        kept = self.terms[:, 2] == CURVATURE
        curvatures = np.where(kept, self.theta, 0.0)
        self.theta, self.sensitivity = np.r_[level, curvatures[1:]], 0 * self.sensitivity
        variances = np.where(kept, 0.0, self.covariance.diagonal())
        self.covariance[~np.outer(kept, kept)] = 0.0
        self.covariance += np.diag(variances) + OTHER_CURVATURE * np.outer(curvatures, curvatures)
        self.expect_jump(ELSEWHERE * (abs(self.curvature) + self.noise), 1.0)

    def read(self) -> tuple[np.ndarray, np.ndarray, float]:
        """θ as a symmetric matrix over v, the gradient's covariance, and the curvature's."""
        size = len(self.stiffness)
        matrix = np.zeros((size + 2, size + 2))
        matrix[self.terms[:, 0], self.terms[:, 1]] = self.theta / 2
        variance = math.fabs(self.covariance.diagonal()[3 + 2 * size :].sum()) * 2 / size
        return matrix + matrix.T, self.covariance[2 : 2 + size, 2 : 2 + size], variance

    def reframe(
        self, time: int, shift: np.ndarray, turn: np.ndarray, frame: np.ndarray, hessian: np.ndarray
    ) -> None:
        """Restart the clock, and go over to `frame`, where the old z is shift + turn · the new.

        `hessian` is the curvature in the cube, made positive.
        """
        change = kalman.change_of_terms(self.terms, float(time), shift, turn)
        self.theta = change @ self.theta
        self.sensitivity = self.sensitivity @ change.T
        self.covariance = change @ self.covariance @ change.T
        pull = frame @ hessian
        self.stiffness, self.steepness = pull @ pull.T, 0.5 * float(hessian.trace())
        self.curvature = float((pull * frame).sum()) / len(frame)
        kalman.tidy(self.terms, self.covariance, self.process_noise, self.stiffness, self.curvature)
