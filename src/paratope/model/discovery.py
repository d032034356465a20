"""Running the search on observations, and making a model of what it finds."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from paratope.choice.candidate import Candidate
from paratope.data.observations import Observations
from paratope.data.units import dimensions
from paratope.errors import InputError
from paratope.formula.expression import (
    Constant,
    Expression,
    Variable,
    columns,
    with_inputs,
    written_out,
)
from paratope.formula.levels import level_constants
from paratope.formula.names import find_column
from paratope.formula.parse import parse_template
from paratope.formula.template import Template
from paratope.formula.user_functions import definitions_of, functions_in
from paratope.model.domain import Domain
from paratope.model.entry import Entry, make_entry
from paratope.model.findings import Run
from paratope.model.given_formula import fit_given
from paratope.model.guidance import Guidance, is_guided
from paratope.model.joint_entry import make_joint_entry, needs_joint_fit
from paratope.model.model import Model
from paratope.model.new_levels import relevelled
from paratope.model.shared_parts import with_borrowed_guesses
from paratope.saving.files import FilePath
from paratope.saving.outputs import MODEL, check_output, only_warning
from paratope.search.outcome import Outcome, Progress
from paratope.task.knowledge import Knowledge
from paratope.task.settings import Settings
from paratope.task.task import Task, WarmStart
from paratope.wording import listed

CHECKPOINT_SECONDS = 2.0
_ROWS_FOR_ERRORS = 10_000
_ROWS_TO_ORDER = 50_000


@dataclass(frozen=True)
class Discovery:
    """A search that is ready to run."""

    data: Observations
    settings: Settings
    seed: int
    guesses: Sequence[str] = ()
    required: Sequence[str] = ()
    knowledge: Knowledge = field(default_factory=Knowledge)
    parts: tuple[Expression, ...] = ()  # of other outputs' formulas
    share: float = 1.0  # of the settings' effort or time
    ranges: tuple[tuple[float, float], ...] = ()  # of the inputs, if it must serve beyond its rows

    def run(
        self,
        n_jobs: int = 1,
        executor: Any = None,
        earlier: Model | None = None,
        checkpoint: FilePath | None = None,
        report: Callable[[Progress], None] | None = None,
    ) -> Model:
        """Search, going on from `earlier` if given. A checkpoint is a saved model too."""
        return self.run_and_keep(n_jobs, executor, earlier, keeper(checkpoint), report)

    def check(self, earlier: Model | None = None) -> None:
        """Refuse now what the search would."""
        if is_guided(task := self._task(), self.knowledge):
            Guidance(task, self.knowledge)
        if earlier:
            self._warm_start(earlier)

    def run_and_keep(
        self,
        n_jobs: int,
        executor: Any,
        earlier: Model | None,
        keep: Callable[[Model], None] | None,
        report: Callable[[Progress], None] | None,
    ) -> Model:
        """`keep` gets the best model so far every few seconds, and at the end."""
        task, threads = self._task(), _threads(n_jobs)
        warm_start = WarmStart() if earlier is None else self._warm_start(earlier)
        guidance = (
            Guidance(task, self.knowledge, self.parts, self.ranges)
            if is_guided(task, self.knowledge)
            else None
        )
        from paratope.search.run import search  # Numba is slow to import, so bad input goes first.

        due = time.monotonic()
        so_far: Outcome | None = None

        def on_progress(progress: Progress) -> None:
            nonlocal due, so_far
            so_far = progress.so_far or so_far
            if so_far and keep and (now := time.monotonic()) >= due:
                keep(self._model(so_far))
                due = now + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - now))
            if report:
                report(progress)

        options: dict[str, Any] = {"seed": self.seed, "n_jobs": threads, "executor": executor}
        try:
            if guidance:
                outcome = guidance.search(warm_start, on_progress, **options)
            else:
                task = with_borrowed_guesses(task, self.parts, options)
                outcome = search(task, warm_start=warm_start, report=on_progress, **options)
            model = self._model(outcome)
        except KeyboardInterrupt:  # It came while the front was being finished.
            if so_far is None:
                raise
            model = self._model(so_far)
        if keep:
            keep(model)
        return model

    def _task(self) -> Task:
        settings, is_whole = self.settings, self.knowledge.template is None
        data = _in_standard_order(self.data, counts_copies=settings.noise.has_known_size)
        return Task(
            data,
            settings.shared(self.share),
            dimensions(data.all_units()) if data.keeps_to_units else None,
            guesses=tuple(_guess(guess, data, settings, is_whole) for guess in self.guesses),
            required=tuple(sorted({find_column(name, data.names) for name in self.required})),
        )

    def _warm_start(self, earlier: Model) -> WarmStart:
        before, now = earlier.domain, Domain.of(self.data)
        if earlier.run is None:
            raise InputError(
                "That model was not found by a search, so there is none to go on with."
            )
        if (before.names, before.origins) != (now.names, now.origins):
            raise InputError(
                f"The earlier search had the inputs {listed(before.names)}, and this one has "
                f"{listed(now.names)}. They must be the same, and count dates from the same day."
            )
        if set(before.categories) != set(now.categories):
            raise InputError("The earlier search had other columns for categories than this one.")
        # A function of the user's that is gone, or has another meaning now, is written out.
        start, own = earlier.run.warm_start, definitions_of(self.settings.user_functions).items()
        formulas = (
            each if definitions_of(functions_in(each)).items() <= own else written_out(each)
            for each in start.formulas
        )
        categories = now.categories_by_column
        return replace(start, formulas=tuple(relevelled(each, categories) for each in formulas))

    def _model(self, outcome: Outcome) -> Model:
        choice, rows, sample = (
            outcome.choice,
            len(self.data.target),
            self.data.sample(_ROWS_FOR_ERRORS),
        )

        @cache
        def entry(candidate: Candidate) -> Entry:
            formula, noise = candidate.expression, choice.noise
            # The constants and the exact numbers of a known form are the user's word.
            is_known = self.knowledge.template is not None
            template = (
                Template(formula)
                if is_known or level_constants(formula)
                else Template.numbered(formula, sample.names)
            )
            if needs_joint_fit(formula, noise):
                return make_joint_entry(
                    template.expression, candidate.error, self.data, noise, pools=True
                )
            return make_entry(
                template,
                candidate.error,
                sample,
                choice.noise,
                rows,
                not (candidate.exact or is_known),
            )

        run = Run(
            self.settings,
            self.seed,
            tuple(self.guesses),
            tuple(self.required),
            outcome.stopped_by,
            outcome.evaluations,
            outcome.seconds,
            outcome.warm_start,
            self.knowledge,
        )
        domain = Domain.of(self.data)
        return Model(
            replace(domain, ranges=self.ranges or domain.ranges),
            choice.noise,
            tuple(map(entry, choice.front)),
            choice.front.index(choice.chosen),
            tuple((entry(candidate), weight) for candidate, weight in choice.alternatives),
            run,
        )


def keeper(checkpoint: FilePath | None) -> Callable[[Any], None] | None:
    """What saves a model there. A full disk then costs a warning, and not the search."""
    if checkpoint is None:
        return None
    check_output(checkpoint, MODEL)

    def keep(model: Any) -> None:
        with only_warning():
            model.save(checkpoint)

    return keep


def _threads(n_jobs: int) -> int:
    """As in scikit-learn, -1 is one for each core, and -2 one fewer."""
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"The number of jobs must be 1 or more, or -1 for all; not {n_jobs!r}.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(n_jobs) if n_jobs > 0 else max((cores or 1) + 1 + n_jobs, 1)


def _guess(text: str, data: Observations, settings: Settings, is_whole: bool) -> Expression:
    """Decimals in a guess are starting values. Constants with names are fitted first if it is one
    of the whole formula, and else start at 1."""
    expression, unknown = parse_template(text, data.names, settings.user_functions)
    if not data.categories_by_column.keys().isdisjoint(columns(expression)):
        raise InputError(
            "A guess cannot use a category. The search finds which constants vary by it."
        )
    if not unknown:
        return expression
    if not is_whole:
        starts = [Constant(1.0)] * len(unknown)
        return with_inputs(expression, [*map(Variable, range(len(data.names))), *starts])
    sample = replace(data.sample(_ROWS_FOR_ERRORS), categories={})
    return fit_given(text, sample, settings.noise, settings.user_functions).formula.expression


def _in_standard_order(data: Observations, counts_copies: bool) -> Observations:
    """Then the rows' order makes no difference, and a row twice is a row of twice the weight.

    But where equal inputs have given different targets, equal rows are repeated measurements too.
    """
    if len(data.target) > _ROWS_TO_ORDER:
        return data
    rows = np.column_stack([data.inputs, data.target])
    _, first, copy_of = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    if not counts_copies and len(np.unique(data.inputs, axis=0)) < len(first):
        order = np.lexsort([data.scales, copy_of.ravel()])
        return data.take(np.random.default_rng(0).permutation(order))
    weights = np.bincount(copy_of.ravel(), data.weights).astype(float)
    order = np.random.default_rng(0).permutation(len(first))
    is_plain = not data.has_error_bars and np.ptp(weights) == 0
    is_plain = is_plain and not (counts_copies and weights[0] != 1)
    return replace(data.take(first[order]), weights=None if is_plain else weights[order])
