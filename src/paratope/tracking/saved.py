"""A tracker to the schema of its file, and back."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from paratope.saving.tracker import (
    SavedDelay,
    SavedHistory,
    SavedPeak,
    SavedTracker,
    SavedTrial,
    SavedVariable,
    SavedWork,
)
from paratope.tracking import snapshot
from paratope.tracking.lags import Delay
from paratope.tracking.ledger import Ledger, PendingTrial
from paratope.tracking.space import Space, TunedVariable
from paratope.tracking.strategy import NO_TICKET, Memory, Observation, Peak

if TYPE_CHECKING:
    from paratope.tracking.tracker import Tracker

Built = TypeVar("Built", bound="Tracker")


def to_saved(tracker: "Tracker") -> SavedTracker:
    space, ledger, conditions = tracker._space, tracker._ledger, tracker._conditions
    known = tracker._strategy.knowledge()
    rows, starts = known.history, tracker._start.T.tolist()
    settings = zip(space.variables.items(), starts, tracker._max_step.tolist(), strict=True)

    def peak(found: Peak) -> SavedPeak:
        return SavedPeak(x=space.realise(found[0])[0], loss=found[1])

    def column(name: str, width: int) -> np.ndarray:
        return np.array([getattr(row, name) for row in rows], float).reshape(len(rows), width)

    return SavedTracker(
        variables=[
            SavedVariable(name=name, **vars(variable), start=start, max_step=step)
            for (name, variable), start, step in settings
        ],
        maximize=tracker.maximize,
        preset=tracker.preset,
        constraints=[(name, *ends) for name, ends in conditions.constraints.items()],
        context=[(name, *ends) for name, ends in conditions.context.items()],
        asked=ledger.asked,
        told=ledger.told,
        position=ledger.position,
        present_context=ledger.context,
        pending=[SavedTrial(id=k, x=r.x, context=r.context) for k, r in ledger.pending.items()],
        best=peak(known.best) if known.best else None,
        peaks=[*map(peak, known.peaks)],
        history=SavedHistory(
            points=column("point", int(space.free.sum())),
            losses=column("loss", 1)[:, 0],
            measured=column("measured", len(conditions.measured)),
            contexts=column("context", len(conditions.context)),
            is_trial=column("is_trial", 1)[:, 0] > 0,
        ),
        delays=[
            [SavedDelay(**each._asdict()) for each in paths] if paths else None
            for paths in known.delays
        ],
        work=SavedWork(
            code=snapshot.code_hash(), state=snapshot.take((ledger, tracker._strategy), [rows])
        ),
    )


def from_saved(make: Callable[..., Built], saved: SavedTracker) -> Built:
    """It goes on exactly, if this is the code that saved it, and else from what it knew."""
    variables = saved.variables
    tracker = make(
        {
            v.name: TunedVariable(v.low, v.high, v.integer, v.log, tuple(v.choices))
            for v in variables
        },
        maximize=saved.maximize,
        start=[v.start for v in variables],
        max_step=[v.max_step for v in variables],
        constraints={name: ends for name, *ends in saved.constraints},
        context={name: ends for name, *ends in saved.context},
        preset=saved.preset,
        seed=saved.asked,
    )
    space, rows = tracker._space, _observations(saved.history)
    if saved.work is not None and saved.work.code == snapshot.code_hash():
        tracker._ledger, tracker._strategy = snapshot.restore(saved.work.state, [rows])
        return tracker
    pending = {
        trial.id: PendingTrial(NO_TICKET, trial.x, space.to_point(trial.x), trial.context)
        for trial in saved.pending
    }
    position = tracker._ledger.position if saved.position is None else saved.position
    tracker._ledger = Ledger(
        saved.asked, saved.told, pending, None, position, saved.present_context
    )
    best = _peak(space, saved.best) if saved.best else None
    delays = [
        tuple(Delay(**dict(each)) for each in paths) if paths else None for paths in saved.delays
    ]
    peaks = [_peak(space, each) for each in saved.peaks]
    tracker._strategy.recall(Memory(best, peaks, rows, delays))
    return tracker


def _peak(space: Space, saved: SavedPeak) -> Peak:
    return space.to_point(saved.x), saved.loss


def _observations(saved: SavedHistory) -> list[Observation]:
    columns = saved.points, saved.losses.tolist(), saved.measured, saved.contexts
    return [Observation(*row) for row in zip(*columns, saved.is_trial.tolist(), strict=True)]
