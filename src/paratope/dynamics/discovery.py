"""One fit, from a problem to a system: sample the rows, search, finish."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from paratope.dynamics.columns import Columns
from paratope.dynamics.noise import outliers
from paratope.dynamics.plant import Plant
from paratope.dynamics.pool import SystemPool
from paratope.dynamics.printing import formulas_of, written
from paratope.dynamics.prior import TermPrior
from paratope.dynamics.problem import DynamicsProblem, Request, problem_of
from paratope.dynamics.results import Ending, plant_system, searched_system
from paratope.dynamics.sampling import excerpt, refined, stride_of, thinned
from paratope.dynamics.search import SystemSearch
from paratope.dynamics.shooting import LOOSE, Shooting
from paratope.dynamics.smoothed import Smoothed
from paratope.dynamics.starts import seed_pool
from paratope.dynamics.system import System
from paratope.dynamics.validation import validation_errors
from paratope.errors import InputError
from paratope.model.searching import CHECKPOINT_SECONDS, keeper
from paratope.problem.settings import Settings
from paratope.saving.dynamics import SYSTEM_FILE
from paratope.saving.files import FilePath

_MOST_RUNS, _MOST_VARYING_RUNS = 40, 8  # that a search sees, and if each has its own constants
_TYPED_STEPS_PER_ROW = 50.0
# A freer kind of system is tried where the best leaves this share of the variance, and several
# times the noise. It is taken if it leaves this many times less.
_FOR_SECOND_ORDER, _FOR_SEVERAL_OF_SECOND_ORDER = (1e-3, 2.0), (0.1, 5.0)
_FOR_EACH_RUN = 3e-4, 8.0
_FOR_FIRST_ORDER_AFTER_ALL = 0.8
_BEYOND_NOISE = 4.0
_LEAST_FOR_A_PLANT = 40  # points of each state
_HOPELESS = 2.0  # times what a plant leaves of the variance: breeding will not make up for more
_WELL_EXPLAINED = 0.08  # A freer system that leaves more may as well be tracing a random walk.
_MOST_FOR_SECOND_ORDER, _LEAST_FOR_SECOND_ORDER = 3, 16  # states, and points of each


class _OutOfTimeError(Exception):
    pass


@dataclass
class Attempt:
    """A problem, and the search on its sample."""

    problem: DynamicsProblem
    stride: int
    is_sampled: bool
    search: SystemSearch

    def lines(self) -> list[str]:
        """The leader's equations."""
        names = self.problem.series.names
        return written(formulas_of(self.search.leader.expression, names, 4), names)


class Discovery:
    def __init__(
        self,
        table: Columns,
        request: Request,
        settings: Settings,
        seed: int,
        report: Callable[[str, Attempt | None], None] = lambda *_: None,
        checkpoint: FilePath | None = None,
    ) -> None:
        """`report` is told the stage, and the best attempt so far. Bad input is refused here."""
        self._table, self._request, self._settings, self._seed = table, request, settings, seed
        self.problem = problem_of(table, request, settings)
        self._report, self._stage, self._deadline = report, "Smoothing", math.inf
        self._best: Attempt | None = None
        self._plant: Plant | None = None
        self._keep, self._due = keeper(checkpoint, SYSTEM_FILE.kind), time.monotonic()

    def run(self) -> System:
        """Ctrl-C ends the search with the best system so far."""
        stopped_by = "convergence"
        try:
            self._search()
        except (KeyboardInterrupt, _OutOfTimeError) as error:
            if self._best is None:
                raise
            stopped_by = "interrupt" if isinstance(error, KeyboardInterrupt) else "time"
        assert self._best
        self._report("Finishing", best := self._best)
        best.search.conclude()
        system = self._system(stopped_by)
        if self._keep:
            self._keep(system)
        for message in system.doubts:
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return system

    def _system(self, stopped_by: str) -> System:
        system = self._best_system(stopped_by)
        return replace(system, record=replace(system.record, excluded=self._table.excluded))

    def _best_system(self, stopped_by: str) -> System:
        """One that was interrupted, or is a checkpoint, is not carried over to all rows."""
        assert self._best
        best, plant, is_whole = self._best, self._plant, stopped_by in ("convergence", "time")
        search, ending = best.search, Ending(stopped_by, {})
        if plant:
            errors = validation_errors(search.pool.shooting, search.leader)
            ending = Ending(stopped_by, plant.beside_linear(errors))
            if plant.beats(search.leader, errors):
                rows = (
                    (best.problem.series, best.stride) if is_whole else (search.smoothed.series, 1)
                )
                own = Ending(stopped_by, plant.beside_linear(plant.errors))
                if system := plant_system(best.problem, plant, *rows, own):
                    return system
        stride = best.stride if is_whole and best.is_sampled else None
        return searched_system(best.problem, search, stride, ending)

    def _identify(self, attempt: Attempt) -> None:
        """Where inputs drive the states, and nothing is said of the equations."""
        request, smoothed = self._request, attempt.search.smoothed
        if request.equations or request.order or request.per_run or request.initial:
            return
        series, likelihoods = smoothed.series, attempt.problem.likelihoods
        is_driven = any(np.ptp(series.inputs[run], axis=0).any() for run in series.runs)
        if is_driven and series.counts.min() >= _LEAST_FOR_A_PLANT:
            self._stage = "Fitting transfer functions"
            self._plant = Plant.of(smoothed, likelihoods, self._settings, self._seed, self._tick)

    def _search(self) -> None:
        self._best = first = self._attempt(self.problem)
        if self._settings.max_time and self.problem.skeleton.sites:
            from paratope.discovery.loop import compile_kernels

            compile_kernels()
            self._deadline = time.monotonic() + self._settings.max_time
        self._stage = "Fitting sums of terms" if self.problem.skeleton.sites else "Fitting"
        first.search.begin()
        request, may_vary = self._request, len(self.problem.series.names.runs) > 1
        may_vary &= request.per_run is None and request.equations is None
        rule = self._rule_for_second_order(first)
        is_second = rule and self._try("Trying second order", replace(request, order=2), *rule)
        if not self._best.search.leader.is_exact:
            self._identify(first)
        self._breed()
        if not may_vary:
            return
        stage, request = "Trying constants for each run", replace(request, per_run=True)
        shared, states = self._best, range(len(first.problem.initial))
        if not is_second:
            self._try(stage, request, *_FOR_EACH_RUN)
        elif all(map(first.search.smoothed.goes_one_way, states)):
            # The start of a velocity can stand in for a constant that differs between the runs.
            self._try(stage, request, None, _FOR_FIRST_ORDER_AFTER_ALL)
        if rule:
            bar = _FOR_EACH_RUN if self._best is shared else (None, rule[1])
            self._try(stage, replace(request, order=2), *bar)
        if self._best is not shared:
            self._breed()

    def _breed(self) -> None:
        assert self._best
        if (
            self._plant
            and _HOPELESS * self._plant.unexplained < self._best.search.left_unexplained()
        ):
            return
        self._stage = "Breeding formulas"
        self._tick()
        self._best.search.breed(self._seed)

    def _try(self, stage: str, request: Request, share: float | None, gain: float) -> bool:
        """Another kind of system, if the best so far leaves more than the `share` unexplained.

        Returns whether it was taken.
        """
        assert self._best
        left, noise = self._best.search.left_unexplained(), self._best.search.smoothed.noise_share
        if share and left < max(share, min(_BEYOND_NOISE * noise, 0.5)):
            return False
        self._stage = stage
        try:
            freer = self._attempt(problem_of(self._table, request, self._settings))
        except InputError:  # There are too few points for it, or a velocity's name is taken.
            return False
        freer.search.begin()
        after = freer.search.left_unexplained()
        if is_taken := gain * after < left and after < _WELL_EXPLAINED + 1.5 * noise:
            self._best = freer
        return is_taken

    def _tick(self) -> float:
        """The seconds left."""
        self._report(self._stage, self._best)
        if self._keep and self._best and (now := time.monotonic()) >= self._due:
            self._keep(self._system("checkpoint"))
            self._due = now + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - now))
        if (left := self._deadline - time.monotonic()) < 0:
            raise _OutOfTimeError
        return left

    def _rule_for_second_order(self, attempt: Attempt) -> tuple[float, float] | None:
        series, request = attempt.search.smoothed.series, self._request
        states, least = len(series.counts), _LEAST_FOR_SECOND_ORDER + 3 * len(series.names.runs)
        if request.order is not None or request.equations is not None:
            return None
        if states > _MOST_FOR_SECOND_ORDER or series.counts.min() < least:
            return None
        return _FOR_SECOND_ORDER if states == 1 else _FOR_SEVERAL_OF_SECOND_ORDER

    def _attempt(self, problem: DynamicsProblem) -> Attempt:
        series, skeleton = problem.series, problem.skeleton
        if (is_outlier := outliers(series)).any():
            series = replace(series, values=np.where(is_outlier, np.nan, series.values))
            if problem.settings.loss == "auto":  # Any other decides for itself, in the last fit.
                problem = replace(problem, series=series, outliers=int(is_outlier.sum()))
        is_hidden = (series.counts == 0).sum() > len(skeleton.positions)
        runs = _MOST_VARYING_RUNS if skeleton.varies_by_run and skeleton.sites else _MOST_RUNS
        stride, from_starts = stride_of(series), is_hidden or not np.isnan(problem.initial).all()
        sample = excerpt(thinned(series, stride), runs, from_starts or bool(skeleton.typed.per_run))
        smoothed = Smoothed.of(
            refined(sample) if skeleton.sites else sample, skeleton.positions, problem.likelihoods
        )
        runs_seen = sample.names.runs
        known = np.tile(problem.initial, (len(runs_seen), 1))
        known[1:][[a == b for a, b in pairwise(runs_seen)]] = np.nan  # later windows of a run
        shooting = Shooting(smoothed.noise, smoothed.cuts(), LOOSE, known)
        if not skeleton.sites:
            shooting = replace(shooting, steps_per_row=_TYPED_STEPS_PER_ROW)
        pool = SystemPool(TermPrior(skeleton, problem.hole_dimensions, smoothed), shooting)
        seed_pool(pool, smoothed, problem.start, self._tick)
        if not pool.leader:
            raise InputError(
                "The equations explode, or have no value, wherever they were tried. Check their "
                "signs, and give starting values for the constants with `start`."
            )
        search = SystemSearch(pool, smoothed, self._settings, self._tick)
        return Attempt(problem, stride, sample is not problem.series, search)
