"""The file of a stream, which is also the checkpoint of `paratope watch`.

Times count the rows that had a target, except `rows` and those of events.
"""

from typing import Any

import numpy as np
from pydantic import Field, NonNegativeInt

from paratope.saving.fields import Array, Count, Float, Nodes, Schema, to_array
from paratope.saving.format import Format


class SavedSearches(Schema):
    effort: float
    operators: tuple[str, ...]
    max_size: Count
    seed: NonNegativeInt
    count: Count
    paid_until: float


class SavedWindow(Schema):
    """The latest rows, oldest first."""

    inputs: Array
    target: Array
    numbers: Array  # in the stream
    count: Count  # of all rows so far


class SavedLaw(Schema):
    """The present formula, and each of its forgetting fits."""

    nodes: Nodes
    constants: Array
    moments: Array
    typical: Array
    scores: Array
    serial: Array
    outstanding: Array
    baseline: Array
    statistics: Array
    is_frozen: bool = False


class SavedEarlierLaw(Schema):
    nodes: Nodes
    noise: Float


class SavedRegime(Schema):
    start: int
    search_at: int
    failures: Count
    lags_at: int = 0


class SavedIdentification(Schema):
    interrupted: SavedRegime
    adopted_at: int
    has_stood: bool
    unifying_searches: Count
    bounds: tuple[Float, Float]


class SavedEvent(Schema):
    row: Count
    kind: str
    since: Count
    before: Nodes | None
    after: Nodes
    form: Nodes
    width: Count  # how many columns there were
    names: dict[int, str] = Field(default_factory=dict)  # of those since given to another lag


class SavedTimeline(Schema):
    length: Count = Field(gt=0)
    squares: Array
    counts: Array


class SavedPlane(Schema):
    level: Float
    centre: Array
    slopes: Array


class SavedSupport(Schema):
    centre: Array
    whitening: Array
    largest: Float


class SavedBacktest(Schema):
    start: Count
    nodes: Nodes
    noise: Float
    plane: SavedPlane | None


class SavedRecentErrors(Schema):
    ring: Array
    count: Count


class SavedForecast(Schema):
    plane: SavedPlane | None
    backtest: SavedBacktest | None
    products: Float
    squares: Float
    last_inputs: Array
    steps: Array
    waited: Count
    usual_wait: Float
    next_errors: SavedRecentErrors
    later_errors: SavedRecentErrors
    support: SavedSupport | None = None


class SavedLag(Schema):
    column: Count
    source: Count | None  # None for the target
    rows: Count
    time_constant: float = Field(ge=0, allow_inf_nan=False)


class SavedRowHistory(Schema):
    """The latest rows, with a target or without, oldest first."""

    table: Array
    room: Count  # for more rows, before the oldest are dropped


class SavedBackup(Schema):
    sources: list[Count]
    plane: SavedPlane
    support: SavedSupport
    bounds: Array
    share: float
    newest: SavedPlane | None
    gain: float


class SavedSource(Schema):
    """The log that `paratope watch` read, and how far."""

    target_name: str
    origins: dict[str, str]
    scales_percent: bool  # 50% was read as 0.5, and not as 50
    head: list[str]
    row_keys: Array
    rows: Count
    opening: Count


class SavedStream(Schema):
    names: list[str]
    rows: Count
    gaps: Count
    law: SavedLaw | None
    earlier_laws: list[SavedEarlierLaw]  # the latest first
    events: list[SavedEvent]
    searches: SavedSearches
    least_noise: Float
    fits_poorly: bool
    threshold: Float
    outlier_run: Count
    provisional: Nodes | None
    regime: SavedRegime
    identification: SavedIdentification | None
    review_at: int
    source: SavedSource | None
    timeline: SavedTimeline
    window: SavedWindow
    autocorrelation: float = Field(default=0.0, ge=0, lt=1)
    exercised: Array | None = None
    forecast: SavedForecast | None = None
    delay: Count = 0
    lags: list[SavedLag] = Field(default_factory=list)
    spare_lags: list[Count] = Field(default_factory=list)
    history: SavedRowHistory | None = None
    backup: SavedBackup | None = None


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """It had formulas as nested trees, and the window as a ring."""
    kept = ["names", "rows", "gaps", "least_noise", "fits_poorly", "threshold", "regime"]
    kept += ["review_at", "timeline"]
    searches, window = old["searches"], old["window"]
    places = np.arange(max(window["count"] - 1024, 0), window["count"]) % 1024
    return {key: old[key] for key in kept} | {
        "law": old["law"] and _law(old["law"]),
        "identification": old["inquiry"] and _renamed(old["inquiry"], bridges="unifying_searches"),
        "source": old["source"] and _source(old["source"]),
        "outlier_run": old["wild_rows"],
        "earlier_laws": [
            {"nodes": _nodes(each["expression"]), "noise": each["noise"]}
            for each in old["memory"]["laws"]
        ],
        "events": [*map(_event, old["events"])],
        "searches": _without(searches, "settings")
        | {key: searches["settings"][key] for key in ("effort", "operators", "max_size")},
        "provisional": old["hunch"] and _nodes(old["hunch"]),
        "window": {key: to_array(window[key])[places] for key in ("inputs", "target", "numbers")}
        | {"count": window["count"]},
    }


def _from_version_2(old: dict[str, Any]) -> dict[str, Any]:
    """No target came late, so no prediction was outstanding."""
    if forecast := old.get("forecast"):
        names = {"next_misses": "next_errors", "later_misses": "later_errors"}
        old = old | {"forecast": _renamed(forecast, **names)}
    if not (law := old["law"]):
        return old
    outstanding = np.empty((0, 16, 1, len(to_array(law["baseline"])) + 1))
    return old | {"law": law | {"outstanding": outstanding}}


def _law(old: dict[str, Any]) -> dict[str, Any]:
    law = _renamed(old, first="nodes", calm="baseline", gauges="statistics")
    # It took the noise to be white, which now counts for as much as 20 rows.
    serial = np.tile([0.0, 0.0, 20 * to_array(old["gauges"])[1]], (16, 1))
    return law | {"nodes": _nodes(old["first"]), "serial": serial}


def _source(old: dict[str, Any]) -> dict[str, Any]:
    """It knew a log only by its opening and its length."""
    added = {"scales_percent": False, "head": [], "row_keys": np.empty(0, np.int64)}
    return _without(old, "whole") | added


def _event(old: dict[str, Any]) -> dict[str, Any]:
    return old | {
        "before": old["before"] and _nodes(old["before"]["expression"]),
        "after": _nodes(old["after"]["expression"]),
        "form": _nodes(old["form"]),
        "width": len(old["after"]["names"]),
    }


def _nodes(tree: dict[str, Any]) -> Nodes:
    if "operator" in tree:
        return [tree["operator"], *(node for each in tree["operands"] for node in _nodes(each))]
    if "column" in tree:
        return [tree]
    return [{"fitted" if tree["fitted"] else "exact": tree["value"]}]


def _renamed(fields: dict[str, Any], **names: str) -> dict[str, Any]:
    return {names.get(key, key): value for key, value in fields.items()}


def _without(fields: dict[str, Any], unwanted: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key != unwanted}


STREAM_FILE = Format("stream", SavedStream, [_from_version_1, _from_version_2], is_sealed=True)
