"""Units as people write them, read by Pint."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from paratope.errors import InputError

_NO_UNIT = {"", "-", "–", "1", "none", "a.u.", "arb", "arb.", "arb. units", "counts", "#"}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−·⋅", "0123456789--**")
_POWER = r"\*\*(?:-?\d{1,2}(?:\.\d+)?|\(-?\d{1,2}(?:[./]\d{1,3})?\))(?![\d.]|\s*\*\*)"
_RESPELLED = {
    r"\bNm\b": "N*m",
    r"\bOhm\b": "ohm",
    r"\bdeg ?([CF])\b": r"°\1",
    "º": "°",
    r"\^": "**",
}


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@cache
def read_unit(text: str) -> Any:
    """A Pint unit. It also takes `kg/m3`, `m s-1` and `Nm`, which Pint alone does not."""
    if text.strip().lower() in _NO_UNIT:
        return _registry().dimensionless
    spelled = text.strip().translate(_SUPERSCRIPTS)
    for pattern, replacement in _RESPELLED.items():
        spelled = re.sub(pattern, replacement, spelled)
    spelled = re.sub(r"(?<=[^\W\d_])(-?\d)(?![\w.])", r"**\1", spelled)
    # Pint would do any arithmetic, 9**9**9 included, so numbers may only be plain exponents.
    rest = re.sub(rf"{_POWER}|^1/|H2O", "", spelled)
    unknown = InputError(f"{text!r:.60} is not a known unit. Write units as in kg*m/s^2.")
    if len(text) > 80 or re.search(r"\d|\*\*", rest):
        raise unknown
    try:
        return _registry().parse_units(spelled, as_delta=False)
    except Exception as error:  # Pint's parser raises a dozen kinds.
        raise unknown from error


def looks_like_unit(text: str) -> bool:
    if re.fullmatch(r"\s*(\(.*\)|\[.*\])\s*", text):
        return True
    try:
        read_unit(text)
    except InputError:
        return False
    return True


def long_name(text: str) -> str:
    """How a unit was understood: `C` is the coulomb, and not a degree."""
    return f"{read_unit(text):D}".replace("_", " ") or "dimensionless"


def are_same(first: str, second: str) -> bool:
    if first == second:
        return True
    try:
        return bool(read_unit(first) == read_unit(second))
    except InputError:
        return first.casefold() == second.casefold()


def dimensions(texts: Sequence[str]) -> np.ndarray:
    """Exponents of length, mass and so on: a row for each unit."""
    return _as_matrix([dict(read_unit(text).dimensionality) for text in texts])[1]


def factors(texts: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """What the units are made of, such as newton and millimeter, and each unit's exponents."""
    return _as_matrix([_powers(read_unit(text)) for text in texts])


def written(powers: dict[str, float], texts: Sequence[str]) -> str:
    """A product of factors as text: in SI's base units if those are fewer and of the same size."""
    registry = _registry()
    unit = registry.Unit(registry.UnitsContainer(powers))
    scale, base = registry.get_base_units(unit, check_nonmult=False)
    if abs(scale - 1) < 1e-12 and len(_powers(base)) < len(powers):
        powers = _powers(base)
    # The user's own spellings come first: Pint would write "yr" as "a".
    words = re.findall(r"°?[^\W\d_²³]+", " ".join(texts))
    spellings = {registry.get_name(word): word for word in words if registry.parse_unit_name(word)}
    above: list[str] = []
    below: list[str] = []
    for name, power in powers.items():
        symbol = spellings.get(name) or registry.get_symbol(name)
        (above if power > 0 else below).append(f"{symbol}^{abs(power):.4g}".removesuffix("^1"))
    divisor = f"/({'*'.join(below)})" if len(below) > 1 else "".join(f"/{part}" for part in below)
    return ("*".join(above) or "1") + divisor


def _powers(unit: Any) -> dict[str, float]:
    from pint.util import to_units_container

    container: Any = to_units_container(unit)
    return dict(container)


def _as_matrix(rows: list[dict[str, float]]) -> tuple[list[str], np.ndarray]:
    keys = list(dict.fromkeys(key for row in reversed(rows) for key in row))
    return keys, np.array([[row.get(key, 0) for key in keys] for row in rows], dtype=float)
