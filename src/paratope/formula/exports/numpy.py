"""A Python function that needs only NumPy, and SciPy for a special function."""

import keyword
import textwrap
from collections.abc import Mapping, Sequence

from paratope.formula.exports.levels import ExportedFormula, places_by_number, places_by_text
from paratope.formula.expression import Expression
from paratope.formula.implicit import AT_A_ROOT, as_typed, solution_in
from paratope.formula.origins import unit_of
from paratope.formula.printing import Dialect, write

_RESERVED = [*keyword.kwlist, "np", "special", "float", "result"]
_PLACES = '''
def _places(column, by_text, by_number):
    """The place of each row's level. It is -1 for one that was not in the fit."""

    def place(level):
        text = unicodedata.normalize("NFC", str(level).strip())
        if level is not None and text in by_text:
            return by_text[text]
        try:
            number = float({"true": 1, "false": 0}.get(text.lower(), text))
            return -1 if "_" in text else by_number[number]
        except (KeyError, ValueError):
            return -1

    return np.vectorize(place, [int])(column)
'''
_ELAPSED = '''
def _elapsed(column, origin, unit):
    """Dates or durations as the time since the origin. Numbers are such times already."""
    if np.asarray(column).dtype.kind in "iuf":
        return np.asarray(column, dtype=float)
    return (np.asarray(column, dtype=origin.dtype) - origin) / np.timedelta64(1, unit)
'''
_SOLUTION = f'''
def _solution(right_side):
    """The y that equals right_side(y), by bisection in the first bracket that holds one."""
    found = np.nan
    with np.errstate(all="ignore"):
        for start, end in np.array(_BRACKETS):
            first, last = start - right_side(start), end - right_side(end)
            if np.any(is_open := np.isnan(found) & (first <= 0) & (last >= 0)):
                for _ in range(100):
                    middle = (start + end) / 2
                    is_below = middle < right_side(middle)
                    start, end = np.where(is_below, middle, start), np.where(is_below, end, middle)
                rise = np.nan_to_num(last, posinf=0) - np.nan_to_num(first, neginf=0)
                is_root = abs(end - right_side(end)) <= {AT_A_ROOT} * rise  # and not a pole
                found = np.where(is_open & is_root, end, found)
    return found + np.zeros(np.shape(first))
'''


def source(
    expression: Expression, names: Sequence[str], origins: Mapping[str, str] | None = None
) -> str:
    """Columns of dates count from their `origins`."""
    solution, width = solution_in(expression), len(names)
    expression, names = as_typed(expression, names)
    program, origins = ExportedFormula.of(expression, names, _RESERVED), origins or {}
    used = [column for column in program.used if column < width]
    symbols, body = program.symbols, write(program.body, program.symbols, Dialect("numpy", "np.pi"))
    lines = ["import unicodedata", ""] if program.places else []
    lines.append("import numpy as np")
    lines += ["from scipy import special", ""] if "special." in body else [""]
    if program.places:
        lines.append(_PLACES)
    if any(names[column] in origins for column in used):
        lines.append(_ELAPSED)
    if solution:
        lines += [*textwrap.wrap(f"_BRACKETS = {[*solution.brackets]}", subsequent_indent="    ")]
        lines += ["", _SOLUTION]
        body = f"_solution(lambda {symbols[width]}: {body})"
    lines += ["", f"def formula({', '.join(symbols[c] for c in used)}):"]
    for column in used:
        symbol, name = symbols[column], names[column]
        if column in program.places:
            place, category = program.places[column]
            by_text, by_number = places_by_text(category), places_by_number(category)
            line = f"{place} = _places({symbol}, {by_text!r}, {by_number!r})"
        elif name in origins:
            line = f"{symbol} = _elapsed({symbol}, {_origin_and_unit(origins[name])})"
        else:
            line = f"{symbol} = np.asarray({symbol}, dtype=float)"
        lines.append(f"    {line}" if symbol == name else f"    {line}  # {name!r}")
    for symbol, constant in program.constants:  # The last is for a level that was not in the fit.
        values = ", ".join(map(repr, constant.values))
        place = program.places[constant.category_column][0]
        lines.append(f"    {symbol} = np.array([{values}, np.nan])[{place}]")
    lines += [
        f"    result = {body}",
        "    return np.where(np.isfinite(result), result, np.nan)[()]",
    ]
    return "\n".join(lines)


def _origin_and_unit(origin: str) -> str:
    if (unit := unit_of(origin)) == "day":
        return f"np.datetime64({origin!r}, 'us'), 'D'"
    return f"np.timedelta64(0, 'us'), {unit[0]!r}"
