"""The latest rows, in a ring of fixed size."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from paratope.formula.expression import Expression, columns, evaluate
from paratope.streaming.residuals import nats_of, noise_of

WINDOW = 1024
_LATELY = 64
_FAR = 20  # times the range of the middle 80% of a column


@dataclass(frozen=True)
class Rows:
    """Rows in the order of time, each with a number in every `known` column."""

    inputs: np.ndarray
    target: np.ndarray
    known: frozenset[int]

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

    def noise(self, errors: np.ndarray) -> float:
        return noise_of(errors, self.rounding, self._has_ties)

    def nats(self, errors: np.ndarray) -> float:
        return nats_of(errors, self.noise(errors))

    def spread(self, values: np.ndarray) -> float:
        return self.noise(values - np.median(values))

    def cover(self, expression: Expression) -> bool:
        return columns(expression) <= self.known

    def move_on_after(self, count: int) -> bool:
        """Whether, in some column, many of the later rows lie outside the range of the first."""
        first, later = self.inputs[:count], self.inputs[count:]
        outside = (later < first.min(axis=0)) | (later > first.max(axis=0))
        return bool((outside.sum(axis=0) > 0.2 * len(later)).any())

    def errors(self, expression: Expression) -> np.ndarray:
        return self.target - evaluate(expression, self.inputs)


@dataclass
class Window:
    """It holds only rows that have a target, and `count` is the clock for all that is learned."""

    inputs: np.ndarray = field(default_factory=lambda: np.empty((WINDOW, 0)))
    target: np.ndarray = field(default_factory=lambda: np.zeros(WINDOW))
    numbers: np.ndarray = field(default_factory=lambda: np.zeros(WINDOW, np.int64))  # in the stream
    count: int = 0

    def widen(self, width: int) -> None:
        added = width - self.inputs.shape[1]
        self.inputs = np.pad(self.inputs, ((0, 0), (0, added)), constant_values=np.nan)

    def add(self, inputs: np.ndarray, target: float, number: int) -> None:
        place = self.count % WINDOW
        self.inputs[place], self.target[place], self.numbers[place] = inputs, target, number
        self.count += 1

    def number_at(self, count: int) -> int:
        """The stream's number for the row that came after so many, or for the oldest held."""
        return int(self.numbers[self.places(count)[0]])

    def since(self, count: int) -> Rows:
        """Without incomplete or stray rows, and columns so sparse that they would leave few."""
        places = self.places(count)
        inputs, target = self.inputs[places], self.target[places]
        gaps = np.isnan(inputs)
        known = np.argsort(gaps.sum(axis=0), kind="stable")
        spoiled = np.logical_or.accumulate(gaps[:, known], axis=1)
        known = known[spoiled.mean(axis=0) <= 0.8]
        complete = ~gaps[:, known].any(axis=1)
        inputs, target = inputs[complete], target[complete]
        sound = ~_strays(inputs[:, known])
        return Rows(inputs[sound], target[sound], frozenset(known.tolist()))

    def lacks(self, wanted: set[int], rows: int) -> bool:
        """Whether one of these columns is missing in all of the last so many rows."""
        lately = self.inputs[self.places(self.count - rows)]
        return bool(np.isnan(lately[:, sorted(wanted)]).all(axis=0).any())

    def filled(self, inputs: np.ndarray) -> np.ndarray:
        """With each missing input at its latest mean."""
        lately = self.inputs[self.places(self.count - _LATELY)]
        with np.errstate(all="ignore"):
            means = np.nansum(lately, axis=0) / np.isfinite(lately).sum(axis=0)
        return np.where(np.isfinite(inputs), inputs, means)

    def usual_target(self) -> float:
        return float(np.median(self.target[self.places(self.count - _LATELY)]))

    def places(self, count: int) -> np.ndarray:
        return np.arange(max(count, self.count - WINDOW, 0), self.count) % WINDOW


def _strays(inputs: np.ndarray) -> np.ndarray:
    """Rows with a lone wild input, such as a sensor's -999, to which a formula would bend."""
    tenth = len(inputs) // 10
    if not tenth:
        return np.zeros(len(inputs), bool)
    low, high = np.sort(inputs, axis=0)[[tenth, -1 - tenth]]
    reach = np.where(high > low, _FAR * (high - low), np.inf)
    is_far = ((inputs < low - reach) | (inputs > high + reach)).any(axis=1)
    return is_far & (np.convolve(is_far, np.ones(9), "same") < 5)  # A run of them is a new range.
