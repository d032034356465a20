"""The file of a model: a search's whole front, or a typed formula's fit."""

import math
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    FiniteFloat,
    NonNegativeInt,
    Strict,
    StrictBool,
    StrictInt,
)

from paratope.saving.fields import Count, Float, Nodes, Schema
from paratope.saving.format import Format

_Day = Annotated[str, AfterValidator(lambda text: date.fromisoformat(text).isoformat())]
Origin = Literal["0:00:00", "0:00"] | _Day
_Level = StrictBool | StrictInt | Annotated[FiniteFloat, Strict()] | str


class SavedColumn(Schema):
    name: str
    low: FiniteFloat
    high: FiniteFloat
    place: Count  # in its table
    origin: Origin | None  # of a column of clock times, or of dates
    levels: tuple[_Level, ...] | None = Field(None, min_length=1)  # of a category


class SavedUncertainty(Schema):
    freedom: Count
    spread: list[list[Float]]
    determined: list[bool]
    floor: Float
    share: Float
    misses: list[Float]
    chi: Float | None


class SavedEntry(Schema):
    text: str  # for people who open the file, and as a check on the nodes
    nodes: Nodes
    constants: tuple[str, ...]  # the name of each fitted node
    units: tuple[str, ...]
    error: Float
    rmse: Float
    r2: Float
    uncertainty: SavedUncertainty
    bounds: dict[str, tuple[Float, Float]] = Field(default_factory=dict)
    doubted: tuple[Count, ...] = ()  # exact nodes that `uncertainty` takes for constants too


class SavedAlternative(Schema):
    weight: Annotated[float, Field(gt=0, le=1)]
    entry: SavedEntry


class SavedNoise(Schema):
    loss: str
    rows_per_draw: Annotated[FiniteFloat, Field(ge=1)] = 1.0
    knee: Annotated[Float, Field(gt=0)] = math.inf
    is_proportional: bool = False
    has_heavy_tails: bool = False
    smoothing: Annotated[float, Field(ge=0, lt=0.5)] = 0.0  # of the logistic loss
    # Of a typed loss, and of the quantile loss:
    formula: str = ""
    degree: Annotated[FiniteFloat, Field(gt=0)] = 2.0
    size: FiniteFloat = 1.0
    centre: FiniteFloat = 0.0
    quantile: FiniteFloat = 0.5


class SavedSettings(Schema):
    max_time: FiniteFloat | None
    effort: FiniteFloat
    operators: tuple[str, ...]
    max_size: Count
    max_nesting: Count
    loss: str
    preset: str
    functions: dict[str, str] | None = None
    quantile: FiniteFloat | None = None


class SavedKnowledge(Schema):
    template: str | None = None
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    output_range: tuple[Float, Float] | None = None
    domain: dict[str, tuple[FiniteFloat, FiniteFloat]] = Field(default_factory=dict)


class SavedClasses(Schema):
    target: str
    order: tuple[_Level, ...] = Field(min_length=2)  # Each formula parts one from those after it.


class SavedSearch(Schema):
    settings: SavedSettings
    seed: NonNegativeInt
    guesses: tuple[str, ...]
    required: tuple[str, ...]
    stopped_by: str
    evaluations: Count
    seconds: FiniteFloat
    rounds: Count
    memory: list[Nodes]  # the formulas to go on from
    knowledge: SavedKnowledge = Field(default_factory=SavedKnowledge)


class SavedModel(Schema):
    inputs: list[SavedColumn] = Field(min_length=1)
    target: str
    units: dict[str, str]
    scales_percent: bool  # 50% was read as 0.5, and not as 50
    rows: Count
    functions: dict[str, str] = Field(default_factory=dict)  # the user's own, by their signatures
    noise: SavedNoise
    chosen: Count
    front: list[SavedEntry]
    alternatives: list[SavedAlternative] = Field(default_factory=list)
    search: SavedSearch | None  # None for a typed formula
    further: list["SavedModel"] = Field(default_factory=list)  # of other outputs or classes
    classes: SavedClasses | None = None


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """It kept each property of the columns in a list of its own, and read 50% as 50."""
    columns = zip(old["names"], old["ranges"], old["places"], strict=True)
    inputs = [
        {"name": name, "low": low, "high": high, "place": place, "origin": old["origins"].get(name)}
        for name, (low, high), place in columns
    ]
    kept = {key: old[key] for key in ("target", "units", "rows", "chosen", "front")}
    return kept | {
        "inputs": inputs,
        "noise": {"loss": old["loss"]},
        "search": old["run"],
        "scales_percent": False,
    }


MODEL_FILE = Format("model", SavedModel, [_from_version_1])
