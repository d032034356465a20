"""The noise on each state: its likelihood, and how far neighbouring rows share it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.fft import dct
from scipy.ndimage import uniform_filter1d

from paratope.data.observations import Observations
from paratope.dynamics.series import Series, means_by_time
from paratope.dynamics.smoothing import scatter
from paratope.formula.expression import Variable
from paratope.likelihood.base import Likelihood, Reference
from paratope.likelihood.learned import Learned
from paratope.likelihood.summaries import median, root_mean_square

EXACT = 1e-7  # No state's noise is taken to be less, as a share of its spread.
_LEAST_KNEE = 1e-3  # of a state's typical size: below it, noise stops shrinking
_LARGE_SHARE, _UNRELATED = 0.25, 4  # of a value, as noise; and rows apart, that share no residual
# The independent values that even a smooth misfit has for each state, and that it gains each
# time that a state goes through its range.
_LEAST_DRAWS, _DRAWS_PER_RANGE = 16, 4
_SMOOTH = 3.0  # rows for each draw
_DRIFT_BANDS = [(low, high) for low in (1, 2, 3, 4) for high in (2, 4, 8, 16) if low <= high]
_LARGEST_DRIFT = 3.0  # the variance of one of its cosines, beside that of the noise
_DRIFT_NATS = 4.0  # for saying that there is one, and which
_OUTLYING = 7.0  # robust standard deviations


@dataclass(frozen=True)
class Noise:
    """A state's noise is a *level*, which each fit finds for itself, times its `profile`."""

    series: Series
    likelihoods: tuple[Likelihood, ...]  # of each state
    spreads: np.ndarray
    owners: np.ndarray  # the measured state that each takes its level from

    @cached_property
    def tables(self) -> dict[int, Observations]:
        """Of the measured states."""
        measured = np.flatnonzero(self.series.counts).tolist()
        return {state: self.series.observations(state) for state in measured}

    @cached_property
    def is_reweighted(self) -> bool:
        """Whether the weights follow the solution. Learned ones follow the measurements instead,
        which saves an integration at every step."""
        return any(each.is_reweighted and each.loss != Learned.loss for each in self.likelihoods)

    @cached_property
    def profile(self) -> np.ndarray:
        """Rows × states, between the measured rows too. Each is about as large as its spread."""
        series, sizes = self.series, magnitudes(self.series)
        measured, profile = np.ones((2, *series.values.shape))
        for state, data in self.tables.items():
            likelihood, rows = self.likelihoods[state], series.is_measured[:, state]
            if likelihood.loss == Learned.loss:  # A reading's own noise must not set its weight.
                data = replace(data, target=sizes[rows, state])
            own = 1 / likelihood.weighed(data).scales
            measured[rows, state] = own / root_mean_square(own)
        for state, rows in by_state(series):
            run = slice(*series.edges[series.run_of_row[rows[0]] :][:2])
            own = measured[rows, state]
            profile[run, state] = np.interp(series.times[run], series.times[rows], own)
        return np.where(series.is_measured, measured, profile) * self.spreads

    @cached_property
    def least_levels(self) -> np.ndarray:
        """Error bars are trusted, unless the residuals show them to be too small."""
        levels = np.full(len(self.spreads), EXACT)
        for state, data in self.tables.items():
            if data.has_error_bars:
                levels[state] = max(self.unit(state, data.scales), EXACT)
        return levels

    def unit(self, state: int, scales: np.ndarray) -> float:
        """The level at which residuals times these scales are typically of size 1."""
        return 1 / median(scales * self.profile[self.series.is_measured[:, state], state])

    def predicted(self, state: int, path: np.ndarray) -> np.ndarray:
        """A solution at one state's measurements."""
        values = path[self.series.is_measured[:, state], state]
        if self.likelihoods[state].is_positive:  # A trial may dip below 0 where the counts are 0.
            return values.clip(EXACT * self.spreads[state])
        return values

    def fitted(self, state: int, predicted: np.ndarray) -> Likelihood:
        """A state's likelihood, with what these predictions show of it."""
        data, likelihood = self.tables[state], self.likelihoods[state]
        if likelihood.loss == Learned.loss:
            return likelihood
        reference = Reference(0.0, Variable(0), len(predicted))
        return likelihood.learned(replace(data, inputs=predicted[:, None]), lambda _: reference)

    def learned(self, residuals: np.ndarray) -> "Noise":
        """With noise that grows with the value where the residuals show it, if the loss is open."""
        series, sizes, likelihoods = self.series, magnitudes(self.series), list(self.likelihoods)
        for state, data in self.tables.items():
            if likelihoods[state].loss == Learned.loss:
                rows = series.is_measured[:, state]
                # Counts and rounded readings that stand still are not exact for that.
                errors = np.hypot(residuals[rows, state], np.diff(np.unique(data.target)).min() / 2)
                likelihoods[state] = Learned(crossover=_crossover(errors, sizes[rows, state]))
        return replace(self, likelihoods=tuple(likelihoods))


def _crossover(errors: np.ndarray, sizes: np.ndarray) -> float:
    """That of noise which goes as hypot(crossover, size); infinite for even noise."""
    crossover_of = Likelihood().crossover_of_new_rows
    if (crossover := crossover_of(errors, sizes)) is None:
        return math.inf
    crossover = max(crossover, _LEAST_KNEE * sizes.mean())
    # Readings that are mostly noise are large where their own noise is. Earlier ones are not.
    is_mostly_noise = (errors / np.hypot(crossover, sizes)).mean() > _LARGE_SHARE
    if is_mostly_noise and len(sizes) > _UNRELATED:
        return crossover if crossover_of(errors[_UNRELATED:], sizes[:-_UNRELATED]) else math.inf
    return crossover


def by_state(series: Series) -> list[tuple[int, np.ndarray]]:
    """Each state's measured rows in each run."""
    return [
        (state, run.start + rows)
        for state in np.flatnonzero(series.counts).tolist()
        for run in series.runs
        if len(rows := np.flatnonzero(series.is_measured[run, state]))
    ]


def scatter_of(series: Series, order: int = 4) -> np.ndarray:
    """Rows × states: residuals that need no model."""
    residuals = np.full(series.values.shape, np.nan)
    for state, rows in by_state(series):
        residuals[rows, state] = scatter(series.times[rows], series.values[rows, state], order)
    return residuals


def magnitudes(series: Series) -> np.ndarray:
    """Rows × states. Taken over a few rows, so that neither noise nor a change of sign shows."""
    sizes = np.full(series.values.shape, np.nan)
    for state, rows in by_state(series):
        padded = np.pad(np.abs(series.values[rows, state]), 1, mode="edge")
        sizes[rows, state] = (padded[:-2] + padded[1:-1] + padded[2:]) / 3
    return sizes


def dispersion_of(residuals: np.ndarray, variation: float, most: float = math.inf) -> float:
    """Of scaled residuals, rows × states: the sum of their clear autocorrelations.

    The `variation` is the states' total, in ranges. Smooth errors count as `most` draws at most.
    """
    rows, draws, least = 0.0, 0.0, _LEAST_DRAWS + _DRAWS_PER_RANGE * variation
    for column in residuals.T:
        if (count := len(values := column[~np.isnan(column)])) and values.any():
            power = np.abs(np.fft.rfft(values, 2 * count)) ** 2
            correlations = np.fft.irfft(power)[1:count] / (values @ values)
            clear = np.cumprod(correlations > 2.5 / math.sqrt(count)).astype(bool)
            rows += count
            shared = 1 + 2 * correlations[clear].sum()
            draws += min(max(count / shared, least), count, most if shared > _SMOOTH else count)
    return float(rows / draws) if draws else 1.0


def drift_savings(series: Series, residuals: np.ndarray) -> float:
    """The nats that scaled residuals save if a smooth drift of no known cause may lie among them.

    Real instruments have such errors, so a term must explain one more cheaply than this does.
    In the cosine transform, the drift adds to the variance of a band of low frequencies.
    """
    savings, pieces = 0.0, by_state(series)
    for state in np.flatnonzero(series.counts):
        runs = [
            dct(residuals[rows, own], norm="ortho") ** 2 for own, rows in pieces if own == state
        ]
        every, orders = np.concatenate(runs), np.concatenate([np.arange(len(run)) for run in runs])
        best = _DRIFT_NATS
        for low, high in (band for band in _DRIFT_BANDS if 3 * band[1] < orders.max()):
            # The fit has emptied the lowest, which therefore speak for neither.
            powers, band = every[orders >= low] + 1e-300, 1 + (orders[orders >= low] / high) ** 4
            variances = 1 + np.geomspace(3, _LARGEST_DRIFT * orders.max(), 6)[:, None] / band
            nats = len(powers) * np.log((powers / variances).sum(axis=1) / powers.sum())
            best = max(best, -(nats + np.log(variances).sum(axis=1)).min() / 2)
        savings += best - _DRIFT_NATS
    return savings


def outliers(series: Series) -> np.ndarray:
    """Rows × states: lone readings far from the curve that their neighbours agree on."""
    is_outlier = np.zeros(series.values.shape, bool)
    for state, rows in by_state(series):
        times, values, places = means_by_time(series.times[rows], series.values[rows, state])
        if len(times) < 20:
            continue
        rough = np.abs(scatter(times, values))
        # A lone spike raises five differences, and is largest in the middle one.
        around = uniform_filter1d(rough, 21, mode="reflect") * 21 - uniform_filter1d(rough, 5) * 5
        usual = 1.25 * np.maximum(around / 16, np.median(rough))
        is_peak = (rough >= np.roll(rough, 1)) & (rough > np.roll(rough, -1))
        suspects = np.flatnonzero(is_peak & (rough > _OUTLYING * usual))
        for at in suspects[(suspects > 3) & (suspects < len(times) - 4)][: len(times) // 20]:
            others = np.r_[at - 4 : at, at + 1 : at + 5]
            without = np.abs(scatter(times[others], values[others])).max()
            is_large = rough[at] > 1e-3 * np.ptp(values)
            replicates = rows[places == at]
            residuals = np.abs(series.values[replicates, state] - values[[at - 1, at + 1]].mean())
            is_outlier[replicates[residuals.argmax()], state] = is_large and without < rough[at] / 3
    return is_outlier
