"""The file of a system of differential equations. It holds none of the measurements."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field, FiniteFloat

from paratope.saving.fields import Array, Count, Float, Nodes, Schema, to_array
from paratope.saving.format import Format
from paratope.saving.model import Origin, SavedScatter


class SavedNames(Schema):
    time: str
    states: tuple[str, ...] = Field(min_length=1)
    inputs: tuple[str, ...]
    runs: tuple[str, ...] = Field(min_length=1)
    run_column: str | None
    origin: Origin | None
    units: dict[str, str]
    outputs: tuple[str, ...] = ()


class SavedSystemFit(Schema):
    # The rates, the outputs, and any formulas of the starts. Their columns are the states, the
    # inputs, the time, the constants, and then the delayed inputs.
    nodes: list[Nodes]
    delays: list[tuple[Count, str | Annotated[FiniteFloat, Field(ge=0)]]] = Field(
        default_factory=list
    )  # column, time
    constants: tuple[str, ...]
    per_run: tuple[str, ...]
    bounds: dict[str, tuple[Float, Float]]
    units: tuple[str, ...]
    values: Array  # for each run: its start, and then the constants
    root: Array  # of their covariance, for each run
    is_determined: Array
    error: Float
    score: dict[str, Float]  # in nats, by part
    proposer: str
    freedom: Count
    has_converged: bool


class SavedWeightedFit(Schema):
    weight: Annotated[float, Field(gt=0, le=1)]
    fit: SavedSystemFit


class SavedRecord(Schema):
    points: Count
    outliers: Count
    dispersion: Annotated[FiniteFloat, Field(ge=1)]
    segments: Count
    is_unbroken: bool
    r2: tuple[Float, ...]
    rmse: tuple[Float, ...]
    scatters: tuple[SavedScatter, ...]
    lows: tuple[FiniteFloat, ...]
    highs: tuple[FiniteFloat, ...]
    means: tuple[FiniteFloat, ...]
    state_root: Array
    first_times: tuple[FiniteFloat, ...]
    stopped_by: str
    held: tuple[bool, ...] = ()
    excluded: tuple[Count, ...] = ()
    validation: dict[str, tuple[Float, Float]] = Field(default_factory=dict)


class SavedSystem(Schema):
    text: list[str]  # for people who open the file, and as a check on the nodes
    names: SavedNames
    functions: dict[str, str]  # the user's own, by their signatures
    fit: SavedSystemFit
    alternatives: list[SavedWeightedFit] = Field(min_length=1)
    record: SavedRecord


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """It kept covariances in place of their roots, and no scores."""
    new, record = dict(old), dict(old["record"])
    freedom, has_converged = record.pop("freedom"), record.pop("has_settled")
    record["dispersion"] = record.pop("rows_per_draw")
    scatter: dict[str, Any] = {
        "freedom": max(round(freedom / record["dispersion"]), 1),
        "quantiles": [],
        "chi": None,
    }
    sizes = zip(record.pop("noise_floors"), record.pop("noise_shares"), strict=True)
    record["scatters"] = [scatter | {"floor": floor, "share": share} for floor, share in sizes]
    lows, highs = np.array([record["lows"], record["highs"]], float)
    record["means"] = ((lows + highs) / 2).tolist()
    record["state_root"] = np.diag((highs - lows)[: len(record["r2"])] / math.sqrt(12))

    def fit_of(estimate: dict[str, Any], units: list[str]) -> dict[str, Any]:
        fit, states = dict(estimate), len(estimate["nodes"])
        shared = [
            at for at, name in enumerate(fit["constants"], states) if name not in fit["per_run"]
        ]
        fit["root"] = _cholesky(to_array(fit.pop("covariances")), shared)
        known = {"units": units, "freedom": freedom, "has_converged": has_converged}
        return fit | known | {"error": "nan", "score": {}, "proposer": "saved"}

    rivals = [
        {"weight": c["weight"], "fit": fit_of(c["estimate"], [])} for c in new.pop("contenders")
    ]
    new["fit"] = fit_of(new.pop("estimate"), new.pop("units"))
    return new | {"alternatives": rivals, "record": record}


def _cholesky(covariances: np.ndarray, first: list[int]) -> np.ndarray:
    """Of each run's, which may be singular. The pivots that all runs share come `first`."""
    left, columns = covariances.astype(float), []
    for at in dict.fromkeys([*first, *range(left.shape[1])]):
        pivots = np.where(left[:, at, at] > 1e-14 * covariances[:, at, at], left[:, at, at], np.inf)
        columns.append(left[:, :, at] / np.sqrt(pivots)[:, None])
        left -= columns[-1][:, :, None] * columns[-1][:, None, :]
    return np.stack(columns, axis=2)


SYSTEM_FILE = Format("system", SavedSystem, [_from_version_1])
