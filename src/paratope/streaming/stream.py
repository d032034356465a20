"""Following a stream, one row at a time. It is settled, or identifying the law after an alarm."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from paratope.data.lines import MAX_COLUMNS
from paratope.errors import InputError
from paratope.formula.expression import Constant, Expression, evaluate
from paratope.streaming.events import Event
from paratope.streaming.identification import begin_identification, identify
from paratope.streaming.law import Law
from paratope.streaming.review import review
from paratope.streaming.state import REVIEW_ROWS, State
from paratope.task.checks import LARGEST

_WILD = 4.0  # standard deviations
_PROVISIONAL_ROWS = 8


@dataclass
class Stream(State):
    def add_columns(self, names: Iterable[str]) -> None:
        grown = list(dict.fromkeys([*self.names, *names]))
        if len(grown) > MAX_COLUMNS:
            raise InputError(f"That makes {len(grown):,} features; the limit is {MAX_COLUMNS:,}.")
        self.names = grown
        self.window.widen(len(grown))

    def predict(self, inputs: np.ndarray) -> float:
        """Always a number: where the formula has none, the target's latest median."""
        if self.law is None:
            return 0.0
        if self.provisional and math.isfinite(
            value := evaluate(self.provisional, inputs[None]).item()
        ):
            return value
        value = self.law.predict(inputs)
        if not math.isfinite(value):
            value = self.law.predict(self.window.filled(inputs))
        if not math.isfinite(value):
            return self.window.usual_target()
        low, high = self.identification.bounds if self.identification else (value, value)
        return min(max(value, low), high)

    def learn(self, inputs: np.ndarray, target: float) -> Event | None:
        """Take in one row, in which NaN or a number too large to search is a missing value."""
        self.rows += 1
        if not abs(target) < LARGEST:
            self.gaps += 1
            return None
        inputs = np.where(np.abs(inputs) < LARGEST, inputs, np.nan)
        if (law := self.law) is None:
            self.window.add(inputs, target, self.rows)
            self.law, _ = Law.through(Constant(target), self.window.since(0))
            return None
        self.timeline.add(self.rows, error := target - self.predict(inputs))
        if target == error == 0 and not law.is_exact:
            return None  # The process is idle, and its noise would seem to have gone.
        self.window.add(inputs, target, self.rows)
        miss = abs(law.learn(inputs[None], np.array([target])).item())
        self.gaps += math.isnan(miss)
        self.outlier_run = self.outlier_run + 1 if miss > _WILD * law.noise else 0
        # A provisional law stays while it is far better.
        if not (self.provisional and 2 * abs(error) < miss):
            self.provisional = self._guess_at_return(miss)
        run_length = law.alarm(self.threshold)
        if run_length and (
            event := begin_identification(self, law, onset=self.window.count - run_length)
        ):
            return event
        if self.window.count < self.review_at:
            return None
        event = (
            identify(self, law, self.identification) if self.identification else review(self, law)
        )
        pause = min(max(self.age // 3, 2), 32) if self.identification else REVIEW_ROWS
        self.review_at = self.window.count + pause
        return event

    def _guess_at_return(self, miss: float) -> Expression | None:
        """A decision takes several rows. Until then, a law that explains the wild ones predicts."""
        if not (self.outlier_run and self.archive.laws):
            return None
        first = self.window.count - min(self.outlier_run, _PROVISIONAL_ROWS)
        return self.archive.provisional(self.window.since(first), miss)
