"""A spreadsheet formula for row 2 of a sheet that holds the inputs."""

import re
from collections.abc import Mapping, Sequence

from paratope.errors import InputError
from paratope.formula.expression import Constant, Expression, columns
from paratope.formula.levels import Level, LevelConstant, lifted
from paratope.formula.printing import Dialect, number_text, write

_MAX_LENGTH, _MAX_NESTING = 8192, 64
_FIRST_DAY = "1900-03-01"  # Excel has no earlier year, and believes in a 29 February 1900.
_PER_DAY = {"0:00:00": 86400, "0:00": 1440}  # A sheet holds a clock time as a fraction of a day.


def source(
    expression: Expression,
    names: Sequence[str],
    places: Sequence[int] = (),
    origins: Mapping[str, str] | None = None,
) -> str:
    """The inputs are in the columns A, B, ..., or at `places`. Dates count from their `origins`."""
    cells = [cell(place) for place in places or range(len(names))]
    for at in columns(expression):
        if origins and names[at] in origins:
            cells[at] = _time_since(origins[names[at]], cells[at])
    body, constants = lifted(expression, names)
    marks = [f"<{at}>" for at in range(len(constants))]  # Their levels may hold spaces.
    text = "=" + write(body, [*cells, *marks], Dialect("excel", "PI()", _number)).replace(" ", "")
    nesting, lookups = _nesting(text), [_lookup(each, cells[each.column]) for each in constants]
    text = re.sub(r"<(\d+)>", lambda mark: lookups[int(mark[1])], text)
    if len(text) > _MAX_LENGTH or nesting + 2 * bool(constants) > _MAX_NESTING:
        raise InputError(
            f"Excel takes at most {_MAX_LENGTH:,} characters and {_MAX_NESTING} functions within "
            "functions, and this formula has more."
        )
    return text


def _lookup(constant: LevelConstant, cell: str) -> str:
    """A level that was not in the fit gives #N/A. Only EXACT tells "Aa" from "AA"."""
    levels, values = constant.category.levels, (_number(Constant(v)) for v in constant.values)
    listed = "{" + ",".join(map(_literal, levels)) + "}"
    folded = {str(level).casefold() for level in levels}
    if len(folded) < len(levels) or re.search("[*?~]", "".join(folded)):
        cell, listed = "TRUE", f"EXACT({cell},{listed})"
    return f"INDEX({{{','.join(values)}}},1,MATCH({cell},{listed},0))"


def _literal(level: Level) -> str:
    if isinstance(level, str):
        return '"' + level.replace('"', '""') + '"'
    return str(level).upper()


def _time_since(origin: str, cell: str) -> str:
    if origin in _PER_DAY:
        return f"({cell}*{_PER_DAY[origin]})"
    if origin < _FIRST_DAY:
        raise InputError(f"Excel cannot count days before {_FIRST_DAY}, such as {origin}.")
    year, month, day = map(int, origin.split("-"))
    return f"({cell}-DATE({year},{month},{day}))"


def _nesting(text: str) -> int:
    is_call: list[bool] = []
    deepest = 0
    for bracket in re.findall(r"\w?\(|\)", text):
        is_call = is_call[:-1] if bracket == ")" else [*is_call, bracket != "("]
        deepest = max(deepest, sum(is_call))
    return deepest


def cell(place: int) -> str:
    return f"{_letters(place)}2"


def _letters(place: int) -> str:
    higher, letter = divmod(place, 26)
    return (_letters(higher - 1) if higher else "") + chr(ord("A") + letter)


def _number(constant: Constant) -> str:
    digits, _, exponent = number_text(constant).partition("e")
    return f"{digits}E{int(exponent):+}" if exponent else digits
