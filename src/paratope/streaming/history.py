"""Every recent row, with a target or without: what lagged columns and late targets draw on."""

import math
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np

from paratope.errors import InputError
from paratope.streaming.lags import REACH, Lag, filtered
from paratope.streaming.window import WINDOW

# The table's columns. FILLED is the reading, or an estimate with an ERROR_BAR.
# PREDICTION is a blend of the formula's OWN and the BACKUP's.
READING, FILLED, ERROR_BAR, PREDICTION, IS_FALLBACK, OWN, BACKUP, INPUTS = range(8)
_MOST_ROWS, _MOST_CELLS = 2**14, 2**18
MAX_DELAY = 1000  # rows
_SPARE = 256  # rows, so that the table is seldom shifted
MAX_ROWS = _MOST_ROWS + REACH + MAX_DELAY + _SPARE
_SPIKE = 20.0
_LATELY = 256  # rows


@dataclass
class History:
    """Rows go by their number in the stream. Those held end with `last`."""

    table: np.ndarray = field(default_factory=lambda: np.empty((0, INPUTS)))
    count: int = 0
    last: int = 0

    @property
    def first(self) -> int:
        return self.last - self.count + 1

    def widen(self, width: int) -> None:
        added = INPUTS + width - self.table.shape[1]
        self.table = np.pad(self.table, ((0, 0), (0, added)), constant_values=np.nan)

    def add(self, inputs: np.ndarray, predictions: tuple[float, ...], delay: int) -> None:
        """`predictions` are the columns from PREDICTION to BACKUP."""
        if self.count == len(self.table):
            self._make_room(delay)
        self.table[self.count, PREDICTION:INPUTS] = predictions
        self.table[self.count, INPUTS:] = inputs
        self.count, self.last = self.count + 1, self.last + 1

    def _make_room(self, delay: int) -> None:
        """Keep the window's rows and what their lags reach, as far as memory allows."""
        width, readings = self.table.shape[1], np.flatnonzero(np.isfinite(self.table[:, READING]))
        wanted = self.count - (readings[-WINDOW] if len(readings) >= WINDOW else 0)
        wanted = min(max(wanted, WINDOW), _MOST_ROWS, _MOST_CELLS // width) + REACH + delay
        kept = self.table[max(self.count - wanted, 0) :]
        self.table, self.count = np.full((wanted + _SPARE, width), np.nan), len(kept)
        self.table[: len(kept)] = kept

    def drop_spikes(self, steps: np.ndarray, rows: int) -> None:
        """Blank each input of the last `rows` that leapt by many of its `steps` and came back.

        A filter would remember it for long.
        """
        inputs = self.table[max(self.count - rows, 0) : self.count, INPUTS : INPUTS + len(steps)]
        before, suspects, after = inputs[:-2], inputs[1:-1], inputs[2:]
        usual = np.maximum(steps, np.abs(after - before))
        suspects[np.abs(suspects - before) > _SPIKE * usual] = np.nan

    def row(self, number: int) -> np.ndarray:
        """A view, through which the row may be changed."""
        return self.table[number - self.first]

    def value(self, lag: Lag, number: int, inputs: np.ndarray) -> float:
        """A lagged column at the row with these inputs, which may be the next."""
        stop = number - lag.rows - self.first + 1
        if stop <= 0:
            return math.nan
        table, start = self.table, max(stop - 1 - lag.memory, 0)
        if stop > self.count:
            table = np.append(table[start : self.count, column_of(lag)], inputs[lag.source])
            return filtered(table[:, None], 0, 0, len(table), lag.time_constant)[-1]
        return filtered(table, column_of(lag), start, stop, lag.time_constant)[-1]

    def values(self, lag: Lag, numbers: np.ndarray) -> np.ndarray:
        """A lagged column at many rows: NaN where it reaches back beyond those held."""
        series = filtered(self.table, column_of(lag), 0, self.count, lag.time_constant)
        return np.append(np.nan, series)[np.maximum(numbers - lag.rows - self.first + 1, 0)]

    def error(self, number: int) -> float:
        """Of the prediction for a row, as far as that is known; else 0."""
        if number < self.first:
            return 0.0
        error = self.row(number)[FILLED] - self.row(number)[PREDICTION]
        return float(error) if math.isfinite(error) else 0.0

    def persistence(self) -> float:
        """The autocorrelation of the predictions' errors, from one reading to the next."""
        errors = self.table[: self.count, READING] - self.table[: self.count, PREDICTION]
        signs = np.sign(errors[np.isfinite(errors)][-_LATELY:])
        # From the signs alone, by Sheppard's formula, so that outliers have no say.
        return max(math.sin(math.pi / 2 * (signs[1:] @ signs[:-1]) / max(len(signs), 1)), 0.0)

    def ends_with(self, inputs: np.ndarray) -> bool:
        """Whether this is the last row again, in a stream whose rows do not repeat."""
        lately = self.table[max(self.count - _LATELY, 0) : self.count, INPUTS:]
        if not (self.count > 1 and np.array_equal(lately[-1], inputs, equal_nan=True)):
            return False
        return bool((np.abs(np.diff(lately, axis=0)) > 0).any(axis=1).mean() > 0.9)


def as_delay(delay: object) -> int:
    if isinstance(delay, bool) or not (
        isinstance(delay, Integral) and 0 <= int(delay) <= MAX_DELAY
    ):
        raise InputError(
            f"The delay is a whole number of rows, from 0 to {MAX_DELAY:,}; not {delay!r:.40}."
        )
    return int(delay)


def column_of(lag: Lag) -> int:
    return FILLED if lag.source is None else INPUTS + lag.source
