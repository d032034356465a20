"""One search, from a problem to a front: propose, fit, make exact, score and rank, turn by turn."""

import math
import time
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from paratope.discovery.all_rows import ROWS_TO_CHOOSE, on_all_rows
from paratope.discovery.averaging import averaged
from paratope.discovery.budget import Budget
from paratope.discovery.climbing import climb, exchange_terms, grow
from paratope.discovery.first_fillings import first_filling, polynomial_fit, reopened
from paratope.discovery.front import TEXTBOOK, best_of_each_law, choose, keeping_saved
from paratope.discovery.naming import named, twins_for
from paratope.discovery.outcome import Outcome, Progress, Reason, Selection
from paratope.discovery.pool import Pool, Proposal
from paratope.discovery.proposers.base import Guesses, Proposer
from paratope.discovery.proposers.baselines import Baselines
from paratope.discovery.proposers.breeding import Breeding
from paratope.discovery.proposers.catalogue import Catalogue
from paratope.discovery.proposers.ridge import ridge_fit
from paratope.discovery.proposers.sums import Sums
from paratope.discovery.surrogates import shortest_size, with_least_worst_errors
from paratope.discovery.tables import MANY_ROWS, ROWS_TO_BREED, WorkingTable, table_for
from paratope.discovery.turns import Turn, turns
from paratope.discovery.workers import announcing_compilation, one_blas_thread, ready, workers_of
from paratope.errors import InputError
from paratope.fitting.fit import Fit
from paratope.fitting.samples import comparison_sample, relevelled
from paratope.formula.expression import UNBOUNDED, Expression, evaluate
from paratope.formula.holes import closed, holes
from paratope.formula.template import Template
from paratope.laws.catalogue import searched_laws
from paratope.likelihood.summaries import root_mean_square
from paratope.problem.problem import Problem, WarmStart
from paratope.problem.settings import Preset
from paratope.scoring.limits import Limits
from paratope.scoring.scorer import Scorer
from paratope.search.islands.compiling import (
    breeding_in_background,
    compile_evolution,
    is_first_run,
    trivial_problem,
)

# Those that a caller can do without. A search that must be over in a moment names none of them.
EXTRAS = ("laws", "further terms", "long front")
_PROPOSALS, _FINISHED = 16, 3  # at an effort of 1: taken from each table, and finished of those
_LAWS_TO_BREED = 3
_LITTLE_NOISE = 0.03  # of the target's spread: then each row is solved for the hole's value
_CONTRADICTION_NATS = 25.0
_PREVIEW_SECONDS, _REPORT_SECONDS = 3.0, 0.1

Report = Callable[[Progress], None] | None


def search(
    problem: Problem,
    *,
    seed: int,
    n_jobs: int = 1,
    executor: Any = None,
    warm_start: WarmStart | None = None,
    report: Report = None,
    extras: Collection[str] = EXTRAS,
) -> Outcome:
    """Fill the problem's holes, going on from `warm_start` if given. Ctrl-C keeps the best so far.

    `executor` is anything with the `submit` of `concurrent.futures`. If it has Dask's `scatter`
    too, the rows go to each worker once.
    """
    preset, start = problem.settings.preset, warm_start or WarmStart()
    with np.errstate(all="ignore"):
        limits, first = Limits(problem), first_filling(problem)  # Bad input goes before compiling.
        with breeding_in_background(preset), announcing_compilation(report) as announce:
            if report and is_first_run(preset) and not start.formulas:
                announce()
                _preview(problem, first, seed, report, extras)
            compile_kernels(preset)
        # The matrices are small, and further threads would only take the islands' cores.
        with ready(compile_kernels, n_jobs, executor) as executor, one_blas_thread():
            workers = workers_of(executor, n_jobs)
            return _Search(limits, first, seed, start, executor, workers, report, extras).run()


def _preview(
    problem: Problem,
    first: Expression,
    seed: int,
    report: Callable[[Progress], None],
    extras: Collection[str],
) -> None:
    """Report the best regressions and named laws, which need no compiled search. The search takes
    nothing over from here, so its result does not hang on the cache."""
    settings = replace(problem.settings, max_time=_PREVIEW_SECONDS)
    limits = Limits(replace(problem, settings=settings), is_compiled=False)
    try:
        outcome = _Search(limits, first, seed, WarmStart(), None, 1, report, extras).run()
    except InputError:  # Only a bred formula can keep to the user's limits.
        return
    report(Progress(replace(outcome, stopped_by="interrupt"), 0.0))
    if outcome.stopped_by == "interrupt":
        raise KeyboardInterrupt


@cache
def compile_kernels(preset: Preset = "default", seed: int = 0) -> None:
    """A moment's search of a trivial table, so that no clock runs while the kernels compile."""
    problem = trivial_problem(preset)
    with np.errstate(all="ignore"), breeding_in_background(preset):
        limits, first = Limits(problem), first_filling(problem)
        if is_first_run(preset):  # What this process compiles comes before any wait for the other.
            compile_evolution()
        trivial = _Search(limits, first, seed, WarmStart(), None, 1, None, ())
        if trivial.run().stopped_by == "interrupt":
            raise KeyboardInterrupt  # There is no best so far to keep.


class _Search:
    def __init__(
        self,
        limits: Limits,
        first: Expression,
        seed: int,
        start: WarmStart,
        executor: Any,
        workers: int,
        report: Report,
        extras: Collection[str],
    ) -> None:
        self._problem = problem = limits.problem
        self._seed, self._executor, self._report, self._extras = seed, executor, report, extras
        settings, likelihood = problem.settings, problem.likelihood.for_search(problem.data)
        # In random order, the first few rows are a fair sample.
        self._data = problem.data.take(
            np.random.default_rng(seed).permutation(len(problem.data.target))
        )
        self._taken = [*problem.data.names, problem.data.target_name]  # No constant has these.
        self._is_plain = problem.is_lone_hole and likelihood.is_least_squares
        sample = self._data.first(ROWS_TO_CHOOSE)
        if problem.data.categories or not self._is_plain:
            sample = comparison_sample(self._data)
        self._budget = Budget(settings, len(sample.target))
        self._effort = settings.max_time / 10 if settings.max_time else settings.effort
        self._pool = Pool(limits, sample, likelihood, self._budget.is_late)
        self._random = np.random.default_rng([seed, start.rounds])
        on_sample = partial(relevelled, categories=sample.categories_by_column)
        self._first = self._context = on_sample(first)
        found = (reopened(problem.form, each) for each in start.formulas)
        self._saved = [*map(on_sample, filter(None, found))]
        self._max_size = settings.max_size  # of what is bred
        self._polynomials: Fit | None = None
        self._finer: list[Expression] = []  # formulas that need all rows to be judged
        self._stopped_by: Reason | None = None
        self._due = 0.0  # the time of the next report

        count, effort = self._scaled(_PROPOSALS, 4, 2 * _PROPOSALS), self._effort
        effort *= workers if settings.max_time else 1
        seeds = seed, start.rounds
        self._breeding = Breeding(
            self._budget, seeds, executor, effort, count, self._saved, self._after_round
        )
        self._breeds = limits.is_compiled
        self._proposers: list[Proposer] = [Baselines(), Guesses()]
        if self._breeds:
            self._proposers.append(self._breeding)
        is_wanted = "laws" in extras and settings.preset == "default"
        laws = searched_laws(settings.laws, settings.user_functions) if is_wanted else []
        self._catalogue = Catalogue(laws, self._effort)
        self._twins = twins_for(problem.data, laws)
        self._of_laws: list[Proposer] = [
            self._catalogue,
            Sums(self._catalogue, self._pool.best_draft, self._budget.is_late),
        ]

    def _scaled(self, usual: int, least: int, most: int) -> int:
        return int(np.clip(round(usual * math.sqrt(self._effort)), least, most))

    def run(self) -> Outcome:
        pool, budget = self._pool, self._budget
        pool.consider([Proposal(self._first, Baselines.name)], 1)
        for each in self._saved:
            pool.keep(partial(_as_saved, each))
        try:
            self._search()
        except KeyboardInterrupt:
            self._stopped_by, budget.is_cut_short = "interrupt", True
        stopped_by = self._stopped_by or ("time" if budget.seconds else "budget")
        try:
            bred = self._bred()
        finally:
            self._breeding.release()
        finer = (Proposal(each, Breeding.name) for each in self._finer)
        pool.complete_front([*bred, *finer], self._effort, "long front" in self._extras)
        if stopped_by != "interrupt" and self._problem.settings.preset == "default":
            if stopped_by != "exact fit":
                for law in pool.best_laws(TEXTBOOK):
                    pool.finish(Proposal(law.expression, law.proposer), grows=True)
            climb(pool, bred[:1], self._problem.settings.effort)
            if self._is_plain:
                self._grow(pool.best)
        self._warn_of_contradiction()
        choice = self._choice()
        if choice.chosen.is_exact and not self._is_plain and stopped_by != "interrupt":
            stopped_by = "exact fit"
        return self._outcome(choice, stopped_by, [fit.expression for fit in choice.front])

    def _search(self) -> None:
        problem, pool = self._problem, self._pool
        if self._saved:
            pool.consider([Proposal(each, "saved") for each in self._saved], 1)
        if self._is_plain and problem.settings.preset == "default":
            pool.keep(ridge_fit)
        if not problem.is_lone_hole:
            self._polynomials = polynomial_fit(self._first, pool)
        for turn in turns(problem, pool, self._budget, self._effort):
            self._take(turn)
            if not self._breeds:
                self._tell(pool.best, 0.0)
            best = pool.best
            if not turn.is_own_table and best and best.is_exact and not best.score.violations:
                self._stopped_by = "exact fit"
            if self._stopped_by or (turn.until and self._budget.is_late()):
                return
            if turn.is_own_table and turn.visit == 2 and self._breeds and self._search_averages():
                return

    def _take(self, turn: Turn) -> None:
        """Let every proposer speak on one table, and judge what they say."""
        pool, proposals = self._pool, list[Proposal]()
        if (table := self._table_for(turn)) is None:
            return
        for proposer in self._proposers + ([] if table.is_early_for_laws else self._of_laws):
            proposals += (Proposal(each, proposer.name) for each in proposer.propose(table))
            if self._stopped_by == "exact fit":  # It may be a law, and have a name.
                laws = self._catalogue.propose(table)
                pool.consider((Proposal(each, Catalogue.name) for each in laws), 0)
            if self._stopped_by:
                return
            if turn.is_own_table and len(table.problem.data.target) > MANY_ROWS:
                pool.consider(proposals, 0)  # The next proposer may see what it has to beat.
        started = time.monotonic()
        count = _FINISHED if turn.is_own_table else self._scaled(_FINISHED, 1, 6)
        # Finishing is slow, and among many rows it seldom changes which formula leads.
        found = pool.consider(proposals, count if turn.until and not table.is_large else 1)
        self._context = found.expression if found else self._context
        if turn.is_own_table and turn.visit > 1 and "further terms" in self._extras:
            exchange_terms(pool)
        is_probe = self._is_plain and not turn.until
        self._breeding.remember(fit.expression for fit in pool.best_laws(_LAWS_TO_BREED))
        if not (turn.is_own_table or is_probe):
            self._grow(found, turn.hole)
        if pool.likelihood.has_tolerance and turn.is_own_table and 0 < turn.until < 1:
            pool.complete_front(self._bred(), self._effort, True)
            self._max_size = min(self._max_size, shortest_size(pool.ranked(), pool.scorer))
        if turn.learns:
            others = [*proposals[:1], Proposal(self._first, Baselines.name)]
            pool.learn_likelihood(others, 1 if table.is_large else _FINISHED)
        if turn.until:
            self._budget.review_seconds = max(
                self._budget.review_seconds, time.monotonic() - started
            )

    def _bred(self) -> list[Proposal]:
        return [Proposal(each, Breeding.name) for each in self._breeding.everything()]

    def _grow(self, fit: Fit | None, hole: str | None = None) -> None:
        if "further terms" in self._extras:
            grow(self._pool, fit, hole or next(iter(holes(self._first))))

    def _table_for(self, turn: Turn) -> WorkingTable | None:
        pool, polynomials = self._pool, self._polynomials
        data, likelihood, context = pool.scorer.data, pool.likelihood, self._context
        if polynomials and len(holes(context)) > 1 and not turn.visit:
            # Until each hole has had a turn, the others keep their polynomials.
            context = polynomials.expression if context is self._first else context
        elif best := pool.leader if turn.is_own_table else pool.best:
            context = best.expression

        def rmse(expression: Expression) -> float:
            return root_mean_square(
                data.target - likelihood.expected(evaluate(expression, data.inputs))
            )

        guide = context
        if polynomials and rmse(polynomials.expression) < 0.7 * rmse(context):
            guide = polynomials.expression
        unexplained = rmse(guide) / (data.target.std() or 1.0)
        # Polynomials that have stuck at an edge of the known part are no guide.
        is_early = turn.is_trial if polynomials and unexplained < 1 else turn.visit == 0
        is_clean = unexplained < _LITTLE_NOISE and not likelihood.has_known_size
        solves = is_clean or (is_early and not likelihood.is_log_odds)
        if turn.is_trial:
            likelihood = likelihood.alternative(data) or likelihood
        return table_for(
            turn, pool.scorer, likelihood, context, guide, solves, self._random, self._max_size
        )

    def _after_round(self, table: WorkingTable) -> bool:
        """Whether the islands should go on. It tells of their progress too."""
        islands = self._breeding.islands
        assert islands is not None
        if islands.solved:
            if not table.turn.is_own_table:
                return False
            # An exact fit that breaks the user's limits is none, though the paper halts on it.
            fit = self._pool.finish(Proposal(table.filled(islands.champions(1)[0]), Breeding.name))
            if (
                fit
                and not fit.score.violations
                and (fit.is_exact or not self._pool.likelihood.is_learned)
            ):
                self._stopped_by = "exact fit"
                return False
        if self._report and (now := time.monotonic()) >= self._due:
            champions = islands.champions(1) if table.turn.is_own_table else []
            best = self._pool.preview(Proposal(table.filled(e), Breeding.name) for e in champions)
            # Islands run out of turns meanwhile.
            self._due = now + max(30 * (time.monotonic() - now), _REPORT_SECONDS)
            self._tell(best, self._budget.fraction)
        return True

    def _tell(self, best: Fit | None, fraction: float) -> None:
        if self._report and best and not best.score.violations:
            best = self._printable(best)
            choice = Selection(best, (best,), ((best, 1.0),), self._pool.likelihood)
            outcome = self._outcome(choice, "interrupt", self._breeding.everything())
            self._report(Progress(outcome, fraction))

    def _search_averages(self) -> bool:
        """On a long table, spend the rest on what only all rows together can show, if anything."""
        pool, budget, problem, best = self._pool, self._budget, self._problem, self._pool.leader
        if len(self._data.target) <= ROWS_TO_CHOOSE or self._data.categories:
            return False
        if best is None or best.is_exact:
            return False
        if (
            averages := averaged(self._data, pool.likelihood, best.expression, ROWS_TO_BREED)
        ) is None:
            return False
        done, settings = budget.fraction, problem.settings.by_least_squares()
        settings = settings.shared((1 - done) * (0.6 if budget.seconds else 1.0))
        inner = replace(problem, data=averages, settings=settings, parts=())
        known = [best.expression, *self._breeding.everything()[:1]]
        start = WarmStart(tuple(map(closed, known)), self._breeding.rounds)

        def report(progress: Progress) -> None:
            self._tell(pool.best, done + (1 - done) * progress.fraction)

        options = self._seed, start, self._executor, 1, self._report and report, ()
        outcome = _Search(Limits(inner), self._first, *options).run()
        budget.evaluations += outcome.evaluations
        found = (reopened(problem.form, fit.expression) for fit, _ in outcome.choice.alternatives)
        self._finer = [*filter(None, found)][:2]
        self._stopped_by = "interrupt" if outcome.stopped_by == "interrupt" else None
        return True

    def _closed(self, expression: Expression) -> Expression:
        """Over all levels. Its constants have names if it has a known part, or levels."""
        template = Template(relevelled(expression, self._data.categories_by_column))
        if template.is_anonymous:
            return closed(expression)
        return template.named(self._taken).expression

    def _printable(self, fit: Fit) -> Fit:
        template = Template(relevelled(fit.expression, self._data.categories_by_column))
        typed = (each for each in self._problem.components if not holes(each.expression))
        components = (*typed, *template.named_components(self._taken))
        return replace(fit, template=Template(self._closed(fit.expression)), components=components)

    def _choice(self) -> Selection:
        pool, sample = self._pool, self._pool.scorer.data
        ranked = [fit for fit in pool.ranked() if not fit.score.violations]
        laws = best_of_each_law(ranked)[:TEXTBOOK]
        ranked = [named(f, pool, self._twins) if f in (*ranked[:1], *laws) else f for f in ranked]
        ranked = keeping_saved(
            ranked, filter(None, (_as_saved(e, pool.scorer) for e in self._saved))
        )
        if ranked and len(sample.target) < len(self._data.target):
            first = choose(ranked, pool.likelihood, sample)
            kept = {*first.front, *first.textbook, *(fit for fit, _ in first.alternatives)}
            ranked = on_all_rows(
                [f for f in ranked if f in kept], self._finer, pool.scorer, self._data
            )
        if not ranked:
            raise _failure(has_shapes=bool(self._problem.shapes and pool.best))
        if pool.likelihood.has_tolerance:
            ranked = with_least_worst_errors(ranked, pool.scorer, self._data)
        printable = map(self._printable, ranked)
        return choose(printable, pool.likelihood, self._data.first(ROWS_TO_CHOOSE))

    def _outcome(self, choice: Selection, stopped_by: Reason, others: list[Expression]) -> Outcome:
        formulas = dict.fromkeys([choice.chosen.expression, *map(self._closed, others)])
        start = WarmStart(tuple(formulas), self._breeding.rounds)
        return Outcome(choice, stopped_by, self._budget.evaluations, self._budget.elapsed, start)

    def _warn_of_contradiction(self) -> None:
        best, free, shapes = self._pool.best, self._pool.leader, self._problem.shapes
        if not (shapes and best and free and free.score.violations and not best.score.violations):
            return
        if not shapes.directions and shapes.limits == UNBOUNDED:
            return
        loss = best.score.total - free.score.unconstrained
        if loss > _CONTRADICTION_NATS and best.error > 1.5 * free.error:
            name = self._pool.likelihood.error_name
            message = (
                f"No formula that keeps to the shapes fits the rows well: the best has the {name} "
                f"{best.error:.3g}, and one that does not keep to them has {free.error:.3g}."
            )
            warnings.warn(message, UserWarning, stacklevel=2)


def _as_saved(expression: Expression, scorer: Scorer) -> Fit | None:
    fit = scorer.as_it_stands(expression)
    return fit and replace(fit, proposer="saved")


def _failure(has_shapes: bool) -> InputError:
    if has_shapes:
        return InputError(
            "No formula was found that can be proved to keep to the shapes and the limits. "
            "Narrow the domain, or loosen the template or the shapes."
        )
    return InputError(
        "No formula was found that has a value in every row and keeps to the limits. Allow a "
        "larger size or more operators, or require fewer variables."
    )
