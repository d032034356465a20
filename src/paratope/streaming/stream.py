"""Following a stream, one row at a time. It is either settled, or in an inquiry after an alarm."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from paratope.data.dialect import MAX_COLUMNS
from paratope.errors import InputError
from paratope.formula.expression import Constant, Expression, evaluate
from paratope.streaming.checkup import check_up
from paratope.streaming.events import Event
from paratope.streaming.inquiry import inquire, open_inquiry
from paratope.streaming.law import Law
from paratope.streaming.state import CHECKUP, State
from paratope.task.checks import LARGEST

_WILD = 4.0  # standard deviations
_ROWS_FOR_A_HUNCH = 8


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
        if self.hunch and math.isfinite(value := evaluate(self.hunch, inputs[None]).item()):
            return value
        value = self.law.predict(inputs)
        if not math.isfinite(value):
            value = self.law.predict(self.window.filled(inputs))
        if not math.isfinite(value):
            return self.window.usual_target()
        low, high = self.inquiry.bounds if self.inquiry else (value, value)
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
        self.wild_rows = self.wild_rows + 1 if miss > _WILD * law.noise else 0
        if not (self.hunch and 2 * abs(error) < miss):  # A hunch lasts while it is far better.
            self.hunch = self._guess_at_return(miss)
        unrest = law.alarm(self.threshold)
        if unrest and (event := open_inquiry(self, law, onset=self.window.count - unrest)):
            return event
        if self.window.count < self.review_at:
            return None
        event = inquire(self, law, self.inquiry) if self.inquiry else check_up(self, law)
        pause = min(max(self.age // 3, 2), 32) if self.inquiry else CHECKUP
        self.review_at = self.window.count + pause
        return event

    def _guess_at_return(self, miss: float) -> Expression | None:
        """A verdict takes several rows. Until then, a law that explains the wild ones predicts."""
        if not (self.wild_rows and self.memory.laws):
            return None
        first = self.window.count - min(self.wild_rows, _ROWS_FOR_A_HUNCH)
        return self.memory.hunch(self.window.since(first), miss)
