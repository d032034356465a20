"""The tracker's state beside the log, and how a run picks up from the two.

The checkpoint is written before any trial starts, and the log when one finishes. So after a crash
at any moment, each trial is either in the log or pending in the checkpoint.
"""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

from paratope.errors import InputError
from paratope.saving.format import Format
from paratope.tracking.tracker import Tracker
from paratope.tuning.log import Log
from paratope.tuning.plan import Plan

STATE_FILE = Format("checkpoint of paratope track", dict[str, Any])
# What a run cannot change and still be the same run.
_DEFINING = ("command", "pattern", "variables", "maximize", "max_step", "preset")


def checkpoint_path(plan: Plan) -> Path:
    return plan.log.with_name(f"{plan.log.name}.state.json")


def save_checkpoint(plan: Plan, log: Log, tracker: Tracker) -> None:
    content = {"plan": _fingerprints(plan), "rows": log.rows, "tracker": tracker.to_data()}
    STATE_FILE.save(checkpoint_path(plan), content)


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
    for params, value in unseen:
        if trial := next((trial for trial in tracker.pending if trial.params == params), None):
            tracker.tell(trial, value)
        else:
            with contextlib.suppress(InputError):  # Measured outside today's bounds.
                tracker.observe(params, value)
    return tracker


def _is_of(plan: Plan, path: Path, log: Log) -> bool:
    """Whether the checkpoint is of this very run, and not of one whose log has been removed."""
    with contextlib.suppress(InputError):
        return _load(plan, path)[1] <= log.rows
    return False


def _load(plan: Plan, path: Path) -> tuple[Tracker, int]:
    remedy = f"Give another --log, or delete {path} to start again from the log's measurements."
    try:
        match STATE_FILE.load(path, dict):
            case {"plan": dict(saved), "rows": int(rows), "tracker": dict(data)}:
                tracker = Tracker.from_data(data)
            case _:
                raise InputError(f"{path} is damaged.")
    except InputError as error:
        raise InputError(f"{error} {remedy}") from error
    for setting, fingerprint in _fingerprints(plan).items():
        if saved.get(setting) != fingerprint:
            raise InputError(f"{plan.log} is of a run that differs in its {setting}. {remedy}")
    return tracker, rows


def _tracker_at_last_row(plan: Plan, log: Log) -> Tracker:
    """Under a step limit, the first step counts from where the system was left."""
    if plan.max_step is not None:
        with contextlib.suppress(InputError):
            return plan.tracker(start=log.recent[-1][0])
    return plan.tracker()


def _fingerprints(plan: Plan) -> dict[str, str]:
    """Hashes, since a command may hold a password."""
    return {
        setting: hashlib.sha256(repr(getattr(plan, setting)).encode()).hexdigest()
        for setting in _DEFINING
    }
