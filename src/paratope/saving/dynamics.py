"""The file of a system of differential equations. It holds none of the measurements."""

from typing import Annotated

from pydantic import Field, FiniteFloat

from paratope.saving.fields import Array, Count, Float, Nodes, Schema
from paratope.saving.format import Format
from paratope.saving.model import Origin


class SavedNames(Schema):
    time: str
    states: tuple[str, ...] = Field(min_length=1)
    inputs: tuple[str, ...]
    runs: tuple[str, ...] = Field(min_length=1)
    run_column: str | None
    origin: Origin | None
    units: dict[str, str]


class SavedEstimate(Schema):
    nodes: list[Nodes]  # over the states, the inputs, the time, and then the constants
    constants: tuple[str, ...]
    per_run: tuple[str, ...]
    bounds: dict[str, tuple[Float, Float]]
    values: Array  # for each run: its start, and then the constants
    covariances: Array
    is_determined: Array


class SavedContender(Schema):
    weight: Annotated[float, Field(gt=0, le=1)]
    estimate: SavedEstimate


class SavedRecord(Schema):
    points: Count
    outliers: Count
    freedom: Count
    rows_per_draw: Annotated[FiniteFloat, Field(ge=1)]
    segments: Count
    is_unbroken: bool
    r2: tuple[Float, ...]
    rmse: tuple[Float, ...]
    noise_floors: tuple[FiniteFloat, ...]
    noise_shares: tuple[FiniteFloat, ...]
    lows: tuple[FiniteFloat, ...]
    highs: tuple[FiniteFloat, ...]
    first_times: tuple[FiniteFloat, ...]
    has_settled: bool
    stopped_by: str


class SavedSystem(Schema):
    text: list[str]  # for people who open the file, and as a check on the nodes
    names: SavedNames
    functions: dict[str, str]  # the user's own, by their signatures
    estimate: SavedEstimate
    units: tuple[str, ...]
    contenders: list[SavedContender] = Field(min_length=1)
    record: SavedRecord


SYSTEM_FILE = Format("system", SavedSystem)
