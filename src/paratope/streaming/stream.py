"""Following a stream, one row at a time. It is settled, or identifying the law after an alarm."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paratope.data.lines import MAX_COLUMNS
from paratope.errors import InputError
from paratope.formula.expression import Constant, Expression, columns, evaluate
from paratope.problem.problem import LARGEST
from paratope.streaming.events import Event
from paratope.streaming.identification import begin_identification, identify
from paratope.streaming.law import Law
from paratope.streaming.review import guard_against_jitter, review
from paratope.streaming.searches import FEWEST_ROWS
from paratope.streaming.state import REVIEW_ROWS, State
from paratope.wording import listed

_WILD = 4.0  # standard deviations
_IDLE = 0.1  # standard deviations
_PROVISIONAL_ROWS = 8


class Prediction(NamedTuple):
    value: float
    is_stand_in: bool = False  # The formula lacked an input, or had no value.


@dataclass
class Stream(State):
    def add_columns(self, names: Iterable[str]) -> None:
        grown = list(dict.fromkeys([*self.names, *names]))
        if len(grown) > MAX_COLUMNS:
            raise InputError(f"That makes {len(grown):,} features; the limit is {MAX_COLUMNS:,}.")
        self.names = grown
        self.window.widen(len(grown))

    def predict(self, inputs: np.ndarray) -> Prediction:
        """Always a number: where the formula has none, the target's latest median."""
        if (law := self.law) is None:
            return Prediction(0.0, is_stand_in=True)
        if self.provisional:
            value = evaluate(self.provisional, inputs[None]).item()
            if math.isfinite(value):
                return Prediction(value)
        value = law.predict(inputs)
        if is_stand_in := not math.isfinite(value):
            value = law.predict(self.window.filled(inputs))
        if not math.isfinite(value):
            return Prediction(self.window.usual_target(), is_stand_in=True)
        low, high = self.identification.bounds if self.identification else (value, value)
        value = self.forecast.predict(law, min(max(value, low), high), inputs)
        return Prediction(value, is_stand_in)

    def interval(self, inputs: np.ndarray, level: float) -> tuple[float, float]:
        """Bounds that hold the row's target with the odds `level`."""
        if self.law is None or self.window.count < FEWEST_ROWS:
            return -math.inf, math.inf
        value, is_stand_in = self.predict(inputs)
        reach = self.forecast.half_width(self.law, value, inputs, level)
        if is_stand_in:
            reach = max(reach, self.window.reach_from(value, level))
        return value - reach, value + reach

    def learn(self, inputs: np.ndarray, target: float) -> Event | None:
        """Take in one row, in which NaN or a number too large to search is a missing value."""
        self.rows += 1
        if not abs(target) < LARGEST:
            self.gaps += 1
            self.forecast.waited += 1
            return None
        inputs = np.where(np.abs(inputs) < LARGEST, inputs, np.nan)
        if (law := self.law) is None:
            self.window.add(inputs, target, self.rows)
            self.law, _ = Law.through(Constant(target), self.window.since(0))
            return None
        predicted, is_stand_in = self.predict(inputs)
        self.timeline.add(self.rows, error := target - predicted)
        if self._is_idle(law, target, error):
            return None
        if not is_stand_in:
            self.forecast.next_misses.add(predicted, abs(error) / law.noise)
        self.window.add(inputs, target, self.rows)
        miss = abs(law.learn(inputs[None], np.array([target])).item())
        self.gaps += math.isnan(miss)
        self.forecast.learn(law, self.window, self.regime.start)
        self.outlier_run = self.outlier_run + 1 if miss > _WILD * law.noise else 0
        # A provisional law stays while it is far better.
        if not (self.provisional and 2 * abs(error) < miss):
            self.provisional = self._guess_at_return(miss)
        return self._check(law)

    def _check(self, law: Law) -> Event | None:
        if run_length := law.alarm(self.threshold):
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

    def lacking(self, inputs: np.ndarray) -> list[str]:
        """The inputs of the formula that are missing in this row."""
        used = sorted(columns(self.law.first)) if self.law else []
        return [self.names[column] for column in used if not math.isfinite(inputs[column])]

    def why_a_stand_in(self, inputs: np.ndarray) -> str:
        if self.law is None:
            return "No row with a target has been learned yet."
        if lacking := self.lacking(inputs):
            return f"The formula needs {listed(lacking)}, so a recent mean stands in."
        return "The formula has no value here, so the target's recent median stands in."

    def _is_idle(self, law: Law, target: float, error: float) -> bool:
        """A resting machine's rows have no noise, and would make its work look like outliers."""
        if abs(error) > _IDLE * law.noise or law.is_exact:
            return False
        return target == error == 0 or (self.window.has_lately(target) and bool(columns(law.first)))

    def _guess_at_return(self, miss: float) -> Expression | None:
        """A decision takes several rows. Until then, a law that explains the wild ones predicts."""
        if not (self.outlier_run and self.archive.laws):
            return None
        first = self.window.count - min(self.outlier_run, _PROVISIONAL_ROWS)
        return self.archive.provisional(self.rows_since(first), miss)
