"""The loss "auto": which noise the rows have, in its size, its tails and its correlation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Expression, columns, evaluate
from paratope.formula.holes import closed
from paratope.formula.parameters import as_numbers
from paratope.formula.tape import jacobian
from paratope.likelihood.base import BestUnder, Likelihood
from paratope.likelihood.dispersion import neighbourhood
from paratope.likelihood.robust import TAILS, student_nats, student_scale
from paratope.likelihood.scatter import Scatter
from paratope.likelihood.summaries import finite, robust_spread, root_mean_square

# Minus the log of how much rarer each kind is than constant Gaussian noise.
_PROPORTIONAL_NATS, _BETWEEN_NATS, _HEAVY_TAILS_NATS = 0.5, 2.0, 3.0
_SLOW_NOISE = 2.0  # rows that share a draw
_FARTHEST = 10.0  # the factor between a row and the prediction that sets its weight
_ROUGH, _DECADE = 0.08, 10.0  # a share of the variance, and the largest row over the median
_CLUSTERED = 0.5  # the correlation between neighbours
_WIDE_SPAN = 8.0  # A target that spans a larger factor is bred under proportional noise too.
_WIDE_SHARE = 0.3  # Beyond this share of the value, noise is told as a factor.


@dataclass(frozen=True)
class Learned(Likelihood):
    """Noise of one size in asinh(value/crossover).

    It is constant below the crossover and proportional above it. With a tiny one it is lognormal.
    The formula is fitted to the mean, by weights that follow its values (Carroll and Ruppert 1988).
    """

    loss = "auto"
    is_learned = True
    crossover: float = math.inf
    is_proportional: bool = False  # whether the crossover lies far below every row
    has_heavy_tails: bool = False

    @property
    def error_name(self) -> str:  # type: ignore[override]
        kinds = {"robust": self.has_heavy_tails, "relative": self._grows, "error": True}
        return " ".join(word for word, applies in kinds.items() if applies)

    @property
    def _grows(self) -> bool:
        return self.crossover < math.inf

    def suited_to(self, data: Observations) -> Likelihood:
        return Likelihood() if data.has_error_bars else self

    def learned(self, data: Observations, best_under: BestUnder) -> Likelihood:
        """The noise under which some formula describes the rows most briefly."""

        def shortest(options: Sequence[tuple[Learned, float]]) -> _NoiseTrial | None:
            found = ((best_under(noise), noise, nats) for noise, nats in options)
            trials = (
                _NoiseTrial(best.nats + nats, noise, closed(best.formula))
                for best, noise, nats in found
                if best
            )
            return min(trials, key=lambda trial: trial.nats, default=None)

        has_ties = _has_ties(data.target)
        sizes = [(Learned(), 0.0)] if has_ties else _sizes(data.target)
        if (best := shortest(sizes)) is None:
            return Learned()
        # Outliers may have misled the choice of a size, so the two plainest are tried again too.
        tails = [
            (replace(noise, has_heavy_tails=True), nats + _HEAVY_TAILS_NATS)
            for noise, nats in sizes
            if noise in (Learned(), best.noise) or noise.is_proportional
        ]
        heavy = None if has_ties else shortest(tails)
        is_likelier = heavy and heavy.nats < best.nats and _has_lone_outliers(heavy, data)
        if heavy and is_likelier and not _foresees_outliers(best, heavy, data):
            best = heavy
        residuals = best.noise.residuals(data, evaluate(best.formula, data.inputs))
        noise = best.noise.with_neighbours(data, best.formula)
        # While each row counted as a draw, a formula that follows slow noise may have led.
        if noise.dispersion > _SLOW_NOISE and (plainer := best_under(noise)):
            again = best.noise.with_neighbours(data, closed(plainer.formula))
            noise = again if again.dispersion > noise.dispersion else noise
        if _is_rough(noise, residuals, data):
            plain = replace(
                noise, crossover=math.inf, is_proportional=False, largest_noise=math.inf
            )
            return plain if noise._grows else noise
        return noise

    def alternative(self, data: Observations) -> Likelihood | None:
        return _proportional(data.target, _WIDE_SPAN)

    @property
    def is_reweighted(self) -> bool:
        return self.has_heavy_tails or self._grows

    def scales(self, data: Observations, values: np.ndarray) -> np.ndarray:
        return data.scales / np.hypot(self.crossover, values) if self._grows else data.scales

    def residuals(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        residuals = self.stabilised(data.target) - self.stabilised(predicted)
        if self._grows and np.isfinite(residuals).all():  # The median lies below the mean.
            skew = min(robust_spread(residuals), 1.5) ** 2 / 2
            residuals += skew * predicted / np.hypot(self.crossover, predicted)
        return residuals * data.scales

    def stabilised(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.arcsinh(values / self.crossover) if self._grows else values

    def robust_scales(self, residuals: np.ndarray) -> np.ndarray:
        if not self.has_heavy_tails:
            return super().robust_scales(residuals)
        standard = residuals / student_scale(residuals, 0.0)
        return np.sqrt((TAILS + 1) / (TAILS + standard**2))

    def weighed(self, data: Observations, predicted: np.ndarray | None = None) -> Observations:
        if predicted is None or not self.is_reweighted or not np.isfinite(predicted).all():
            return super().weighed(data)
        # A poor formula that comes near 0 must not give one row all the weight.
        own = self.scales(data, data.target)
        scales = self.scales(data, predicted).clip(own / _FARTHEST, own * _FARTHEST)
        return data.with_scales(scales * self.robust_scales(self.residuals(data, predicted)))

    def nats(self, residuals: np.ndarray, least: float) -> float:
        if not self.has_heavy_tails:
            return super().nats(residuals, least)
        return student_nats(residuals, least)

    def effective_size(self, residuals: np.ndarray) -> float:
        if not self.has_heavy_tails:
            return super().effective_size(residuals)
        return student_scale(residuals, 0.0) * math.sqrt((TAILS + 3) / (TAILS + 1))

    def crossover_of_new_rows(self, residuals: np.ndarray, predicted: np.ndarray) -> float | None:
        return (
            self.crossover if self._grows else super().crossover_of_new_rows(residuals, predicted)
        )

    def _around(self, predicted: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = super()._around(predicted, reach)
        if not self._grows:
            return low, high
        # Beyond a factor of e² it is the constants that are in doubt, and those act linearly.
        middle, share = self.stabilised(predicted), reach / np.hypot(self.crossover, predicted)
        below, above = (
            self.crossover * np.sinh(middle + side * share.clip(0, 2)) for side in (-1, 1)
        )
        is_wide = share > 2
        return (
            np.where(is_wide, np.fmin(low, below), below),
            np.where(is_wide, np.fmax(high, above), above),
        )

    def in_words(self, scatter: Scatter, rmse: float, r2: float, rows: int) -> str:
        if r2 == 1 and scatter.share < 1e-10:
            return "none beyond rounding"
        scatter = scatter.without_outliers() if self.has_heavy_tails else scatter
        if not scatter.share:
            parts = [f"about {_short(scatter.floor)}, whatever the value"]
        elif scatter.share > _WIDE_SHARE and self._grows:
            parts = [f"a factor of about {_short(math.exp(min(scatter.share, 99)))}"]
        else:
            parts = [f"about {_short(100 * scatter.share)}% of the value"]
        has_floor = not self.is_proportional if self._grows else scatter.floor > 0.02 * rmse
        if scatter.share and has_floor:
            parts.append(f"but at least {_short(scatter.floor)}")
        if scatter.share and not self._grows:
            parts.append("though all rows count alike")
        if self.has_heavy_tails:
            parts.append("with outliers, which count for less")
        text = ", ".join(parts)
        if self.dispersion > 1.2:
            draws = round(rows / self.dispersion)
            text += f"; neighbouring errors are alike, so the {rows:,} rows count as {draws:,}"
        return text


class _NoiseTrial(NamedTuple):
    nats: float
    noise: Learned
    formula: Expression


def _short(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"


def _is_rough(noise: Learned, residuals: np.ndarray, data: Observations) -> bool:
    """Whether much of the noise is lack of fit, of a target that spans no decades. Weights would
    then only move the misfit to the largest rows, so those of least squares stay."""
    sizes, spread = np.abs(data.target), np.std(noise.stabilised(data.target) * data.scales)
    unexplained = (noise.effective_size(residuals) / (spread or 1.0)) ** 2
    return bool(unexplained > _ROUGH and sizes.max() < _DECADE * np.median(sizes))


def _proportional(target: np.ndarray, span: float) -> Learned | None:
    """The most nearly proportional noise that the target allows, if it spans so large a factor."""
    sizes = np.abs(target[target != 0])
    if (target > 0).all() or (target < 0).all():
        crossover = float(max(1e-3 * sizes.min(), 1e-100 * sizes.max()))
        is_wide = sizes.max() > span * np.quantile(sizes, 0.1)
        return Learned(crossover=crossover, is_proportional=True) if is_wide else None
    if len(sizes) and sizes.max() > span * np.median(sizes):  # Any target has some rows near 0.
        return Learned(crossover=float(max(np.quantile(sizes, 0.1), 1e-100 * sizes.max())))
    return None


def _sizes(target: np.ndarray) -> list[tuple[Learned, float]]:
    """The ways in which the noise may grow with the value, each with its price."""
    options = [(Learned(), 0.0)]
    if proportional := _proportional(target, 1.5):
        sizes = np.abs(target[target != 0])
        nats = _PROPORTIONAL_NATS if proportional.is_proportional else _BETWEEN_NATS
        low, high = max(np.quantile(sizes, 0.1), proportional.crossover), sizes.max()
        count = min(int(math.log(high / low) / math.log(4)), 3)
        crossovers = np.geomspace(low, high, count + 2)[1:-1].tolist()
        options += [
            (proportional, nats),
            *((Learned(crossover=crossover), _BETWEEN_NATS) for crossover in crossovers),
        ]
    return options


def _has_ties(target: np.ndarray) -> bool:
    """A floor or a count. A formula that hits the commonest value must not pass for a precise one
    with outliers."""
    return bool(np.unique(target, return_counts=True)[1].max() > max(2, len(target) / 4))


def _has_lone_outliers(heavy: _NoiseTrial, data: Observations) -> bool:
    """Outliers that lie side by side are a feature that the formula lacks, such as a peak."""
    residuals = heavy.noise.residuals(data, evaluate(heavy.formula, data.inputs))
    ignored = residuals * (1 - heavy.noise.robust_scales(residuals)).clip(0)
    inputs = data.inputs[:, sorted(columns(heavy.formula)) or slice(None)]
    return neighbourhood(ignored, inputs).clustering < _CLUSTERED


def _foresees_outliers(light: _NoiseTrial, heavy: _NoiseTrial, data: Observations) -> bool:
    """Rows that a formula predicts without having seen them are signal, however far out."""
    predicted, matrix = jacobian(as_numbers(light.formula, keeps_levels=True), data.inputs)
    with np.errstate(all="ignore"):
        matrix = finite(matrix * light.noise.scales(data, predicted)[:, None])
        basis, sizes, _ = np.linalg.svd(finite(matrix / np.abs(matrix).max(axis=0)), False)
    leverage = (basis[:, sizes > 1e-13] ** 2).sum(axis=1)
    left_out = light.noise.residuals(data, predicted) / np.maximum(1 - leverage, 1e-9)
    ignored = light.noise.residuals(data, evaluate(heavy.formula, data.inputs))
    return root_mean_square(left_out) < 0.5 * root_mean_square(ignored)
