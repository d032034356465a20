"""The formulas that have been proposed, fitted and scored, under the likelihood learned so far."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from paratope.data.observations import Observations
from paratope.discovery.fillings import form_of
from paratope.discovery.finishing import Finisher
from paratope.discovery.front import RIVAL_NATS, best_of_each_law, by_score
from paratope.discovery.refining import refined
from paratope.fitting.fit import Fit
from paratope.formula.expression import Expression, evaluate, size
from paratope.formula.holes import closed, has_laws, holes
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood, Reference
from paratope.scoring.limits import Limits
from paratope.scoring.scorer import Scorer

_ROWS_FOR_NOISE = 2048
_FORMULAS_FOR_NOISE = 3
_RIVALS, _FEWEST_RIVALS = 100, 6  # that are finished at an effort of 1, and at any
_SHORT = 9  # nodes
_TIDIED_SHARE = 0.7  # Tidying seldom leaves less of a formula's size.
# Of the formulas that the fast path cannot fit, the best few and one of each size are finished.
_SLOW_FINALISTS, _SIZE_STEP = 6, 0.12
_MENDABLE_NATS = 15.0  # One that breaks a shape may need only a constant less to keep it.


class Proposal(NamedTuple):
    expression: Expression  # a filling of the problem's form
    proposer: str


class Pool:
    def __init__(
        self,
        limits: Limits,
        data: Observations,
        likelihood: Likelihood,
        is_late: Callable[[], bool],
    ) -> None:
        self._limits, self._data, self.is_late = limits, data, is_late
        # Each gives a fit that is a candidate just as it stands, under any scorer.
        self._standing: list[Callable[[Scorer], Fit | None]] = []
        self._start(likelihood)

    def _start(self, likelihood: Likelihood) -> None:
        self.scorer = Scorer(self._limits, self._data, likelihood)
        self.finisher = Finisher(self.scorer)
        self._drafts: dict[Expression, Proposal | None] = {}  # refitted, by what was proposed
        self._rough: dict[Expression, Fit | None] = {}  # scored before finishing, by draft
        self._finished: dict[Expression, Fit | None] = {}
        self._members = [*filter(None, (fit_under(self.scorer) for fit_under in self._standing))]

    @property
    def likelihood(self) -> Likelihood:
        return self.scorer.likelihood

    def ranked(self) -> list[Fit]:
        return by_score(self._members)

    @property
    def best(self) -> Fit | None:
        return min(self._members, key=lambda fit: fit.score.total, default=None)

    @property
    def leader(self) -> Fit | None:
        """The best, even if it breaks a shape."""
        return min(self._members, key=lambda fit: fit.score.unconstrained, default=None)

    def _scored(self) -> Iterator[Fit]:
        return filter(None, [*self._members, *self._rough.values()])

    def best_draft(self) -> Fit | None:
        """Finished or not."""
        return min(self._scored(), key=lambda fit: fit.score.total, default=None)

    def best_laws(self, count: int) -> list[Fit]:
        """Finished or not, the best of each name."""
        laws = (fit for fit in self._scored() if has_laws(fit.expression))
        return best_of_each_law(by_score(laws))[:count]

    def keep(self, fit_under: Callable[[Scorer], Fit | None]) -> None:
        """Make a formula a candidate just as it stands, now and under any later likelihood."""
        self._standing.append(fit_under)
        self._members += filter(None, [fit_under(self.scorer)])

    def consider(self, proposals: Iterable[Proposal], count: int) -> Fit | None:
        """Fit them all, and finish the best `count`. Returns the best of those."""
        drafts = self._refitted(proposals)
        rough = [*_within_reach(drafts, self.scorer, self._scored_roughly, RIVAL_NATS)]
        rough.sort(key=lambda fit: min(fit.score.total, fit.score.unconstrained + _MENDABLE_NATS))
        unique = {form_of(fit.expression): fit for fit in reversed(rough)}
        best = [fit for fit in rough if unique[form_of(fit.expression)] is fit][:count]
        finished = (self._finish(Proposal(fit.expression, fit.proposer), True) for fit in best)
        return min(filter(None, finished), key=lambda fit: fit.score.total, default=None)

    def consider_all(self, proposals: Iterable[Proposal]) -> None:
        """Finish each that could be the best, or an alternative to it."""
        self._finish_rivals(self._finalists(self._refitted(proposals)))

    def _finish_rivals(self, drafts: list[Proposal]) -> None:
        best = self.best.score.total if self.best else math.inf
        in_time = (each for at, each in enumerate(drafts) if not at or self._has_time_for(each))
        for _ in _within_reach(in_time, self.scorer, self._finish, RIVAL_NATS, best):
            pass

    def _has_time_for(self, proposal: Proposal) -> bool:
        """When time is up, only short formulas are still weighed."""
        expression = proposal.expression
        if not (self._members and self.is_late()):
            return True
        return _size(expression) <= _SHORT and self.is_quick(expression)

    def finish(self, proposal: Proposal, grows: bool = False) -> Fit | None:
        drafts = self._refitted([proposal])
        return self._finish(drafts[0], grows) if drafts else None

    def preview(self, proposals: Iterable[Proposal]) -> Fit | None:
        """The best if these were considered. Nothing is kept, so no result hangs on the clock."""
        found = [self.best]
        for expression, proposer in proposals:
            if draft := self.scorer.solver.minimise(expression):
                fit = refined(draft, self.scorer, self.finisher, False, self.is_late)
                found.append(self._signed(fit, proposer))
        return min(filter(None, found), key=lambda fit: fit.score.total, default=None)

    def complete_front(self, proposals: Iterable[Proposal], effort: float, is_long: bool) -> None:
        """Of these and all earlier ones, finish each that could be the best or stand on the front:
        if that `is_long`, beyond the best too. After a short search, few could be the best."""
        latest = self._refitted(proposals)
        drafts = self._finalists([*dict.fromkeys([*latest, *filter(None, self._drafts.values())])])
        # The earlier ones are tidy already, or have been overtaken by their own descendants.
        best = self.best.score.total if self.best else math.inf
        earlier = [each for each in drafts if each not in latest]
        rough = _within_reach(earlier, self.scorer, self._scored_roughly, RIVAL_NATS, best)
        near = [fit for fit in rough if fit.score.total < best + 2 * RIVAL_NATS]
        slow = [each for each in earlier if not self.is_quick(each.expression)]
        if len(latest) > (most := max(round(_RIVALS * effort), _FEWEST_RIVALS)):
            likeliest = by_score(map(self._scored_roughly, latest))[:most]
            latest = [Proposal(fit.expression, fit.proposer) for fit in likeliest]
        self._finish_rivals([*latest, *slow, *(Proposal(f.expression, f.proposer) for f in near)])
        data, likelihood = self.scorer.data, self.likelihood
        for draft in sorted(drafts, key=lambda each: _size(each.expression)):
            longest = _TIDIED_SHARE * _size(draft.expression)
            if not (is_long or self.best is None or longest < _size(self.best.expression)):
                return
            if not self._has_time_for(draft):
                continue
            error = likelihood.error(data, evaluate(draft.expression, data.inputs))
            rivals = (fit for fit in self._members if not fit.score.violations)
            if not any(fit.error <= error and _size(fit.expression) <= longest for fit in rivals):
                self._finish(draft)

    def is_quick(self, expression: Expression) -> bool:
        is_lone = self.scorer.problem.is_lone_hole
        return is_lone and self.scorer.solver.is_quick(Template(expression))

    def _finalists(self, drafts: list[Proposal]) -> list[Proposal]:
        quick = [each for each in drafts if self.is_quick(each.expression)]
        known = {*quick}
        slow = (each for each in drafts if each not in known and _is_whole(each.expression))
        ranked = by_score(map(self._scored_roughly, slow))
        steps: dict[int, Fit] = {}
        for fit in sorted(ranked, key=lambda fit: (fit.score.violations, fit.error)):
            step = int(math.log(_size(fit.expression)) / _SIZE_STEP)
            if step < min(steps, default=math.inf):
                steps[step] = fit
        kept = dict.fromkeys([*ranked[:_SLOW_FINALISTS], *steps.values()])
        return [*quick, *(Proposal(fit.expression, fit.proposer) for fit in kept)]

    def _refitted(self, proposals: Iterable[Proposal]) -> list[Proposal]:
        drafts, solver = list[Proposal](), self.scorer.solver
        for expression, proposer in proposals:
            if expression not in self._drafts:
                if drafts and not self._has_time_for(Proposal(expression, proposer)):
                    continue
                if solver.is_quick(Template(expression)):
                    found = solver.minimise(expression)
                else:  # Its evidence comes with its fit.
                    fit = solver.fit(expression)
                    if found := fit.expression if fit else None:
                        self._rough[found] = self._signed(self.scorer.score(fit, False), proposer)
                self._drafts[expression] = Proposal(found, proposer) if found else None
            if draft := self._drafts[expression]:
                drafts.append(draft)
        return [*dict.fromkeys(drafts)]

    @staticmethod
    def _signed(fit: Fit | None, proposer: str) -> Fit | None:
        return fit and replace(fit, proposer=proposer)

    def _scored_roughly(self, draft: Proposal) -> Fit | None:
        if draft.expression not in self._rough:
            fit = self.scorer.as_it_stands(draft.expression, proves=False)
            self._rough[draft.expression] = self._signed(fit, draft.proposer)
        return self._rough[draft.expression]

    def _finish(self, draft: Proposal, grows: bool = False) -> Fit | None:
        """If it `grows`, further constants may come to vary by level."""
        if draft.expression not in self._finished:
            fit = refined(draft.expression, self.scorer, self.finisher, grows, self.is_late)
            self._finished[draft.expression] = fit = self._signed(fit, draft.proposer)
            if fit and _is_whole(fit.expression):
                self._members.append(fit)
                self._finished[fit.expression] = self._rough[fit.expression] = fit
        return self._finished[draft.expression]

    def learn_likelihood(self, others: Iterable[Proposal], count: int) -> None:
        """From the best few formulas and some `others`, as far as the noise is open. Under a new
        one, the best `count` are finished again."""
        leaders = sorted(self.ranked(), key=lambda fit: fit.score.unconstrained)
        if not self.likelihood.is_learned or not leaders or leaders[0].is_exact:
            return  # Rounding is no noise.
        if self.is_late():
            return
        formulas = [Proposal(fit.expression, fit.proposer) for fit in leaders[:_FORMULAS_FOR_NOISE]]
        formulas += others
        if not self.is_quick(leaders[0].expression):
            formulas = formulas[:1]
        data = self._data if self._data.categories else self._data.first(_ROWS_FOR_NOISE)

        def best_under(likelihood: Likelihood) -> Reference | None:
            if not likelihood.is_least_squares:  # What a shorter one misses would pass for noise.
                best = min(leaders, key=lambda fit: fit.score.evidence)
                freedom = best.freedom - len(self._data.target) + len(data.target)
                return Reference(best.score.evidence, best.expression, freedom)
            scorer = Scorer(self._limits, data, likelihood)
            refitted = (scorer.solver.minimise(each.expression) for each in formulas)
            drafts = [Proposal(each, "") for each in dict.fromkeys(filter(None, refitted))]
            found = [*filter(None, (fit_under(scorer) for fit_under in self._standing))]
            least = min((fit.score.unconstrained for fit in found), default=math.inf)

            def score(draft: Proposal) -> Fit | None:
                return scorer.as_it_stands(draft.expression, proves=False)

            found += _within_reach(drafts, scorer, score, 0.0, least)
            if not found:
                return None
            best = min(found, key=lambda fit: fit.score.unconstrained)
            return Reference(best.score.unconstrained, best.expression, best.freedom)

        learned = self.likelihood.learned(data, best_under)
        if learned != self.likelihood:
            self._adopt(learned, leaders, count)

    def _adopt(self, likelihood: Likelihood, leaders: list[Fit], count: int) -> None:
        """What has been proposed is fitted again, as far as that is quick."""
        members = [
            Proposal(fit.expression, fit.proposer) for fit in leaders if fit.proposer != "ridge"
        ]
        kept = [*members, *filter(None, self._drafts.values())]
        drafts = [*kept[:1], *self._finalists([*dict.fromkeys(kept)])]
        self._start(likelihood)
        self.consider(drafts, count)


def _size(expression: Expression) -> int:
    return size(closed(expression))


def _is_whole(expression: Expression) -> bool:
    return not any(hole.is_provisional for hole in holes(expression).values())


def _within_reach(
    drafts: Iterable[Proposal],
    scorer: Scorer,
    score: Callable[[Proposal], Fit | None],
    margin: float,
    best: float = math.inf,
) -> Iterator[Fit]:
    """Branch and bound: only a formula that could come within `margin` of the best is scored."""
    for draft in drafts:
        if not scorer.least_nats(draft.expression) > best + margin and (fit := score(draft)):
            best = min(best, fit.score.total)
            yield fit
