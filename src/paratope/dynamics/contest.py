"""Whole systems, fitted to the measurements and ranked by the nats that it takes to send those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from paratope.dynamics.noise import wiggle_savings
from paratope.dynamics.prior import TermPrior
from paratope.dynamics.shooting import Shooting, ShootingFit, unexplained
from paratope.dynamics.terms import Filling, special_savings
from paratope.fitting.exact_numbers import FITTED_NATS
from paratope.likelihood.summaries import row_lengths

_PASSES = 14
_DIGITS_NATS = 2.0  # that a constant's digits cost at least
_WITHIN_REACH = 8.0  # nats behind the leader, beyond which a fit is given up
_FINALISTS = 8  # the best, and as many again that are the best for their size
_DOUBTED = 20
_ROWS_PER_CONSTANT = 3


@dataclass(frozen=True, eq=False)
class Candidate:
    fillings: tuple[Filling, ...]
    fit: ShootingFit
    form_nats: float
    nats: float = math.inf


def _nats(candidate: Candidate) -> float:
    return candidate.nats


def evidence_nats(
    shooting: Shooting, fit: ShootingFit, widths: np.ndarray, rows_per_draw: float
) -> tuple[float, np.ndarray]:
    """The misfit and the digits of constants and starts, by Laplace's method; and the factor.

    `widths` are those of the priors on the constants. Rows that share a draw count as one.
    """
    layout, prior = fit.layout, np.zeros(len(fit.is_held))
    prior[layout.constants] = rows_per_draw / widths**2
    prior[layout.starts[shooting.firsts]] = rows_per_draw / shooting.shapes.max(axis=0) ** 2
    factor, is_free = fit.factor(prior), ~fit.is_held
    links = (shooting.course.links / fit.sizes)[shooting.course.links > 0]
    digits = np.log(factor[layout.diagonal[:-1]][is_free]).sum() - np.log(links).sum()
    digits -= np.log(prior[is_free & (prior > 0)]).sum() / 2
    digits += FITTED_NATS * fit.equations.is_own.sum() * (len(fit.constants) - 1)
    return fit.misfit / rows_per_draw + float(digits), factor


def widths_of(fit: ShootingFit, is_exponent: Sequence[bool] = ()) -> np.ndarray:
    """A constant's digits are given within its own size, as its magnitude is paid for apart."""
    widths = (row_lengths(fit.constants.T) / math.sqrt(len(fit.constants))).clip(1e-100, 1e100)
    last = slice(len(widths) - len(is_exponent), None)
    widths[last] = np.maximum(widths[last], is_exponent)
    return widths


class Contest:
    def __init__(self, prior: TermPrior, shooting: Shooting, rows_per_draw: float = 1.0) -> None:
        self.prior, self.skeleton, self.shooting = prior, prior.skeleton, shooting
        self.rows_per_draw = rows_per_draw
        self.leader: Candidate | None = None
        self._entered: dict[tuple, Candidate | None] = {}

    def ranked(self) -> list[Candidate]:
        return sorted(filter(None, self._entered.values()), key=_nats)

    def finalists(self) -> list[Candidate]:
        ranked = self.ranked()
        by_size = {len(each.fit.equations.labels): each for each in ranked[::-1]}
        smaller = [by_size[size] for size in by_size if size < len(ranked[0].fit.equations.labels)]
        others = sorted((c for c in smaller if c.nats > ranked[:_FINALISTS][-1].nats), key=_nats)
        return ranked[:_FINALISTS] + others[:_FINALISTS]

    def allow_for_wiggles(self) -> None:
        """Rank anew, as if the instrument might have smooth errors of its own."""
        self.discount(1.0)
        series, residuals, leader = self.shooting.series, self.shooting.residuals, self.ranked()[0]
        own, kept = wiggle_savings(series, residuals(leader.fit)), {}
        for each in dict.fromkeys([*self.ranked()[:_DOUBTED], *self.finalists()]):
            # Doubt is a reason for a shorter system, and never for a longer one.
            is_shorter = each.form_nats < leader.form_nats
            savings = wiggle_savings(series, residuals(each.fit)) if is_shorter else own
            kept[tuple(f.terms for f in each.fillings)] = replace(each, nats=each.nats - savings)
        self._entered = dict(kept)
        self.leader = self.ranked()[0]

    def prefer_short(self, share: float) -> None:
        """Rank by form alone the systems that leave at most this share of the variance."""
        self._entered = {
            key: replace(each, nats=each.form_nats + _DIGITS_NATS * len(each.fit.equations.labels))
            for key, each in self._entered.items()
            if each and unexplained(self.shooting, each.fit) <= share
        }
        self.leader = self.ranked()[0]

    def has(self, fillings: Sequence[Filling]) -> bool:
        return tuple(filling.terms for filling in fillings) in self._entered

    def enter(
        self, fillings: Sequence[Filling], typed: np.ndarray, starts: np.ndarray
    ) -> Candidate | None:
        """Fit a system from these typed constants and starts. It leads if it is the best."""
        key, leader = tuple(filling.terms for filling in fillings), self.leader
        before = self._entered.setdefault(key, None)
        form, equations = self.prior.form_nats(fillings), self.skeleton.filled(fillings)
        own = (np.broadcast_to(f.values, (len(typed), f.values.shape[1])) for f in fillings)
        constants = np.hstack([typed, *own])
        unknowns = len(equations.labels) + (len(typed) - 1) * equations.is_own.sum()
        room = self.shooting.series.counts.sum() - np.isnan(self.shooting.known).sum()
        if form == math.inf or (leader and fillings and unknowns > room / _ROWS_PER_CONSTANT):
            return None
        to_beat = math.inf
        if leader:
            lead = (
                leader.form_nats
                + _DIGITS_NATS * len(leader.fit.equations.labels)
                + _WITHIN_REACH
                - form
            )
            to_beat = leader.fit.misfit + self.rows_per_draw * lead
            is_longer = len(equations.labels) > len(leader.fit.equations.labels)
            if leader.fit.is_exact and is_longer and form > leader.form_nats:
                return None
        settled = 0.1 * self.rows_per_draw
        fit = self.shooting.fit(equations, constants, starts, _PASSES, to_beat, settled)
        if fit is None:
            return None
        fitted = tuple(self.skeleton.with_values(fillings, fit.constants))
        candidate = self._scored(Candidate(fitted, fit, form))
        if before is None or candidate.nats < before.nats:
            self._entered[key] = candidate
        if candidate.nats < (leader.nats if leader else math.inf):
            self.leader = candidate
        return candidate

    def again(self, candidate: Candidate) -> Candidate | None:
        fit = candidate.fit
        typed = fit.constants[:, : len(self.skeleton.typed.labels)]
        return self.enter(candidate.fillings, typed, fit.starts)

    def under(self, shooting: Shooting) -> "Contest":
        """The best systems so far, fitted under other conditions."""
        contest = Contest(self.prior, shooting, self.rows_per_draw)
        for candidate in self.finalists():
            contest.again(candidate)
        return contest

    def discount(self, rows_per_draw: float) -> None:
        self.rows_per_draw = rows_per_draw
        self._entered = {key: each and self._scored(each) for key, each in self._entered.items()}
        self.leader = self.ranked()[0]

    def _scored(self, candidate: Candidate) -> Candidate:
        fit, fillings = candidate.fit, candidate.fillings
        is_exponent = [each for f in fillings for term in f.terms for each in term.is_exponent]
        widths = widths_of(fit, is_exponent)
        nats, factor = evidence_nats(self.shooting, fit, widths, self.rows_per_draw)
        if not fit.equations.per_run and len(widths):
            nats -= self._savings(candidate, factor)
        return replace(candidate, nats=candidate.form_nats + np.nan_to_num(nats, nan=math.inf))

    def _savings(self, candidate: Candidate, factor: np.ndarray) -> float:
        """For constants that may well be ±1, or the same as in another equation."""
        layout, fillings = candidate.fit.layout, candidate.fillings
        shared, values = layout.constants[0], candidate.fit.constants[0]
        root = np.linalg.inv(np.tril(factor[layout.offsets[shared, None] + shared]))
        root *= np.sign(values) * math.sqrt(self.rows_per_draw)
        sizes, savings = np.abs(values), np.zeros(len(values))
        terms = self.prior.coefficients(fillings)
        pure = [at for hole, term, at in terms if not self.prior.unit_nats(hole, term)]
        if not any(known is not None for known in self.prior.dimensions):
            pure += [at + inner for _, term, at in terms for inner in range(1, term.count)]
        deviations = np.linalg.norm(root[:, pure], axis=0)
        savings[pure] = special_savings(sizes[pure], sizes[pure] - 1, deviations)
        a, b = np.array(self.prior.shared_constants(fillings), int).reshape(-1, 2).T
        deviations = np.linalg.norm(root[:, a] - root[:, b], axis=0)
        tied = special_savings(sizes[b], sizes[a] - sizes[b], deviations)
        savings[b] = np.maximum(savings[b], tied)
        return float(savings.sum())
