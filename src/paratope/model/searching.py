"""Running the search on observations, and making a model of what it finds."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from numbers import Integral
from typing import Any

from paratope.cores import cores
from paratope.data.observations import Observations
from paratope.discovery.outcome import Outcome, Progress
from paratope.errors import InputError, MisfitWarning
from paratope.fitting.descent import FINE
from paratope.fitting.digits import with_fewest_digits
from paratope.fitting.fit import Fit
from paratope.fitting.orthogonal import with_effective_errors
from paratope.fitting.samples import relevelled
from paratope.fitting.solver import Solver
from paratope.fitting.uncertainty import assessed
from paratope.formula.expression import Expression, written_out
from paratope.formula.template import Template
from paratope.formula.user_functions import definitions_of, functions_in
from paratope.model.domain import Domain
from paratope.model.findings import Run, own_copy, with_units
from paratope.model.model import Model
from paratope.model.problems import search_problem
from paratope.problem.knowledge import Knowledge
from paratope.problem.problem import Problem, WarmStart
from paratope.problem.settings import Settings
from paratope.problem.shapes import Shapes
from paratope.saving.files import FilePath
from paratope.saving.outputs import MODEL, OutputKind, check_output, only_warning
from paratope.wording import listed

CHECKPOINT_SECONDS = 2.0
_ROWS_FOR_ERRORS = 10_000
_FOR_SLOPES = 0.2  # of the effort: a first search, whose slopes pass the inputs' errors on


@dataclass(frozen=True)
class Search:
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

    def check(self, earlier: Model | None = None) -> None:
        """Refuse now what the search would."""
        self._problem(self.data)
        if earlier:
            self._warm_start(earlier)

    def run(
        self,
        n_jobs: int,
        executor: Any,
        earlier: Model | None,
        keep: Callable[[Model], None] | None,
        report: Callable[[Progress, Callable[[], Model]], None] | None,
    ) -> Model:
        """`keep` gets the best model so far every few seconds, and at the end. `report` gets each
        step of progress, with a function that makes that model once there is a formula."""
        share = _FOR_SLOPES if self.data.input_errors else 1.0
        problem, threads = self._problem(self.data, share), _threads(n_jobs)
        warm_start = WarmStart() if earlier is None else self._warm_start(earlier)
        from paratope.discovery.loop import search  # Numba is slow to import; bad input goes first.

        due = time.monotonic()
        so_far: Outcome | None = None

        def model_so_far() -> Model:
            assert so_far
            return self._model(so_far, earlier)

        def on_progress(progress: Progress) -> None:
            nonlocal due, so_far
            so_far = progress.so_far or so_far
            if so_far and keep and (now := time.monotonic()) >= due:
                keep(model_so_far())
                due = now + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - now))
            if report:
                report(progress, model_so_far)

        searched = partial(
            search, seed=self.seed, n_jobs=threads, executor=executor, report=on_progress
        )
        try:
            outcome = searched(problem, warm_start=warm_start)
            if share < 1 and outcome.stopped_by in ("budget", "time"):
                # Orthogonal distances would favour a formula that swings past every row.
                so_far, table = (
                    outcome,
                    with_effective_errors(outcome.choice.chosen.template, self.data),
                )
                outcome = searched(self._problem(table, 1 - share), warm_start=outcome.warm_start)
            model = self._model(outcome, earlier)
        except KeyboardInterrupt:  # It came while the front was being finished.
            if so_far is None:
                raise
            model = model_so_far()
        if keep:
            keep(model)
        if misfit := model.misfit:
            warnings.warn(misfit, MisfitWarning, stacklevel=2)
        model.warn_of_bounds()
        return model

    def _problem(self, data: Observations, share: float = 1.0) -> Problem:
        settings = self.settings.shared(self.share * share)
        given = (self.guesses, self.required, self.ranges)
        return replace(search_problem(data, settings, self.knowledge, *given), parts=self.parts)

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

    def _model(self, outcome: Outcome, earlier: Model | None) -> Model:
        choice, data = outcome.choice, self.data
        sample = data.sample(_ROWS_FOR_ERRORS)

        @cache
        def kept(fit: Fit) -> Fit:
            template = fit.template.named(data.names)
            solver = Solver(data if template.varying else sample, choice.likelihood, pools=True)
            # The constants and the exact numbers of a known form are the user's word.
            is_law = fit.law and not (self.knowledge.template or template.varying)
            is_found = bool(fit.template.is_anonymous or is_law)
            doubts = is_found and choice.likelihood.is_least_squares
            doubts = doubts and not (fit.is_exact or choice.likelihood.has_tolerance)
            if earlier and fit.proposer == "saved":
                fit = replace(fit, proposer=_proposer_in(earlier, template))
            fit = replace(fit, template=template)
            if data.input_errors:
                fit = _refitted(fit, replace(solver, data=data), self.knowledge)
            fit = assessed(fit, solver, len(data.target), doubts)
            return with_units(fit, data)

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
            choice.likelihood,
            tuple(map(kept, choice.front)),
            choice.front.index(choice.chosen),
            tuple((kept(fit), weight) for fit, weight in choice.alternatives),
            run,
            own_copy(data),
            tuple(map(kept, choice.textbook)),
        )


def _refitted(fit: Fit, solver: Solver, knowledge: Knowledge) -> Fit:
    """By its orthogonal distances, unless it would then break a shape."""
    if (found := solver.fit(fit.expression, FINE)) is None:
        return fit
    rows, least = len(solver.data.target), solver.misfit(found.expression)
    template = with_fewest_digits(found, rows, solver.misfit, least)
    shapes = knowledge.has_shapes and Shapes.of(knowledge, solver.data, solver.likelihood)
    if shapes and not shapes.hold(template.expression):
        return fit
    return replace(fit, template=template, error=found.error)


def keeper(checkpoint: FilePath | None, kind: OutputKind = MODEL) -> Callable[[Any], None] | None:
    """What saves a model there. A full disk then costs a warning, and not the search."""
    if checkpoint is None:
        return None
    check_output(checkpoint, kind)

    def keep(model: Any) -> None:
        with only_warning():
            model.save(checkpoint)

    return keep


def _threads(n_jobs: int) -> int:
    """As in scikit-learn, -1 is one for each core, and -2 one fewer."""
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"The number of jobs must be 1 or more, or -1 for all; not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(cores() + 1 + n_jobs, 1)


def _proposer_in(earlier: Model, template: Template) -> str:
    """A formula that has lived through a resumed search keeps its origin."""
    from paratope.discovery.fillings import form_of

    form = form_of(template.expression)
    return next((f.proposer for f in earlier.fits if form_of(f.expression) == form), "saved")
