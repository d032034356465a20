"""A model as the content of a saved file, and back, checked throughout."""

import math
from dataclasses import asdict
from datetime import date
from typing import Annotated, Any

import numpy as np
from pydantic import (
    BaseModel,
    Field,
    FiniteFloat,
    NonNegativeInt,
    PlainSerializer,
    ValidationError,
)

from paratope import storage
from paratope.errors import InputError
from paratope.formula.expression import constants
from paratope.formula.flat import from_plain, to_plain
from paratope.formula.printing import to_text
from paratope.formula.template import Template
from paratope.model.entry import Entry
from paratope.model.model import Domain, Model, Run
from paratope.model.uncertainty import LEVELS, Uncertainty
from paratope.storage import FilePath
from paratope.task.settings import Loss, Settings
from paratope.task.task import WarmStart

KIND = "model"

# Strict JSON has no NaN or infinity, so those are written as text, which pydantic reads back.
_Float = Annotated[float, PlainSerializer(lambda x: x if math.isfinite(x) else str(x))]
_Count = Annotated[int, Field(ge=0, lt=2**63)]


class _Uncertainty(BaseModel):
    freedom: _Count
    spread: list[list[_Float]]
    determined: list[bool]
    floor: _Float
    share: _Float
    misses: list[_Float] = Field(max_length=len(LEVELS))
    chi: _Float | None


class _Entry(BaseModel):
    text: str  # for people who open the file, and as a check on the nodes
    nodes: list[Any]
    constants: list[str]
    units: list[str]
    error: _Float
    rmse: _Float
    r2: _Float
    uncertainty: _Uncertainty


class _Run(BaseModel):
    settings: Settings
    seed: NonNegativeInt
    guesses: tuple[str, ...]
    required: tuple[str, ...]
    stopped_by: str
    evaluations: _Count
    seconds: FiniteFloat
    rounds: _Count
    memory: list[list[Any]]


class _Model(BaseModel):
    names: tuple[str, ...] = Field(min_length=1)
    target: str
    rows: _Count
    ranges: tuple[tuple[FiniteFloat, FiniteFloat], ...]
    units: dict[str, str]
    origins: dict[str, date]
    places: tuple[_Count, ...]
    loss: Loss
    chosen: _Count
    front: list[_Entry]
    run: _Run | None


def save(model: Model, path: FilePath) -> None:
    names = model.domain.names
    content = vars(model.domain) | {
        "loss": model.loss,
        "chosen": model.chosen,
        "front": [_plain_entry(entry, names) for entry in model.entries],
        "run": model.run and _plain_run(model.run),
    }
    storage.write(path, KIND, _Model.model_validate(content).model_dump(mode="json"))


def _plain_entry(entry: Entry, names: tuple[str, ...]) -> dict[str, Any]:
    uncertainty = vars(entry.uncertainty).items()
    return vars(entry) | {
        "text": to_text(entry.template.expression, names),
        "nodes": to_plain(entry.template.expression),
        "constants": entry.template.places,
        "uncertainty": {key: np.asarray(value).tolist() for key, value in uncertainty},
    }


def _plain_run(run: Run) -> dict[str, Any]:
    return vars(run) | {
        "settings": asdict(run.settings),
        "rounds": run.memory.rounds,
        "memory": [to_plain(formula) for formula in run.memory.formulas],
    }


def load_model(path: FilePath) -> Model:
    return from_content(storage.read(path, KIND), path)


def from_content(content: dict[str, Any], path: FilePath) -> Model:
    try:
        return _build(_Model.model_validate(content))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is damaged: {place}: {first['msg']}.") from error
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}.") from error


def _build(saved: _Model) -> Model:
    names = saved.names
    _check(
        len(set(names)) == len(names) == len(saved.ranges) == len(saved.places),
        "its columns do not add up",
    )
    _check(saved.chosen < len(saved.front), "the chosen formula is missing")
    origins = {name: day.isoformat() for name, day in saved.origins.items()}
    domain = Domain(
        names, saved.target, saved.rows, saved.ranges, saved.units, origins, saved.places
    )
    entries = tuple(_build_entry(entry, names) for entry in saved.front)
    run = None
    if saved.run:
        fields = dict(saved.run)
        formulas = tuple(from_plain(nodes, len(names)) for nodes in fields["memory"])
        fields["memory"] = WarmStart(formulas, fields.pop("rounds"))
        run = Run(**fields)
    return Model(domain, saved.loss, entries, saved.chosen, run)


def _build_entry(saved: _Entry, names: tuple[str, ...]) -> Entry:
    template = Template(from_plain(saved.nodes, len(names)), tuple(saved.constants))
    _check(len(constants(template.expression)) == len(template.places), "a constant has no name")
    _check(template.with_values(template.values) == template, "a constant has two values")
    _check(to_text(template.expression, names) == saved.text, "a formula differs from its text")
    known, count = saved.uncertainty, len(template.labels)
    directions = len(known.spread[0]) if known.spread else 0
    _check(
        [len(row) for row in known.spread]
        == [directions] * count
        == [directions] * len(known.determined),
        "the errors do not match the constants",
    )
    arrays: dict[str, Any] = {
        "spread": np.array(known.spread, dtype=float).reshape(count, directions),
        "determined": np.array(known.determined, dtype=bool),
        "misses": np.array(known.misses, dtype=float),
    }
    uncertainty = Uncertainty(**(dict(known) | arrays))
    return Entry(template, saved.error, saved.rmse, saved.r2, uncertainty, tuple(saved.units))


def _check(holds: bool, fault: str) -> None:
    if not holds:
        raise InputError(fault)
