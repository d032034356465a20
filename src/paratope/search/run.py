"""One search, from a problem to a front."""

import contextlib
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from paratope.choice.baselines import linear_formulas
from paratope.choice.finishing import Finisher
from paratope.choice.fitting import CompiledFitter
from paratope.choice.selector import Selector
from paratope.compilation import on_compiling
from paratope.engine.evidence import Evidence
from paratope.engine.rules import columns_of, most_constants, rules_of
from paratope.search.islands.archipelago import ISLANDS, Archipelago
from paratope.search.published import PublishedSearch
from paratope.task.checks import check_guesses, check_magnitudes
from paratope.task.settings import Preset, Settings
from paratope.task.task import Outcome, Problem, Progress, Reason, WarmStart

_WORK = 3.4e9  # the budget at an effort of 1: about 10 s of one core
_LINES_TO_BREED = 20
_ROWS_TO_BREED = 4096


def search(
    problem: Problem,
    settings: Settings,
    *,
    seed: int,
    n_jobs: int = 1,
    executor: Any = None,
    memory: WarmStart | None = None,
    report: Callable[[Progress], None] | None = None,
) -> Outcome:
    """Search, going on from `memory` if given. Ctrl-C ends it with the best so far.

    `executor` is anything with the `submit` of `concurrent.futures`. If it has Dask's `scatter`
    too, the rows go to each worker once.
    """
    memory = memory or WarmStart()
    check_magnitudes(problem)
    check_guesses(problem, settings)
    with contextlib.ExitStack() as stack:
        if report:
            stack.enter_context(on_compiling(lambda: report(Progress(None, 0.0, 0, memory))))
        compile_kernels(settings.preset)
        if executor is not None:
            # Dask would run equal tasks only once, so each has a number of its own.
            for future in [executor.submit(compile_kernels, "default", n) for n in range(ISLANDS)]:
                future.result()
        elif n_jobs > 1:
            executor = ThreadPoolExecutor(min(n_jobs, ISLANDS))
            stack.callback(executor.shutdown, cancel_futures=True)
        return _Search(problem, settings, seed, executor, memory).run(report)


@cache
def compile_kernels(preset: Preset = "default", seed: int = 0) -> None:
    """A moment's search of a trivial table, so that no clock runs while the kernels compile."""
    problem = Problem(np.arange(8.0)[:, None], np.arange(8.0))
    settings = Settings(effort=1e-9, preset=preset)
    if _Search(problem, settings, seed, None, WarmStart()).run(None).stopped_by == "interrupt":
        raise KeyboardInterrupt  # There is no best so far to keep.


class _Search:
    def __init__(
        self, problem: Problem, settings: Settings, seed: int, executor: Any, memory: WarmStart
    ) -> None:
        self._started = time.monotonic()
        self._time_limit, self._rounds = settings.max_time, memory.rounds
        evidence = Evidence.of(problem, settings.loss, seed)
        sample, box = evidence.first(_ROWS_TO_BREED), columns_of(problem)
        rules, standing = rules_of(problem, settings), list(problem.guesses)
        # A few rows support only small formulas, and those are soon all tried.
        self._budget = settings.effort * _WORK * min(1.0, max(sample.rows, 8) / 64)
        self._engine: Archipelago | PublishedSearch
        if settings.preset == "paper":
            self._engine = PublishedSearch(problem, settings, seed + memory.rounds)
        else:
            most_terms = min((settings.max_size - 1) // 4, most_constants(sample.rows) - 1)
            lines = linear_formulas(sample, most_terms)
            standing += lines[::-1][:: 1 + len(lines) // 8]  # the longest, and a few others
            known = (*problem.guesses, *memory.formulas, *lines[:_LINES_TO_BREED])
            seeds, seconds = (seed, memory.rounds), settings.max_time or 10 * settings.effort
            self._engine = Archipelago(sample, rules, box, seeds, known, executor, seconds)
        finisher = Finisher(evidence, settings, CompiledFitter(rules[0], box))
        self._selector = Selector(finisher, standing, memory.formulas)

    def run(self, report: Callable[[Progress], None] | None) -> Outcome:
        due = 0.0
        try:
            while (stopped_by := self._round()) is None:
                if report and (now := time.monotonic()) >= due:
                    self._report(report)
                    due = now + 30 * (time.monotonic() - now)  # Every island waits for a report.
        except KeyboardInterrupt:
            stopped_by = "interrupt"
        front, chosen = self._selector.verdict(self._engine.formulas())
        formulas = dict.fromkeys(each.expression for each in (chosen, *front))
        return Outcome(
            front,
            front.index(chosen),
            stopped_by,
            self._engine.evaluations,
            time.monotonic() - self._started,
            WarmStart(tuple(formulas), self._rounds),
        )

    def _round(self) -> Reason | None:
        """Advance, and say why to stop, if it is time to."""
        engine, work = self._engine, self._engine.work
        engine.advance(self._work_left())
        self._rounds += 1
        # An exact fit that breaks the user's limits is none, though the paper's search halts on it.
        if engine.solved and self._selector.accepts(engine.formulas()[0]):
            return "exact fit"
        if self._work_left() < 1e6 or engine.work == work:
            return "time" if self._time_limit else "budget"
        return None

    def _work_left(self) -> float:
        """Of the budget or, at the pace so far, of the time, less some for finishing."""
        limit, work = self._time_limit, self._engine.work
        if limit is None:
            return self._budget - work
        elapsed = time.monotonic() - self._started
        return (limit - min(0.3, limit / 6) - elapsed) * work / elapsed if work else math.inf

    def _report(self, report: Callable[[Progress], None]) -> None:
        formulas, work = self._engine.formulas(), self._engine.work
        if best := self._selector.favourite(formulas[:1]):
            memory = WarmStart((best.expression, *formulas), self._rounds)
            fraction = work / (work + max(self._work_left(), 1.0))
            report(Progress(best, fraction, self._engine.evaluations, memory))
