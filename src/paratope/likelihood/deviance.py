"""Counts and classes: families whose residuals are the signed roots of their deviances."""

import math
from dataclasses import dataclass, replace

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import evaluate
from paratope.likelihood.base import BestUnder, Likelihood, Step
from paratope.likelihood.scatter import Scatter

_NO_COUNT = 1e-30
_CLEAR = 3.0  # standard errors by which counts must be overdispersed to be taken so
# In a working table, one row that a formula is sure and wrong about must not outweigh all others.
_LEAST_VARIANCE, _LEAST_COUNT_SHARE = 0.01, 0.01
_WILD_LOG_ODDS = 10.0


@dataclass(frozen=True)
class Deviance(Likelihood):
    """Half the square of a residual is its row's loss."""

    is_least_squares = False

    def suited_to(self, data: Observations) -> Likelihood:
        if data.has_error_bars:
            raise InputError(f"The {self.loss} loss takes no error bars. Give weights instead.")
        return self

    @property
    def is_reweighted(self) -> bool:
        return True

    def raw_residuals(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        return data.target - self.expected(predicted)

    def trial_residuals(self, data: Observations, step: Step, predicted: np.ndarray) -> np.ndarray:
        return self.residuals(data, predicted)

    def scaling_nats(self, data: Observations) -> float:
        return 0.0

    def error(self, data: Observations, predicted: np.ndarray) -> float:
        """The mean loss."""
        with np.errstate(all="ignore"):
            return float(np.sum(self.residuals(data, predicted) ** 2) / 2 / np.sum(data.scales**2))


@dataclass(frozen=True)
class ExponentialFamily(Deviance):
    """Its noise has a size that follows from the prediction. A row's weight counts as copies."""

    has_known_size = True

    def rounding(self, data: Observations) -> float:
        return 0.0

    def nats(self, residuals: np.ndarray, least: float) -> float:
        return float(residuals @ residuals) / 2

    def effective_size(self, residuals: np.ndarray) -> float:
        return 1.0


@dataclass(frozen=True)
class Poisson(ExponentialFamily):
    """The formula is the mean count, and the `dispersion` the variance over that."""

    loss = "poisson"
    error_name = "deviance"
    is_learned = is_positive = True

    def suited_to(self, data: Observations) -> Likelihood:
        if (least := data.target.min()) < 0:
            raise InputError(f"A count cannot be negative, and {data.target_name!r} has {least:g}.")
        if not data.target.any():
            raise InputError(f"Every count of {data.target_name!r} is 0, so no rate can be fitted.")
        return super().suited_to(data)

    def learned(self, data: Observations, best_under: BestUnder) -> Likelihood:
        """Quasi-likelihood (Wedderburn 1974), where counts scatter more than they should."""
        if (best := best_under(self)) is None:
            return self
        pearson = self.step(data, evaluate(best.formula, data.inputs)).residuals
        rows = len(pearson)
        # A rate that is weighted by its exposure is one row, though, as its fractions show.
        is_tally = not (data.target % 1).any()
        copies = max(float(np.sum(data.scales**2)), rows) if is_tally else rows
        freedom = max(best.freedom + copies - rows, 1.0)
        ratio = float(pearson @ pearson) / freedom
        is_overdispersed = 1 + _CLEAR * math.sqrt(2 / freedom) < ratio < math.inf
        return replace(self, dispersion=ratio if is_overdispersed else 1.0)

    def scales(self, data: Observations, values: np.ndarray) -> np.ndarray:
        return data.scales / np.sqrt(np.maximum(values, 1e-12))

    def residuals(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        counts, means = data.target, np.where(predicted >= 0, predicted, np.nan)
        with np.errstate(all="ignore"):
            excess = means / counts - 1
            loss = np.where(counts > 0, counts * (excess - np.log1p(excess)), means)
            return np.copysign(np.sqrt(2 * np.maximum(loss, 0)), counts - means) * data.scales

    def weighed(self, data: Observations, predicted: np.ndarray | None = None) -> Observations:
        means = data.target + 1 if predicted is None else predicted
        least = _LEAST_COUNT_SHARE * min(float(data.target.mean()), 10.0)
        return data.with_scales(self.scales(data, np.fmax(means, least)))

    def step(self, data: Observations, predicted: np.ndarray) -> Step:
        scales = self.scales(data, predicted)
        return Step(scales, (data.target - predicted) * scales, 1.0)

    def error(self, data: Observations, predicted: np.ndarray) -> float:
        return 2 * super().error(data, predicted)

    def interval(
        self,
        predicted: np.ndarray,
        errors: np.ndarray,
        scatter: Scatter,
        level: float,
        sigma: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of a new count: negative binomial, with the variance of the noise and of the mean."""
        from scipy.stats import nbinom

        # A mean cannot be negative, and so one that is far below its error may well be larger.
        means = np.where(predicted >= 0, np.maximum(predicted, errors / 2) + _NO_COUNT, np.nan)
        excess = np.clip(self.dispersion - 1 + errors**2 / means, 1e-7, 1e12)
        tail, is_open = (1 - level) / 2, np.isinf(errors)
        low, high = (nbinom.ppf(q, means / excess, 1 / (1 + excess)) for q in (tail, 1 - tail))
        return np.where(is_open, 0.0, low), np.where(is_open, math.inf, high)

    def in_words(self, scatter: Scatter, rmse: float, r2: float, rows: int) -> str:
        if self.dispersion > 1:
            return f"that of counts, but with {self.dispersion:.3g} times Poisson's variance"
        return "that of counts"


@dataclass(frozen=True)
class Logistic(ExponentialFamily):
    """The formula is the log-odds of a target of 1. A target between 0 and 1 is a share."""

    loss = "logistic"
    error_name = "log loss"
    is_log_odds = True
    # The target is moved so far from 0 and 1, or classes that a formula parts cleanly would make
    # its constants infinite (Platt 1999).
    smoothing: float = 0.0

    def suited_to(self, data: Observations) -> Likelihood:
        if not 0 <= data.target.min() <= data.target.max() <= 1:
            raise InputError(f"For the logistic loss, {data.target_name!r} must lie in 0 to 1.")
        return super().suited_to(data)

    def for_search(self, data: Observations) -> Likelihood:
        return replace(self, smoothing=0.5 / (float(np.sum(data.scales**2)) + 1))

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

    def weighed(self, data: Observations, predicted: np.ndarray | None = None) -> Observations:
        """The working response of Fisher scoring."""
        predicted = np.zeros(len(data.target)) if predicted is None else predicted
        variances = np.maximum(self._variances(predicted), _LEAST_VARIANCE)
        target = predicted + (self._shares(data) - self.expected(predicted)) / variances
        return replace(data, target=target).with_scales(data.scales * np.sqrt(variances))

    def step(self, data: Observations, predicted: np.ndarray) -> Step:
        deviations = self.scales(replace(data, weights=None), predicted)
        pearson = (self._shares(data) - self.expected(predicted)) / deviations
        return Step(data.scales * deviations, data.scales * pearson, 1.0)

    def error(self, data: Observations, predicted: np.ndarray) -> float:
        return Deviance.error(replace(self, smoothing=0.0), data, predicted)

    def value_range(self, data: Observations) -> np.ndarray:
        return np.array([-_WILD_LOG_ODDS, _WILD_LOG_ODDS])

    def limits(self, low: float, high: float, data: Observations) -> tuple[float, float]:
        if low >= 1 or high <= 0:
            raise InputError("The output is a probability, and its range lies outside 0 to 1.")
        least = math.log(low / (1 - low)) if low > 0 else -math.inf
        return least, math.log(high / (1 - high)) if high < 1 else math.inf

    def interval(
        self,
        predicted: np.ndarray,
        errors: np.ndarray,
        scatter: Scatter,
        level: float,
        sigma: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of the probability, since a new row is just 0 or 1."""
        from scipy.special import ndtri

        reach = float(ndtri((1 + level) / 2)) * errors
        return self.expected(predicted - reach), self.expected(predicted + reach)

    def in_words(self, scatter: Scatter, rmse: float, r2: float, rows: int) -> str:
        return "that of a yes or no, whose log-odds the formula gives"
