"""One guided search: the plain search proposes fillings, and a joint fit judges them."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from paratope.choice.candidate import Candidate, Choice
from paratope.choice.front import choose
from paratope.errors import InputError
from paratope.formula import expression as tree
from paratope.formula.expression import Expression
from paratope.formula.holes import closed, sites
from paratope.formula.levels import labels_in, level_constants
from paratope.guided.fillings import is_bred, renamed
from paratope.guided.joint_fit import FINE
from paratope.guided.pool import Pool
from paratope.guided.proposals import Proposer
from paratope.guided.refining import Refiner
from paratope.guided.samples import comparison_sample, extended, with_every_level
from paratope.guided.scoring import GuidedScorer, GuidedTask, Scored
from paratope.guided.stand_ins import with_stand_ins
from paratope.guided.turns import Turn, links_of, planned_turns
from paratope.guided.varying import all_varying
from paratope.search.outcome import Outcome, Progress, Reason
from paratope.search.run import WORK, ready
from paratope.stats.deviance import Deviance, Logistic
from paratope.stats.noise import Learned, Noise
from paratope.stats.noise_learning import proportional_noise
from paratope.stats.summaries import root_mean_square
from paratope.task.task import WarmStart

# At an effort of 1: the formulas taken from each table, and how many of those are refined.
_PROPOSALS, _REFINEMENTS = 16, 3
_BREEDING_SHARE = 0.75  # of the work or the time; the rest goes to judging
_ROWS_TO_CHOOSE = 30_000  # Only the chosen formula is fitted to the rows beyond these.
_LITTLE_NOISE = 0.03  # of the target's spread: then each row is solved for the hole's value
_WIDE_SPAN = 8.0
_CONTRADICTION_NATS = 25.0


def guided_search(
    job: GuidedTask,
    noise: Noise,
    starts: Sequence[Expression],
    *,
    seed: int,
    rounds: int = 0,
    n_jobs: int = 1,
    executor: Any = None,
    report: Callable[[Progress], None] | None = None,
) -> Outcome:
    """`starts` are fillings of the job's form. The first has a constant in each hole."""
    with ready("default", n_jobs, executor, report) as executor, np.errstate(all="ignore"):
        return _GuidedSearch(job, noise, seed, rounds, executor, report).run(starts)


class _GuidedSearch:
    def __init__(
        self,
        job: GuidedTask,
        noise: Noise,
        seed: int,
        rounds: int,
        executor: Any,
        report: Callable[[Progress], None] | None,
    ) -> None:
        self._job, self._report, self._rounds = job, report, rounds
        self._started, self._due, settings = time.monotonic(), 0.0, job.task.settings
        self._limit = settings.max_time and settings.max_time - min(1.0, settings.max_time / 4)
        data = job.task.data
        self._data = data.take(np.random.default_rng(seed).permutation(len(data.target)))
        self._sample = comparison_sample(self._data)
        if isinstance(noise, Logistic):
            noise = replace(noise, smoothing=0.5 / (float(np.sum(data.scales**2)) + 1))
        self._pool = Pool(GuidedScorer(job, self._sample, noise), self._is_late)
        self._proposer = Proposer(job, seed + 7919 * rounds, executor)
        self._effort = settings.max_time / 10 if settings.max_time else settings.effort
        self._stand_in: Scored | None = None
        self._spent = 0.0  # the share of the work

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _is_late(self) -> bool:
        return self._limit is not None and self._elapsed() > self._limit

    def _scaled(self, usual: int, least: int, most: int) -> int:
        return int(np.clip(round(usual * math.sqrt(self._effort)), least, most))

    def run(self, starts: Sequence[Expression]) -> Outcome:
        stopped_by: Reason = "time" if self._limit else "budget"
        self._pool.consider(starts[:1], 0)
        try:
            self._search(starts)
        except KeyboardInterrupt:
            stopped_by, self._limit = "interrupt", 0.0
        finally:
            self._proposer.release()
        if (best := self._pool.best) and best.fit.is_exact and not best.faults:
            stopped_by = "exact fit"
        self._warn_of_contradiction()
        return self._outcome(self._choice(), stopped_by)

    def _search(self, starts: Sequence[Expression]) -> None:
        pool, holes = self._pool, list(sites(starts[0]))
        pool.consider(self._with_variants(starts), self._scaled(_REFINEMENTS, 1, 6))
        self._fit_stand_ins(starts[0])
        # Until each hole has had a turn, the others keep their stand-ins.
        is_fresh = self._stand_in and len(holes) > 1
        context = self._stand_in.expression if self._stand_in and is_fresh else starts[0]
        if not is_fresh:
            self._try_baselines(holes[0], context)
            pool.grow(pool.best, holes[0])
        plan = planned_turns(pool.scorer, holes, self._effort)
        for done, turn in enumerate(plan):
            if self._is_over():
                break
            if pool.best and not (is_fresh and done < len(holes)):
                context = pool.best.expression
            found = self._take(turn, context)
            context = found.expression if found else context
            self._rounds += 1
            if done + 1 >= len(holes):
                pool.grow(found, turn.hole)
                if done % 2 or done + 1 == len(plan):
                    pool.learn_noise()
        for hole in holes:
            pool.climb(hole)

    def _is_over(self) -> bool:
        best = self._pool.best
        is_solved = best is not None and best.fit.is_exact and not best.faults
        return is_solved or self._is_late()

    def _with_variants(self, starts: Sequence[Expression]) -> Iterator[Expression]:
        """A guess may hold for each level, with other constants."""
        for start in starts:
            yield start
            own = [*filter(is_bred, labels_in(start))]
            if start is not starts[0] and not level_constants(start) and not self._job.has_template:
                for column in list(self._sample.categories_by_column)[:3]:
                    yield all_varying(start, column, own, self._pool.scorer.fitter)

    def _fit_stand_ins(self, start: Expression) -> None:
        if self._job.has_template:
            scorer = GuidedScorer(
                replace(self._job, shapes=None), self._sample, self._pool.scorer.noise
            )
            if found := scorer(with_stand_ins(start, self._sample), FINE):
                self._stand_in = Refiner(scorer, self._is_late).refined(found)

    def _try_baselines(self, hole: str, start: Expression) -> None:
        """Twice where the table follows the fit, as in Fisher scoring."""
        for visit in range(1 + isinstance(self._pool.scorer.noise, Deviance)):
            for link in links_of(self._pool.scorer):
                best = self._pool.best
                turn = Turn(hole, link, visit=2 * visit, share=0.0)
                self._take(turn, best.expression if best else start)
            if isinstance(self._pool.scorer.noise, Deviance):
                self._pool.learn_noise()

    def _take(self, turn: Turn, context: Expression) -> Scored | None:
        scorer, sample, guide = self._pool.scorer, self._sample, context
        noise, misses = scorer.noise, self._misses(context)
        if self._stand_in and (own := self._misses(self._stand_in.expression)) < 0.7 * misses:
            guide, misses = self._stand_in.expression, own
        is_clean = misses < _LITTLE_NOISE * sample.target.std() and not noise.has_known_size
        # A stand-in that has stuck at an edge of the known part is no guide.
        is_guided = self._stand_in and misses < sample.target.std()
        is_early = turn.is_trial if is_guided else turn.visit == 0
        solves = is_clean or (is_early and not isinstance(noise, Logistic))
        if isinstance(noise, Learned) and turn.is_trial:  # Proportional noise breeds other forms.
            noise = proportional_noise(sample.target, _WIDE_SPAN) or noise
        work = _BREEDING_SHARE * self._effort * WORK * turn.share
        work, spent = math.inf if work and self._limit else work, self._spent
        self._spent += turn.share
        began = self._elapsed()

        def goes_on(share: float) -> bool:
            if self._limit:
                allowed = _BREEDING_SHARE * (self._limit - began) * turn.share / (1 - spent)
                share = (self._elapsed() - began) / max(allowed, 1e-9)
            self._tell(spent + turn.share * min(share, 1.0))
            return share < 1

        count = self._scaled(_PROPOSALS, 4, 2 * _PROPOSALS)
        proposals = self._proposer.proposals(
            turn, scorer, guide, context, noise, solves, work, count, goes_on
        )
        return self._pool.consider(proposals, self._scaled(_REFINEMENTS, 1, 6) if work else 1)

    def _misses(self, expression: Expression) -> float:
        predicted = self._pool.scorer.noise.expected(tree.evaluate(expression, self._sample.inputs))
        return root_mean_square(self._sample.target - predicted)

    def _tell(self, fraction: float) -> None:
        best = self._pool.best
        if self._report and best and not best.faults and (now := time.monotonic()) >= self._due:
            short = self._pool.refiner.finished(best.expression)
            candidate = self._candidate(short if short and not short.faults else best)
            choice = Choice(candidate, (candidate,), ((candidate, 1.0),), self._pool.scorer.noise)
            self._report(Progress(self._outcome(choice, "interrupt"), fraction))
            self._due = now + 30 * (time.monotonic() - now)

    def _candidate(self, scored: Scored) -> Candidate:
        taken = {*self._data.names, *self._job.form.constants}
        labels = (label for number in count(1) if (label := f"c{number}") not in taken)
        return scored.candidate(
            renamed(closed(self._pool.refiner.plain(scored.expression)), labels)
        )

    def _outcome(self, choice: Choice, stopped_by: Reason) -> Outcome:
        formulas = dict.fromkeys(each.expression for each in (choice.chosen, *choice.front))
        start = WarmStart(tuple(formulas), self._rounds)
        return Outcome(choice, stopped_by, self._proposer.evaluations, self._elapsed(), start)

    def _choice(self) -> Choice:
        pool, noise = self._pool, self._pool.scorer.noise
        data = with_every_level(self._data, _ROWS_TO_CHOOSE)
        finalists = [pool.refiner.refined(each, grows=False) for each in pool.finalists()]
        finalists.sort(key=lambda each: each.length)
        refiner, finished = Refiner(GuidedScorer(self._job, data, noise), self._is_late), []
        for each in finalists:
            scored = refiner.finished(extended(each.expression, self._sample, data, noise))
            finished += [scored] if scored and not scored.faults else []
            if finished and self._limit is not None and self._elapsed() > self._limit + 1:
                break
        if not finished:
            raise self._failure()
        candidates = [*map(self._candidate, finished)]
        if len(data.target) < len(self._data.target):
            at = int(np.argmin([each.length for each in finished]))
            refiner = Refiner(GuidedScorer(self._job, self._data, noise), self._is_late)
            if (whole := refiner.finished(finished[at].expression)) and not whole.faults:
                candidates[at] = replace(
                    candidates[at], expression=self._candidate(whole).expression
                )
        # Alternatives are told apart within one level.
        inputs, columns = self._sample.inputs.copy(), list(data.categories_by_column)
        inputs[:, columns] = inputs[0, columns]
        plain = Noise() if isinstance(noise, Deviance) else noise
        return replace(choose(candidates, plain, inputs), noise=noise)

    def _failure(self) -> InputError:
        if self._job.shapes and self._pool.best:
            return InputError(
                "No formula was found that can be proved to keep to the shapes and the limits. "
                "Narrow the domain, or loosen the template or the shapes."
            )
        return InputError(
            "No formula was found that has a value in every row and keeps to the limits. Allow a "
            "larger size or more operators, or require fewer variables."
        )

    def _warn_of_contradiction(self) -> None:
        ranked, shapes = self._pool.ranked(), self._job.shapes
        free = min(ranked, key=lambda each: each.nats, default=None)
        if not (shapes and free and free.faults and not ranked[0].faults):
            return
        if not shapes.directions and shapes.limits == tree.UNBOUNDED:
            return
        if ranked[0].nats - free.nats > _CONTRADICTION_NATS and ranked[0].error > 1.5 * free.error:
            name = self._pool.scorer.noise.error_name
            message = (
                f"No formula that keeps to the shapes fits the rows well: the best has the {name} "
                f"{ranked[0].error:.3g}, and one that does not keep to them has {free.error:.3g}."
            )
            warnings.warn(message, UserWarning, stacklevel=2)
