"""Units as people write them, read by Pint."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from paratope.errors import InputError

_NO_UNIT = {"", "-", "–", "1", "none", "a.u.", "arb", "arb.", "arb. units", "counts", "#"}
_ROW_UNITS = {"au", "mau", "abs", "od", "rfu", "cps", "%rh", "%t", "ph", "db", "dbm", "sec", "deg"}
# Pint knows these as the tonne, the year, the speed of light and so on; in a header they are names.
_NAMES = frozenset("tacekuDPRB")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−·⋅", "0123456789--  ")
_POWER = r"\*\*(?:-?\d{1,2}(?:\.\d+)?|\(-?\d{1,2}(?:[./]\d{1,3})?\))(?![\d.]|\s*\*\*)"
_RESPELLED = {
    # Pint takes kNm for a count of yarn, and mPas for a plural.
    r"\b([µumkM]?N)([cm]?m)\b": r"\1*\2",
    r"\b([µumk]?(?:Pa|N|Nm|V|A|W|J))s\b": r"(\1*s)",
    r"\bpH\b": "dimensionless",
    r"(?<=[Wm]/)mK\b": "(m*K)",
    r"(?<=/)(k?g|k?mol|cm|c?m[23])(K|°C)\b": r"(\1*\2)",
    r"\bOhm\b": "ohm",
    r"\bdeg ?([CF])\b": r"°\1",
    "º": "°",
    r"\^": "**",
    r"(?<=[^\W\d_])(-?\d)(?![\w.])": r"**\1",
    r" *(\*+|/) *": r"\1",
    r"(?<=/)([^/() ]+(?:[ .-]+[^\W\d][^/() ]*|\b +°[CF])+)": r"(\1)",  # W/m K is W/(m K).
    r"(?<=[^\W_])[.-](?=[^\W\d])": "*",
}
_AMBIGUOUS = {
    r"\bAU\b": "au for the astronomical unit, or 1 for absorbance and arbitrary units",
    r"/[^/()]*[^*/()]\*[^*]": "what is divided by in brackets, as in W/(m*K)",
    r"\bms\*\*-": "m/s, or 1/ms",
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
    spelled = text.strip()[:81].translate(_SUPERSCRIPTS)
    for pattern, replacement in _RESPELLED.items():
        spelled = re.sub(pattern, replacement, spelled)
    for pattern, advice in _AMBIGUOUS.items():
        if re.search(pattern, spelled):
            raise InputError(f"The unit {text!r:.60} is ambiguous. Write {advice}.")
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
    if re.fullmatch(r"\(.*\)|\[.*\]", text := text.strip()) or text.lower() in _ROW_UNITS:
        return True
    if text in _NAMES:
        return False
    for spelling in (text, text.lower()) if len(text) > 3 else (text,):  # Volts
        with suppress(InputError):
            return read_unit(spelling) is not None
    return False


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
