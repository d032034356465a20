"""Tests of a fit's residuals: for lack of fit, a pattern, uneven noise and outliers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.descent import FINE
from paratope.fitting.fit import Fit
from paratope.fitting.orthogonal import fitted_values
from paratope.fitting.solver import Solver
from paratope.formula.expression import columns
from paratope.formula.template import Template
from paratope.inference.errors import leverages
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import finite, root_mean_square, spread_of

SIGNIFICANT = 0.01  # Every fit takes several tests, and few sound ones should fail any.
_EXACT = 1e-6  # of the target's spread: what is left is the rounding of its digits
_MOST_ROWS = 20_000  # that are sorted and tested
_FEWEST_POINTS = 8  # for a pattern
_FEWEST_COUNTS = 3
_LEAST_FREEDOM = 4  # Fewer rows may agree by the luck of their rounding.
_OUTLIER_ROUNDS = 4


class FTest(NamedTuple):
    """The extra sum of squares of a smaller model over a larger one, against the latter's."""

    f: float
    extra_freedom: int
    freedom: int
    p: float

    @classmethod
    def of(cls, extra: float, extra_freedom: int, left: float, freedom: int) -> "FTest":
        from scipy.special import fdtrc

        with np.errstate(all="ignore"):
            f = float(np.float64(max(extra, 0.0)) / extra_freedom / (np.float64(left) / freedom))
        return cls(f, extra_freedom, freedom, float(fdtrc(extra_freedom, freedom, f)))


class Check(NamedTuple):
    check: str
    statistic: float
    p: float
    passed: bool
    finding: str


class Outlier(NamedTuple):
    row: int  # its place in the table
    studentized: float
    p: float  # with Bonferroni's correction for the number of rows


def lack_of_fit(
    data: Observations, predicted: np.ndarray, constants: int, likelihood: Likelihood
) -> FTest | None:
    """The F test of a formula's values against the pure error of rows with equal inputs.

    None if there are no such replicates, or no more distinct points than `constants`.
    """
    _, point = np.unique(data.inputs, axis=0, return_inverse=True)
    point, (scales, residuals) = point.ravel(), _standardised(data, predicted, likelihood)
    points = int(point.max()) + 1
    means = np.bincount(point, scales * residuals) / np.bincount(point, scales**2)
    misfit = scales * means[point]
    pure = float(np.sum((residuals - misfit) ** 2))
    if points <= constants or points == len(point) or not pure > 1e-18 * len(point):
        return None
    return FTest.of(float(misfit @ misfit), points - constants, pure, len(point) - points)


def checks(fit: Fit, data: Observations, likelihood: Likelihood) -> list[Check]:
    """Those that these rows allow. An exact fit takes none, and nor do classes or a surrogate."""
    if _is_exact(fit, data) or likelihood.is_log_odds or likelihood.has_tolerance:
        return []
    if len(data.target) > _MOST_ROWS:
        order = np.random.default_rng(0).permutation(len(data.target))
        data = data.take(np.sort(order[:_MOST_ROWS]))
    predicted = fitted_values(fit.template, data)
    with np.errstate(all="ignore"):
        found = (
            _against_replicates(fit, data, predicted, likelihood),
            _against_error_bars(fit),
            _pattern(fit, data, predicted, likelihood),
            _even_noise(data, predicted, likelihood),
        )
    return [each for each in found if each]


def outliers(fit: Fit, data: Observations, likelihood: Likelihood) -> list[Outlier]:
    """The rows whose externally studentized residuals are too large for a table of this length.

    Those that are found are left out of the next round, since a gross one hides lesser ones.
    """
    if _is_exact(fit, data) or fit.scatter.freedom < _LEAST_FREEDOM or likelihood.has_tolerance:
        return []
    expression, found = fit.loose.expression, list[Outlier]()
    predicted, rows = fitted_values(fit.template, data), np.arange(len(data.target))
    with np.errstate(all="ignore"):
        if fit.scatter.share and data.weights is None and has_uneven_noise(fit, data, likelihood):
            # A row is judged by the noise at its own value.
            data, likelihood = data.with_scales(1 / fit.scatter.at(predicted)), Likelihood()
        for _ in range(_OUTLIER_ROUNDS):
            kept = data.take(rows)
            if len(rows) <= _MOST_ROWS:  # Among more, a few rows hardly move the fit.
                expression = Solver(kept, likelihood).minimise(expression, FINE) or expression
            studentized, tails = _studentized(Template(expression), kept, likelihood)
            p = len(rows) * tails
            if not (is_out := p < SIGNIFICANT).any():
                break
            found += map(Outlier, *(each[is_out].tolist() for each in (rows, studentized, p)))
            rows = rows[~is_out]
    return sorted(found)


def has_uneven_noise(fit: Fit, data: Observations, likelihood: Likelihood) -> bool:
    with np.errstate(all="ignore"):
        check = _even_noise(data, fitted_values(fit.template, data), likelihood)
    return bool(check and not check.passed)


def _is_exact(fit: Fit, data: Observations) -> bool:
    return not fit.rmse > _EXACT * spread_of(data.target, np.ones(len(data.target)))


def _standardised(
    data: Observations, predicted: np.ndarray, likelihood: Likelihood
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' scales, and signed residuals of one size, both with a root mean square of 1."""
    scales = likelihood.scales(data, predicted)
    residuals = likelihood.raw_residuals(data, predicted) * scales
    if likelihood.has_known_size:
        residuals = likelihood.step(data, predicted).residuals  # Pearson's
    return scales / root_mean_square(scales), residuals / (root_mean_square(residuals) or 1.0)


def _checked(name: str, statistic: float, p: float, if_passed: str, if_failed: str) -> Check:
    passed = not p < SIGNIFICANT
    return Check(name, float(statistic), float(p), passed, if_passed if passed else if_failed)


def _against_replicates(
    fit: Fit, data: Observations, predicted: np.ndarray, likelihood: Likelihood
) -> Check | None:
    """Where no rows agree in every column, those that agree in the formula's are replicates."""
    constants = len(fit.template.values)
    used = replace(data, inputs=data.inputs[:, sorted(columns(fit.expression)) or slice(None)])
    tests = (lack_of_fit(table, predicted, constants, likelihood) for table in (data, used))
    if (test := next(filter(None, tests), None)) is None:
        return None
    figure = f"F({test.extra_freedom}, {test.freedom}) = {test.f:.3g}"
    return _checked(
        "lack of fit",
        test.f,
        test.p,
        f"The replicates show no clear lack of fit: {figure}",
        f"The formula misses the replicates by more than their scatter explains: {figure}",
    )


def _against_error_bars(fit: Fit) -> Check | None:
    from scipy.special import chdtrc

    freedom, chi = fit.scatter.freedom, fit.scatter.chi
    if chi is None:
        return None
    figure = f"reduced χ² = {chi**2:.3g}"
    return _checked(
        "error bars",
        freedom * chi**2,
        chdtrc(freedom, freedom * chi**2),
        f"The residuals are within the error bars: {figure}",
        f"The residuals are larger than the error bars allow: {figure}",
    )


def _pattern(
    fit: Fit, data: Observations, predicted: np.ndarray, likelihood: Likelihood
) -> Check | None:
    """The runs test in the order that shows the clearest pattern, corrected for their number."""
    scales, residuals = _standardised(data, predicted, likelihood)
    if likelihood.has_known_size:  # A small count is below its mean far more often than above.
        residuals = np.where(predicted < _FEWEST_COUNTS, 0.0, residuals)
    tests = {}
    for name, point in _orders(fit, data):
        signs = np.sign(np.bincount(point, scales * residuals))
        if len(signs := signs[signs != 0]) >= _FEWEST_POINTS:
            tests[name] = _runs_test(signs > 0)
    if not tests:
        return None
    name = min(tests, key=lambda name: tests[name][2])
    runs, expected, p = tests[name]
    figure = f"{runs} runs of one sign {name}, where chance gives about {expected:.0f}"
    return _checked(
        "pattern",
        runs,
        min(p * len(tests), 1.0),
        f"The residuals show no clear pattern: {figure}",
        f"The residuals show a pattern: {figure}",
    )


def _orders(fit: Fit, data: Observations) -> Iterator[tuple[str, np.ndarray]]:
    """Each row's rank along each input, level by level, and in the table. Replicates share one."""
    categories = data.categories_by_column
    groups = sorted(columns(fit.expression) & categories.keys())
    is_sorted = False
    for column, name in enumerate(data.names):
        if column not in categories:
            keys = data.inputs[:, [*groups, column]] if groups else data.inputs[:, column]
            ranks = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
            steps = np.sign(np.diff(ranks))
            is_sorted |= abs(steps.sum()) > 0.5 * np.count_nonzero(steps)
            yield f"along {name!r}", ranks
    if not is_sorted:
        yield "in the order of the rows", np.arange(len(data.target))


def _runs_test(is_above: np.ndarray) -> tuple[int, float, float]:
    """The runs, their mean by chance, and the exact odds of so few (Wald and Wolfowitz 1940)."""
    from scipy.special import betaln

    def log_choose(n: int, k: np.ndarray | int) -> np.ndarray:
        return np.where(k <= n, -np.log(n + 1) - betaln(np.maximum(n - k, 0) + 1, k + 1), -np.inf)

    above, count = int(is_above.sum()), len(is_above)
    runs, below = 1 + int(np.count_nonzero(np.diff(is_above))), count - above
    if runs == 1:
        return 1, (count + 1) / 2, 0.5 ** (count - 1)
    totals = np.arange(2, runs + 1)
    p = sum(
        np.exp(
            log_choose(above - 1, own - 1)
            + log_choose(below - 1, totals - own - 1)
            - log_choose(count, above)
        ).sum()
        for own in (totals // 2, (totals + 1) // 2)  # of the runs that lie above
    )
    return runs, 1 + 2 * above * below / count, float(p)


def _even_noise(data: Observations, predicted: np.ndarray, likelihood: Likelihood) -> Check | None:
    """Koenker's form of the Breusch-Pagan test, against the predictions."""
    from scipy.special import chdtrc

    if likelihood.has_known_size or len(predicted) < _FEWEST_POINTS or not np.ptp(predicted):
        return None
    squares = _standardised(data, predicted, likelihood)[1] ** 2
    correlation = finite(np.corrcoef(squares, predicted / root_mean_square(predicted))[0, 1])
    statistic = len(predicted) * correlation**2
    advice = "" if likelihood.is_learned or data.has_error_bars else ', as the loss "auto" allows'
    return _checked(
        "even noise",
        statistic,
        chdtrc(1, statistic),
        "The residuals show no clear trend in size",
        f"The residuals {'grow' if correlation > 0 else 'shrink'} as the prediction rises. "
        f"Noisier rows should count for less{advice}",
    )


def _studentized(
    template: Template, data: Observations, likelihood: Likelihood
) -> tuple[np.ndarray, np.ndarray]:
    """Each residual over its error in a fit without that row, and the odds of one so large."""
    from scipy.special import ndtr, stdtr

    predicted = fitted_values(template, data)
    scales, left = likelihood.scales(data, predicted), 1 - leverages(template, data, likelihood)
    freedom = round(left.sum()) - 1
    # A row that has a constant to itself says nothing of the noise.
    left = np.where(left > 1e-6, left, math.inf)
    if likelihood.has_known_size:
        deviances = likelihood.residuals(data, predicted)
        residuals = np.copysign(deviances, likelihood.raw_residuals(data, predicted))
        studentized = residuals / np.sqrt(left * likelihood.dispersion)
        return studentized, 2 * ndtr(-np.abs(studentized))
    residuals = _standardised(data, predicted, likelihood)[1]
    rest = np.maximum(residuals @ residuals - residuals**2 / left, 1e-12)
    noise = np.sqrt(rest / np.float64(freedom))
    unit = root_mean_square(likelihood.raw_residuals(data, predicted) * scales)
    least = 1.0 if data.has_error_bars else _EXACT * spread_of(data.target, scales)
    studentized = residuals / np.sqrt(left) / np.maximum(noise, least / np.float64(unit))
    return studentized, 2 * stdtr(freedom, -np.abs(studentized))
