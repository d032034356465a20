"""The rows on which formulas are judged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from paratope.formula.expression import Expression, columns, evaluate
from paratope.streaming.residuals import nats_of, noise_of

HELD = 0.2  # An input is held if it varies by less than this share of what it used to.
STRETCH = 32  # rows, in which an input may be held
_MOSTLY = 0.6  # of the rows
_JUMP = 6.0  # median steps: four standard deviations of a step of white noise
_FEWEST_READINGS = 4  # to judge the noise by


@dataclass(frozen=True)
class Rows:
    """Rows in the order of time, each with a number in every `known` column."""

    inputs: np.ndarray
    target: np.ndarray
    known: frozenset[int]
    numbers: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # in the stream
    horizon: int = 0  # readings that are still on their way when a row is predicted
    names: Sequence[str] = ()  # of the columns
    autocorrelation: float = 0.0  # of the noise, when the stream was last settled
    # The law's inputs that stand nearly still in these rows, and earlier rows where they varied.
    held: frozenset[int] = frozenset()
    exercised: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def rounding(self) -> float:
        """Errors below this are rounding, not noise."""
        return max(1e-10 * float(np.quantile(np.abs(self.target), 0.9, method="lower")), 1e-150)

    @cached_property
    def _has_ties(self) -> bool:
        """Whether a third of the rows share a target, and not only while a sensor was stuck."""
        values, counts = np.unique(self.target, return_counts=True)
        is_tied = self.target == values[counts.argmax()]
        return bool(is_tied.mean() > 1 / 3 and np.diff(is_tied).sum() > 3)

    @cached_property
    def _is_fresh(self) -> np.ndarray:
        """False where the target repeats, which says nothing of the noise. All, if it is stuck."""
        is_fresh = np.diff(self.target, prepend=np.nan) != 0
        return is_fresh | (is_fresh.sum() < _FEWEST_READINGS)

    def noise(self, errors: np.ndarray, after: int = 0, before: int | None = None) -> float:
        """Of the errors of all rows, or of those between two places."""
        errors, is_fresh = errors[after:before], self._is_fresh[after:before]
        return noise_of(
            errors[is_fresh] if is_fresh.any() else errors, self.rounding, self._has_ties
        )

    def marginal_noise(self, noise: float) -> float:
        """The deviation of autocorrelated errors whose innovations have this `noise`."""
        return noise / math.sqrt(1 - self.autocorrelation**2)

    def nats(self, errors: np.ndarray) -> float:
        return nats_of(errors, self.noise(errors))

    def spread(self, values: np.ndarray) -> float:
        return self.noise(values - np.median(values))

    def steps(self) -> np.ndarray:
        """The root mean square change of each input since the last row learned, or NaN."""
        changes = self.inputs[self.horizon + 1 :] - self.inputs[: -self.horizon - 1]
        steps = np.sqrt(np.sum(changes**2, axis=0) / len(self))
        return np.where(steps > 0, steps, np.nan)

    def steadied(self, used: set[int]) -> "Rows | None":
        """The rows if the jitter of held inputs is only their sensors'; None if there is none."""
        if not (len(self) >= STRETCH and len(self.exercised)):
            return None
        inputs, usual = self.inputs.copy(), spreads(self.exercised)
        for column in used & self.known:
            inputs[:, column] = without_jitter(inputs[:, column], usual[column])
        is_same = np.array_equal(inputs, self.inputs, equal_nan=True)
        return None if is_same else replace(self, inputs=inputs)

    def subset(self, is_kept: np.ndarray) -> "Rows":
        inputs, target, numbers = self.inputs[is_kept], self.target[is_kept], self.numbers[is_kept]
        return replace(self, inputs=inputs, target=target, numbers=numbers)

    def cover(self, expression: Expression) -> bool:
        return columns(expression) <= self.known

    def move_on_after(self, count: int) -> bool:
        """Whether, in some column, many of the later rows lie outside the range of the first."""
        first, later = self.inputs[:count], self.inputs[count:]
        outside = (later < first.min(axis=0)) | (later > first.max(axis=0))
        return bool((outside.sum(axis=0) > 0.2 * len(later)).any())

    def errors(self, expression: Expression) -> np.ndarray:
        return self.target - evaluate(expression, self.inputs)


def without_jitter(values: np.ndarray, usual: float) -> np.ndarray:
    """One input, with each stretch at its mean that has only white noise, far below its `usual`
    spread. A jump to another setpoint ends a stretch.
    """
    steps = np.abs(np.diff(values, prepend=values[0]))
    is_first = (steps > _JUMP * np.median(steps)) | (np.arange(len(values)) % STRETCH == 0)
    stretch = np.cumsum(is_first) - 1
    counts = np.bincount(stretch)
    means = (np.bincount(stretch, values) / counts)[stretch]
    squares = np.bincount(stretch, (values - means) ** 2)
    is_white = np.bincount(stretch, np.where(is_first, 0.0, steps) ** 2) > squares
    is_jitter = is_white & (squares < counts * (HELD * usual) ** 2) & (counts >= STRETCH // 8)
    return np.where(is_jitter[stretch], means, values)


def rest_at_setpoints(inputs: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """For each column, whether most of its rows only jitter."""
    small_steps = (np.abs(np.diff(inputs, axis=0)) < 2 * HELD * usual).sum(axis=0)
    rests = small_steps > _MOSTLY * max(len(inputs), STRETCH)
    for column in np.flatnonzero(rests):
        values = inputs[:, column]
        rests[column] = np.mean(without_jitter(values, usual[column]) != values) > _MOSTLY
    return rests


def spreads(inputs: np.ndarray) -> np.ndarray:
    return np.abs(inputs - np.median(inputs, axis=0)).mean(axis=0)
