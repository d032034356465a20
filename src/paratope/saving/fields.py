"""What schemas are made of. Each type comes back from strict JSON to the last bit."""

import base64
import math
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

_DTYPES = {"f": "<f8", "i": "<i8", "b": "?"}
_LISTED = 64  # values. A larger array goes as bytes, which is some 30 times as quick.


class Schema(BaseModel):
    """A part of a saved file. An unknown field is refused, since dropping it would lose data."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _strict(value: Any) -> Any:
    """Strict JSON has no NaN or infinity, so those go as text."""
    return value if math.isfinite(value) else str(value)


def array_as_data(array: np.ndarray) -> dict[str, Any]:
    data = {"kind": array.dtype.kind, "shape": list(array.shape)}
    if array.size <= _LISTED:
        return data | {"values": [*map(_strict, array.ravel().tolist())]}
    raw = array.astype(_DTYPES[array.dtype.kind], copy=False).tobytes()
    return data | {"base64": base64.b64encode(raw).decode()}


def to_array(data: Any) -> np.ndarray:
    """For migrations too: version 1 lists the values of every array."""
    if isinstance(data, np.ndarray):
        return data
    dtype = _DTYPES[data["kind"]]
    if "values" in data:
        return np.array(data["values"], dtype).reshape(data["shape"])
    return np.frombuffer(base64.b64decode(data["base64"]), dtype).reshape(data["shape"]).copy()


def random_as_data(random: np.random.Generator) -> dict[str, Any]:
    """Its 128-bit numbers go as text, which every JSON tool leaves whole."""
    data = dict(random.bit_generator.state)
    return data | {"state": {key: str(value) for key, value in data["state"].items()}}


def to_random(data: Any) -> np.random.Generator:
    if isinstance(data, np.random.Generator):
        return data
    random = np.random.default_rng()
    random.bit_generator.state = data | {"state": {k: int(v) for k, v in data["state"].items()}}
    return random


Float = Annotated[float, PlainSerializer(_strict)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
# Of float64, int64 or bool. Whoever builds from it checks its shape.
Array = Annotated[np.ndarray, PlainValidator(to_array), PlainSerializer(array_as_data)]
Random = Annotated[np.random.Generator, PlainValidator(to_random), PlainSerializer(random_as_data)]
# A formula, parents first: {"fitted": 1.5, "name": "k"}, {"exact": 2}, {"column": 0} or "*".
Nodes = list[Any]
