"""The noise families. The search, typed fits, streams, intervals and reports all ask these.

Every family is fitted by least squares on a *working table*, whose weights, and perhaps whose
target, depend on the last predictions.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import Expression, evaluate
from paratope.stats.summaries import median, robust_spread, root_mean_square

_HUBER_KNEE = 1.345  # in standard deviations: 95% efficient on Gaussian noise
_TAILS = 4.0  # the degrees of freedom of Student's t (Lange, Little and Taylor 1989)
_FARTHEST = 10.0  # the factor between a row and the prediction that sets its weight
_TINY = np.finfo(float).tiny

Fit = Callable[[Expression, Observations], Expression | None]


@dataclass(frozen=True)
class Noise:
    """Gaussian noise, of one size or as the rows' weights say: the squared loss."""

    loss: ClassVar[str] = "squared"
    error_name: ClassVar[str] = "error"
    has_known_size: ClassVar[bool] = False  # whether the prediction says how large the noise is
    rows_per_draw: float = 1.0  # how many neighbouring rows share one draw of the noise

    @property
    def is_reweighted(self) -> bool:
        """Whether the working table depends on the predictions."""
        return False

    def scales(self, data: Observations, values: np.ndarray) -> np.ndarray:
        """What makes a small miss near these values of one size in every row."""
        return data.scales

    def residuals(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        """The misses, of one size in every row."""
        return (data.target - predicted) * self.scales(data, predicted)

    def levelled(self, values: np.ndarray) -> np.ndarray:
        """Values on a scale on which the noise has one size."""
        return values

    def expected(self, values: np.ndarray) -> np.ndarray:
        """The predictions that a formula's values stand for."""
        return values

    def step(self, data: Observations, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scales of the slopes, and the gaps that a step of Gauss-Newton should close."""
        return self.scales(data, predicted), self.residuals(data, predicted)

    def temperature(self, residuals: np.ndarray) -> float:
        """The size of the noise, as far as it weighs these residuals against a prior."""
        return root_mean_square(residuals)

    def discounts(self, residuals: np.ndarray) -> np.ndarray:
        """Further scales, below 1 for outliers."""
        return np.ones(len(residuals))

    def nats(self, residuals: np.ndarray, least: float) -> float:
        """Minus their log likelihood, at the noise's likeliest size that is not below `least`."""
        size = max(root_mean_square(residuals), least, _TINY)
        return len(residuals) * (math.log(size) + 0.5 * math.log(math.tau * math.e))

    def stretch_nats(self, data: Observations) -> float:
        """What turns `nats` into that of the target itself, so that noises of any shape compare."""
        return -float(np.log(self.scales(data, data.target)).sum())

    def effective_size(self, residuals: np.ndarray) -> float:
        """The σ for which the constants' covariance is σ²(JᵀJ)⁻¹ (Huber 1981, section 7.6)."""
        return root_mean_square(residuals)

    def error(self, data: Observations, predicted: np.ndarray) -> float:
        """The figure that the front shows."""
        with np.errstate(all="ignore"):
            return self._average(self.residuals(data, predicted)) / root_mean_square(data.scales)

    def _average(self, residuals: np.ndarray) -> float:
        if np.isfinite(residuals).all():
            residuals = residuals * self.discounts(residuals)
        return root_mean_square(residuals)

    def weighed(self, data: Observations, predicted: np.ndarray | None = None) -> Observations:
        """A working table that suits any formula, and so a search. The target stays as it is."""
        scales = self.scales(data, data.target)
        if predicted is None or not self.is_reweighted or not np.isfinite(predicted).all():
            return data.with_scales(scales)
        return data.with_scales(scales * self.discounts(self.residuals(data, predicted)))

    def working(self, data: Observations, predicted: np.ndarray) -> Observations:
        """The table whose least squares is a step from these predictions to the optimum."""
        return self.weighed(data, predicted)

    def fitted(
        self, formula: Expression, data: Observations, fit: Fit, rounds: int, tolerance: float
    ) -> Expression | None:
        """Iteratively reweighted least squares, until the fit moves by `tolerance` of the noise."""
        best = fit(formula, self.weighed(data, evaluate(formula, data.inputs)))
        if best is None or not self.is_reweighted:
            return best
        predicted = evaluate(best, data.inputs)
        for _ in range(rounds if np.isfinite(predicted).all() else 0):
            if (trial := fit(best, self.working(data, predicted))) is None:
                break
            moved = evaluate(trial, data.inputs)
            before, after = self.residuals(data, predicted), self.residuals(data, moved)
            if not self.nats(after, 0.0) < self.nats(before, 0.0) + 0.01 * len(after):
                break  # The step has overshot.
            best, predicted = trial, moved
            if root_mean_square(after - before) <= tolerance * robust_spread(after):
                break
        return best

    def shape(self, residuals: np.ndarray, predicted: np.ndarray) -> float | None:
        """The knee k for which new rows' noise goes as hypot(k, value); None if it is constant.

        The loss says nothing of new rows, so the plain `residuals` decide. They are judged as
        Laplace noise, so that an outlier or two do not.
        """
        best, typical = None, root_mean_square(predicted)
        if not (residuals.any() and typical):
            return None
        least = math.log(np.abs(residuals).mean()) - math.log(len(residuals)) / len(residuals)
        smallest = max(1e-3 * np.abs(predicted[predicted != 0]).min() / typical, 1e-100)
        for knee in (1.0, 0.3, 0.1, 1e-2, 1e-3, min(smallest, 1e-6)):
            sizes = np.hypot(knee, predicted / typical)
            cost = math.log(np.abs(residuals / sizes).mean()) + float(np.log(sizes).mean())
            if cost < least:
                best, least = knee * typical, cost
        return best

    def interval(self, predicted: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the half width that small noise would give."""
        return predicted - reach, predicted + reach


@dataclass(frozen=True)
class Relative(Noise):
    loss = "relative"
    error_name = "relative error"

    def scales(self, data: Observations, values: np.ndarray) -> np.ndarray:
        if not data.target.all():
            raise InputError(f"A relative error has no meaning where {data.target_name!r} is 0.")
        return data.scales / np.abs(data.target)


@dataclass(frozen=True)
class Huber(Noise):
    loss = "huber"
    error_name = "huber error"
    _knee: ClassVar[float] = _HUBER_KNEE

    @property
    def is_reweighted(self) -> bool:
        return True

    def discounts(self, residuals: np.ndarray) -> np.ndarray:
        knee = self._knee * robust_spread(residuals)
        knee = max(knee, 1e-15 * root_mean_square(residuals), _TINY)
        return np.sqrt(knee / np.maximum(np.abs(residuals), knee))

    def nats(self, residuals: np.ndarray, least: float) -> float:
        """Huber's own density would let one gross outlier hide every other gain."""
        return _student_nats(residuals, least)

    def effective_size(self, residuals: np.ndarray) -> float:
        knee = _HUBER_KNEE * robust_spread(residuals)
        inside = np.mean(np.abs(residuals) <= knee)
        return float(root_mean_square(residuals.clip(-knee, knee)) / inside)


@dataclass(frozen=True)
class Absolute(Huber):
    loss = "absolute"
    error_name = "absolute error"
    _knee = 1e-6

    def weighed(self, data: Observations, predicted: np.ndarray | None = None) -> Observations:
        """Its own weights pin a formula to a few rows, and so would suit no other."""
        return Huber().weighed(data, predicted)

    def working(self, data: Observations, predicted: np.ndarray) -> Observations:
        return super().weighed(data, predicted)

    def effective_size(self, residuals: np.ndarray) -> float:
        return math.sqrt(math.pi / 2) * robust_spread(residuals)

    def _average(self, residuals: np.ndarray) -> float:
        return float(np.abs(residuals).mean())


@dataclass(frozen=True)
class Learned(Noise):
    """What the loss "auto" finds: noise of one size in asinh(value/knee).

    It is constant below the knee and proportional above it. With a tiny knee it is lognormal. The
    formula is fitted to the mean, by weights that follow its values (Carroll and Ruppert 1988).
    """

    loss = "auto"
    knee: float = math.inf
    is_proportional: bool = False  # whether the knee lies far below every row
    has_heavy_tails: bool = False

    @property
    def error_name(self) -> str:  # type: ignore[override]
        return "robust " * self.has_heavy_tails + "relative " * (self.knee < math.inf) + "error"

    @property
    def is_reweighted(self) -> bool:
        return self.has_heavy_tails or self.knee < math.inf

    def scales(self, data: Observations, values: np.ndarray) -> np.ndarray:
        return data.scales / (np.hypot(self.knee, values) if self.knee < math.inf else 1.0)

    def residuals(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        gaps = self.levelled(data.target) - self.levelled(predicted)
        if self.knee < math.inf and np.isfinite(gaps).all():  # The median lies below the mean.
            skew = min(robust_spread(gaps), 1.5) ** 2 / 2
            gaps += skew * predicted / np.hypot(self.knee, predicted)
        return gaps * data.scales

    def levelled(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.arcsinh(values / self.knee) if self.knee < math.inf else values

    def discounts(self, residuals: np.ndarray) -> np.ndarray:
        if not self.has_heavy_tails:
            return super().discounts(residuals)
        standard = residuals / _student_scale(residuals, 0.0)
        return np.sqrt((_TAILS + 1) / (_TAILS + standard**2))

    def nats(self, residuals: np.ndarray, least: float) -> float:
        if not self.has_heavy_tails:
            return super().nats(residuals, least)
        return _student_nats(residuals, least)

    def effective_size(self, residuals: np.ndarray) -> float:
        if not self.has_heavy_tails:
            return super().effective_size(residuals)
        return _student_scale(residuals, 0.0) * math.sqrt((_TAILS + 3) / (_TAILS + 1))

    def weighed(self, data: Observations, predicted: np.ndarray | None = None) -> Observations:
        if predicted is None or not np.isfinite(predicted).all():
            return super().weighed(data)
        # A poor formula that comes near 0 must not give one row all the weight.
        own = self.scales(data, data.target)
        scales = self.scales(data, predicted).clip(own / _FARTHEST, own * _FARTHEST)
        return data.with_scales(scales * self.discounts(self.residuals(data, predicted)))

    def shape(self, residuals: np.ndarray, predicted: np.ndarray) -> float | None:
        return self.knee if self.knee < math.inf else super().shape(residuals, predicted)

    def interval(self, predicted: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = super().interval(predicted, reach)
        if self.knee == math.inf:
            return low, high
        # Beyond a factor of e² it is the constants that are in doubt, and those act linearly.
        middle, share = self.levelled(predicted), reach / np.hypot(self.knee, predicted)
        below, above = (self.knee * np.sinh(middle + side * share.clip(0, 2)) for side in (-1, 1))
        wide = share > 2
        return np.where(wide, np.fmin(low, below), below), np.where(
            wide, np.fmax(high, above), above
        )


LOSSES = {family.loss: family for family in (Learned, Noise, Relative, Absolute, Huber)}


def noise_for(loss: str) -> Noise:
    """The family of a loss's name. For "auto", it is where learning starts."""
    if not (isinstance(loss, str) and loss in LOSSES):
        raise InputError(f"loss must be one of {', '.join(LOSSES)}; not {loss!r}.")
    return LOSSES[loss]()


def _student_scale(residuals: np.ndarray, least: float) -> float:
    """The likeliest scale of Student's t, by expectation and maximisation."""
    unit = root_mean_square(residuals)
    if not 0 < unit < math.inf:
        return max(unit, least, _TINY)
    squares, floor = (residuals / unit) ** 2, max((least / unit) ** 2, 1e-30)
    variance = max(median(squares) * 1.8, floor)
    for _ in range(6):
        weights = 1 / (_TAILS + squares / variance)
        variance = max(float(weights @ squares / weights.sum()), floor)
    return unit * math.sqrt(variance)


def _student_nats(residuals: np.ndarray, least: float) -> float:
    scale = _student_scale(residuals, least)
    peak = math.gamma((_TAILS + 1) / 2) / math.gamma(_TAILS / 2) / math.sqrt(_TAILS * math.pi)
    with np.errstate(all="ignore"):
        tails = (_TAILS + 1) / 2 * np.log1p((residuals / scale) ** 2 / _TAILS).sum()
    return len(residuals) * math.log(scale / peak) + float(tails)
