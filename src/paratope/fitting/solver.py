"""The one solver: shared and level constants, under any likelihood, with their evidence.

A level constant's values may be *pooled*: taken as draws around one mean, by a width that the rows
decide (MacKay 1992). Then a level of few rows leans on the others, and the evidence says whether
the constant varies at all.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.descent import AS_IT_STANDS, QUICK, Accuracy, Descent
from paratope.fitting.fit import Covariance, Fit, Score
from paratope.fitting.jumps import has_jumps
from paratope.fitting.linear import LeastSquares, Posterior
from paratope.fitting.orthogonal import fitted_values
from paratope.fitting.unknowns import LevelPrior, Unknowns, crossed_values
from paratope.formula.expression import Expression, Parameter, terms
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood, Reference
from paratope.likelihood.summaries import finite, robust_spread, root_mean_square, spread_of

MOST_CROSSED = 400  # values of level constants, beside those of the category that has the most
_VARYING_NATS = 3.0  # to say that a constant varies, and by how much
_WIDTH_ROUNDS, _SETTLED_WIDTH = 4, 0.3
_FIRST_WIDTH = 3.0  # in standard deviations of the starting values, which may be shrunk already
_NARROWEST = 1e-3  # of the error that all levels together would have
_HEAVY_TAIL = 2.5  # A level that lies this many widths out has a wider prior: rows outweigh it.
_NEAR_AN_EDGE = 0.1  # the share of the rows in which a start may have no value
_SCATTERS = np.geomspace(0.003, 1.0, 10)  # of the logarithms of its constants
_REWEIGHTINGS, _SETTLED = 5, 0.02  # for the fast path, and in units of the noise
_EXACT_TABLE_ODDS = 50.0


class FastPath(Protocol):
    """Least squares on a working table, in compiled code."""

    def takes(self, template: Template) -> bool: ...

    def __call__(self, template: Template, table: Observations) -> Template | None: ...


class Laplace(NamedTuple):
    """The Gaussian that the rows leave on the unknowns."""

    unknowns: Unknowns
    system: LeastSquares
    posterior: Posterior
    noise: float
    freedom: float
    signal: float  # the length of what the formula explains beyond a constant, in units of noise


class Pooling(NamedTuple):
    values: np.ndarray
    prior: LevelPrior
    has_converged: bool


@dataclass(frozen=True)
class Solver:
    data: Observations
    likelihood: Likelihood
    pools: bool = False
    rounding: float = 0.0  # Residuals below this are rounding error.
    last_digit: float = 0.0  # of the target, on the residuals' scale
    most_rows: int | None = None  # of the Jacobian that the errors come from, without levels
    fast_path: FastPath | None = None

    def minimise(self, expression: Expression, accuracy: Accuracy = QUICK) -> Expression | None:
        """With its constants at the nearest optimum. None if it has no value in some row."""
        template = Template(expression)
        found = self._minimised_quickly(template, accuracy) or self._fit(template, accuracy)
        return found.expression if found else None

    def fit(self, expression: Expression, accuracy: Accuracy = QUICK) -> Fit | None:
        """The same, with the constants' covariance and the evidence."""
        template = Template(expression)
        if found := self._minimised_quickly(template, accuracy):
            return self._fit(found, AS_IT_STANDS)
        return self._fit(template, accuracy)

    def is_quick(self, template: Template) -> bool:
        is_possible = self.likelihood.is_least_squares and not template.varying
        return bool(is_possible and self.fast_path and self.fast_path.takes(template))

    def under(self, likelihood: Likelihood) -> "Solver":
        rounding = likelihood.rounding(self.data) if self.rounding else 0.0
        return replace(self, likelihood=likelihood, rounding=rounding, last_digit=0.0)

    def learned(self, expression: Expression) -> Likelihood:
        """The likelihood, with what fits of this formula show of the noise."""

        def best_under(likelihood: Likelihood) -> Reference | None:
            fit = self.under(likelihood).fit(expression)
            return Reference(fit.score.residuals, fit.expression, fit.freedom) if fit else None

        return self.likelihood.learned(self.data, best_under)

    def residuals(self, expression: Expression) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.likelihood.residuals(
                self.data, fitted_values(Template(expression), self.data)
            )

    def misfit(self, expression: Expression) -> float:
        """Nats that are never more than those of the residuals in its score."""
        with np.errstate(all="ignore"):
            residuals = self.residuals(expression)
            return self._by_draws(self.likelihood.nats(residuals, self.rounding), residuals)

    def _by_draws(self, nats: float, residuals: np.ndarray) -> float:
        """Rows that share one draw of the noise count as one."""
        shared = (nats + self._scaling_nats) / self.likelihood.dispersion
        return shared + self.likelihood.lack_of_fit(residuals)

    @cached_property
    def _scaling_nats(self) -> float:
        return self.likelihood.scaling_nats(self.data)

    @cached_property
    def _plain_table(self) -> Observations:
        return self.likelihood.weighed(self.data)

    @cached_property
    def _epsilon(self) -> float:
        """The least noise that float64 can show. Residuals that are all 0 count as that."""
        if not self.likelihood.is_least_squares:
            return 1e-100
        return 1e-15 * root_mean_square(self.data.target * self._plain_table.scales) or 1e-100

    def standardised(self, predicted: np.ndarray, freedom: float) -> tuple[np.ndarray, np.ndarray]:
        """The scales of the Jacobian's rows, and the working residuals, in units of the noise."""
        step = self.likelihood.step(self.data, predicted)
        noise = max(step.size, self._epsilon) * self._widening(freedom)
        noise *= math.sqrt(self.likelihood.dispersion)
        return step.scales / noise, step.residuals / noise

    def _widening(self, freedom: float) -> float:
        """The noise over the size of the residuals, of which the constants have taken up some."""
        return 1.0 if self.likelihood.has_known_size else math.sqrt(len(self.data.target) / freedom)

    def _minimised_quickly(self, template: Template, accuracy: Accuracy) -> Template | None:
        likelihood, data, fit = self.likelihood, self.data, self.fast_path
        if not (accuracy.iterations and fit and self.is_quick(template)):
            return None
        if not likelihood.is_reweighted:
            best = fit(template, self._plain_table)
        else:
            best = fit(template, likelihood.weighed(data, template.evaluate(data.inputs)))
            best = best and self._reweighted(best, fit)
        return best

    def _reweighted(self, best: Template, fit: FastPath) -> Template:
        likelihood, data = self.likelihood, self.data
        predicted = best.evaluate(data.inputs)
        if not np.isfinite(predicted).all():
            return best
        before = likelihood.residuals(data, predicted)
        for _ in range(_REWEIGHTINGS):
            if (trial := fit(best, likelihood.working(data, predicted))) is None:
                break
            after = likelihood.residuals(data, moved := trial.evaluate(data.inputs))
            if not likelihood.nats(after, 0.0) < likelihood.nats(before, 0.0) + 0.01 * len(after):
                break  # The step has overshot.
            if root_mean_square(after - before) <= _SETTLED * robust_spread(after):
                return trial
            best, predicted, before = trial, moved, after
        return best

    def descent(self, unknowns: Unknowns, freedom: float | None = None) -> Descent:
        widening = self._widening(freedom or len(self.data.target))
        return Descent(unknowns, self.data, self.likelihood, self._epsilon, widening)

    def _fit(self, template: Template, accuracy: Accuracy) -> Fit | None:
        if template.varying and crossed_values(template) > MOST_CROSSED:
            return None
        unknowns = Unknowns(template, self.data, self.pools)
        with np.errstate(all="ignore"):
            values = self._defined(unknowns, may_move=accuracy.iterations > 0)
            try:
                return None if values is None else self._fitted(unknowns, values, accuracy)
            except np.linalg.LinAlgError:  # Its derivatives have overflowed.
                return None

    def _defined(self, unknowns: Unknowns, may_move: bool) -> np.ndarray | None:
        """A start that lies just past an edge, such as that of a root, is moved to one nearby."""

        def undefined(values: np.ndarray) -> float:
            predicted = np.broadcast_to(unknowns.predicted(values), len(self.data.target))
            return float(np.mean(~np.isfinite(self.likelihood.residuals(self.data, predicted))))

        start = unknowns.start.clip(unknowns.low, unknowns.high)
        if not (share := undefined(start)):
            return start
        if may_move and share < _NEAR_AN_EDGE:
            random = np.random.default_rng(0)
            for scatter in _SCATTERS:
                steps = scatter * random.normal(size=len(start))
                for values in (start * np.exp([steps, -steps])).clip(unknowns.low, unknowns.high):
                    if not undefined(values):
                        return values
        return None

    def _fitted(self, unknowns: Unknowns, values: np.ndarray, accuracy: Accuracy) -> Fit | None:
        prior, has_converged, rows = None, True, len(self.data.target)
        if len(unknowns.means):
            values, prior, has_converged = self.pooled(unknowns, values, accuracy)
        elif accuracy.iterations:
            descent = self.descent(unknowns)
            values, has_converged = descent.run(values, accuracy), descent.has_converged
        template = unknowns.template
        if (values != unknowns.start).any():
            template = template.with_values(values)
        predicted = np.full(rows, unknowns.predicted(values), float)
        residuals = self.likelihood.residuals(self.data, predicted)
        is_exact = root_mean_square(residuals) <= self.rounding and self._has_rows_to_spare(
            unknowns.count
        )
        least = self._least_noise(residuals, is_exact)
        laplace = self.laplace(unknowns, values, prior, residuals, least)
        score = Score(
            self._residual_nats(residuals, least, laplace.freedom),
            self._constant_nats(laplace, values, prior, root_mean_square(predicted)),
        )
        if not math.isfinite(score.evidence):
            return None
        root, null = (unknowns.joined(each)[: unknowns.count] for each in laplace.posterior[:2])
        return Fit(
            template,
            self.likelihood.error(self.data, predicted),
            Covariance(root, null),
            score,
            freedom=laplace.freedom,
            is_exact=is_exact,
            has_converged=has_converged,
        )

    def pooled(self, unknowns: Unknowns, values: np.ndarray, accuracy: Accuracy) -> Pooling:
        """The values and their widths in turn, until those settle."""
        rows, owners = len(self.data.target), unknowns.owners
        counts, freedom = np.bincount(owners), max(rows - unknowns.count, rows / 5)
        deviations = unknowns.deviations(values, LevelPrior(owners))
        widths = _FIRST_WIDTH * np.sqrt(np.bincount(owners, deviations**2) / counts)
        narrowest = self._narrowest_widths(unknowns, values, freedom)
        for _ in range(_WIDTH_ROUNDS):
            widths = np.maximum(widths, narrowest)
            prior = LevelPrior(np.maximum(widths[owners], np.abs(deviations) / _HEAVY_TAIL))
            descent = replace(self.descent(unknowns, freedom), prior=prior)
            values = descent.run(values, accuracy)
            predicted = np.full(rows, unknowns.predicted(values), float)
            residuals = self.likelihood.residuals(self.data, predicted)
            laplace = self.laplace(unknowns, values, prior, residuals, self.rounding, freedom)
            freedom, deviations = laplace.freedom, unknowns.deviations(values, prior)
            # A value is decided by the rows as far as it is not decided by its prior.
            decided = counts - np.bincount(owners, laplace.posterior.leverage[rows:])
            found = np.sqrt(np.bincount(owners, deviations**2) / np.maximum(decided, 1e-6))
            if not (np.abs(np.log(found / widths)) > _SETTLED_WIDTH).any():
                break
            widths = found
        return Pooling(values, prior, descent.has_converged)

    def _narrowest_widths(
        self, unknowns: Unknowns, values: np.ndarray, freedom: float
    ) -> np.ndarray:
        """Far below what any level's rows can show, a prior would drown them in rounding error."""
        predicted, derivatives = unknowns.derivatives(values)
        scales = self.standardised(predicted, freedom)[0]
        squares = {key: (each * scales) ** 2 for key, each in derivatives.items()}
        information = unknowns.gradient(squares, np.ones(len(scales)))
        totals = np.bincount(unknowns.owners, information[unknowns.first_level : unknowns.count])
        least = np.maximum(1e-12 * np.abs(values[unknowns.means]), 1e-150)
        return np.maximum(finite(_NARROWEST / np.sqrt(totals)), least)

    def _has_rows_to_spare(self, constants: int) -> bool:
        """Over many decades, a fit of the few largest rows leaves less than their rounding, and
        those next to them are soon matched by luck."""
        rows = len(self.data.target)
        if self.likelihood.is_least_squares:
            sizes = np.abs(self.data.target * self.likelihood.scales(self.data, self.data.target))
            if ((sizes > 0) & (sizes < self.rounding)).mean() > 0.25:
                rows = int(np.count_nonzero(sizes > self.rounding)) // 2
        return constants < max(rows, 2)

    def _least_noise(self, residuals: np.ndarray, is_exact: bool) -> float:
        """No formula can say more of a row than its last digit, so that a few round numbers are
        not fitted exactly by luck. But an exact table is a likely one."""
        blur = self.last_digit / (_EXACT_TABLE_ODDS if is_exact else math.sqrt(math.tau * math.e))
        own = 0.0 if self.likelihood.is_reweighted else root_mean_square(residuals)
        return math.hypot(blur, max(self.rounding, own))  # All exact fits are equally good.

    def laplace(
        self,
        unknowns: Unknowns,
        values: np.ndarray,
        prior: LevelPrior | None,
        residuals: np.ndarray,
        least: float,
        freedom: float | None = None,
    ) -> Laplace:
        """At a noise of the residuals' size, or `least`, widened for the `freedom` that is left."""
        likelihood, data, rows = self.likelihood, self.data, len(residuals)
        if self.most_rows and rows > self.most_rows and not unknowns.template.varying:
            data = data.first(self.most_rows)
            unknowns = Unknowns(unknowns.template, data, False)
        if prior and freedom is None:  # How much the priors take up depends on the noise too.
            guess = max(rows - unknowns.count, rows / 5)
            freedom = self.laplace(unknowns, values, prior, residuals, least, guess).freedom
        noise = max(likelihood.effective_size(residuals), least, self._epsilon)
        noise *= self._widening(freedom or max(rows - unknowns.count, 0.5))
        noise *= math.sqrt(likelihood.dispersion * len(data.target) / rows)
        predicted, derivatives = unknowns.derivatives(values)
        scales = likelihood.scales(data, predicted) / noise
        system = unknowns.least_squares(derivatives, scales, 0 * scales, values, prior)
        posterior = system.posterior()
        spent = posterior.leverage[: len(predicted)].sum() if prior else unknowns.count
        signal = spread_of(predicted, scales) * math.sqrt(len(predicted))
        return Laplace(unknowns, system, posterior, noise, max(rows - spent, 0.5), signal)

    def _residual_nats(self, residuals: np.ndarray, least: float, freedom: float) -> float:
        nats, rows = self.likelihood.nats(residuals, least), len(residuals)
        if not self.likelihood.has_known_size:  # The constants have taken up some of the noise.
            nats += rows * math.log(rows / freedom) / 2 - (rows - freedom) / 2
        return self._by_draws(nats, residuals)

    def _constant_nats(
        self, laplace: Laplace, values: np.ndarray, prior: LevelPrior | None, level: float
    ) -> float:
        """For their digits, within the widths of their priors."""
        unknowns, nats = laplace.unknowns, 0.0
        if not len(values):
            return nats
        widths, is_pooled = np.abs(values), np.zeros(len(values), bool)
        widths[: unknowns.first_level] = _prior_widths(unknowns.template, values, level)
        # A law's height or coefficient may be as large as would explain all (Zellner 1986).
        for at, key in enumerate(unknowns.template.labels):
            if (own := unknowns.template.parameters[key].prior) and own.is_size:
                widths[at] = max(widths[at], laplace.signal / laplace.system.lengths[at])
        if prior:
            pooled = slice(unknowns.first_level, unknowns.count)
            widths[pooled], is_pooled[pooled] = prior.widths, True
            typical = np.bincount(unknowns.owners, prior.widths) / np.bincount(unknowns.owners)
            means = map(_own_width, unknowns.template.varying, values[unknowns.means].tolist())
            widths[unknowns.means] = np.hypot([*means], typical)
            nats += float(np.sum((unknowns.deviations(values, prior) / prior.widths) ** 2)) / 2
            nats += float(np.log(widths[unknowns.own]).sum())
            nats += len(typical) * (_VARYING_NATS + math.log(len(self.data.categories)))
        if has_jumps(unknowns.template.keyed):  # Each lies between two of the rows.
            derivatives = unknowns.derivatives(values)[1].values()
            nats += math.log(len(self.data.target)) * sum(not np.any(d) for d in derivatives)
        shared = unknowns.shared
        return nats + laplace.system.occam_nats(widths[shared], is_pooled[shared])


def _own_width(parameter: Parameter, value: float) -> float:
    return parameter.prior.width(value) if parameter.prior else abs(value)


def _prior_widths(template: Template, values: np.ndarray, level: float) -> list[float]:
    """The range within which each shared constant's digits must be given.

    That is its own size, since the form's code pays for its order of magnitude, and for an exponent
    at least 1. An intercept follows from the `level` of the values, wherever the origin lies. A
    named law's constants have priors of their own.
    """
    intercepts = {each.name for each in terms(template.keyed) if isinstance(each, Parameter)}

    def width(key: str, value: float) -> float:
        if prior := template.parameters[key].prior:
            return prior.width(value)
        own = max(abs(value), 1.0) if key in template.exponents else abs(value)
        return min(own, level) if key in intercepts else own

    return [*map(width, template.labels, values.tolist())]
