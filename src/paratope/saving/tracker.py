"""The file of a tracker, of any preset, and the state that `paratope track` keeps beside its log.

A file holds what the tracker knows, in terms that every release can go on from. Beside that lies
its work in progress, which only the code that wrote it reads, and which no migration keeps.
"""

from typing import Any

from paratope.saving import tracker_version1
from paratope.saving.fields import Array, Count, Float, Schema
from paratope.saving.format import Format


class SavedVariable(Schema):
    name: str
    low: float
    high: float
    integer: bool
    log: bool
    start: tuple[float, float]
    max_step: Float
    choices: list[str]  # If there are any, the numbers are their places.


class SavedTrial(Schema):
    id: Count
    x: Array
    context: Array


class SavedPeak(Schema):
    x: Array
    loss: Float  # The value, negated if it is maximised. Infinite if it is out of date.


class SavedHistory(Schema):
    """The latest observations, oldest first."""

    points: Array  # Shares of the range of each variable that is not fixed, on its own scale.
    losses: Array  # Infinite for a failure.
    measured: Array
    contexts: Array
    is_trial: Array


class SavedDelay(Schema):
    """Each lag is the share of its last state that a reading keeps."""

    dead_time: Count
    meter_lag: float
    knob_lag: float
    second_lag: float


class SavedWork(Schema):
    code: str  # A hash of the code that can read the state.
    state: Any


class SavedTracker(Schema):
    variables: list[SavedVariable]
    maximize: bool
    preset: str
    constraints: list[tuple[str, Float, Float]]
    context: list[tuple[str, Float, Float]]
    asked: Count
    told: Count
    position: Array | None  # Of the last trial asked.
    present_context: Array | None
    pending: list[SavedTrial]
    best: SavedPeak | None
    peaks: list[SavedPeak]  # The others.
    history: SavedHistory
    # To the value and each measured constraint: one delay, one a variable, or None if unknown.
    delays: list[list[SavedDelay] | None]
    work: SavedWork | None


class SavedRun(Schema):
    plan: dict[str, str]  # A hash of each setting that the run cannot change.
    rows: Count  # Of the log, which the tracker has been told.
    tracker: dict[str, Any]  # A tracker's whole document, of its own version.


def _run_from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"tracker": tracker_version1.document(old["tracker"])}


def _from_version_2(old: dict[str, Any]) -> dict[str, Any]:
    variables = [variable | {"choices": []} for variable in old["variables"]]
    return old | {"variables": variables, "delays": [], "work": None}


TRACKER_FILE = Format(
    "tracker", SavedTracker, [tracker_version1.migrate, _from_version_2], is_sealed=True
)
RUN_FILE = Format("checkpoint of paratope track", SavedRun, [_run_from_version_1])
