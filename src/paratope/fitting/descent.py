"""Levenberg-Marquardt: the one driver, and a table's problem for it, which keeps within bounds and
reweights the rows at each step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.jumps import JUMP_ROUNDS, has_jumps, scanned
from paratope.fitting.linear import LeastSquares
from paratope.fitting.projection import projected
from paratope.fitting.unknowns import LevelPrior, Unknowns
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import TINY

_ATTEMPTS = 12
_SETTLED = 0.01  # the square of a tenth of a standard error
_POLISHED = 1e-16  # and that of a last step
_MOST_JUMPS = 64
_POLISHING_STEPS, _UPHILL_STEPS = 40, 5


class Accuracy(NamedTuple):
    iterations: int
    nats: float  # A step that would gain less is not taken.


AS_IT_STANDS = Accuracy(0, 0.0)
QUICK, FINE, EXACT = Accuracy(20, 0.03), Accuracy(80, 1e-4), Accuracy(1000, 1e-10)

Point = TypeVar("Point")


class Damping(NamedTuple):
    """Marquardt's, as a share of the curvature along each unknown."""

    first: float = 0.0  # With some, a descent keeps to the basin that it starts in.
    after_failure: float = 1e-4  # of an undamped step
    least: float = 1e-16  # Any less counts as none.


class GaussNewton(NamedTuple, Generic[Point]):
    """A least-squares problem around one point. Its costs are twice the nats."""

    cost: float
    step: Callable[[float], tuple[np.ndarray, float]]  # for a damping; and what it should gain
    trial: Callable[[np.ndarray], tuple[Point, float]]  # where a step leads, and the cost there
    steps_fall_short: bool = False  # as they do under the weights of a kinked loss


class Minimum(NamedTuple, Generic[Point]):
    point: Point
    promised: float  # what the last undamped step should have gained
    is_final: bool  # whether it ended before its iterations ran out


def levenberg_marquardt(
    around: Callable[[Point], GaussNewton[Point]],
    point: Point,
    accuracy: Accuracy,
    schedule: Damping,
    is_hopeless: Callable[[Point, float], bool] = lambda point, gain: False,
) -> Minimum[Point]:
    """The nearest minimum. A point is whatever the problem needs to be linearised `around` it.

    From the second step on, it gives up where the gain that a step promises `is_hopeless`.
    """
    damping, promised = schedule.first, np.inf
    for iteration in range(accuracy.iterations):
        local = around(point)
        undamped = local.step(0.0)
        if not (promised := undamped[1]) > 2 * accuracy.nats:
            return Minimum(point, promised, True)
        for attempt in range(_ATTEMPTS):
            step, gain = local.step(damping) if damping else undamped
            if (iteration or attempt) and is_hopeless(point, gain):
                return Minimum(point, promised, True)
            trial, after = local.trial(step)
            if after < local.cost:
                break
            if attempt and not gain > 2 * accuracy.nats:
                return Minimum(point, promised, True)
            damping = damping * 2 ** (attempt + 2) or schedule.after_failure
        else:
            return Minimum(point, promised, True)
        agreement = (local.cost - after) / max(gain, TINY)
        while local.steps_fall_short and local.cost - after > 1.3 * gain:
            step, gain = 2 * step, 1.5 * gain
            further, cost = local.trial(step)
            if not cost < after:
                break
            trial, after = further, cost
        point = trial
        damping *= 0.1 if agreement > 0.75 else 0.5 if agreement > 0.25 else 2.0
        damping = damping if damping > schedule.least else 0.0
    return Minimum(point, promised, False)


class _Local(NamedTuple):
    """The problem around one point, in units of the noise."""

    system: LeastSquares
    cost: Callable[[np.ndarray], float]  # twice the nats, under this point's weights
    noise: float


@dataclass
class Descent:
    """Of a formula's constants on a table. Callers silence NumPy's warnings."""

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
    first_damping: float = 0.0
    has_converged: bool = True
    _last: tuple[np.ndarray, _Local] | None = field(default=None, init=False, repr=False)

    def run(self, values: np.ndarray, accuracy: Accuracy) -> np.ndarray:
        """The nearest minimum, from a start at which the formula is defined."""
        if not (accuracy.iterations and len(values)):
            return values
        self._last = None  # The caller may have changed the prior since.
        values = self._downhill(values, accuracy)
        if has_jumps(self.unknowns.template.keyed):
            values = self._with_jumps_placed(values, accuracy)
        is_smooth = not self.likelihood.is_reweighted or self.likelihood.has_known_size
        return self._polished(values) if accuracy == EXACT and is_smooth else values

    def _around(self, values: np.ndarray) -> _Local:
        if not (self._last and self._last[0] is values):  # One stage begins where another ends.
            self._last = values, self._linearised(values)
        return self._last[1]

    def _linearised(self, values: np.ndarray) -> _Local:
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
        longest, noise = np.zeros(len(self.unknowns.shared)), np.inf

        def around(values: np.ndarray) -> GaussNewton[np.ndarray]:
            nonlocal longest, noise
            system, cost, noise = self._around(values)
            # A constant that loses its effect must not be freed to run off (Moré 1978).
            longest = np.maximum(longest, system.lengths * noise)
            weights = (longest / (system.lengths * noise)).clip(1, 1e8)
            if self.linear is not None:
                weights = np.where(self.linear, 0.0, 1.0)

            def step(damping: float) -> tuple[np.ndarray, float]:
                blocks, gain = system.step(damping, weights)
                return self.unknowns.joined(blocks), gain

            def trial(step: np.ndarray) -> tuple[np.ndarray, float]:
                moved = self._moved(values, step)
                return moved, cost(moved)

            return GaussNewton(cost(values), step, trial, not self.likelihood.is_least_squares)

        found = levenberg_marquardt(around, values, accuracy, Damping(self.first_damping))
        # It may stall short of that, as where constants run off to infinity.
        self.has_converged = found.promised < _SETTLED or noise <= 1e3 * self.least
        return found.point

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
        uphill, least = 0, cost(values)
        for _ in range(_POLISHING_STEPS):
            blocks, gain = self._around(moved).system.step(0.0, weights)
            moved = self._moved(moved, self.unknowns.joined(blocks))
            if (after := cost(moved)) <= least * (1 + 1e-12):
                values, least = moved, after
            else:  # In a curved valley, the first few may.
                uphill += 1
            if gain < _POLISHED or uphill == _UPHILL_STEPS or not np.isfinite(after):
                break
        return values
