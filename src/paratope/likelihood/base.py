"""What every likelihood answers. The base is Gaussian noise, and so the squared loss.

Each is fitted by iteratively reweighted least squares: on a *working table*, whose weights, and
perhaps whose target, depend on the last predictions. No other module tests a likelihood's class.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import Expression, columns, evaluate
from paratope.formula.template import Template
from paratope.likelihood.dispersion import neighbourhood, wander
from paratope.likelihood.scatter import Scatter
from paratope.likelihood.summaries import EXACT_SHARE, TINY, root_mean_square, spread_of

# Of the target's spread. The first is what even a good law leaves of precise rows.
_SYSTEMATIC, _MUCH = 0.01, 0.3
_ROWS_FOR_NOISE = 20_000


class Step(NamedTuple):
    """The weighted least-squares problem of one step of Gauss-Newton."""

    scales: np.ndarray  # of the Jacobian's rows
    residuals: np.ndarray  # the working residuals, already scaled
    size: float  # of the noise on that scale, which weighs the rows against a prior


class Reference(NamedTuple):
    """A good formula, fitted under some likelihood, from which to learn the noise."""

    nats: float
    formula: Expression
    freedom: float


BestUnder = Callable[["Likelihood"], Reference | None]


@dataclass(frozen=True)
class Likelihood:
    """Gaussian noise, of one size or as the rows' weights say."""

    loss: ClassVar[str] = "squared"
    error_name: ClassVar[str] = "error"
    is_least_squares: ClassVar[bool] = True  # whether its working table keeps the rows' own target
    has_known_size: ClassVar[bool] = False  # whether the prediction says how large the noise is
    is_learned: ClassVar[bool] = False  # whether `learned` may find anything
    is_positive: ClassVar[bool] = False  # whether the formula must be
    is_log_odds: ClassVar[bool] = False  # whether the formula gives those, and not the target

    # The variance over that of independent rows: how many neighbours share one draw of the noise.
    dispersion: float = 1.0
    largest_noise: float = math.inf  # Beyond this size, such residuals are lack of fit.
    tolerance: float = math.inf  # that a surrogate must keep within

    @property
    def has_tolerance(self) -> bool:
        return self.tolerance < math.inf

    # Which likelihood some rows have

    def suited_to(self, data: Observations) -> "Likelihood":
        """The one with which a fit to these rows starts. Rows that it cannot have are refused."""
        self.scales(data, data.target)
        return self

    def for_search(self, data: Observations) -> "Likelihood":
        """One under which no formula's constants run off to infinity."""
        return self

    def learned(self, data: Observations, best_under: BestUnder) -> "Likelihood":
        """With what good fits to these rows show of the noise."""
        return self

    def with_neighbours(self, data: Observations, formula: Expression) -> Self:
        """With what the order of this good formula's residuals shows."""
        residuals = self.residuals(data, evaluate(formula, data.inputs))
        inputs = data.inputs[:, sorted(columns(formula)) or slice(None)]
        target, unweighted = self.stabilised(data.target) * data.scales, residuals
        residuals, spread = residuals * self.robust_scales(residuals), float(np.std(target))
        # Where much is left, what the formula has fitted may itself be a slow wander of the noise.
        found = neighbourhood(residuals, inputs, root_mean_square(residuals) > _MUCH * spread)
        if found.rows_per_draw > 1 and data.inputs.shape[1] == 1:
            order, count = np.argsort(inputs[:, 0], kind="stable"), len(Template(formula).values)
            if dispersion := wander(target[order], unweighted[order], count):
                return replace(self, dispersion=dispersion, largest_noise=math.inf)
        largest = max(found.largest_noise, _SYSTEMATIC * spread)
        largest = largest if found.rows_per_draw > 1 else math.inf
        return replace(self, dispersion=found.rows_per_draw, largest_noise=largest)

    def alternative(self, data: Observations) -> "Likelihood | None":
        """Another that is worth breeding under for a while, as it favours other forms."""
        return None

    # Residuals and weights

    @property
    def is_reweighted(self) -> bool:
        """Whether the working table depends on the predictions."""
        return False

    def expected(self, values: np.ndarray) -> np.ndarray:
        """The predictions that a formula's values stand for: the inverse link."""
        return values

    def scales(self, data: Observations, values: np.ndarray) -> np.ndarray:
        """What makes a small residual near these values of one size in every row."""
        return data.scales

    def residuals(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        """Of one size in every row."""
        return (data.target - predicted) * self.scales(data, predicted)

    def raw_residuals(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        """In the target's unit, and centred on 0."""
        return self.residuals(data, predicted) / self.scales(data, predicted)

    def stabilised(self, values: np.ndarray) -> np.ndarray:
        """Values on a scale on which the noise has one size."""
        return values

    def robust_scales(self, residuals: np.ndarray) -> np.ndarray:
        """Further scales, below 1 for outliers."""
        return np.ones(len(residuals))

    def rounding(self, data: Observations) -> float:
        """The size of residuals that could all be rounding error."""
        return EXACT_SHARE * spread_of(data.target, self.scales(data, data.target))

    # Fitting

    def weighed(self, data: Observations, predicted: np.ndarray | None = None) -> Observations:
        """A working table that suits any formula, and so a search."""
        scales = self.scales(data, data.target)
        if predicted is None or not self.is_reweighted or not np.isfinite(predicted).all():
            return data.with_scales(scales)
        return data.with_scales(scales * self.robust_scales(self.residuals(data, predicted)))

    def working(self, data: Observations, predicted: np.ndarray) -> Observations:
        """The table whose least squares is a step from these predictions to the optimum."""
        return self.weighed(data, predicted)

    def step(self, data: Observations, predicted: np.ndarray) -> Step:
        if self.is_reweighted:
            scales = self.working(data, predicted).scales
        else:  # The same, without making a table.
            scales = (own := self.scales(data, data.target)) / own.max()
        residuals = (data.target - predicted) * scales
        return Step(scales, residuals, root_mean_square(residuals))

    def trial_residuals(self, data: Observations, step: Step, predicted: np.ndarray) -> np.ndarray:
        """Those whose squares that step must lower."""
        return (data.target - predicted) * step.scales

    # Scores and errors

    def nats(self, residuals: np.ndarray, least: float) -> float:
        """Minus their log likelihood, at the noise's likeliest size that is not below `least`."""
        size = max(root_mean_square(residuals), least, TINY)
        return len(residuals) * (math.log(size) + 0.5 * math.log(math.tau * math.e))

    def lack_of_fit(self, residuals: np.ndarray) -> float:
        """The nats that `dispersion` takes off, as far as the residuals are too large for noise."""
        if self.largest_noise == math.inf:
            return 0.0
        excess = max(self.effective_size(residuals) / self.largest_noise, 1.0)
        return len(residuals) * (1 - 1 / self.dispersion) * math.log(excess)

    def scaling_nats(self, data: Observations) -> float:
        """What turns `nats` into that of the target itself, so that all likelihoods compare."""
        return -float(np.log(self.scales(data, data.target)).sum())

    def effective_size(self, residuals: np.ndarray) -> float:
        """The σ for which the constants' covariance is σ²(JᵀJ)⁻¹ (Huber 1981, section 7.6)."""
        return root_mean_square(residuals)

    def curvatures(self, data: Observations, predicted: np.ndarray) -> np.ndarray | None:
        """Of each row's expected loss, if a sandwich covariance is called for. All are 1 where
        `effective_size` tells the whole truth."""
        return None

    def error(self, data: Observations, predicted: np.ndarray) -> float:
        """The figure that the front shows."""
        with np.errstate(all="ignore"):
            return self._average(self.residuals(data, predicted)) / root_mean_square(data.scales)

    def _average(self, residuals: np.ndarray) -> float:
        if np.isfinite(residuals).all():
            residuals = residuals * self.robust_scales(residuals)
        return root_mean_square(residuals)

    def value_range(self, data: Observations) -> np.ndarray:
        """The least and the greatest value that the rows suggest for the formula."""
        return np.array([data.target.min(), data.target.max()])

    def limits(self, low: float, high: float, data: Observations) -> tuple[float, float]:
        """Those of the formula, for a range of the output. One that no row is in is refused."""
        if data.target.max() < low or data.target.min() > high:
            raise InputError(
                f"Every row lies outside the output range: {data.target_name!r} runs from "
                f"{data.target.min():g} to {data.target.max():g}."
            )
        return low, high

    # New rows

    def crossover_of_new_rows(self, residuals: np.ndarray, predicted: np.ndarray) -> float | None:
        """The k for which new rows' noise goes as hypot(k, value); None if it is constant.

        The loss says nothing of new rows, so the raw `residuals` decide. They are judged as
        Laplace noise, so that an outlier or two do not.
        """
        step = len(residuals) // _ROWS_FOR_NOISE + 1
        residuals, predicted = residuals[::step], predicted[::step]
        typical = root_mean_square(predicted)
        if not (residuals.any() and typical):
            return None
        least = math.log(np.abs(residuals).mean()) - math.log(len(residuals)) / len(residuals)
        smallest = max(1e-3 * np.abs(predicted[predicted != 0]).min() / typical, 1e-100)
        crossovers = np.array([1.0, 0.3, 0.1, 1e-2, 1e-3, min(smallest, 1e-6)])
        sizes = np.hypot(crossovers[:, None], predicted / typical)
        costs = np.log((np.abs(residuals) / sizes).mean(axis=1)) + np.log(sizes).mean(axis=1)
        return float(crossovers[costs.argmin()] * typical) if costs.min() < least else None

    def interval(
        self,
        predicted: np.ndarray,
        errors: np.ndarray,
        scatter: Scatter,
        level: float,
        sigma: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For a new row, from the formula's values and their standard errors."""
        return self._around(predicted, scatter.half_widths(predicted, errors, level, sigma))

    def _around(self, predicted: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the half width that small noise would give."""
        return predicted - reach, predicted + reach

    def error_in_words(self, error: float) -> str:
        return f"{error:.4g}"

    def in_words(self, scatter: Scatter, rmse: float, r2: float, rows: int) -> str:
        """What was found, or assumed, of the noise."""
        if scatter.chi is not None:
            return "as the error bars say"
        return f"taken to suit the {self.loss} loss"


@dataclass(frozen=True)
class Relative(Likelihood):
    loss = "relative"
    error_name = "relative error"

    def scales(self, data: Observations, values: np.ndarray) -> np.ndarray:
        if not data.target.all():
            raise InputError(f"A relative error has no meaning where {data.target_name!r} is 0.")
        return data.scales / np.abs(data.target)
