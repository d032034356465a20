"""The best formulas so far: the shortest descriptions, and the least error of each size."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from paratope.formula.expression import Expression, size
from paratope.formula.holes import closed
from paratope.guided.fillings import form_of
from paratope.guided.further_terms import with_further_terms
from paratope.guided.refining import Refiner
from paratope.guided.scoring import GuidedScorer, Scored
from paratope.stats.deviance import Deviance
from paratope.stats.noise import Learned, Noise
from paratope.stats.noise_learning import learn_noise

_TRIES = 2  # of one form, which may have several minima
_SHORTEST = 6
_WORTH_A_STEP = 0.5  # nats
_CLIMBS = 3
_TERMS = 4  # that are tried at each step of growth
_SIZE_STEP = 0.12  # in the logarithm, between the sizes that the front keeps apart
_SETTLED = 0.15  # A smaller change in the noise's size is not worth fitting everything again for.


class Pool:
    def __init__(self, scorer: GuidedScorer, is_late: Callable[[], bool]) -> None:
        self.scorer, self._is_late = scorer, is_late
        self.refiner = Refiner(scorer, is_late)
        self._members: dict[Expression, Scored] = {}
        self._tries: Counter[Expression] = Counter()
        self._refined: dict[Expression, float] = {}  # the error at which each form last was

    def ranked(self) -> list[Scored]:
        return sorted(self._members.values(), key=lambda each: each.length)

    @property
    def best(self) -> Scored | None:
        return min(self._members.values(), key=lambda each: each.length, default=None)

    def consider(self, proposals: Iterable[Expression], refinements: int) -> Scored | None:
        """Score them, and refine so many. Returns the best, which may still have stand-ins."""
        found = []
        for proposal in proposals:
            self._tries[form := form_of(proposal)] += 1
            if self._tries[form] <= _TRIES and (scored := self.scorer(proposal)):
                found.append(self._admitted(scored))
            if self._is_late() and found:
                break
        # One that breaks a shape may need only a constant less to keep it.
        found.sort(key=lambda each: each.nats + min(each.length - each.nats, 15.0))
        fresh = (
            e for e in found if e.error < 0.99 * self._refined.get(form_of(e.expression), np.inf)
        )
        for _, scored in zip(range(refinements), fresh, strict=False):
            refined = self._admitted(self.refiner.refined(scored))
            self._refined |= {form_of(each.expression): each.error for each in (scored, refined)}
            found = [*found, refined]
        return min(found, key=lambda each: each.length, default=None)

    def grow(self, scored: Scored | None, hole: str) -> None:
        """Add plain terms to a filling, for as long as that shortens its description."""
        operators = self.scorer.job.task.settings.operators
        while scored and scored.is_whole and not (scored.fit.is_exact or self._is_late()):
            longer = with_further_terms(scored.fit, hole, self.scorer.fitter, operators, _TERMS)
            found = self.consider(map(self.refiner.tidied, longer), 1)
            scored = found if found and found.length < scored.length - _WORTH_A_STEP else None

    def climb(self, hole: str) -> None:
        """From the best filling to its neighbours, which the islands' rougher measure may miss."""
        for _ in range(_CLIMBS):
            if (best := self.best) is None or best.fit.is_exact or self._is_late():
                return
            self.consider(self.refiner.neighbours(best.expression, hole), 1)
            if (self.best or best).length > best.length - _WORTH_A_STEP:
                return

    def _admitted(self, scored: Scored) -> Scored:
        form = form_of(scored.expression)
        if scored.is_whole and scored.length <= self._members.get(form, scored).length:
            self._members[form] = scored
        return scored

    def finalists(self) -> list[Scored]:
        """The shortest descriptions first."""
        ranked = self.ranked()
        sound = [each for each in ranked if not each.faults]
        steps: dict[int, Scored] = {}
        for each in sorted(sound, key=lambda each: each.error):
            step = int(np.log(size(closed(each.expression))) / _SIZE_STEP)
            if step < min(steps, default=np.inf):
                steps[step] = each
        kept = [*(sound or ranked)[:_SHORTEST], *steps.values()]
        return list({id(each): each for each in kept}.values())

    def learn_noise(self) -> None:
        """From the best formula, even one that breaks a shape, as far as the noise is open."""
        noise, data = self.scorer.noise, self.scorer.data
        best = min(self._members.values(), key=lambda e: e.nats + e.risks, default=None)
        if best is None or best.fit.is_exact:
            return
        learned = noise
        if isinstance(noise, Deviance):
            # What a shorter formula misses would pass for overdispersion.
            fit = min((each.fit for each in self._members.values()), key=lambda fit: fit.nats)
            learned = noise.learned(data, fit.predicted, fit.freedom)
        elif isinstance(noise, Learned):
            learned = learn_noise(data, lambda other: self._best_under(other, best))
        is_alike = abs(np.log(learned.rows_per_draw / noise.rows_per_draw)) < _SETTLED
        if not (is_alike and replace(learned, rows_per_draw=noise.rows_per_draw) == noise):
            self.adopt(learned)

    def _best_under(self, noise: Noise, best: Scored) -> tuple[float, Expression] | None:
        fit = self.scorer.fitter_under(noise)(best.expression)
        return (fit.nats, closed(fit.expression)) if fit else None

    def adopt(self, noise: Noise) -> None:
        kept = [*self.finalists(), *self.ranked()[:1]]
        faulty = [each for each in self._members.values() if each.faults]
        kept += sorted(faulty, key=lambda each: each.nats)[:1]
        self.scorer = GuidedScorer(self.scorer.job, self.scorer.data, noise)
        self.refiner, self._members = Refiner(self.scorer, self._is_late), {}
        self._tries.clear()
        for scored in filter(None, (self.scorer(each.expression) for each in kept)):
            self._admitted(scored)
        self._refined.clear()
