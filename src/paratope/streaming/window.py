"""The latest rows, in a ring of fixed size."""

from dataclasses import dataclass, field

import numpy as np

from paratope.streaming.rows import Rows

WINDOW = 1024
_LATELY, _REPEATS_WITHIN = 64, 8  # rows
_FAR, _FAR_TARGET = 20, 2  # times the range of the middle 80% of a column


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
        """The stream's number of the row that came after `count`, or of the oldest held."""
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
        sound = ~_strays(inputs[:, known], target)
        numbers = self.numbers[places][complete][sound]
        return Rows(inputs[sound], target[sound], frozenset(known.tolist()), numbers)

    def lacks(self, wanted: set[int], rows: int) -> bool:
        """Whether one of these columns is missing in each of the last `rows`."""
        lately = self.inputs[self.places(self.count - rows)]
        return bool(np.isnan(lately[:, sorted(wanted)]).all(axis=0).any())

    def latest_inputs(self) -> np.ndarray:
        return self.inputs[(self.count - 1) % WINDOW].copy()

    def usual_wait(self) -> float:
        """How many rows without a target lie between two with one."""
        return float(np.median(np.diff(self.numbers[self.places(self.count - _LATELY)]))) - 1

    def has_lately(self, target: float) -> bool:
        return target in self.target[self.places(self.count - _REPEATS_WITHIN)]

    def filled(self, inputs: np.ndarray) -> np.ndarray:
        """With each missing input at its latest mean."""
        lately = self.inputs[self.places(self.count - _LATELY)]
        with np.errstate(all="ignore"):
            means = np.nansum(lately, axis=0) / np.isfinite(lately).sum(axis=0)
        return np.where(np.isfinite(inputs), inputs, means)

    def usual_target(self) -> float:
        return float(np.median(self.target[self.places(self.count - _LATELY)]))

    def reach_from(self, value: float, level: float) -> float:
        """The distance from `value` within which the share `level` of the targets lies."""
        return float(np.quantile(np.abs(self.target[self.places(0)] - value), level))

    def places(self, count: int) -> np.ndarray:
        return np.arange(max(count, self.count - WINDOW, 0), self.count) % WINDOW


def _strays(inputs: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Rows with a lone wild input, such as a sensor's -999, to which a formula would bend."""
    if len(inputs) < 10:
        return np.zeros(len(inputs), bool)
    is_far, target_is_far = _are_far(inputs, _FAR, np.inf), _are_far(target, _FAR_TARGET, 0.0)
    for column in np.flatnonzero(is_far.any(axis=0)):
        # Far values that differ, and that the target answers, are a mostly idle machine at work.
        rows = is_far[:, column]
        if len(np.unique(inputs[rows, column])) > 3 and target_is_far[rows].mean() > 0.5:
            is_far[:, column] = False
    is_stray = is_far.any(axis=1)
    return is_stray & (np.convolve(is_stray, np.ones(9), "same") < 5)  # A run is a new range.


def _are_far(values: np.ndarray, ranges: float, if_flat: float) -> np.ndarray:
    tenth = len(values) // 10
    low, high = np.sort(values, axis=0)[[tenth, -1 - tenth]]
    reach = np.where(high > low, ranges * (high - low), if_flat)
    return (values < low - reach) | (values > high + reach)
