"""Weighing what a search has bred against the formulas that need no search."""

from collections.abc import Sequence

from paratope.choice.candidate import Candidate, Choice
from paratope.choice.fitting import CompiledFitter
from paratope.choice.front import choose
from paratope.choice.scoring import Scorer
from paratope.data.observations import Observations
from paratope.engine.compiled_task import CompiledTask
from paratope.formula.expression import Expression
from paratope.stats.noise import Learned, Noise, noise_for
from paratope.stats.noise_learning import learn_noise
from paratope.task.task import Task

_ROWS_TO_CHOOSE = 16384  # Only the chosen formula is fitted to the rows beyond these.
_ROWS_FOR_NOISE = 4096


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
        self._data, self._task, self._fitter = data, task, CompiledFitter(compiled)
        self._baselines, self._saved = baselines, saved
        noise = noise_for(task.settings.loss)
        self._adopt(Noise() if isinstance(noise, Learned) and data.has_error_bars else noise)

    @property
    def noise(self) -> Noise:
        return self._scorer.noise

    def _adopt(self, noise: Noise) -> None:
        self._scorer = self._scorer_on(_ROWS_TO_CHOOSE, noise)
        self._scored_as_saved = [self._scorer.score(formula) for formula in self._saved]
        self._finished: dict[Expression, Candidate | None] = {}

    def _scorer_on(self, rows: int, noise: Noise) -> Scorer:
        return Scorer(self._data.first(rows), noise, self._task, self._fitter)

    def learn_noise(self, formulas: Sequence[Expression]) -> None:
        """From a few good formulas, unless the user has said what the noise is."""

        def best_under(noise: Noise) -> tuple[float, Expression] | None:
            scorer = self._scorer_on(_ROWS_FOR_NOISE, noise)
            refitted = filter(None, map(scorer.refit, dict.fromkeys(formulas)))
            scored = filter(None, map(scorer.score, refitted))
            best = min(scored, key=lambda each: each.description_length, default=None)
            return (best.description_length, best.expression) if best else None

        if isinstance(self.noise, Learned):
            noise = learn_noise(self._data.first(_ROWS_FOR_NOISE), best_under)
            if noise != self.noise:
                self._adopt(noise)

    def finished(self, formula: Expression) -> Candidate | None:
        if formula not in self._finished:
            self._finished[formula] = self._scorer.finish(formula)
        return self._finished[formula]

    def ranked(self, formulas: Sequence[Expression]) -> list[Candidate]:
        """The best first. Those that were candidates the last time are not finished again."""
        self._finished = {each: self.finished(each) for each in (*self._baselines, *formulas)}
        candidates = filter(None, [*self._scored_as_saved, *self._finished.values()])
        return sorted(candidates, key=lambda each: each.description_length)

    def choice(self, formulas: Sequence[Expression]) -> Choice:
        choice = choose(self.ranked(formulas), self.noise, self._data.inputs)
        if (rows := len(self._data.target)) <= _ROWS_TO_CHOOSE:
            return choice
        whole = self._scorer_on(rows, self.noise)
        others = (each.expression for each in choice.front if each is not choice.chosen)
        candidates = [whole.finish(choice.chosen.expression), *map(whole.score, others)]
        return choose(candidates, self.noise, self._data.inputs)
