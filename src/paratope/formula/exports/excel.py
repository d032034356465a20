"""A spreadsheet formula for row 2 of a sheet that holds the inputs."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from paratope.errors import InputError
from paratope.formula.exports.levels import places_by_number, places_by_text
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Parameter,
    Variable,
    columns,
    written_out,
)
from paratope.formula.implicit import solution_in
from paratope.formula.numbers import value_of
from paratope.formula.origins import SECONDS, unit_of
from paratope.formula.parameters import lifted
from paratope.formula.printing import Dialect, number_text, write

_MAX_LENGTH, _MAX_NESTING, _MAX_TEXT = 8192, 64, 255
_FIRST_DAY = "1900-03-01"  # Excel has no earlier year, and believes in a 29 February 1900.
_TEXT = r'"[^"]*"'
_REAL_POWER = "IF({1}=0,1,IF(AND({0}<0,{1}<>INT({1})),NA(),POWER({0},{1})))"


def source(
    expression: Expression,
    names: Sequence[str],
    places: Sequence[int] = (),
    origins: Mapping[str, str] | None = None,
) -> str:
    """The inputs are in the columns A, B, ..., or at `places`. Dates count from their `origins`."""
    if solution_in(expression):
        raise InputError("A spreadsheet formula cannot solve an implicit equation. Try numpy or c.")
    cells = [cell(place) for place in places or range(len(names))]
    symbols = [
        _time_since(origins[name], cells[at])
        if origins and name in origins and at in columns(expression)
        else cells[at]
        for at, name in enumerate(names)
    ]
    body, constants = lifted(expression, names)
    lookups = [_lookup(each, cells[each.category_column]) for each in constants]
    text = _written(written_out(body), [*symbols, *lookups])
    # A sheet would take an empty cell for 0, and MIN would pass over a text.
    if numbers := [cells[at] for at in sorted(columns(body)) if at < len(names)]:
        text = f"IF(COUNT({','.join(numbers)})={len(numbers)},{text},NA())"
    return _within_limits("=" + text)


def _within_limits(text: str) -> str:
    """The text without its needless spaces, if Excel can hold it."""
    text = re.sub(f"({_TEXT})| ", r"\1", text)
    if len(text) > _MAX_LENGTH or _nesting(re.sub(_TEXT, "", text)) > _MAX_NESTING:
        raise InputError(
            f"Excel takes at most {_MAX_LENGTH:,} characters and {_MAX_NESTING} functions within "
            "functions, and this formula has more."
        )
    return text


def _written(expression: Expression, symbols: list[str]) -> str:
    """A power that needs a guard is written first, and then stands as one more symbol."""
    dialect = Dialect("excel", "PI()", _number)

    def guarded(node: Expression) -> Expression:
        if not isinstance(node, Call):
            return node
        operands = tuple(map(guarded, node.operands))
        if node.operator != "**" or _is_plain_power(*node.operands):
            return Call(node.operator, operands)
        text = _REAL_POWER.format(*(write(each, symbols, dialect) for each in operands))
        symbols.append(_within_limits(text))
        return Variable(len(symbols) - 1)

    return write(guarded(expression), symbols, dialect)


def _is_plain_power(base: Expression, exponent: Expression) -> bool:
    """Whether POWER is right as it is. It takes odd roots of negative numbers, and has no 0**0."""
    if not columns(base) and value_of(base) > 0:
        return True
    if columns(exponent) or not (power := value_of(exponent)):
        return False
    return abs(power) >= 1 or not np.isclose(1 / power % 2, 1)


def _lookup(constant: Parameter, cell: str) -> str:
    """A level that was not in the fit gives #N/A, and so does an empty cell."""
    category = constant.levels
    numbers = {
        _number(Constant(n, fitted=False)): at for n, at in places_by_number(category).items()
    }
    if category.is_text:
        levels = [*map(str, category.levels)]
        keys = {_quoted(text): at for text, at in places_by_text(category).items()}
        for number, at in numbers.items():  # A sheet turns 007 into 7, and true into TRUE.
            if levels[at].upper() in ("TRUE", "FALSE"):
                keys[levels[at].upper()] = at
            elif not (number == levels[at] and number.isdigit()):
                keys[number] = at
        # TRIM also joins inner spaces. MATCH alone would ignore case, and take * for any text.
        text = cell if any("  " in level for level in levels) else f"TRIM({cell})"
        wanted, known = "TRUE", f"EXACT({text},{{{','.join(keys)}}})"
    else:
        keys = numbers
        wanted, known = f'IF({cell}="",NA(),{cell}+0)', f"{{{','.join(keys)}}}"
    values = (_number(Constant(constant.values[at])) for at in keys.values())
    return f"INDEX({{{','.join(values)}}},1,MATCH({wanted},{known},0))"


def _quoted(level: str) -> str:
    if len(level) > _MAX_TEXT:
        raise InputError(f"Excel takes no level of over {_MAX_TEXT} characters in a formula.")
    return '"' + level.replace('"', '""') + '"'


def _time_since(origin: str, cell: str) -> str:
    if (unit := unit_of(origin)) != "day":  # A sheet holds a clock time as a fraction of a day.
        return f"({cell}*{SECONDS['day'] // SECONDS[unit]})"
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
