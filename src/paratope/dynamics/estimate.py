"""A fitted system's constants and starts, with their covariance."""

from dataclasses import dataclass

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.normal_equations import solve
from paratope.dynamics.shooting import Shooting, ShootingFit
from paratope.fitting.exact_numbers import Gaussian, rounded

# Where the others leave less than this share of what the rows say of an unknown, it is not
# determined. The derivatives are differences, good to about 7 digits.
_LEAST_SHARE = 1e-11
_ROUNDING = 0.2  # of its error, by which a printed constant may be off
_WITHOUT_AN_ERROR = 2.5e-3  # of a constant: the error by which it is then rounded
_ROUNDED_DIGITS = 12  # A constant with no more has been rounded already, or was given.


@dataclass(frozen=True)
class Estimate:
    equations: Equations
    values: np.ndarray  # for each run: its start, and then the constants
    covariances: np.ndarray  # of those, for each run
    is_determined: np.ndarray  # the same shape as `values`

    @classmethod
    def of(cls, shooting: Shooting, fit: ShootingFit, rows_per_draw: float) -> "Estimate":
        layout, factor = fit.layout, fit.factor()
        places = np.hstack([layout.starts[shooting.firsts], layout.constants])
        is_shared = np.r_[np.zeros(fit.starts.shape[1], bool), ~fit.equations.is_own]
        count = len(layout.first) - 1
        # Given the shared constants, the runs are independent, so one solve serves them all.
        covariances = np.zeros((*places.shape, places.shape[1]))
        for at, shared in enumerate(is_shared):
            unit = np.zeros(count)
            unit[places[:, at]] = 1.0
            leading = count if shared else count - is_shared.sum()
            solve(factor, layout.first, layout.offsets, unit[:leading], True)
            covariances[:, :, at] = unit[places]
        across, shared_block = covariances[:, :, is_shared], covariances[0][is_shared][:, is_shared]
        scales = np.sqrt(np.diag(shared_block)) + 1e-150
        weights = np.linalg.pinv(shared_block / np.outer(scales, scales), rcond=1e-15)
        covariances[:, :, is_shared] = 0.0
        covariances += (across / scales) @ weights @ (across / scales).transpose(0, 2, 1)
        covariances[:, :, is_shared], covariances[:, is_shared] = across, across.transpose(0, 2, 1)
        is_held, variances = fit.is_held[places], np.einsum("rii->ri", covariances)
        information = fit.normal[layout.diagonal[places]]
        is_determined = (information > 0) & (is_held | (variances * information < 1 / _LEAST_SHARE))
        is_determined[:, : fit.starts.shape[1]] |= ~np.isnan(shooting.known)
        is_determined[:, fit.starts.shape[1] :] |= np.equal(*fit.equations.limits)
        rows = int(shooting.series.counts.sum())
        kept = ~is_held & (information > 0)
        covariances *= kept[:, :, None] * kept[:, None, :]
        covariances *= rows_per_draw * rows / freedom_of(shooting, fit)
        values = np.hstack([fit.starts[shooting.firsts], fit.constants])
        return cls(fit.equations, values, covariances, is_determined)

    @property
    def states(self) -> int:
        return len(self.equations.expressions)

    @property
    def constants(self) -> np.ndarray:
        return self.values[:, self.states :]

    @property
    def errors(self) -> np.ndarray:
        deviations = np.sqrt(np.einsum("rii->ri", self.covariances).clip(0))
        return np.where(self.is_determined, deviations, np.inf)

    @property
    def rounded_constants(self) -> np.ndarray:
        """Runs × constants, with the fewest digits that leave the solution within its errors."""
        constants, first = self.constants.copy(), self.constants[0]
        # One that was given, or has been rounded already, stays.
        is_short = first == [float(f"{each:.{_ROUNDED_DIGITS}g}") for each in first]
        stays = self.equations.is_own | (is_short & self.is_determined[0, self.states :])
        places = self.states + np.flatnonzero(~stays)
        values, covariance = self.values[0, places], self.covariances[0][np.ix_(places, places)]
        guessed = np.where(covariance.diagonal() > 0, 0.0, (_WITHOUT_AN_ERROR * values) ** 2)
        constants[:, ~stays] = rounded(
            Gaussian.of(values, covariance + np.diag(guessed)), _ROUNDING
        )
        return constants

    def of_runs(self, runs: list[int]) -> "Estimate":
        return Estimate(
            self.equations, self.values[runs], self.covariances[runs], self.is_determined[runs]
        )

    def of_new_run(self) -> "Estimate":
        """One like the others, whose own constants are the median of theirs."""
        return Estimate(
            self.equations,
            np.median(self.values, axis=0, keepdims=True),
            self.covariances.mean(axis=0, keepdims=True),
            self.is_determined.min(axis=0, keepdims=True),
        )

    def from_start(self, start: np.ndarray) -> "Estimate":
        """Of a new run, with a start that is exact."""
        new, count = self.of_new_run(), self.states
        new.values[0, :count], new.is_determined[0, :count] = start, True
        new.covariances[0, :count] = new.covariances[0, :, :count] = 0.0
        return new


def freedom_of(shooting: Shooting, fit: ShootingFit) -> int:
    """The measurements, less the constants and the starts that they settle."""
    is_free = ~fit.is_held
    starts = fit.layout.starts[shooting.firsts if shooting.slack < 1 else slice(None)]
    unknowns = is_free[starts].sum() + is_free[np.unique(fit.layout.constants)].sum()
    return max(int(shooting.series.counts.sum() - unknowns), 1)
