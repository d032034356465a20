"""One search, from a task to a front."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from paratope.choice.baselines import baselines
from paratope.choice.candidate import Choice
from paratope.choice.selector import ROWS_TO_CHOOSE, Selector
from paratope.compilation import on_compiling
from paratope.data.observations import Observations
from paratope.engine.compiled_task import CompiledTask, most_constants
from paratope.formula.expression import Constant, Expression, evaluate
from paratope.search.islands.archipelago import GROUP, Archipelago
from paratope.search.outcome import Outcome, Progress, Reason
from paratope.search.published import PublishedSearch
from paratope.stats.averaging import averaged
from paratope.stats.noise import Learned, Noise
from paratope.stats.noise_learning import proportional_noise
from paratope.task.settings import Preset, Settings
from paratope.task.task import Task, WarmStart

WORK = 3.4e9  # the budget at an effort of 1: about 10 s of one core
_ROWS_TO_BREED = 4096
# The shares of the budget after which the noise is learned anew. After the first, a target that
# spans so large a factor is tried under proportional noise, as that breeds other forms.
_REVIEWS, _WIDE_SPAN = (0.06, 0.12, 0.4), 8.0
_FORMULAS_FOR_NOISE = 3
_FINISHING_REVIEWS = 3  # Finishing the front takes about as long as so many reviews.


def search(
    task: Task,
    *,
    seed: int,
    n_jobs: int = 1,
    executor: Any = None,
    warm_start: WarmStart | None = None,
    report: Callable[[Progress], None] | None = None,
) -> Outcome:
    """Search, going on from `warm_start` if given. Ctrl-C ends it with the best so far.

    `executor` is anything with the `submit` of `concurrent.futures`. If it has Dask's `scatter`
    too, the rows go to each worker once.
    """
    compiled = CompiledTask.of(task)
    with ready(task.settings.preset, n_jobs, executor, report) as executor:
        start, workers = warm_start or WarmStart(), _workers(executor, n_jobs)
        return _Search(task, compiled, seed, executor, start, workers).run(report)


@contextlib.contextmanager
def ready(
    preset: Preset, n_jobs: int, executor: Any, report: Callable[[Progress], None] | None
) -> Iterator[Any]:
    """The executor for the islands, if any, with the kernels compiled wherever it runs them."""
    with contextlib.ExitStack() as stack:
        if report:
            stack.enter_context(on_compiling(lambda: report(Progress(None, 0.0))))
        compile_kernels(preset)
        if executor is not None:
            # Dask would run equal tasks only once, so each has a number of its own.
            numbers = range(GROUP + _workers(executor, n_jobs))
            for future in [executor.submit(compile_kernels, "default", n) for n in numbers]:
                future.result()
        elif n_jobs > 1:
            executor = ThreadPoolExecutor(n_jobs)
            stack.callback(executor.shutdown, cancel_futures=True)
        yield executor


def _workers(executor: Any, n_jobs: int) -> int:
    return sum(executor.nthreads().values()) if hasattr(executor, "nthreads") else n_jobs


@cache
def compile_kernels(preset: Preset = "default", seed: int = 0) -> None:
    """A moment's search of a trivial table, so that no clock runs while the kernels compile."""
    data = Observations(np.arange(8.0)[:, None], np.arange(8.0))
    task = Task(data, Settings(effort=1e-9, loss="squared", preset=preset))
    outcome = _Search(task, CompiledTask.of(task), seed, None, WarmStart()).run(None)
    if outcome.stopped_by == "interrupt":
        raise KeyboardInterrupt  # There is no best so far to keep.


class _Search:
    def __init__(
        self,
        task: Task,
        compiled: CompiledTask,
        seed: int,
        executor: Any,
        start: WarmStart,
        workers: int = 1,
    ) -> None:
        settings, self._started = task.settings, time.monotonic()
        self._task, self._compiled, self._seed, self._executor = task, compiled, seed, executor
        self._review_seconds = 0.0
        self._time_limit, self._rounds = settings.max_time, start.rounds
        # In random order, the first few rows are a fair sample.
        data = task.data.take(np.random.default_rng(seed).permutation(len(task.data.target)))
        self._data, self._sample = data, (sample := data.first(_ROWS_TO_BREED))
        self._averages: Observations | None = None
        self._evaluations_on_averages = 0
        rows = len(sample.target)
        # A few rows support only small formulas, and those are soon all tried.
        self._budget = settings.effort * WORK * min(1.0, max(rows, 8) / 40)
        is_paper = settings.preset == "paper"
        most_terms = min((settings.max_size - 1) // 4, most_constants(rows) - 1)
        standing = [*baselines(sample, 0 if is_paper else most_terms), *task.guesses]
        self._selector = Selector(data, task, compiled, standing, start.formulas)
        self._noise, self._reviews = self._selector.noise, [] if is_paper else list(_REVIEWS)
        self._favourites: list[Expression] = standing[:1]  # under each noise that was tried
        self._engine: Archipelago | PublishedSearch
        if is_paper:
            self._engine = PublishedSearch(task, seed + start.rounds)
        else:
            table = self._table(Constant(float(np.median(sample.target))))
            seeds, effort = (seed, start.rounds), settings.effort
            effort = settings.max_time * workers / 10 if settings.max_time else effort
            known = (*standing, *start.formulas)
            self._engine = Archipelago(table, compiled, seeds, known, executor, effort)

    def run(self, report: Callable[[Progress], None] | None) -> Outcome:
        due = 0.0
        finer: list[Expression] = []
        try:
            while (stopped_by := self._round()) is None and self._averages is None:
                if report and (now := time.monotonic()) >= due:
                    self._report(report, self._fraction())
                    due = now + 30 * (time.monotonic() - now)  # Islands run out of turns meanwhile.
            if stopped_by is None:
                stopped_by, finer = self._search_averages(report)
            elif stopped_by != "exact fit":
                self._learn_noise()
        except KeyboardInterrupt:
            stopped_by = "interrupt"
        formulas = [*self._engine.formulas(), *self._favourites]
        choice = self._selector.choice(formulas, finer, in_haste=stopped_by == "interrupt")
        return self._outcome(choice, stopped_by, [each.expression for each in choice.front])

    def _search_averages(
        self, report: Callable[[Progress], None] | None
    ) -> tuple[Reason, list[Expression]]:
        """Spend the rest on what only all rows together can show."""
        assert self._averages is not None
        done, settings = self._fraction(), replace(self._task.settings, loss="squared")
        settings = settings.shared((1 - done) * (0.6 if self._time_limit else 1.0))
        task = replace(self._task, data=self._averages, settings=settings)
        start = WarmStart((self._favourites[-1], *self._engine.champions(1)), self._rounds)

        def on_progress(progress: Progress) -> None:
            if report:
                self._report(report, done + (1 - done) * progress.fraction)

        inner = _Search(task, self._compiled, self._seed, self._executor, start)
        outcome = inner.run(report and on_progress)
        self._evaluations_on_averages = outcome.evaluations
        finer = [each.expression for each, _ in outcome.choice.alternatives[:2]]
        return "budget" if outcome.stopped_by == "exact fit" else outcome.stopped_by, finer

    def _outcome(self, choice: Choice, stopped_by: Reason, others: list[Expression]) -> Outcome:
        start = WarmStart(tuple(dict.fromkeys([choice.chosen.expression, *others])), self._rounds)
        seconds = time.monotonic() - self._started
        evaluations = self._engine.evaluations + self._evaluations_on_averages
        return Outcome(choice, stopped_by, evaluations, seconds, start)

    def _round(self) -> Reason | None:
        """Advance, and say why to stop, if it is time to."""
        engine, work = self._engine, self._engine.work
        engine.advance(self._work_left())
        self._rounds += 1
        # An exact fit that breaks the user's limits is none, though the paper's search halts on it.
        best = self._selector.finished(engine.champions(1)[0]) if engine.solved else None
        if best and (best.exact or not isinstance(self._noise, Learned)):
            return "exact fit"
        if self._work_left() < 1e6 or engine.work == work:
            return "time" if self._time_limit else "budget"
        if (
            self._reviews
            and self._fraction() >= self._reviews[0]
            and isinstance(engine, Archipelago)
        ):
            started = time.monotonic()
            self._review(engine)
            self._review_seconds = max(self._review_seconds, time.monotonic() - started)
        return None

    def _review(self, engine: Archipelago) -> None:
        """Learn the noise from the best formulas so far, and breed on under it."""
        is_first, fraction = self._reviews[0] == _REVIEWS[0], self._fraction()
        self._reviews = [share for share in self._reviews if share > fraction]
        noise: Noise | None = None
        if is_first and self._reviews and isinstance(self._noise, Learned):
            noise = proportional_noise(self._sample.target, _WIDE_SPAN)
        if noise is None:
            self._learn_noise()
        if not (ranked := self._selector.best(self._contenders(), 1)):
            return
        self._favourites.append(favourite := ranked[0].expression)
        engine.welcome(favourite)
        if not self._reviews and len(self._data.target) > ROWS_TO_CHOOSE and not ranked[0].exact:
            self._averages = averaged(self._data, self._selector.noise, favourite, _ROWS_TO_BREED)
        before, self._noise = self._noise, noise or replace(self._selector.noise, rows_per_draw=1.0)
        if self._noise != before or self._noise.is_reweighted:
            engine.reweigh(noise.weighed(self._sample) if noise else self._table(favourite))

    def _contenders(self) -> list[Expression]:
        return [*self._engine.champions(_FORMULAS_FOR_NOISE), *self._favourites]

    def _learn_noise(self) -> None:
        if isinstance(self._selector.noise, Learned):
            best = self._selector.best(self._contenders(), _FORMULAS_FOR_NOISE)
            tried = [*self._engine.champions(1), *self._favourites[:2]]
            if not (best and best[0].exact):  # Rounding is no noise.
                self._selector.learn_noise([*(each.expression for each in best), *tried])

    def _table(self, best: Expression) -> Observations:
        return self._noise.weighed(self._sample, evaluate(best, self._sample.inputs))

    def _work_left(self) -> float:
        """Of the budget or, at the pace so far, of the time, less some for finishing."""
        limit, work = self._time_limit, self._engine.work
        if limit is None:
            return self._budget - work
        elapsed = time.monotonic() - self._started
        finishing = min(_FINISHING_REVIEWS * self._review_seconds + 0.2, limit / 3)
        return (limit - finishing - elapsed) * work / elapsed if work else math.inf

    def _fraction(self) -> float:
        return self._engine.work / (self._engine.work + max(self._work_left(), 1.0))

    def _report(self, report: Callable[[Progress], None], fraction: float) -> None:
        for best in self._selector.best([*self._engine.champions(1), *self._favourites], 1):
            choice = Choice(best, (best,), ((best, 1.0),), self._selector.noise)
            report(Progress(self._outcome(choice, "interrupt", self._engine.formulas()), fraction))
