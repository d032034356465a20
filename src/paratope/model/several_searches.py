"""The searches for several outputs, or for classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.outcome import Progress
from paratope.errors import InputError
from paratope.formula.levels import Level
from paratope.likelihood.deviance import Logistic
from paratope.model.domain import Domain
from paratope.model.model import Model
from paratope.model.searching import Search, keeper
from paratope.model.several import Classes, Outputs, class_tables, models_of
from paratope.model.shared_parts import parts_of
from paratope.saving.files import FilePath
from paratope.wording import counted

MOST_OUTPUTS = 50
_ROWS_TO_ORDER = 4096
_MOMENT = 1e-3  # of the effort, for a search that must give some formula at once
_ALONE_SHARE = 0.5  # of an output's effort, before it sees the parts of the others

# It is told whose search has got how far, and may ask for the best model so far.
Report = Callable[[Observations, Progress, Callable[[], Model]], None]


@dataclass(frozen=True)
class Running:
    """How the searches are run."""

    n_jobs: int = 1
    executor: Any = None
    earlier: Model | Outputs | None = None
    checkpoint: FilePath | None = None
    report: Report | None = None


def find_outputs(
    search: Search, tables: Sequence[Observations], running: Running
) -> Model | Outputs:
    """Each output alone, and then each again with the parts of the others' formulas."""
    if len(tables) > MOST_OUTPUTS:
        raise InputError(f"There are {len(tables)} outputs, and the limit is {MOST_OUTPUTS}.")
    if isinstance(running.earlier, Classes):
        raise InputError("The earlier search was for classes, and this one is not.")
    searches = [replace(search, data=data) for data in tables]
    if len(searches) == 1:
        return _Sequence(searches, lambda models: models[0], running).run(1.0).result
    sequence = _Sequence(searches, Outputs, running).run(_ALONE_SHARE)
    inputs = tables[0].sample(512).inputs
    for at in range(len(searches)):
        found, run = sequence.models, sequence.models[at].run
        if not sequence.is_interrupted and run and run.stopped_by != "exact fit":
            others = sorted(found[:at] + found[at + 1 :], key=lambda model: -model.chosen_fit.r2)
            parts = parts_of([model.formula.expression for model in others], inputs)
            sequence.go_on(at, 1 - _ALONE_SHARE, parts if search.settings.preset != "paper" else ())
    return sequence.result


def find_classes(search: Search, classes: Sequence[Level], running: Running) -> Classes:
    """The search's target holds each row's place among the `classes`."""
    data, earlier = search.data, running.earlier
    name, present = data.target_name, [classes[int(at)] for at in np.unique(data.target)]
    if not 2 <= len(present) <= MOST_OUTPUTS:
        count = "1 class" if len(present) == 1 else f"{len(present)} classes"
        raise InputError(f"{name!r} has {count}, and there must be 2 to {MOST_OUTPUTS}.")
    if earlier and not (isinstance(earlier, Classes) and set(earlier.order) == set(present)):
        raise InputError(f"The earlier search was not for the same classes of {name!r}.")
    if len(present) > 2 and search.knowledge.has_shapes:
        raise InputError("Shapes are proved for two classes, and not for more.")
    order = (
        earlier.order
        if isinstance(earlier, Classes)
        else [classes[at] for at in _easiest_first(data)]
    )
    settings = replace(search.settings, loss="logistic", quantile=None)
    first, *others = class_tables(data, classes, order)
    # A later formula is fitted without the rows of earlier classes, but is evaluated on those too.
    search, ranges = replace(search, data=first, settings=settings), Domain.of(data).ranges
    searches = [search, *(replace(search, data=each, ranges=ranges) for each in others)]
    return (
        _Sequence(searches, lambda models: Classes(models, name, tuple(order)), running)
        .run(1.0)
        .result
    )


def _easiest_first(data: Observations) -> list[int]:
    """Each time, the class that a plane parts best from those that are left."""
    left, order = np.unique(data.target).astype(int).tolist(), []
    while len(left) > 2:
        rows = data.take(np.isin(data.target, left)).sample(_ROWS_TO_ORDER)
        shares = [round(_unexplained_by_a_plane(rows, each), 6) for each in left]
        order.append(left.pop(int(np.argmin(shares))))
    return order + left[::-1]


def _unexplained_by_a_plane(data: Observations, own: int) -> float:
    """The share of one class's log loss that a few steps of logistic regression leave."""
    data, noise = replace(data, target=1.0 * (data.target == own)), Logistic()
    inputs = (data.inputs - data.inputs.min(axis=0)) / (np.ptp(data.inputs, axis=0) + 1e-300)
    design, odds = np.column_stack([inputs, np.ones(len(inputs))]), np.zeros(len(inputs))
    for _ in range(6):
        table = noise.weighed(data, odds)
        scaled = design * table.scales[:, None], table.target * table.scales
        odds = design @ np.linalg.lstsq(*scaled)[0]
    share = np.clip(np.average(data.target, weights=data.weights), 1e-9, 1 - 1e-9)
    return noise.error(data, odds) / noise.error(data, 0 * odds + np.log(share / (1 - share)))


class _Sequence:
    """Searches that run in turn, and of which a checkpoint always holds all."""

    def __init__(
        self, searches: list[Search], whole: Callable[[tuple[Model, ...]], Any], running: Running
    ) -> None:
        self._searches, self._whole, self._running = searches, whole, running
        self._earlier: Sequence[Model | None] = [None] * len(searches)
        if running.earlier:
            self._earlier = models_of(running.earlier)
        if len(self._earlier) != len(searches):
            raise InputError(f"The earlier search had {counted(len(self._earlier), 'output')}.")
        for search, earlier in zip(searches[1:], self._earlier[1:], strict=True):
            search.check(earlier)
        self._keep, self.is_interrupted = keeper(running.checkpoint), False
        self.models: list[Model] = []

    @property
    def result(self) -> Any:
        return self._whole(tuple(self.models))

    def run(self, share: float) -> "_Sequence":
        is_awaited = self._keep and len(self._searches) > 1
        for at in range(len(self._searches) if is_awaited else 0):
            self.models.append(
                self._earlier[at] or self._search(at, _MOMENT, None, (), keeps=False)
            )
        for at, earlier in enumerate(self._earlier):
            found = self._search(at, _MOMENT if self.is_interrupted else share, earlier, ())
            self.models[at : at + 1] = [found]
        return self

    def go_on(self, at: int, share: float, parts: Any) -> None:
        try:
            self.models[at] = self._search(at, share, self.models[at], parts)
        except KeyboardInterrupt:
            self.is_interrupted = True

    def _search(
        self, at: int, share: float, earlier: Model | None, parts: Any, keeps: bool = True
    ) -> Model:
        search, running = self._searches[at], self._running
        if search.settings.max_time:  # Each gets the whole effort, but only its share of the time.
            share /= len(self._searches)

        def keep(model: Model) -> None:
            if self._keep:
                self._keep(self._whole((*self.models[:at], model, *self.models[at + 1 :])))

        def report(progress: Progress, model_so_far: Callable[[], Model]) -> None:
            if running.report:
                running.report(search.data, progress, model_so_far)

        model = replace(search, share=share, parts=parts).run(
            running.n_jobs,
            running.executor,
            earlier,
            keep if keeps and self._keep else None,
            report,
        )
        self.is_interrupted |= bool(model.run and model.run.stopped_by == "interrupt")
        return model
