"""Units as people write them, read by Pint."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from paratope.errors import InputError

_NO_UNIT = {"", "-", "–", "1", "none", "a.u.", "arb", "arb.", "arb. units", "counts", "#"}
_ROW_UNITS = {"au", "mau", "abs", "od", "rfu", "%t", "ph", "ntu", "psu", "cfu", "brix"}
# Pint knows these as the tonne, the year, the speed of light and so on; in a header they are names.
_NAMES = frozenset("tacekuDPRB")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−·⋅", "0123456789--  ")
_POWER = r"\*\*(?:-?\d{1,2}(?:\.\d+)?|\(-?\d{1,2}(?:[./]\d{1,3})?\))(?![\d.]|\s*\*\*)"
_WORD = re.compile(r"°?[^\W\d][^\W²³]*")
_RESPELLED = {
    # Pint takes kNm for a count of yarn, and mPas for a plural.
    r"\b([µumkM]?N)([cm]?m)\b": r"\1*\2",
    r"\b([µumk]?(?:Pa|N|Nm|V|A|W|J))s\b": r"(\1*s)",
    r"\bpH\b": "dimensionless",
    r"(?i)\b(at|wt|mol|vol|mass)[.-]? ?%|% ?(RH|[wv]/[wv])\b": "%",
    r"(?<=[Wm]/)mK\b": "(m*K)",
    r"(?<=/)(k?g|k?mol|cm|c?m[23])(K|°C)\b": r"(\1*\2)",
    r"\bK(?=(g|Pa|Hz|N|J|W|V|[Oo]hm)\b)": "k",
    r"\b(?:(?i:deg(?:rees?)?\.? ?)|o)([CF])\b": r"°\1",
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
_DEFINITIONS = (  # that Pint lacks, or has only in Gaussian units or as a power
    "SI_gauss = 1e-4 * tesla",
    "SI_oersted = 250 / pi * ampere / meter",
    "parts_per_billion = 1e-9 = ppb = ppbv",
    "cubic_foot_per_minute = foot ** 3 / minute = cfm = scfm",
    "cubic_foot_per_second = foot ** 3 / second = cfs",
    "gallon_per_minute = gallon / minute = gpm",
    "liter_per_minute = liter / minute = lpm",
    "cubic_centimeter_per_minute = centimeter ** 3 / minute = sccm",
    "@alias pound_force_per_square_inch = psia = psig = psid",
    "@alias bar = bara = barg",
    "@alias ppm = ppmv",
    "@alias count = cts",
    "@alias turn = rev",
)
_MEANT = {
    "gauss": "SI_gauss",
    "oersted": "SI_oersted",
    "standard_liter_per_minute": "liter_per_minute",
}
# Symbols that a header seldom means as Pint does, which has the pint for pt and the cup for cp.
_DOUBTFUL = re.compile(r"at|c|cp|ct|dr|fps|k|li|mps|pcs|R|rads|sv|th|(bp|gr|kt|mil|pk|pp|pt|rd)s?")
_PREFIXES_IN_USE = {  # the prefixes, and the units that take them
    "femto pico nano micro milli": "second molar radian degree kelvin tesla torr farad henry katal "
    "enzyme_unit",
    "femto pico nano micro milli centi deci deca hecto kilo": "meter mole siemens poise stokes "
    "gray sievert meter_Hg meter_H2O gram liter newton pascal",
    "femto pico nano micro milli kilo mega giga tera": "gram liter newton pascal ampere volt ohm "
    "coulomb watt joule hertz bar electron_volt gauss oersted weber lux candela becquerel curie "
    "calorie watt_hour ampere_hour volt_ampere galileo rem",
    "kilo mega giga tera": "year metric_ton parsec dalton byte bit baud counts_per_second "
    "british_thermal_unit",
}


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    registry.load_definitions([*_DEFINITIONS])
    return registry


@cache
def read_unit(text: str, is_checked: bool = False) -> Any:
    """A Pint unit. It also takes `kg/m3`, `m s-1` and `Nm`, which Pint alone does not.

    A unit that `is_checked`, such as a saved model's, is not refused for a doubtful symbol.
    """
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
    for word in _WORD.findall(spelled):
        if not (is_checked or _unit_name(word)) and (found := _registry().parse_unit_name(word)):
            meaning = "".join(found[0][:2])
            raise InputError(
                f"The unit {word!r} is ambiguous. Write it in full: {meaning}, if that is meant."
            )
    spelled = _WORD.sub(lambda word: _unit_name(word[0]) or word[0], spelled)
    try:
        return _registry().parse_units(spelled, as_delta=False)
    except Exception as error:  # Pint's parser raises a dozen kinds.
        raise unknown from error


def _unit_name(word: str) -> str | None:
    """Pint's name for what a word plainly means.

    Pint itself takes any letters for a prefix, a symbol and a plural: `amps` for attometres a
    second. Here, a prefix must be written out or be in use with that unit.
    """
    cased = [word, word[0] + word[1:].lower()] if word[1:].istitle() and word[3:] else [word]
    spellings = [*cased, word.lower()] if word[2:] else cased  # mTorr; Kelvin, RPM
    for spelling in spellings:
        has_case = spelling in cased  # Otherwise, m and M cannot be told apart.
        for prefix, unit, _ in sorted(_registry().parse_unit_name(spelling), key=lambda r: r[::2]):
            in_use = (p.split() for p, units in _PREFIXES_IN_USE.items() if unit in units.split())
            is_usual = not prefix or (has_case and any(prefix in each for each in in_use))
            is_in_full = prefix and spelling.startswith(prefix)
            if is_in_full or (is_usual and not _DOUBTFUL.fullmatch(spelling)):
                return prefix + _MEANT.get(unit, unit)
    return None


def looks_like_unit(text: str) -> bool:
    """Also one that is not known, if it is written as only units are."""
    text = text.strip()
    if re.fullmatch(r"\(.*\)|\[.*\]|[°%‰]\S*|[µμ]\S+", text) or text.lower() in _ROW_UNITS:
        return True
    if (ratio := re.fullmatch(r"[a-z]{2,5}/(\w+)", text)) and _unit_name(ratio[1]):  # cfu/mL
        return True
    with suppress(InputError):
        return text not in _NAMES and read_unit(text) is not None
    return False


def long_name(text: str) -> str:
    """How a unit was understood: `C` is the coulomb, and not a degree."""
    return f"{read_unit(text):D}".replace("SI_", "").replace("_", " ") or "dimensionless"


def are_same(first: str, second: str) -> bool:
    if first == second:
        return True
    try:
        return bool(read_unit(first) == read_unit(second))
    except InputError:
        return first.casefold() == second.casefold()


def dimensions(texts: Sequence[str]) -> np.ndarray:
    """Exponents of length, mass and so on: a row for each unit."""
    return _as_matrix([dict(read_unit(text, is_checked=True).dimensionality) for text in texts])[1]


def factors(texts: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """What the units are made of, such as newton and millimeter, and each unit's exponents."""
    return _as_matrix([_powers(read_unit(text, is_checked=True)) for text in texts])


def written(powers: dict[str, float], texts: Sequence[str]) -> str:
    """A product of factors as text: in SI's base units if those are fewer and of the same size."""
    registry = _registry()
    unit = registry.Unit(registry.UnitsContainer(powers))
    scale, base = registry.get_base_units(unit, check_nonmult=False)
    if abs(scale - 1) < 1e-12 and len(_powers(base)) < len(powers):
        powers = _powers(base)
    # The user's own spellings come first: Pint would write "yr" as "a".
    words = re.findall(r"°?[^\W\d_²³]+", " ".join(texts))
    spellings = {_unit_name(word): word for word in words}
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
