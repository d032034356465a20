"""One formula, with constants that follow the stream."""

import math
import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from paratope.engine.antibody import encode
from paratope.engine.machine import MACHINE
from paratope.fitting.exact_numbers import Gaussian, rounded, snap
from paratope.formula.expression import Expression, constants, with_constants
from paratope.formula.tape import jacobian
from paratope.kernel import Record, records
from paratope.likelihood.summaries import finite
from paratope.streaming import forgetting
from paratope.streaming.forgetting import (
    BASELINE_VARIANCE,
    CUSUM,
    LEADER,
    LEAST_VARIANCE,
    OUTLIER,
    ROWS,
    RUN_LENGTH,
    SPANS,
    STATISTICS,
    VARIANCE,
)
from paratope.streaming.forms import without_ones
from paratope.streaming.residuals import correlation_time
from paratope.streaming.rows import HELD, Rows

_TRUST = 30.0  # In rows: the weight of the constants that a law starts with,
_SERIAL_TRUST = 20.0  # and of the autocorrelation that the stream has had.
_FROZEN = 1e5  # times the usual damping
LONG_SPAN = 150.0  # rows: such a fit still knows what it learned before a hold was noticed


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.machine = records(1, MACHINE)[0]


_scratch = _Scratch()


@dataclass(frozen=True)
class EarlierLaw:
    """A law as it stood before a change, and the size of its errors then."""

    expression: Expression
    noise: float


@dataclass
class Law:
    """`first` is the formula with the constants that it began with. See `forgetting.learn`."""

    first: Expression
    constants: np.ndarray
    moments: np.ndarray
    typical: np.ndarray
    scores: np.ndarray
    serial: np.ndarray
    outstanding: np.ndarray
    baseline: np.ndarray
    statistics: np.ndarray
    is_frozen: bool = False

    @classmethod
    def through(cls, expression: Expression, rows: Rows) -> tuple[Self, np.ndarray]:
        """The law after it has followed some rows, and its innovation on each of them."""
        values = np.array(constants(expression))
        errors = rows.errors(expression)
        noise = rows.noise(errors)
        usual = rows.inputs[np.abs(errors) <= OUTLIER * noise]
        typical = _mean_information(expression, usual)
        trust = np.minimum(SPANS, _TRUST)
        ages = np.column_stack([trust, trust**2, 2 * trust**3])
        statistics = np.zeros(STATISTICS)
        statistics[[VARIANCE, LEAST_VARIANCE, ROWS]] = noise**2, rows.rounding**2, 10
        serial = np.array([0, rows.autocorrelation, 1]) * _SERIAL_TRUST * noise**2
        law = cls(
            first=expression,
            constants=np.tile([values, 0 * values], (len(SPANS), 1, 1)),
            moments=ages[:, :, None, None] * typical,
            typical=typical,
            scores=noise**2 * np.log(SPANS[0] / SPANS),  # A short memory must prove itself.
            serial=np.tile(serial, (len(SPANS), 1)),
            outstanding=np.tile([*values, 0.0], (rows.horizon, len(SPANS), 1, 1)),
            baseline=values,
            statistics=statistics,
        )
        if rows.held:
            law.keep_what_is_untested(rows)
        errors = law.learn(rows.inputs, rows.target)
        # These rows chose the constants, so that the errors of fresh ones will be a little larger.
        overlap = correlation_time(errors, rows.noise(errors)) if rows.horizon else 1.0
        noise = rows.noise(errors, after=len(rows) // 3) * (1 + overlap * len(values) / len(rows))
        statistics[[VARIANCE, BASELINE_VARIANCE, ROWS]] = noise**2, noise**2, 2 + len(rows) / 2
        law.reset_alarms()
        return law, errors

    @cached_property
    def _tree(self) -> Record:
        return encode(self.first)

    def predict(self, row: np.ndarray) -> float:
        leading = self.constants[self._leader :]
        if len(self.outstanding):
            values, speeds = leading[0]
            leading = np.array([[values + self.horizon * speeds]])
        return forgetting.predict(self._tree, _scratch.machine, leading, row)

    def learn(self, inputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        state = (
            self.constants,
            self.moments,
            self.typical,
            self.scores,
            self.serial,
            self.outstanding,
            self.baseline,
            self.statistics,
            LONG_SPAN if self.is_frozen else 0.0,
        )
        return forgetting.learn(self._tree, _scratch.machine, *state, inputs, target)

    @property
    def horizon(self) -> int:
        """How many readings are still on their way when a row is predicted."""
        return len(self.outstanding)

    @property
    def _leader(self) -> int:
        return int(self.statistics[LEADER])

    @property
    def expression(self) -> Expression:
        return with_constants(self.first, self.constants[self._leader, 0])

    @property
    def noise(self) -> float:
        """The size of the innovations."""
        return math.sqrt(self.statistics[VARIANCE])

    @property
    def formula_noise(self) -> float:
        """The size of the formula's own errors."""
        return self.noise / math.sqrt(1 - self.autocorrelation**2)

    @property
    def autocorrelation(self) -> float:
        return forgetting.autocorrelation.py_func(self.serial[self._leader])

    @property
    def carried_error(self) -> float:
        """The part of the last error that tends to persist."""
        serial = self.serial[self._leader].tolist()
        return forgetting.autocorrelation.py_func(serial) * serial[forgetting.LAST_ERROR]

    def leverage(self, row: np.ndarray) -> float:
        """The variance that the constants' errors add to a prediction, over that of the noise."""
        moments = self.moments[self._leader, 0]
        moments = np.tril(moments) + np.tril(moments, -1).T + forgetting.DAMPING * self.typical
        lengths = _lengths(moments)
        with np.errstate(all="ignore"):
            gradient = jacobian(self.expression, row[None])[1][0] / lengths
            scaled = moments / np.outer(lengths, lengths)
            if not (len(gradient) and np.isfinite(gradient).all() and np.isfinite(scaled).all()):
                return 0.0
            return abs(float(gradient @ np.linalg.pinv(scaled, 1e-12, hermitian=True) @ gradient))

    @property
    def is_exact(self) -> bool:
        return self.statistics[VARIANCE] < 100 * self.statistics[LEAST_VARIANCE]

    @property
    def span(self) -> float:
        """About how many rows the constants now rest on."""
        return float(SPANS[self._leader])

    def alarm(self, threshold: float) -> int:
        """The run length of the first CUSUM that exceeds `threshold` nats; 0 if none does."""
        for test in range(RUN_LENGTH - CUSUM):
            if self.statistics[CUSUM + test] > threshold:
                return int(self.statistics[RUN_LENGTH + test])
        return 0

    def keep_what_is_untested(self, rows: Rows) -> None:
        """Freeze the combinations of constants that held inputs leave open.

        Otherwise the jitter of a sensor would teach that the target ignores that input.
        Fits with a short memory may have learned that already, and are set right. Nor may they
        lead: they would take slow noise at this setpoint for a change at all others.
        """
        usual = _mean_information(self.expression, rows.exercised)
        present = _mean_information(self.expression, rows.inputs)
        untested = _weak_directions(present, usual)
        pull = usual @ untested
        self.typical = usual + _FROZEN * pull @ pull.T
        self.statistics[LEADER] = np.where(SPANS >= LONG_SPAN, self.scores, np.inf).argmin()
        apart = self.constants - [self.constants[self._leader, 0], 0 * self.baseline]
        self.constants -= apart @ pull @ untested.T
        self.is_frozen = True

    def release(self, rows: Rows) -> None:
        if self.is_frozen:
            self.typical, self.is_frozen = _mean_information(self.expression, rows.inputs), False

    def reset_alarms(self) -> None:
        self.statistics[CUSUM:] = 0.0

    def before_alarm(self) -> Self:
        """With the constants and the noise that it had while its errors were calm."""
        statistics = self.statistics.copy()
        statistics[VARIANCE] = statistics[BASELINE_VARIANCE]
        baseline = np.broadcast_to(self.baseline, self.constants.shape)
        return replace(self, constants=baseline, statistics=statistics)

    def remembered(self) -> EarlierLaw:
        expression = with_constants(self.first, self.baseline)
        return EarlierLaw(expression, math.sqrt(self.statistics[BASELINE_VARIANCE]))

    @np.errstate(all="ignore")
    def readable(self) -> Expression:
        """Each constant to the first digit of its standard error, and no factor that may well be 1.

        The errors are conditional, so that no constant has to make up for another's rounding.
        """
        values = self.constants[self._leader, 0]
        if not np.isfinite(values).all():
            return self.expression
        errors = finite(self.noise / np.sqrt(np.diag(self.moments[self._leader, 0])))
        estimate = Gaussian(values, np.diag(errors))
        snap(estimate, range(len(values)), (), lambda exact: {*exact.values()} <= {1, -1})
        last_places = 10 ** np.floor(np.log10(np.minimum(errors, np.abs(values) / 10)))
        short = rounded(Gaussian(estimate.values, np.diag(last_places)), tolerance=0.5)
        return without_ones(with_constants(self.first, short.tolist()))


def _mean_information(expression: Expression, inputs: np.ndarray) -> np.ndarray:
    """JᵀJ over the number of rows, where J is the Jacobian by the formula's constants."""
    _, gradients = jacobian(expression, inputs)
    with np.errstate(all="ignore"):
        gradients = gradients[np.isfinite(np.sum(gradients**2, axis=1))]
        return gradients.T @ gradients / max(len(gradients), 1)


def _weak_directions(present: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """As columns, of unit length under `usual`: those on which `present` says next to nothing."""
    if not (np.isfinite(present).all() and np.isfinite(usual).all()):
        return usual[:, :0]
    lengths = _lengths(usual)
    sizes, axes = np.linalg.eigh(usual / np.outer(lengths, lengths))
    whitening = axes[:, sizes > 1e-9] / np.sqrt(sizes[sizes > 1e-9]) / lengths[:, None]
    shares, directions = np.linalg.eigh(whitening.T @ present @ whitening)
    return whitening @ directions[:, shares < HELD**2 * shares.max(initial=0.0)]


def _lengths(products: np.ndarray) -> np.ndarray:
    """What scales a matrix of products to a diagonal of ones."""
    lengths = np.sqrt(np.diag(products))
    return np.where(lengths > 1e-150, lengths, 1.0)
