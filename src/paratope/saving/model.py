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

from paratope.saving.fields import Array, Count, Float, Nodes, Schema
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
    is_whole: bool = False  # whether it had only whole numbers


class SavedScatter(Schema):
    freedom: Count
    floor: Float
    share: Float
    quantiles: list[Float]
    chi: Float | None


class SavedNamedLaw(Schema):
    """All that a model needs of it, whatever a later catalogue says."""

    name: str
    formula: str
    constants: dict[str, str]
    inputs: tuple[str, ...]
    title: str
    follows: dict[str, str]
    reference: str
    same_as: str


class SavedComponent(Schema):
    law: Count  # its place among the model's
    arguments: list[Nodes]
    constants: list[Nodes]


class SavedFit(Schema):
    text: str  # for people who open the file, and as a check on the nodes
    nodes: Nodes
    bounds: dict[str, tuple[Float, Float]]
    units: tuple[str, ...]
    error: Float
    rmse: Float
    r2: Float
    score: dict[str, Float]  # in nats, by part
    proposer: str
    freed: tuple[Count, ...]  # exact nodes that the covariance takes for constants too
    root: list[list[Float]]  # of the covariance
    null: list[list[Float]]  # what the rows leave open; NaN where only the constant is known
    scatter: SavedScatter
    components: list[SavedComponent] = Field(default_factory=list)


class SavedAlternative(Schema):
    weight: Annotated[float, Field(gt=0, le=1)]
    fit: SavedFit


class SavedLikelihood(Schema):
    loss: str
    dispersion: Annotated[FiniteFloat, Field(ge=1)] = 1.0
    largest_noise: Annotated[Float, Field(gt=0)] = math.inf
    tolerance: Annotated[Float, Field(gt=0)] = math.inf
    crossover: Annotated[Float, Field(gt=0)] = math.inf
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
    laws: tuple[str, ...] = ()
    tolerance: FiniteFloat | str | None = None


class SavedKnowledge(Schema):
    template: str | None = None
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    output_range: tuple[Float, Float] | None = None
    domain: dict[str, tuple[FiniteFloat, FiniteFloat]] = Field(default_factory=dict)
    bounds: dict[str, tuple[Float, Float]] = Field(default_factory=dict)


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


class SavedRows(Schema):
    inputs: Array
    target: Array
    weights: Array | None
    has_error_bars: bool
    row_numbers: Array | None
    is_from_file: bool  # The numbers are then those of its lines.
    input_errors: dict[str, Array] = Field(default_factory=dict)


class SavedModel(Schema):
    inputs: list[SavedColumn] = Field(min_length=1)
    target: str
    units: dict[str, str]
    scales_percent: bool  # 50% was read as 0.5, and not as 50
    rows: Count
    excluded: tuple[Count, ...] = ()  # lines of the file
    functions: dict[str, str] = Field(default_factory=dict)  # the user's own, by their signatures
    likelihood: SavedLikelihood
    chosen: Count
    front: list[SavedFit]
    alternatives: list[SavedAlternative] = Field(default_factory=list)
    textbook: list[SavedFit] = Field(default_factory=list)
    laws: list[SavedNamedLaw] = Field(default_factory=list)  # that its formulas hold
    search: SavedSearch | None  # None for a typed formula
    data: SavedRows | None = None  # that were fitted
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


def _from_version_2(old: dict[str, Any]) -> dict[str, Any]:
    """It kept the names of the constants beside the nodes, and no scores."""
    new = dict(old)
    noise, search = dict(new.pop("noise")), old["search"]
    noise["dispersion"] = noise.pop("rows_per_draw", 1.0)
    noise["crossover"] = noise.pop("knee", "inf")

    def fit_of(entry: dict[str, Any]) -> dict[str, Any]:
        known, nodes = entry["uncertainty"], entry["nodes"]
        places = [
            at for at, node in enumerate(nodes) if isinstance(node, dict) and "fitted" in node
        ]
        names = dict(zip(places, entry["constants"], strict=True))
        return {key: entry[key] for key in ("text", "units", "error", "rmse", "r2")} | {
            "nodes": [n | {"name": names[at]} if at in names else n for at, n in enumerate(nodes)],
            "bounds": entry.get("bounds", {}),
            "score": {},
            "proposer": "saved" if search else "user",
            "freed": entry.get("doubted", ()),
            "root": known["spread"],
            "null": [[0.0 if is_set else "nan"] for is_set in known["determined"]],
            "scatter": {key: known[key] for key in ("freedom", "floor", "share", "chi")}
            | {"quantiles": known["misses"]},
        }

    if search and search.get("knowledge", {}).get("template"):  # Its functions are all holes.
        new["search"] = search | {"settings": search["settings"] | {"laws": ["none"]}}
    rivals = old.get("alternatives", ())
    return new | {
        "likelihood": noise,
        "front": [*map(fit_of, old["front"])],
        "alternatives": [{"weight": a["weight"], "fit": fit_of(a["entry"])} for a in rivals],
        "further": [*map(_from_version_2, old.get("further", ()))],
    }


MODEL_FILE = Format("model", SavedModel, [_from_version_1, _from_version_2])
