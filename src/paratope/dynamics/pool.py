"""Whole systems, fitted to the measurements and ranked by their scores."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.noise import drift_savings
from paratope.dynamics.prior import TermPrior
from paratope.dynamics.shooting import Shooting, ShootingFit
from paratope.dynamics.terms import Filling, special_savings
from paratope.fitting.descent import Accuracy
from paratope.fitting.fit import Score
from paratope.likelihood.summaries import row_lengths

_ROUGH = Accuracy(10, 0.1)
_DIGITS_NATS = 2.0  # that a constant's digits cost at least
_WITHIN_REACH = 8.0  # nats behind the leader, beyond which a fit is given up
_FINALISTS = 8  # the best, and as many again that are the best for their size
_DOUBTED = 20
_ROWS_PER_CONSTANT = 3


def _total(fit: ShootingFit) -> float:
    return fit.score.total


def _key(fillings: Sequence[Filling]) -> tuple:
    return tuple(filling.terms for filling in fillings)


def _prior_nats(score: Score) -> float:
    return score.total - score.evidence


class SystemPool:
    def __init__(self, prior: TermPrior, shooting: Shooting) -> None:
        self.prior, self.skeleton, self.shooting = prior, prior.skeleton, shooting
        self.leader: ShootingFit | None = None
        self._fits: dict[tuple, ShootingFit | None] = {}

    def ranked(self) -> list[ShootingFit]:
        return sorted(filter(None, self._fits.values()), key=_total)

    def finalists(self) -> list[ShootingFit]:
        ranked = self.ranked()
        best, by_size = (
            ranked[:_FINALISTS],
            {len(fit.equations.labels): fit for fit in ranked[::-1]},
        )
        smaller = (fit for size, fit in by_size.items() if size < len(best[0].equations.labels))
        return best + sorted((fit for fit in smaller if fit not in best), key=_total)[:_FINALISTS]

    def has(self, fillings: Sequence[Filling]) -> bool:
        return _key(fillings) in self._fits

    def add(
        self, fillings: Sequence[Filling], like: Equations, starts: np.ndarray, proposer: str
    ) -> None:
        """Fit a system from the typed constants of `like`, and these starts. The best one leads."""
        shooting, leader, before = self.shooting, self.leader, self._fits.setdefault(_key(fillings))
        prior, equations = self.prior.score(fillings), self.skeleton.filled(fillings, like)
        unknowns = len(equations.labels) + (len(shooting.firsts) - 1) * equations.is_own.sum()
        room = shooting.series.counts.sum() - np.isnan(shooting.known).sum()
        if prior.total == math.inf or (
            leader and fillings and unknowns > room / _ROWS_PER_CONSTANT
        ):
            return
        to_beat = math.inf
        if leader:
            count, excess = len(leader.equations.labels), prior.total - _prior_nats(leader.score)
            if leader.is_exact and len(equations.labels) > count and excess > 0:
                return
            to_beat = leader.score.residuals + _DIGITS_NATS * count + _WITHIN_REACH - excess
        if (fit := shooting.fit(equations, starts, _ROUGH, to_beat)) is None:
            return
        fitted = self.skeleton.with_values(fillings, fit.equations)
        fit = self._scored(fit, fitted, before.proposer if before else proposer)
        if before is None or _total(fit) < _total(before):
            self._fits[_key(fillings)] = fit
        if _total(fit) < (_total(leader) if leader else math.inf):
            self.leader = fit

    def refit(self, fit: ShootingFit) -> None:
        self.add(fit.fillings, fit.equations, fit.trajectory.starts, fit.proposer)

    def under(self, shooting: Shooting) -> "SystemPool":
        """The best systems so far, fitted under other conditions."""
        pool = SystemPool(self.prior, shooting)
        for fit in self.finalists():
            pool.refit(fit)
        return pool

    def discount(self, dispersion: float) -> None:
        """Rank anew, where `dispersion` rows count as one."""
        self.shooting = replace(self.shooting, dispersion=dispersion)
        for key, old in self._fits.items():
            if old:
                fit = self.shooting.assessed(old.equations, old.trajectory)
                self._fits[key] = self._scored(fit, old.fillings, old.proposer)
        self.leader = self.ranked()[0]

    def allow_for_drift(self) -> None:
        """Rank anew, as if the instrument might have smooth errors of its own."""
        if self.shooting.dispersion != 1:
            self.discount(1.0)
        shooting, ranked = self.shooting, self.ranked()
        own = drift_savings(shooting.series, shooting.residuals(ranked[0].trajectory))

        def score(fit: ShootingFit) -> Score:
            savings = own  # Doubt is a reason for a shorter system, and never for a longer one.
            if _prior_nats(fit.score) < _prior_nats(ranked[0].score):
                savings = drift_savings(shooting.series, shooting.residuals(fit.trajectory))
            return fit.score._replace(residuals=fit.score.residuals - savings)

        self._keep([*dict.fromkeys([*ranked[:_DOUBTED], *self.finalists()])], score)

    def prefer_short(self, share: float) -> None:
        """Rank by form alone the systems that leave at most this share of the variance."""

        def score(fit: ShootingFit) -> Score:
            digits = _DIGITS_NATS * len(fit.equations.labels)
            return fit.score._replace(residuals=0.0, constants=digits)

        unexplained = self.shooting.unexplained
        self._keep([fit for fit in self.ranked() if unexplained(fit.trajectory) <= share], score)

    def _keep(self, fits: list[ShootingFit], score: Callable[[ShootingFit], Score]) -> None:
        self._fits = {_key(fit.fillings): replace(fit, score=score(fit)) for fit in fits}
        self.leader = self.ranked()[0]

    def _scored(
        self, fit: ShootingFit, fillings: tuple[Filling, ...], proposer: str
    ) -> ShootingFit:
        """Constants cost less if they may well be ±1, or the same as in another equation."""
        digits, labels = fit.score.constants, fit.equations.labels
        if not fit.equations.per_run:  # The constants then come first in the vector.
            values, root = fit.trajectory.constants[0], fit.covariance.root
            pure = [*map(labels.index, self.prior.pure_constants(fillings))]
            sizes, savings = np.abs(values), np.zeros(len(values))
            savings[pure] = special_savings(sizes[pure], sizes[pure] - 1, row_lengths(root[pure]))
            for first, second in self.prior.twin_constants(fillings):
                at = labels.index(second)
                savings[at] = max(savings[at], tie_savings(fit, first, second))
            digits -= savings.sum()
        score = self.prior.score(fillings)._replace(residuals=fit.score.residuals, constants=digits)
        score = score._replace(between_rows=self.prior.overdraft_nats(fit))
        return replace(fit, score=score, fillings=fillings, proposer=proposer)


def tie_savings(fit: ShootingFit, first: str, second: str) -> float:
    """The nats that two shared constants save for being of one size."""
    equations = fit.equations
    at = [equations.labels.index(first), equations.labels.index(second)]
    a, b = fit.trajectory.constants[0, at]
    root = fit.covariance.root[equations.places[0, len(equations.starts) :][at]]
    deviation = np.linalg.norm(np.sign(a) * root[0] - np.sign(b) * root[1])
    return float(special_savings(b, abs(a) - abs(b), deviation))
