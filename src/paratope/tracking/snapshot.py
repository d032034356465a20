"""Work in progress as plain data, and back to the last bit, for the very code that wrote it.

No release promises to read another's: a saved tracker can always go on without it.
"""

import base64
import dataclasses
import hashlib
import math
from enum import IntEnum
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from paratope.saving.fields import array_as_data, random_as_data, to_array, to_random

_FOLDER = Path(__file__).parent


@cache
def code_hash() -> str:
    """Of this package's source, whatever its line ends."""
    sources = (path.read_text(encoding="utf-8") for path in sorted(_FOLDER.rglob("*.py")))
    return hashlib.sha256("".join(sources).encode()).hexdigest()


def take(state: Any, apart: list[Any]) -> Any:
    """The objects in `apart` are saved elsewhere, and only referred to."""
    places = {id(each): place for place, each in enumerate(apart)}

    def plain(item: Any) -> Any:
        match item:
            case IntEnum():
                return int(item)
            case None | bool() | int() | str():
                return item
            case float():
                return float(item) if math.isfinite(item) else ["float", str(item)]
            case np.generic():
                return plain(item.item())
            case tuple() if not hasattr(item, "_fields"):
                return ["tuple", *map(plain, item)]
        if id(item) in places:
            return ["same", places[id(item)]]
        data = whole(item)
        places[id(item)] = len(places)
        return data

    def whole(item: Any) -> list[Any]:
        match item:
            case np.ndarray() if item.ndim == 1 and item.dtype == float:  # There are many of these.
                return ["vector", base64.b64encode(item.astype("<f8").tobytes()).decode()]
            case np.ndarray():
                return ["array", array_as_data(item)]
            case np.random.Generator():
                return ["random", random_as_data(item)]
            case list():
                return ["list", *map(plain, item)]
            case dict():
                return ["dict", *(plain(part) for pair in item.items() for part in pair)]
        names = getattr(item, "_fields", None) or [f.name for f in dataclasses.fields(item)]
        module = type(item).__module__.removeprefix(f"{__package__}.")
        return [f"{module}:{type(item).__name__}", *(plain(getattr(item, name)) for name in names)]

    return plain(state)


def restore(data: Any, apart: list[Any]) -> Any:
    """The inverse of `take`. It builds only this package's dataclasses and named tuples."""
    built = list(apart)

    def rebuild(item: Any) -> Any:
        match item:
            case ["float", text]:
                return float(text)
            case ["tuple", *parts]:
                return tuple(map(rebuild, parts))
            case ["same", place]:
                return built[place]
            case [kind, *parts]:
                built.append(_build(kind, [*map(rebuild, parts)]))
                return built[-1]
        return item

    return rebuild(data)


def _build(kind: str, parts: list[Any]) -> Any:
    match kind:
        case "vector":
            return np.frombuffer(base64.b64decode(*parts), "<f8").copy()
        case "array":
            return to_array(*parts)
        case "random":
            return to_random(*parts)
        case "list":
            return parts
        case "dict":
            return dict(zip(parts[::2], parts[1::2], strict=True))
    return _record_type(kind)(*parts)


@cache
def _record_type(kind: str) -> Any:
    module, name = kind.split(":")
    if (_FOLDER / f"{module.replace('.', '/')}.py").is_file():
        found = getattr(import_module(f"{__package__}.{module}"), name)
        is_record = dataclasses.is_dataclass(found) or hasattr(found, "_fields")
        if is_record and found.__module__ == f"{__package__}.{module}":
            return found
    raise ValueError(f"it holds a {kind!r:.60}")
