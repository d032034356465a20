"""The search for what fills a skeleton's holes.

1. The weak form proposes sums of terms for each hole, and their combinations are fitted.
2. About the leader, the response form proposes better ones, a hole at a time, until none wins.
3. rs-IGP breeds formulas for the holes that are not yet plain and exact. Then step 2 runs again.

Segments may at first jump freely. Once a system follows the runs, they are made to meet.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from paratope.dynamics.breeding import RateTable, breed
from paratope.dynamics.contest import Candidate, Contest
from paratope.dynamics.library import Family, waves_of
from paratope.dynamics.linear_views import Linearisation, View, response_view, weak_view
from paratope.dynamics.neighbours import crossed, with_one_less, with_plainer_shared_terms
from paratope.dynamics.noise import learn_knees, rows_per_draw, shapes_of
from paratope.dynamics.proposals import SumProposer
from paratope.dynamics.shooting import EXACT, TIGHT, unexplained
from paratope.dynamics.sketch import Sketch
from paratope.dynamics.terms import Filling
from paratope.formula.expression import Variable
from paratope.problem.settings import Settings

_PROPOSALS = 15  # for a hole in a round, at an effort of 1
_ROUNDS = 4
# Of rs-IGP, at an effort of 1. Once only noise is left, it can at best find a shorter form.
_EFFORT_AT_NOISE, _EFFORT_OTHERWISE = 0.1, 0.4
_AT_NOISE, _CLEAN = 1.3, 1e-8  # times the noise's share of the variance; and such a share
_SECONDS_PER_EFFORT = 20.0  # at most
_FOLLOWS = 0.25  # the share of the variance that meeting segments may leave beyond free ones
_PLAIN_NATS = 24.0  # An exact filling that costs no more is not sought further.
_EXACT_RATES = 1e-5
# Smooth errors below this share of the variance may be those of a solver that made the data. They
# count as few draws, and the shortest system that leaves at most a few times as much is chosen.
_NUMERICAL, _NUMERICAL_DRAWS, _AS_CLOSE = 1e-4, 20, 10.0
_NEAR = 6.0  # nats behind the leader
# Rows for each draw, below which residuals show the noise's shape, and may hide a wiggle.
_WHITE, _NEARLY_WHITE = 2.0, 4.0


class SystemSearch:
    def __init__(
        self, contest: Contest, sketch: Sketch, settings: Settings, tick: Callable[[], float]
    ) -> None:
        """`tick` is called between steps. It gives the seconds left, or raises to end it all."""
        self.contest, self.sketch, self._settings, self._tick = contest, sketch, settings, tick
        self._skeleton, self._holes = contest.skeleton, range(len(contest.skeleton.holes))
        self._count = round(_PROPOSALS * math.sqrt(max(settings.effort, 0.25)))
        self._bred = [self._waves_in_time(hole) for hole in self._holes]
        self.knees = sketch.knees
        self.unexplained = 1.0  # the share of the variance that a solution without jumps leaves

    @property
    def leader(self) -> Candidate:
        assert self.contest.leader
        return self.contest.leader

    def _waves_in_time(self, hole: int) -> list[Family]:
        arguments, time = self._skeleton.arguments(hole), Variable(self._skeleton.typed.width - 1)
        if time not in arguments or "sin" not in self._settings.searched:
            return []
        return waves_of(arguments.index(time), len(arguments), self.sketch.frequencies())

    def begin(self) -> None:
        """Steps 1 and 2. The contest must have a leader, whose fillings may be mere constants."""
        if self.sketch.is_complete and self._holes:
            for _ in range(2 if self._skeleton.typed.labels else 1):
                self._combine_weak_proposals()
        self._improve(2)
        self._tighten()
        self._improve(_ROUNDS)

    def breed(self, seed: int) -> None:
        """Step 3."""
        if not (self.sketch.is_complete and self._holes):
            return
        around = self._around(self.sketch.path)
        tables = {hole: RateTable.of(around, self.sketch, hole) for hole in self._holes}
        unsolved = {
            h: table for h, table in tables.items() if table and not self._is_solved(h, table)
        }
        is_at_noise = self.left_unexplained() < _AT_NOISE * self.sketch.noise_share
        is_noisy = self.sketch.noise_share > _CLEAN
        budget = _EFFORT_AT_NOISE if is_at_noise and is_noisy else _EFFORT_OTHERWISE
        for hole, table in unsolved.items():
            effort = self._settings.effort * budget / math.sqrt(len(unsolved))
            effort = min(effort, self._tick() / _SECONDS_PER_EFFORT + 1e-9)
            settings = replace(self._settings, effort=effort, max_time=None)
            fillings, is_interrupted = breed(
                table, settings, self.contest.prior.dimensions[hole], seed
            )
            if is_interrupted:
                raise KeyboardInterrupt
            parts = {term: own for filling in fillings for term, own in filling.parts}
            self._bred[hole] += [Family(term, own[:, 1:]) for term, own in parts.items()]
            self._try(hole, fillings, again=True)
        if unsolved:
            self._combine_weak_proposals()
            self._tighten()
            self._improve(_ROUNDS)

    def conclude(self) -> None:
        """Ask whether the leader's last terms merely trace small errors of unknown cause."""
        contest, fit = self.contest, self.leader.fit
        left = unexplained(contest.shooting, fit)
        is_computed = self.sketch.noise_share < _NUMERICAL / 100  # No instrument is so quiet.
        if contest.rows_per_draw < _NEARLY_WHITE and fit.sizes.min() > 10 * EXACT:
            contest.allow_for_wiggles()
        elif is_computed and not fit.is_exact and left < _NUMERICAL:
            contest.prefer_short(_AS_CLOSE * left)

    def _is_solved(self, hole: int, table: RateTable) -> bool:
        is_exact = table.misfit < _EXACT_RATES or self.leader.fit.is_exact
        terms = self.leader.fillings[hole].terms
        return is_exact and sum(term.nats for term in terms) < _PLAIN_NATS

    def _around(self, path: np.ndarray) -> Linearisation:
        leader = self.leader
        return Linearisation.of(
            self._skeleton, leader.fillings, leader.fit.constants, self.sketch, path
        )

    def _proposals(self, view: View, hole: int) -> list[Filling]:
        self._tick()
        cost = partial(self.contest.prior.term_nats, hole, others=view.around.fillings)
        proposer = SumProposer(view, hole, cost)
        return proposer.propose(self._settings.searched, self._bred[hole], self._count)

    def _enter(self, fillings: Sequence[Filling], starts: np.ndarray, again: bool = False) -> None:
        if again or not self.contest.has(fillings):
            self._tick()
            typed = self.leader.fit.constants[:, : len(self._skeleton.typed.labels)]
            self.contest.enter(fillings, typed, starts)

    def _try(self, hole: int, fillings: Sequence[Filling], again: bool = False) -> None:
        """Each in the leader's hole."""
        leader = self.leader
        for filling in fillings:
            system = [*leader.fillings[:hole], filling, *leader.fillings[hole + 1 :]]
            self._enter(system, leader.fit.starts, again)

    def _combine_weak_proposals(self) -> None:
        view = weak_view(self._around(self.sketch.path), self.sketch)
        proposals = [self._proposals(view, h) or [self.leader.fillings[h]] for h in self._holes]
        starts = self.sketch.path[self.contest.shooting.cuts]
        for rank in range(max(map(len, proposals))):
            self._enter([own[min(rank, len(own) - 1)] for own in proposals], starts)
        for hole in self._holes:
            self._try(hole, proposals[hole])
        self._review()

    def _improve(self, rounds: int) -> None:
        for _ in range(rounds):
            before = self.leader
            for hole in self._holes:
                contest, fit = self.contest, self.leader.fit
                around = self._around(fit.path)
                view = response_view(around, contest.shooting, fit, contest.rows_per_draw)
                self._try(hole, self._proposals(view, hole))
                self._try(hole, with_one_less(self.leader.fillings[hole]), again=True)
            if len(self._holes) > 1:
                around = self._around(self.leader.fit.path)
                systems = crossed(self.contest.ranked()[: 3 * self._count], self._count)
                plainer = with_plainer_shared_terms(around, self._settings.searched)
                for system in (*plainer, *systems):
                    self._enter(system, self.leader.fit.starts)
            self.contest.again(self.leader)
            is_same = [f.terms for f in self.leader.fillings] == [f.terms for f in before.fillings]
            if not self._review() and is_same:
                return

    def _review(self) -> bool:
        """Learn the noise from the leader's residuals. Returns whether it has changed."""
        contest, series = self.contest, self.sketch.series
        # A leader that lacks a term would take that term's trace for noise, and so excuse itself.
        near = (each.fit for each in contest.ranked() if each.nats <= self.leader.nats + _NEAR)
        closest = min(near, key=lambda fit: fit.misfit)
        most = _NUMERICAL_DRAWS if unexplained(contest.shooting, closest) < _NUMERICAL else math.inf
        shared = rows_per_draw(contest.shooting.residuals(closest), self.sketch.swings.sum(), most)
        if changed := not 0.7 < shared / contest.rows_per_draw < 1.4:
            contest.discount(shared)
        if shared < _WHITE and self.leader.fit.sizes.min() > 10 * EXACT:
            knees = learn_knees(series, series.values - self.leader.fit.path)
            if not np.isclose(np.log(knees), np.log(self.knees), rtol=0, atol=1.5).all():
                shapes = shapes_of(series, knees, self.sketch.spreads)
                if (reweighed := contest.under(replace(contest.shooting, shapes=shapes))).leader:
                    self.contest, self.knees, changed = reweighed, knees, True
        return changed

    def _tighten(self) -> None:
        if self.contest.shooting.slack > TIGHT:
            tight = self.contest.under(replace(self.contest.shooting, slack=TIGHT))
            if tight.leader:
                self.unexplained = unexplained(tight.shooting, tight.leader.fit)
                if self.unexplained < unexplained(tight.shooting, self.leader.fit) + _FOLLOWS:
                    self.contest = tight
                    self._review()

    def left_unexplained(self) -> float:
        shooting = self.contest.shooting
        return (
            self.unexplained if shooting.slack > TIGHT else unexplained(shooting, self.leader.fit)
        )
