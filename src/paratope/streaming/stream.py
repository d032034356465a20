"""Following a stream, one row at a time. It is settled, or identifying the law after an alarm."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from paratope.data.lines import MAX_COLUMNS
from paratope.errors import InputError
from paratope.formula.expression import Constant, Expression, columns, evaluate
from paratope.problem.problem import LARGEST
from paratope.streaming.backup import Backup
from paratope.streaming.estimates import WILD, estimate_reading, imputation_error, screen_reading
from paratope.streaming.events import Event
from paratope.streaming.forms import form_of
from paratope.streaming.history import FILLED, INPUTS, IS_FALLBACK, OWN, PREDICTION, READING
from paratope.streaming.identification import begin_identification, identify
from paratope.streaming.law import Law
from paratope.streaming.review import guard_against_jitter, review
from paratope.streaming.searches import FEWEST_ROWS
from paratope.streaming.state import REVIEW_ROWS, State
from paratope.wording import listed

_IDLE = 0.1  # standard deviations
_PROVISIONAL_ROWS = 8
_BACKUP_ROWS = 16  # between its fits
_OVERDUE = 3  # readings that are missing, after which the backup's last ones are too old
_UNPREDICTED = (math.nan, True, math.nan, math.nan)


class Prediction(NamedTuple):
    value: float
    is_fallback: bool = False  # The formula lacked an input, or had no value.


@dataclass
class Stream(State):
    def add_columns(self, names: Sequence[str]) -> None:
        known = set(self.input_names)
        added = [name for name in dict.fromkeys(names) if name not in known]
        if (count := len(known) + len(added)) > MAX_COLUMNS:
            raise InputError(f"That makes {count:,} features; the limit is {MAX_COLUMNS:,}.")
        for column in self.lags:
            if self.names[column] in added:
                self.name_lag(column, taken=added)
        self.widen(self.names + added)

    def predict(self, inputs: np.ndarray, number: int | None = None) -> Prediction:
        """For the next row, or the last if that is its `number`.

        Always a number: where the formula has none, the target's latest median.
        """
        number = number or self._number_of(inputs)
        value, is_fallback, _, _ = self._predictions(self._with_lags(inputs, number), number)
        return Prediction(value, is_fallback)

    def _predictions(self, inputs: np.ndarray, number: int) -> tuple[float, bool, float, float]:
        """The prediction and whether it is a fallback; the formula's own, and the backup's."""
        own, is_fallback = self._own_prediction(inputs)
        if not (self.backup and self.forecast.waited <= _OVERDUE * (self.forecast.usual_wait + 1)):
            return own, is_fallback, own, math.nan
        value, second = self.backup.blend(own, self.history, number, inputs, self.delay)
        return value, is_fallback, own, second

    def _own_prediction(self, inputs: np.ndarray) -> tuple[float, bool]:
        if (law := self.law) is None:
            return 0.0, True
        if self.provisional:
            value = evaluate(self.provisional, inputs[None]).item()
            if math.isfinite(value):
                return value, False
        value = law.predict(inputs)
        if is_fallback := not math.isfinite(value):
            value = law.predict(self.window.filled(inputs))
        if not math.isfinite(value):
            return self.window.usual_target(), True
        low, high = self.identification.bounds if self.identification else (value, value)
        return self.forecast.predict(law, min(max(value, low), high), inputs), is_fallback

    def interval(
        self, inputs: np.ndarray, level: float, number: int | None = None
    ) -> tuple[float, float]:
        """Bounds that hold the row's target with the odds `level`."""
        if self.law is None or self.window.count < FEWEST_ROWS:
            return -math.inf, math.inf
        number = number or self._number_of(inputs)
        inputs = self._with_lags(inputs, number)
        value, is_fallback, _, _ = self._predictions(inputs, number)
        reach = self.forecast.half_width(self.law, value, inputs, level)
        reach *= math.hypot(1, imputation_error(self, self.law, inputs, number) / self.law.noise)
        if is_fallback:
            reach = max(reach, self.window.reach_from(value, level))
        return value - reach, value + reach

    def running_on(self, rows: np.ndarray) -> Iterator[tuple["Stream", np.ndarray]]:
        """Each row, and the stream that predicts it: with lags, a copy that saw the rows before."""
        if not (self.backup or (self.law and self.has_lags(self.law.first))):
            yield from ((self, row) for row in rows)
            return
        twin = replace(self, history=deepcopy(self.history), forecast=replace(self.forecast))
        for row in rows:
            yield twin, row
            twin.learn(row, math.nan)

    @property
    def needed_inputs(self) -> list[str]:
        """Those that the formula uses, now or lagged."""
        used = {self.lags[c].source if c in self.lags else c for c in self.formula.columns}
        return [name for column, name in enumerate(self.names) if column in used]

    def learn(self, inputs: np.ndarray, target: float) -> Event | None:
        """Take in one row's inputs, and the target of `delay` rows ago.

        NaN or a number too large to search is a missing value.
        """
        self.rows += 1
        history, has_target = self.history, abs(target) < LARGEST
        inputs = np.where(np.abs(inputs) < LARGEST, inputs, np.nan)
        if added := len(self.names) - len(inputs):  # lagged columns that the caller has not seen
            inputs = np.append(inputs, np.full(added, np.nan))
        row = self._with_lags(inputs, self.rows)
        looks_back = self.delay or self.lags
        is_needed = self.law and (has_target or looks_back)
        predictions = self._predictions(row, self.rows) if is_needed else _UNPREDICTED
        history.add(inputs, predictions, self.delay)
        if looks_back:
            history.drop_spikes(self.forecast.steps, rows=3)
        predicted, is_fallback, _, _ = predictions
        if (number := self.rows - self.delay) < history.first:
            return None
        record = history.row(number)
        if self.delay:
            row = self._with_lags(record[INPUTS:], number)
            predicted, is_fallback = record[PREDICTION], bool(record[IS_FALLBACK])
        if not has_target:
            self.gaps += 1
            self.forecast.waited += 1
            if self.law and looks_back:
                estimate_reading(self, self.law, row, number)
            return None
        record[READING] = record[FILLED] = target
        if self.law and looks_back:
            screen_reading(self, self.law, row, number)
        return self._learn(row, target, number, predicted, is_fallback)

    def _learn(
        self, inputs: np.ndarray, target: float, number: int, predicted: float, is_fallback: bool
    ) -> Event | None:
        if (law := self.law) is None:
            self.window.add(inputs, target, number)
            self.law, _ = Law.through(Constant(target), self.window.since(0))
            return None
        self.timeline.add(number, error := target - predicted)
        if self._is_idle(law, target, error):
            return None
        if not is_fallback:
            self.forecast.next_errors.add(predicted, abs(error) / law.noise)
        self.window.add(inputs, target, number)
        residual = abs(law.learn(inputs[None], np.array([target])).item())
        if math.isnan(residual):
            self.gaps += 1
        self.forecast.learn(law, self.window, self.regime.start)
        self.outlier_run = self.outlier_run + 1 if residual > WILD * law.noise else 0
        # A provisional law stays while it is far better.
        if not (self.provisional and 2 * abs(error) < residual):
            self.provisional = self._guess_at_return(residual)
        event = self._check(law)
        if self.delay:
            self._refit_backup(law)
        return event

    def _refit_backup(self, earlier: Law) -> None:
        assert self.law is not None
        is_new = self.law is not earlier and form_of(self.law.first) != form_of(earlier.first)
        if is_new:
            self.history.table[:, OWN] = np.nan  # Those were another formula's predictions.
        if is_new or self.window.count % _BACKUP_ROWS == 0:
            self.backup = Backup.through(self.candidates(self.window.since(0)), self.law.noise)

    def _check(self, law: Law) -> Event | None:
        if run_length := self.alarm(law, self.threshold):
            onset = self.window.count - run_length
            if event := begin_identification(self, law, onset):
                return event
        guard_against_jitter(self, law)
        if self.window.count < self.review_at:
            return None
        event = (
            identify(self, law, self.identification) if self.identification else review(self, law)
        )
        pause = min(max(self.age // 3, 2), 32) if self.identification else REVIEW_ROWS
        self.review_at = self.window.count + pause
        return event

    def lacking(self, inputs: np.ndarray, number: int | None = None) -> list[str]:
        """The inputs of the formula that are missing in this row."""
        used = sorted(columns(self.law.first)) if self.law else []
        inputs = self._with_lags(inputs, number or self._number_of(inputs))
        return [self.names[column] for column in used if not math.isfinite(inputs[column])]

    def why_a_fallback(self, inputs: np.ndarray, number: int | None = None) -> str:
        if self.law is None:
            return "No row with a target has been learned yet."
        if lacking := self.lacking(inputs, number):
            return f"The formula needs {listed(lacking)}, so a recent mean stands in."
        return "The formula has no value here, so the target's recent median stands in."

    def _number_of(self, inputs: np.ndarray) -> int:
        """The row that is asked about: the next, unless it has just been given to `learn`."""
        is_again = (self.lags or self.delay) and self.history.ends_with(inputs)
        return self.rows if is_again else self.rows + 1

    def _with_lags(self, inputs: np.ndarray, number: int) -> np.ndarray:
        if not self.lags:
            return inputs
        row = inputs.copy()
        for column, lag in self.lags.items():
            row[column] = self.history.value(lag, number, inputs)
        return row

    def _is_idle(self, law: Law, target: float, error: float) -> bool:
        """A resting machine's rows have no noise, and would make its work look like outliers."""
        if not abs(error) <= _IDLE * law.noise or law.is_exact:
            return False
        return target == error == 0 or (self.window.has_lately(target) and bool(columns(law.first)))

    def _guess_at_return(self, residual: float) -> Expression | None:
        """A decision takes several rows. Until then, a law that explains the wild ones predicts."""
        if not (self.outlier_run and self.archive.laws):
            return None
        first = self.window.count - min(self.outlier_run, _PROVISIONAL_ROWS)
        return self.archive.provisional(self.rows_since(first), residual)
