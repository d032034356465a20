"""Counts and classes: families whose residuals are the signed roots of their deviances."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.stats.noise import Noise

_TINY = np.finfo(float).tiny
_CLEAR = 3.0  # standard errors by which counts must be overdispersed to be taken so
# In a working table, one row that a formula is sure and wrong about must not outweigh all others.
_LEAST_VARIANCE, _LEAST_COUNT_SHARE = 0.01, 0.01


@dataclass(frozen=True)
class Deviance(Noise):
    """Half the square of a residual is its row's loss. Only the joint fit takes such a family."""

    @property
    def is_reweighted(self) -> bool:
        return True

    def check(self, data: Observations) -> None:
        """Refuse rows that it cannot have."""
        if data.has_error_bars:
            raise InputError(f"The {self.loss} loss takes no error bars. Give weights instead.")

    def learned(self, data: Observations, predicted: np.ndarray, freedom: float) -> Self:
        """With what a good fit shows of the noise."""
        return self

    def misses(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        return data.target - self.expected(predicted)

    def error(self, data: Observations, predicted: np.ndarray) -> float:
        """The mean loss."""
        with np.errstate(all="ignore"):
            return float(np.sum(self.residuals(data, predicted) ** 2) / 2 / np.sum(data.scales**2))


@dataclass(frozen=True)
class Likelihood(Deviance):
    """Its noise has a size that follows from the prediction. A row's weight counts as copies."""

    has_known_size: ClassVar[bool] = True

    def nats(self, residuals: np.ndarray, least: float) -> float:
        return float(residuals @ residuals) / 2

    def stretch_nats(self, data: Observations) -> float:
        return 0.0

    def effective_size(self, residuals: np.ndarray) -> float:
        return 1.0

    def temperature(self, residuals: np.ndarray) -> float:
        return 1.0

    def bounds(
        self, predicted: np.ndarray, errors: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """An interval, from the formula's values and their standard errors."""
        raise NotImplementedError


@dataclass(frozen=True)
class Poisson(Likelihood):
    """The formula is the mean count. `rows_per_draw` is the variance over the mean."""

    loss = "poisson"
    error_name = "deviance"

    def check(self, data: Observations) -> None:
        super().check(data)
        if (least := data.target.min()) < 0:
            raise InputError(f"A count cannot be negative, and {data.target_name!r} has {least:g}.")
        if not data.target.any():
            raise InputError(f"Every count of {data.target_name!r} is 0, so no rate can be fitted.")

    def scales(self, data: Observations, values: np.ndarray) -> np.ndarray:
        return data.scales / np.sqrt(np.maximum(values, 1e-12))

    def residuals(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        counts, means = data.target, np.where(predicted >= 0, predicted, np.nan)
        with np.errstate(all="ignore"):
            gaps = means / counts - 1
            loss = np.where(counts > 0, counts * (gaps - np.log1p(gaps)), means)
            return np.copysign(np.sqrt(2 * np.maximum(loss, 0)), counts - means) * data.scales

    def step(self, data: Observations, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scales = self.scales(data, predicted)
        return scales, (data.target - predicted) * scales

    def weighed(self, data: Observations, predicted: np.ndarray | None = None) -> Observations:
        means = data.target + 1 if predicted is None else predicted
        least = _LEAST_COUNT_SHARE * min(float(data.target.mean()), 10.0)
        return data.with_scales(self.scales(data, np.fmax(means, least)))

    def learned(self, data: Observations, predicted: np.ndarray, freedom: float) -> Self:
        """Quasi-likelihood (Wedderburn 1974), where counts scatter more than they should."""
        freedom = max(freedom, 1.0)
        ratio = float(np.sum(self.step(data, predicted)[1] ** 2)) / freedom
        is_over = 1 + _CLEAR * math.sqrt(2 / freedom) < ratio < math.inf
        return replace(self, rows_per_draw=ratio if is_over else 1.0)

    def error(self, data: Observations, predicted: np.ndarray) -> float:
        return 2 * super().error(data, predicted)

    def bounds(
        self, predicted: np.ndarray, errors: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of a new count: negative binomial, with the variance of the noise and of the mean."""
        from scipy.stats import nbinom

        means = np.where(predicted >= 0, np.maximum(predicted, _TINY), np.nan)
        excess = np.maximum(self.rows_per_draw - 1 + errors**2 / means, 1e-7)
        tail = (1 - level) / 2
        low, high = (nbinom.ppf(q, means / excess, 1 / (1 + excess)) for q in (tail, 1 - tail))
        return low, high


@dataclass(frozen=True)
class Logistic(Likelihood):
    """The formula is the log-odds of a target of 1. A target between 0 and 1 is a share."""

    loss = "logistic"
    error_name = "log loss"
    # The target is moved so far from 0 and 1, or classes that a formula parts cleanly would make
    # its constants infinite (Platt 1999).
    smoothing: float = 0.0

    def check(self, data: Observations) -> None:
        super().check(data)
        if not 0 <= data.target.min() <= data.target.max() <= 1:
            raise InputError(f"For the logistic loss, {data.target_name!r} must lie in 0 to 1.")

    def expected(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return 1 / (1 + np.exp(-values))

    def _shares(self, data: Observations) -> np.ndarray:
        return self.smoothing + (1 - 2 * self.smoothing) * data.target

    def _variances(self, values: np.ndarray) -> np.ndarray:
        odds = np.exp(-np.abs(values))
        return odds / (1 + odds) ** 2

    def scales(self, data: Observations, values: np.ndarray) -> np.ndarray:
        return data.scales * np.sqrt(np.maximum(self._variances(values), 1e-12))

    def residuals(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        """Without their signs, which nothing needs."""
        loss = np.maximum(predicted, 0) + np.log1p(np.exp(-np.abs(predicted)))
        return np.sqrt(2 * np.maximum(loss - self._shares(data) * predicted, 0)) * data.scales

    def step(self, data: Observations, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        deviations = self.scales(replace(data, weights=None), predicted)
        misses = self._shares(data) - self.expected(predicted)
        return data.scales * deviations, data.scales * misses / deviations

    def weighed(self, data: Observations, predicted: np.ndarray | None = None) -> Observations:
        """The working response of Fisher scoring."""
        predicted = np.zeros(len(data.target)) if predicted is None else predicted
        variances = np.maximum(self._variances(predicted), _LEAST_VARIANCE)
        target = predicted + (self._shares(data) - self.expected(predicted)) / variances
        return replace(data, target=target).with_scales(data.scales * np.sqrt(variances))

    def error(self, data: Observations, predicted: np.ndarray) -> float:
        return Deviance.error(replace(self, smoothing=0.0), data, predicted)

    def bounds(
        self, predicted: np.ndarray, errors: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of the probability, since a new row is just 0 or 1."""
        from scipy.special import ndtri

        reach = float(ndtri((1 + level) / 2)) * errors
        return self.expected(predicted - reach), self.expected(predicted + reach)
