"""Levenberg-Marquardt within bounds, with the rows reweighted at each step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.jumps import JUMP_ROUNDS, has_jumps, scanned
from paratope.fitting.linear import LeastSquares
from paratope.fitting.projection import projected
from paratope.fitting.unknowns import LevelPrior, Unknowns
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import TINY

_ATTEMPTS = 12
_FIRST_DAMPING, _LEAST_DAMPING = 1e-4, 1e-16
_SETTLED = 0.01  # the square of a tenth of a standard error
_MOST_JUMPS = 64
_POLISHING_STEPS, _UPHILL_STEPS = 40, 5


class Accuracy(NamedTuple):
    iterations: int
    nats: float  # A step that would gain less is not taken.


AS_IT_STANDS = Accuracy(0, 0.0)
QUICK, FINE, EXACT = Accuracy(20, 0.03), Accuracy(80, 1e-4), Accuracy(1000, 1e-10)


class _Local(NamedTuple):
    """The problem around one point, in units of the noise."""

    system: LeastSquares
    cost: Callable[[np.ndarray], float]  # twice the nats, under this point's weights
    noise: float


@dataclass
class Descent:
    """Callers silence NumPy's warnings."""

    unknowns: Unknowns
    data: Observations
    likelihood: Likelihood
    least: float = 0.0  # Residuals of this size are rounding.
    widening: float = 1.0  # the noise over the size of the residuals
    noise: float | None = None  # if it is known, on the scale of the likelihood's step
    prior: LevelPrior | None = None
    fixed: np.ndarray | None = None  # a mask of the unknowns that stay as they are
    # A mask of shared unknowns in which the formula is linear. They are solved for at each trial:
    # variable projection, with Kaufman's Jacobian. It has none of the narrow, curved valleys of
    # `a*exp(b*year)`, in which `a` must change by decades for each step in `b`.
    linear: np.ndarray | None = None
    first_damping: float = 0.0  # With some, it keeps to the basin that it starts in.
    has_converged: bool = True

    def run(self, values: np.ndarray, accuracy: Accuracy) -> np.ndarray:
        """The nearest minimum, from a start at which the formula is defined."""
        if not (accuracy.iterations and len(values)):
            return values
        values = self._downhill(values, accuracy)
        if has_jumps(self.unknowns.template.keyed):
            values = self._with_jumps_placed(values, accuracy)
        is_smooth = not self.likelihood.is_reweighted or self.likelihood.has_known_size
        return self._polished(values) if accuracy == EXACT and is_smooth else values

    def _around(self, values: np.ndarray) -> _Local:
        unknowns, data, likelihood, prior = self.unknowns, self.data, self.likelihood, self.prior
        predicted, derivatives = unknowns.derivatives(values)
        step = likelihood.step(data, predicted)
        found = max(step.size, self.least, TINY) * self.widening * likelihood.dispersion**0.5
        noise = self.noise or found
        scales, residuals, is_held = step.scales / noise, step.residuals / noise, self.fixed
        at_low, at_high = values <= unknowns.low, values >= unknowns.high
        if (at_low | at_high).any():  # The rows may press it against its bound.
            is_pressed = np.where(
                unknowns.gradient(derivatives, scales * residuals) < 0, at_low, at_high
            )
            is_held = is_pressed if is_held is None else is_held | is_pressed

        def cost(trial: np.ndarray) -> float:
            left = likelihood.trial_residuals(data, step, unknowns.predicted(trial)) / noise
            if prior:
                left = np.concatenate([left, unknowns.deviations(trial, prior) / prior.widths])
            return float(left @ left)

        system = unknowns.least_squares(derivatives, scales, residuals, values, prior, is_held)
        return _Local(system, cost, noise)

    def _downhill(self, values: np.ndarray, accuracy: Accuracy) -> np.ndarray:
        damping, longest = self.first_damping, np.zeros(len(self.unknowns.shared))
        for _ in range(accuracy.iterations):
            system, cost, noise = self._around(values)
            before = cost(values)
            # A constant that loses its effect must not be freed to run off (Moré 1978).
            longest = np.maximum(longest, system.lengths * noise)
            weights = (longest / (system.lengths * noise)).clip(1, 1e8)
            if self.linear is not None:
                weights = np.where(self.linear, 0.0, 1.0)
            promised = system.step(0.0, weights)[1]
            # It may stall short of that, as where constants run off to infinity.
            self.has_converged = promised < _SETTLED or noise <= 1e3 * self.least
            if not promised > 2 * accuracy.nats:
                return values
            for attempt in range(_ATTEMPTS):
                blocks, gain = system.step(damping, weights)
                step = self.unknowns.joined(blocks)
                trial = self._moved(values, step)
                if (after := cost(trial)) < before:
                    break
                if attempt and not gain > 2 * accuracy.nats:
                    return values
                damping = damping * 2 ** (attempt + 2) or _FIRST_DAMPING
            else:
                return values
            agreement = (before - after) / max(gain, TINY)
            # Reweighting for a kinked loss takes steps that are too short.
            while before - after > 1.3 * gain and not self.likelihood.is_least_squares:
                step, gain = 2 * step, 1.5 * gain
                if not (further := cost(self._moved(values, step))) < after:
                    break
                trial, after = self._moved(values, step), further
            values = trial
            damping *= 0.1 if agreement > 0.75 else 0.5 if agreement > 0.25 else 2.0
            damping = damping if damping > _LEAST_DAMPING else 0.0
        return values

    def _moved(self, values: np.ndarray, step: np.ndarray) -> np.ndarray:
        moved = (values + step).clip(self.unknowns.low, self.unknowns.high)
        if self.linear is None:
            return moved
        return projected(self.unknowns.template, self.linear, moved[None], self.data)[0][0]

    def _with_jumps_placed(self, values: np.ndarray, accuracy: Accuracy) -> np.ndarray:
        """A constant that places a jump has no derivative, and so is scanned."""
        unknowns, ones = self.unknowns, np.ones(len(self.data.target))
        for _ in range(JUMP_ROUNDS):
            sizes = {key: np.abs(each) for key, each in unknowns.derivatives(values)[1].items()}
            is_flat = unknowns.gradient(sizes, ones)[: unknowns.count] == 0
            if self.fixed is not None:
                is_flat &= ~self.fixed[: unknowns.count]
            start, cost = values, self._around(values).cost
            for index in np.flatnonzero(is_flat)[:_MOST_JUMPS].tolist():
                values = scanned(cost, values, index, (unknowns.low[index], unknowns.high[index]))
            values = self._downhill(values, accuracy)
            if not cost(values) < cost(start):
                break
        return values

    def _polished(self, values: np.ndarray) -> np.ndarray:
        """The cost is flat to rounding within 8 digits of its minimum, but the steps are not."""
        cost, moved, weights = self._around(values).cost, values, np.ones(len(self.unknowns.shared))
        uphill = 0
        for _ in range(_POLISHING_STEPS):
            blocks, gain = self._around(moved).system.step(0.0, weights)
            moved = self._moved(moved, self.unknowns.joined(blocks))
            if (after := cost(moved)) <= cost(values) * (1 + 1e-12):
                values = moved
            else:  # In a curved valley, the first few may.
                uphill += 1
            if gain < 1e-16 or uphill == _UPHILL_STEPS or not np.isfinite(after):
                break
        return values
