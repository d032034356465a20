"""Weighing what a search has bred against the formulas that need no search."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from paratope.choice.candidate import Candidate, Choice
from paratope.choice.fitting import CompiledFitter
from paratope.choice.front import RIVAL_NATS, by_score, choose
from paratope.choice.neighbours import neighbours
from paratope.choice.scoring import Scorer
from paratope.data.observations import Observations
from paratope.engine.compiled_task import CompiledTask
from paratope.formula.expression import Expression, evaluate, size
from paratope.stats.noise import Learned, Noise, noise_for
from paratope.stats.noise_learning import learn_noise
from paratope.task.task import Task

ROWS_TO_CHOOSE = 16384  # Only a few formulas are fitted to the rows beyond these.
_NEAR_TIE = 8.0  # nats
_ROWS_FOR_NOISE = 2048
_CLIMBS, _ROWS_TO_CLIMB = 5, 1000  # On more rows, a few nats seldom change the choice.
_TIDIED_SHARE = 0.7  # Tidying seldom leaves less of a formula's size.


class Selector:
    def __init__(
        self,
        data: Observations,
        task: Task,
        compiled: CompiledTask,
        baselines: Sequence[Expression],
        saved: Sequence[Expression],
    ) -> None:
        """`baselines` are always candidates, and `saved` formulas are so just as they are."""
        self._data, self._task, fitter = data, task, CompiledFitter(compiled)
        self._baselines, self._saved = baselines, saved
        self._scorer_on = cache(lambda rows, noise: Scorer(data.first(rows), noise, task, fitter))
        noise = noise_for(task.settings.loss)
        self._adopt(Noise() if isinstance(noise, Learned) and data.has_error_bars else noise)

    @property
    def noise(self) -> Noise:
        return self._scorer.noise

    def _adopt(self, noise: Noise) -> None:
        self._scorer: Scorer = self._scorer_on(ROWS_TO_CHOOSE, noise)
        self._as_they_are = [*map(self._scorer.score, self._saved), self._ridge(self._scorer)]
        self._score, self._finish = cache(self._scorer.score), cache(self._scorer.finish)

    def _ridge(self, scorer: Scorer) -> Candidate | None:
        return scorer.ridge if self._task.settings.preset == "default" else None

    def learn_noise(self, formulas: Sequence[Expression]) -> None:
        """From a few good formulas, unless the user has said what the noise is."""

        def best_under(noise: Noise) -> tuple[float, Expression] | None:
            scorer = self._scorer_on(_ROWS_FOR_NOISE, noise)
            best = _with_rivals([self._ridge(scorer)], formulas, scorer, scorer.score, 0.0)
            return (best[0].description_length, best[0].expression) if best else None

        if isinstance(self.noise, Learned):
            noise = learn_noise(self._data.first(_ROWS_FOR_NOISE), best_under)
            if noise != self.noise:
                self._adopt(noise)

    def finished(self, formula: Expression) -> Candidate | None:
        return self._finish(refitted) if (refitted := self._scorer.refit(formula)) else None

    def best(self, formulas: Sequence[Expression], count: int) -> list[Candidate]:
        """A quick ranking, in which only so many are finished."""
        rough = _with_rivals(
            [], [*formulas, *self._baselines], self._scorer, self._score, RIVAL_NATS
        )
        finished = (self._finish(each.expression) for each in rough[:count])
        return by_score([*self._as_they_are, *finished])[:count]

    def _with(
        self, known: Iterable[Candidate | None], formulas: Iterable[Expression]
    ) -> list[Candidate]:
        return _with_rivals(known, formulas, self._scorer, self._finish, RIVAL_NATS)

    def _with_front(self, formulas: Sequence[Expression]) -> list[Candidate]:
        """With those too that could stand on the front, however far behind they are."""
        scorer, ranked = self._scorer, self._with(self._as_they_are, [*formulas, *self._baselines])
        for each in sorted(
            filter(None, map(scorer.refit, (*self._baselines, *formulas))), key=size
        ):
            error = self.noise.error(scorer.data, evaluate(each, scorer.data.inputs))
            shorter = (k for k in ranked if size(k.expression) <= _TIDIED_SHARE * size(each))
            if all(known.error > error for known in shorter):
                ranked += filter(None, [self._finish(each)])
        return by_score(ranked)

    def _with_neighbours(self, ranked: list[Candidate], favourite: Expression) -> list[Candidate]:
        """Climb on the score itself, from the best candidates and from the search's favourite."""
        settings, inputs = self._task.settings, self._scorer.data.inputs
        if not ranked or ranked[0].exact or settings.preset != "default":
            return ranked
        starts: set[Expression] = set()
        affordable = min(_ROWS_TO_CLIMB // len(inputs), int(10 * settings.effort))
        for climb in range(min(_CLIMBS, 1 + affordable)):
            first = [self.finished(favourite)] if climb == 1 else []
            best = (each.expression for each in filter(None, [*first, *ranked[:3]]))
            if start := next((each for each in best if each not in starts), None):
                starts.add(start)
                ranked = self._with(ranked, neighbours(start, inputs, self._scorer.dimensions))
        return ranked

    def choice(
        self, formulas: Sequence[Expression], finer: Sequence[Expression], in_haste: bool
    ) -> Choice:
        """`formulas` start with the search's own favourite. `finer` ones need all rows to judge."""
        ranked = self._with_front([*formulas, *finer])
        ranked = ranked if in_haste else self._with_neighbours(ranked, formulas[0])
        sample, ranked = self._scorer.data.inputs, self._keeping_saved(ranked)
        if len(sample) < len(self._data.target):
            choice = choose(ranked, self.noise, sample)
            kept = {*choice.front, *(each for each, _ in choice.alternatives)}
            ranked = self._on_all_rows([each for each in ranked if each in kept], finer)
        return choose(ranked, self.noise, sample)

    def _keeping_saved(self, ranked: list[Candidate]) -> list[Candidate]:
        """A saved formula gives way to none that is as long and fits worse, on a near tie."""
        for saved in filter(None, self._as_they_are[: len(self._saved)]):
            ranked = [
                replace(saved, description_length=each.description_length)
                if size(saved.expression) <= size(each.expression)
                and saved.error < each.error
                and 0 <= saved.description_length - each.description_length < _NEAR_TIE
                else each
                for each in ranked
            ]
        return ranked

    def _on_all_rows(self, ranked: list[Candidate], finer: Sequence[Expression]) -> list[Candidate]:
        """With their errors there, and the best one's constants. The scores stay the sample's, and
        a finer formula's lies as far from the best one's as it does on all rows."""
        data, scorer = self._data, self._scorer_on(len(self._data.target), self.noise)
        moved: list[Candidate] = []
        for each in ranked:
            formula = each.expression
            if not moved:
                formula = scorer.tidied(scorer.refit(formula) or formula) or formula
            if math.isfinite(error := self.noise.error(data, evaluate(formula, data.inputs))):
                moved.append(replace(each, expression=formula, error=error))
        if finer and moved and (best := scorer.score(moved[0].expression)):
            shift = moved[0].description_length - best.description_length
            for each in _with_rivals([best], finer, scorer, scorer.finish, 0.0):
                moved.append(replace(each, description_length=each.description_length + shift))
        return moved


def _with_rivals(
    known: Iterable[Candidate | None],
    formulas: Iterable[Expression],
    scorer: Scorer,
    score: Callable[[Expression], Candidate | None],
    margin: float,
) -> list[Candidate]:
    """Branch and bound: only a formula that could come within `margin` of the best is scored."""
    found = list(filter(None, known))
    for refitted in dict.fromkeys(filter(None, map(scorer.refit, formulas))):
        best = min((each.description_length for each in found), default=math.inf)
        if not scorer.least_nats(refitted) > best + margin:
            found += filter(None, [score(refitted)])
    return by_score(found)
