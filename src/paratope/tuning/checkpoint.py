"""The tracker's state beside the log, and how a run picks up from the two.

The checkpoint is written before any trial starts, and the log when one finishes. So after a crash
at any moment, each trial is either in the log or pending in the checkpoint.
"""

import contextlib
import hashlib
from pathlib import Path

from paratope.errors import InputError
from paratope.saving.tracker import RUN_FILE, SavedRun
from paratope.tracking.tracker import Tracker
from paratope.tuning.log import Log
from paratope.tuning.plan import Plan

# What a run cannot change and still be the same run.
_DEFINING = ("command", "pattern", "variables", "maximize", "max_step", "preset")
_DEFINING_IF_GIVEN = ("constraints", "context")


def checkpoint_path(plan: Plan) -> Path:
    return plan.log.with_name(f"{plan.log.name}.state.json")


def save_checkpoint(plan: Plan, log: Log, tracker: Tracker) -> None:
    saved = SavedRun(plan=_fingerprints(plan), rows=log.rows, tracker=tracker.to_data())
    RUN_FILE.save(checkpoint_path(plan), saved)


def resume(plan: Plan, log: Log) -> Tracker:
    """A tracker that has been told what the log holds."""
    path = checkpoint_path(plan)
    if log.rows == log.failures and not _is_of(plan, path, log):
        return plan.tracker()  # Nothing was learnt, and the command may have been mended since.
    if path.exists():
        tracker, known_rows = _load(plan, path)
    else:
        tracker, known_rows = _tracker_at_last_row(plan, log), 0
    unseen = list(log.recent)[max(0, len(log.recent) - (log.rows - known_rows)) :]
    for params, value, named in unseen:
        if trial := next((trial for trial in tracker.pending if trial.params == params), None):
            tracker.tell(trial, value, *plan.split(named))
        else:
            with contextlib.suppress(InputError):  # Measured outside today's bounds.
                tracker.observe(params, value, *plan.split(named))
    return tracker


def _is_of(plan: Plan, path: Path, log: Log) -> bool:
    """Whether the checkpoint is of this very run, and not of one whose log has been removed."""
    with contextlib.suppress(InputError):
        return _load(plan, path)[1] <= log.rows
    return False


def _load(plan: Plan, path: Path) -> tuple[Tracker, int]:
    remedy = f"Give another --log, or delete {path} to start again from the log's measurements."
    try:
        saved = RUN_FILE.load(path, lambda saved: saved)
        tracker = Tracker.from_data(saved.tracker, path)
    except InputError as error:
        raise InputError(f"{error} {remedy}") from error
    for setting in (*_DEFINING, *_DEFINING_IF_GIVEN):
        if saved.plan.get(setting) != _fingerprints(plan).get(setting):
            raise InputError(f"{plan.log} is of a run that differs in its {setting}. {remedy}")
    return tracker, saved.rows


def _tracker_at_last_row(plan: Plan, log: Log) -> Tracker:
    """Under a step limit, the first step counts from where the system was left."""
    if plan.max_step is not None and log.recent:
        with contextlib.suppress(InputError):
            return plan.tracker(start=log.recent[-1].params)
    return plan.tracker()


def _fingerprints(plan: Plan) -> dict[str, str]:
    """Hashes, since a command may hold a password."""
    given = [setting for setting in _DEFINING_IF_GIVEN if getattr(plan, setting)]
    return {
        setting: hashlib.sha256(repr(getattr(plan, setting)).encode()).hexdigest()
        for setting in (*_DEFINING, *given)
    }
