"""A Gaussian process for the loss and one for each measured constraint, on one window."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from paratope.tracking.immune.local_model import Shared
from paratope.tracking.immune.surrogate.process import Process, ProcessPrediction, ProcessPrior
from paratope.tracking.immune.surrogate.window import (
    CONSTRAINT_JUMPS,
    ERROR_BAR,
    JUMPS,
    TIME,
    ReadingWindow,
)
from paratope.tracking.strategy import Observation

FEWEST_ROWS, ROWS_PER_INPUT, MOST_ROWS = 30, 11, 120
# The lengths expected, and their logarithms' deviations. Of the variables, in the data's extent,
LENGTH, LEAST_CONSTRAINT_LENGTH = 2.0, 0.3  # and in the cube for a constraint;
CONTEXT_LENGTH, CONTEXT_DEVIATION = 1.0, 0.7  # of the context, in its range;
TEXT_SPAN = 1.5  # of a text's indicator, as if it were context of this range;
JUMP_LENGTH, JUMP_DEVIATION = 2.0, 0.7  # of the count of jumps;
TIME_LENGTH, TIME_DEVIATION = 40.0, 1.5  # and of time, in the window's rows.
YOUNG, YOUNG_PASSES = 30, 3  # While there are few rows, fits are cheap and have much to learn.
FALSE_READING = 0.02  # Two guesses at the noise that differ by this factor show one.


@dataclass
class Fits:
    """The first process is of the loss. One is None until its quantity has been read."""

    shared: Shared
    window: ReadingWindow
    is_lasting: bool  # Or else another model will take over, before the window is long full.
    context: np.ndarray  # The present one,
    context_range: np.ndarray  # and rows of (low, high): as declared, or else as seen.
    processes: list[Process | None]
    first_noises: list[float | None]  # From repeated readings.
    time: int = 0
    jumps: int = 0
    constraint_jumps: int = 0

    @classmethod
    def empty(cls, shared: Shared) -> Self:
        box = shared.cube.box
        size, contexts, count = box.low.size, len(box.context), 1 + len(box.measured)
        rows = np.zeros((0, size + contexts + count - JUMPS))
        window = ReadingWindow(
            rows, size, size + contexts, np.zeros((0, 2, count - 1, size + contexts))
        )
        declared = np.where(np.isfinite(box.context), box.context, [math.inf, -math.inf])
        is_lasting = contexts + count > 1 or shared.cube.has_choices
        return cls(
            shared, window, is_lasting, np.zeros(contexts), declared, [None] * count, [None] * count
        )

    @property
    def loss(self) -> Process | None:
        return self.processes[0]

    @property
    def is_mature(self) -> bool:
        """Whether there are enough readings for a surprise to mean something."""
        return len(self.window) >= min(12 + 3 * self.window.size, MOST_ROWS)

    @property
    def knows_constraints(self) -> bool:
        return all(process is not None for process in self.processes[1:])

    @cached_property
    def _text_count(self) -> int:
        cube = self.shared.cube
        return round((cube.span[cube.box.choice] + 1).sum())

    def add(self, observation: Observation, error_bar: float = 0.0) -> None:
        self.context, self.time = observation.context, self.time + 1
        if len(self.window) < YOUNG + 2 * self.window.size:
            for row in self.window.repeats_of(observation)[-1:]:
                self._note_repeat(self.window.readings[row], observation)
        self.window.add(observation, (self.jumps, self.constraint_jumps, self.time, error_bar))

    def refit(self, centre: np.ndarray, radius: float) -> None:
        """Fit every process about this point, now. In a grown window they are tuned by turns."""
        window, spans = self.window, self._context_spans()
        usual = FEWEST_ROWS + ROWS_PER_INPUT * (centre.size + 2 * spans.size + self._text_count)
        while len(window) > (min(usual, MOST_ROWS) if self.is_lasting else MOST_ROWS):
            window.remove(window.least_needed(spans) if self.is_lasting else 0)
        rows, apart = window.rows, (window.points - centre)[:, ~self.shared.cube.box.choice]
        extent = max(radius, math.sqrt((apart * apart).sum() / len(rows)))
        for index, values in enumerate(window.readings.T):
            places, error_bars, jumps = (
                window.places,
                rows[:, ERROR_BAR],
                rows[:, JUMPS] - self.jumps,
            )
            if index:
                offsets, errors = window.transits[:, :, index - 1].swapaxes(0, 1)
                places, error_bars = places + offsets, self._error_bars(index, errors, centre)
                jumps = rows[:, CONSTRAINT_JUMPS] - self.constraint_jumps
            inputs = self.inputs_at(places[:, : centre.size], places[:, centre.size :])
            inputs[:, -2], inputs[:, -1] = jumps, rows[:, TIME] - self.time - 1
            if not (read := np.isfinite(values)).any():
                if not index:  # What is known of a constraint is better than nothing.
                    self.processes[0] = None
                continue
            known, values = inputs[read], values[read]
            # Amid the readings, so that a new context or a jump is not taken to tilt the ground.
            origin = known.sum(axis=0) / len(known)
            origin[: centre.size] = self.inputs_at(centre[None])[0, : centre.size]
            prior = self._prior(index, extent, spans, values)
            process = self.processes[index] = self.processes[index] or Process.expecting(prior)
            is_due = self.time % len(self.processes) == index
            passes = YOUNG_PASSES if len(rows) < YOUNG or not process.scale else int(is_due)
            process.fit(known, values, error_bars[read], origin, prior, passes)

    def inputs_at(self, points: np.ndarray, context: np.ndarray | None = None) -> np.ndarray:
        """The processes see a choice by its indicators, as its texts have no order."""
        cube, size, end = self.shared.cube, self.window.size, self.window.contexts_end
        inputs = np.zeros((len(points), end + self._text_count + 2))
        inputs[:, :size], inputs[:, size:end] = points, self.context if context is None else context
        if self._text_count:
            inputs[:, end:-2] = cube.indicators(points)
            inputs[:, np.flatnonzero(cube.box.choice)] = 0
        return inputs

    def forecast(self, points: np.ndarray) -> ProcessPrediction:
        """Of the loss."""
        assert self.loss is not None
        return self.loss.forecast(self.inputs_at(points))

    def errors(self, observation: Observation) -> tuple[np.ndarray, np.ndarray]:
        """How far each quantity is above its forecast, or 0, and the deviation of that error."""
        offsets, felt_errors = self.window.transit_of(observation)
        place, size = np.concatenate([observation.point, observation.context]), self.window.size
        places = np.vstack([place, place + offsets])
        inputs = self.inputs_at(places[:, :size], places[:, size:])
        errors, deviations = np.zeros(len(self.processes)), np.ones(len(self.processes))
        values = (observation.loss, *observation.measured.tolist())
        for index, (process, value) in enumerate(zip(self.processes, values, strict=True)):
            if process is not None and math.isfinite(value):
                mean, deviation, _ = process.forecast(inputs[index, None])
                errors[index] = value - mean[0]
                bar = self._error_bars(index, felt_errors[index - 1], place[:size]) if index else 0
                deviations[index] = math.hypot(deviation[0], process.noise_at(value), bar)
        return errors, deviations

    def _error_bars(self, index: int, errors: np.ndarray, near: np.ndarray) -> np.ndarray:
        """How far a constraint's readings may be off, for these errors in what it has felt."""
        if not errors.any() or (process := self.processes[index]) is None:
            return np.zeros(errors.shape[:-1])
        gradient = process.gradient(self.inputs_at(near[None])[0], errors.shape[-1])
        return errors @ np.abs(process.scale * gradient)

    def _note_repeat(self, earlier: np.ndarray, observation: Observation) -> None:
        pairs = zip(earlier.tolist(), (observation.loss, *observation.measured), strict=True)
        for index, (a, b) in enumerate(pairs):
            if math.isfinite(a) and math.isfinite(b):
                now = float(abs(a - b)) / math.sqrt(2)
                low, high = sorted((self.first_noises[index] or now, now))
                is_false = low < FALSE_READING * high
                self.first_noises[index] = low if is_false else math.hypot(low, high) / math.sqrt(2)

    def _context_spans(self) -> np.ndarray:
        """One whose range was not declared, and which has not yet changed, may change by itself."""
        declared, seen = self.shared.cube.box.context, self.context_range
        if not np.isfinite(declared).all():
            contexts = self.window.places[:, self.window.size :]
            lows = np.minimum(seen[:, 0], contexts.min(axis=0))
            highs = np.maximum(seen[:, 1], contexts.max(axis=0))
            seen = self.context_range = np.where(
                np.isfinite(declared), declared, np.c_[lows, highs]
            )
        low, high = seen.T
        return np.where(high > low, high - low, np.where(high == 0, 1.0, np.abs(high)))

    def _prior(
        self, index: int, extent: float, spans: np.ndarray, values: np.ndarray
    ) -> ProcessPrior:
        length, least_scale, least_noise = LENGTH * extent, 0.0, self.shared.least_noise
        if index:  # Until readings show otherwise, a constraint may well use up its margin.
            mean, limits = values.sum() / values.size, self.shared.cube.box.measured[index - 1]
            least_scale = min(abs(limit - mean) for limit in limits.tolist())
            length, least_noise = max(length, LEAST_CONSTRAINT_LENGTH), 0.0
        spans = np.append(spans, [TEXT_SPAN] * self._text_count)
        others = *(CONTEXT_LENGTH * spans), JUMP_LENGTH, TIME_LENGTH * max(len(self.window), YOUNG)
        lengths = np.array([*[length] * self.window.size, *others])
        deviations = np.array([CONTEXT_DEVIATION] * spans.size + [JUMP_DEVIATION, TIME_DEVIATION])
        return ProcessPrior(
            lengths, deviations, self.first_noises[index], least_noise, least_scale, index > 0
        )
