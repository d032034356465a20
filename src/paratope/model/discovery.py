"""Running the search on observations, and making a model of what it finds."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.data.units import dimensions
from paratope.errors import InputError
from paratope.formula.expression import Expression
from paratope.formula.names import find_column
from paratope.formula.parse import parse_template
from paratope.formula.template import Template
from paratope.model.domain import Domain
from paratope.model.entry import make_entry
from paratope.model.given_formula import fit_given
from paratope.model.losses import row_scales
from paratope.model.model import Model
from paratope.model.run import Run
from paratope.saving.files import FilePath
from paratope.saving.outputs import MODEL, check_output, only_warning
from paratope.task.settings import Loss, Settings
from paratope.task.task import Outcome, Problem, Progress, WarmStart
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

    def run(
        self,
        n_jobs: int = 1,
        executor: Any = None,
        earlier: Model | None = None,
        checkpoint: FilePath | None = None,
        report: Callable[[Progress], None] | None = None,
    ) -> Model:
        """Search, going on from `earlier` if given. A checkpoint is a saved model too."""
        problem, threads = self._problem(), _threads(n_jobs)
        memory = None if earlier is None else self._memory_of(earlier)
        if checkpoint is not None:
            check_output(checkpoint, MODEL)
        from paratope.search.run import search  # Numba is slow to import, so bad input goes first.

        started = due = time.monotonic()
        so_far: Outcome | None = None

        def on_progress(progress: Progress) -> None:
            nonlocal due, so_far
            if progress.best:
                now, front = time.monotonic(), (progress.best,)
                so_far = Outcome(
                    front, 0, "interrupt", progress.evaluations, now - started, progress.memory
                )
                if checkpoint is not None and now >= due:
                    _save_checkpoint(self._model(so_far), checkpoint)
                    due = now + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - now))
            if report:
                report(progress)

        try:
            outcome = search(
                problem,
                self.settings,
                seed=self.seed,
                n_jobs=threads,
                executor=executor,
                memory=memory,
                report=on_progress,
            )
            model = self._model(outcome)
        except KeyboardInterrupt:  # It came while the front was being finished.
            if so_far is None:
                raise
            model = self._model(so_far)
        if checkpoint is not None:
            _save_checkpoint(model, checkpoint)
        return model

    def _problem(self) -> Problem:
        row_scales(self.data, self.settings.loss)  # refuses a relative loss where y is 0
        data = _in_standard_order(self.data)
        return Problem(
            data.inputs,
            data.target,
            data.weights,
            dimensions(data.all_units()) if data.keeps_to_units else None,
            guesses=tuple(_guess(guess, data, self.settings.loss) for guess in self.guesses),
            required=tuple(sorted({find_column(name, data.names) for name in self.required})),
        )

    def _memory_of(self, earlier: Model) -> WarmStart:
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
        return earlier.run.memory

    def _model(self, outcome: Outcome) -> Model:
        rows, loss = len(self.data.target), self.settings.loss
        sample = self.data.sample(_ROWS_FOR_ERRORS)
        entries = tuple(
            make_entry(Template.numbered(c.expression, sample.names), c.error, sample, loss, rows)
            for c in outcome.front
        )
        run = Run(
            self.settings,
            self.seed,
            tuple(self.guesses),
            tuple(self.required),
            outcome.stopped_by,
            outcome.evaluations,
            outcome.seconds,
            outcome.memory,
        )
        return Model(Domain.of(self.data), loss, entries, outcome.chosen, run)


def _save_checkpoint(model: Model, path: FilePath) -> None:
    with only_warning():
        model.save(path)


def _threads(n_jobs: int) -> int:
    """As in scikit-learn, -1 is one for each core, and -2 one fewer."""
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"The number of jobs must be 1 or more, or -1 for all; not {n_jobs!r}.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(n_jobs) if n_jobs > 0 else max((cores or 1) + 1 + n_jobs, 1)


def _guess(text: str, data: Observations, loss: Loss) -> Expression:
    """Decimals in a guess are starting values, and constants with names are fitted first."""
    expression, unknown = parse_template(text, data.names)
    if not unknown:
        return expression
    return fit_given(text, data.sample(_ROWS_FOR_ERRORS), {}, loss).formula.expression


def _in_standard_order(data: Observations) -> Observations:
    """Then the rows' order makes no difference, and a row twice is a row of twice the weight."""
    if len(data.target) > _ROWS_TO_ORDER:
        return data
    rows = np.column_stack([data.inputs, data.target])
    _, first, copy_of = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(copy_of.ravel(), data.weights).astype(float)
    order = np.random.default_rng(0).permutation(len(first))
    is_plain = not data.has_error_bars and np.ptp(weights) == 0
    return replace(data.take(first[order]), weights=None if is_plain else weights[order])
