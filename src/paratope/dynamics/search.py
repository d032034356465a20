"""The search for what fills a skeleton's holes.

1. The weak form proposes sums of terms for each hole, and their combinations are fitted.
2. About the leader, the sensitivity form proposes better ones, a hole at a time, until none wins.
3. rs-IGP breeds formulas for each hole whose filling is long, or leaves more than noise. Then
   step 2 runs again.

Segments may at first jump freely. Once a system follows the runs, they are made to meet.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from paratope.dynamics.breeding import SECONDS_PER_EFFORT, RateTable, breed
from paratope.dynamics.conservation import balanced
from paratope.dynamics.library import Family, waves_of
from paratope.dynamics.linearisation import LinearForm, Linearisation, sensitivity_form, weak_form
from paratope.dynamics.neighbours import crossed, with_one_less, with_plainer_shared_terms
from paratope.dynamics.noise import EXACT, dispersion_of
from paratope.dynamics.pool import SystemPool
from paratope.dynamics.proposals import SumProposer
from paratope.dynamics.shooting import TIGHT, ShootingFit
from paratope.dynamics.smoothed import Smoothed
from paratope.dynamics.terms import Filling
from paratope.formula.expression import Variable
from paratope.problem.settings import Settings

_PROPOSALS = 15  # for a hole in a round, at an effort of 1
_ROUNDS = 4
# Of rs-IGP, at an effort of 1. Once only noise is left, it can at best find a shorter form.
_EFFORT_AT_NOISE, _EFFORT_OTHERWISE = 0.1, 0.4
_AT_NOISE, _CLEAN = 1.3, 1e-8  # times the noise's share of the variance; and such a share
_FOLLOWS = 0.25  # the share of the variance that meeting segments may leave beyond free ones
_PLAIN_NATS = 24.0  # A filling that leaves only noise, and costs no more, is not sought further.
_EXACT_RATES = 1e-5
# Smooth errors below this share of the variance may be those of a solver that made the data. They
# count as few draws, and the shortest system that leaves at most a few times as much is chosen.
_NUMERICAL, _NUMERICAL_DRAWS, _AS_CLOSE = 1e-4, 20, 10.0
_NEAR = 6.0  # nats behind the leader
# Rows for each draw, below which residuals show the noise's shape, and may hide a drift.
_WHITE, _NEARLY_WHITE = 2.0, 4.0
_OTHER_NOISE = 0.15  # the deviation of the log of two profiles' ratio, from which all is refitted


class SystemSearch:
    def __init__(
        self, pool: SystemPool, smoothed: Smoothed, settings: Settings, tick: Callable[[], float]
    ) -> None:
        """`tick` is called between steps. It gives the seconds left, or raises to end it all."""
        self.pool, self.smoothed, self._settings, self._tick = pool, smoothed, settings, tick
        self._skeleton, self._holes = pool.skeleton, range(len(pool.skeleton.holes))
        self._count = round(_PROPOSALS * math.sqrt(max(settings.effort, 0.25)))
        self._bred = [self._waves_in_time(hole) for hole in self._holes]
        self.unexplained = 1.0  # the share of the variance that a solution without jumps leaves

    @property
    def leader(self) -> ShootingFit:
        assert self.pool.leader
        return self.pool.leader

    def _waves_in_time(self, hole: int) -> list[Family]:
        arguments, time = self._skeleton.arguments(hole), Variable(self._skeleton.typed.width - 1)
        if time not in arguments or "sin" not in self._settings.searched:
            return []
        return waves_of(arguments.index(time), len(arguments), self.smoothed.frequencies())

    def begin(self) -> None:
        """Steps 1 and 2. The pool must have a leader, whose fillings may be mere constants."""
        if self.smoothed.is_complete and self._holes:
            for _ in range(2 if self._skeleton.typed.labels else 1):
                self._combine_weak_proposals()
        self._improve(2)
        self._tighten()
        self._improve(_ROUNDS)

    def breed(self, seed: int) -> None:
        """Step 3."""
        if not (self.smoothed.is_complete and self._holes):
            return
        around = self._around(self.smoothed.path)
        tables = {hole: RateTable.of(around, self.smoothed, hole) for hole in self._holes}
        is_at_noise = self.left_unexplained() < _AT_NOISE * self.smoothed.noise_share
        unsolved = {
            hole: table
            for hole, table in tables.items()
            if table and not self._is_solved(hole, table, is_at_noise)
        }
        is_noisy = self.smoothed.noise_share > _CLEAN
        budget = _EFFORT_AT_NOISE if is_at_noise and is_noisy else _EFFORT_OTHERWISE
        for hole, table in unsolved.items():
            effort = self._settings.effort * budget / math.sqrt(len(unsolved))
            effort = min(effort, self._tick() / SECONDS_PER_EFFORT + 1e-9)
            dimensions = self.pool.prior.dimensions[hole]
            fillings = breed(table.data, self._settings, effort, dimensions, seed)
            parts = {term: own for filling in fillings for term, own in filling.parts}
            self._bred[hole] += [Family(term, own[:, 1:]) for term, own in parts.items()]
            self._try(hole, fillings, "rs-IGP", again=True)
        if unsolved:
            self._combine_weak_proposals()
            self._tighten()
            self._improve(_ROUNDS)

    def conclude(self) -> None:
        """Ask whether the leader's last terms merely trace small errors of unknown cause."""
        pool, fit = self.pool, self.leader
        left = pool.shooting.unexplained(fit.trajectory)
        is_computed = self.smoothed.noise_share < _NUMERICAL / 100  # No instrument is so quiet.
        if pool.shooting.dispersion < _NEARLY_WHITE and fit.trajectory.levels.min() > 10 * EXACT:
            pool.allow_for_drift()
        elif is_computed and not fit.is_exact and left < _NUMERICAL:
            pool.prefer_short(_AS_CLOSE * left)

    def _is_solved(self, hole: int, table: RateTable, is_at_noise: bool) -> bool:
        is_exact = table.misfit < _EXACT_RATES or self.leader.is_exact
        terms = self.leader.fillings[hole].terms
        return (is_exact or is_at_noise) and sum(term.nats for term in terms) < _PLAIN_NATS

    def _around(self, path: np.ndarray) -> Linearisation:
        return Linearisation.of(self._skeleton, self.leader, self.smoothed, path)

    def _proposals(self, form: LinearForm, hole: int) -> list[Filling]:
        self._tick()
        cost = partial(self.pool.prior.term_nats, hole, others=form.around.fillings)
        proposer = SumProposer(form, hole, cost)
        return proposer.propose(self._settings.searched, self._bred[hole], self._count)

    def _add(
        self, fillings: Sequence[Filling], starts: np.ndarray, proposer: str, again: bool = False
    ) -> None:
        if again or not self.pool.has(fillings):
            self._tick()
            self.pool.add(fillings, self.leader.equations, starts, proposer)

    def _try(
        self, hole: int, fillings: Sequence[Filling], proposer: str, again: bool = False
    ) -> None:
        """Each in the leader's hole."""
        leader = self.leader
        for filling in fillings:
            system = [*leader.fillings[:hole], filling, *leader.fillings[hole + 1 :]]
            self._add(system, leader.trajectory.starts, proposer, again)

    def _combine_weak_proposals(self) -> None:
        form = weak_form(self._around(self.smoothed.path), self.smoothed)
        proposals = [self._proposals(form, h) or [self.leader.fillings[h]] for h in self._holes]
        starts = self.smoothed.path[self.pool.shooting.cuts]
        for rank in range(max(map(len, proposals))):
            self._add([own[min(rank, len(own) - 1)] for own in proposals], starts, "weak form")
        for hole in self._holes:
            self._try(hole, proposals[hole], "weak form")
        self._review()

    def _improve(self, rounds: int) -> None:
        for _ in range(rounds):
            before = self.leader
            for hole in self._holes:
                around = self._around(self.leader.trajectory.path)
                form = sensitivity_form(around, self.pool.shooting, self.leader)
                self._try(hole, self._proposals(form, hole), "sensitivities")
                self._try(hole, with_one_less(self.leader.fillings[hole]), "neighbours", again=True)
            if len(self._holes) > 1:
                around = self._around(self.leader.trajectory.path)
                systems = crossed(self.pool.ranked()[: 3 * self._count], self._count)
                plainer = with_plainer_shared_terms(around, self._settings.searched)
                for system in (*plainer, *systems):
                    self._add(system, self.leader.trajectory.starts, "neighbours")
            for fit in self.pool.ranked()[: self._count // 2]:
                for system in balanced(fit.fillings, self.pool.prior.conserving):
                    self._add(system, fit.trajectory.starts, "conservation")
            self.pool.refit(self.leader)
            is_same = [f.terms for f in self.leader.fillings] == [f.terms for f in before.fillings]
            if not self._review() and is_same:
                return

    def _review(self) -> bool:
        """Learn the noise from the leader's residuals. Returns whether it has changed."""
        pool, shooting, best = self.pool, self.pool.shooting, self.leader.score.total
        # A leader that lacks a term would take that term's trace for noise, and so excuse itself.
        near = (fit.trajectory for fit in pool.ranked() if fit.score.total <= best + _NEAR)
        closest = min(near, key=lambda trajectory: trajectory.misfit)
        most = _NUMERICAL_DRAWS if shooting.unexplained(closest) < _NUMERICAL else math.inf
        dispersion = dispersion_of(shooting.residuals(closest), self.smoothed.variation.sum(), most)
        if changed := not 0.7 < dispersion / shooting.dispersion < 1.4:
            pool.discount(dispersion)
        if dispersion < _WHITE and self.leader.trajectory.levels.min() > 10 * EXACT:
            noise = shooting.noise.learned(shooting.series.values - self.leader.trajectory.path)
            change = np.log(noise.profile / shooting.noise.profile).std(axis=0).max()
            if (
                change > _OTHER_NOISE
                and (other := pool.under(replace(pool.shooting, noise=noise))).leader
            ):
                self.pool, changed = other, True
        return changed

    def _tighten(self) -> None:
        if self.pool.shooting.slack > TIGHT:
            tight = self.pool.under(replace(self.pool.shooting, slack=TIGHT))
            if tight.leader:
                self.unexplained = tight.shooting.unexplained(tight.leader.trajectory)
                if self.unexplained < tight.shooting.unexplained(self.leader.trajectory) + _FOLLOWS:
                    self.pool = tight
                    self._review()

    def left_unexplained(self) -> float:
        if self.pool.shooting.slack > TIGHT:
            return self.unexplained
        return self.pool.shooting.unexplained(self.leader.trajectory)
