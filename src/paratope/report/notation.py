"""How a summary writes numbers, constants and equations, for formulas and systems alike."""

import math
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

from paratope.data.dates import since
from paratope.formula.formula import Formula
from paratope.formula.names import split_unit
from paratope.formula.typeset import MATHML, symbol, typeset_terms
from paratope.formula.user_functions import functions_in
from paratope.report.summary import Content, Equation, Listing, Section, Sentence

if TYPE_CHECKING:
    from paratope.dynamics.system import System
    from paratope.model.model import Model

_ROUNDING = 1e-13  # An error below this share of its value comes of arithmetic, and not of noise.
_PLAIN_POWERS = range(-4, 6)  # Numbers of these sizes are written with no exponent.


def with_error(value: float, error: float) -> str:
    """A value and its standard error, both down to the second digit of the error.

    >>> with_error(7836.49, 18.2), with_error(6.3731e-9, 7.5e-12), with_error(1.46, math.inf)
    ('7836 ± 18', '(6.3731 ± 0.0075)e-9', 'undetermined')
    """
    if not math.isfinite(error):
        return "undetermined"
    if error <= _ROUNDING * abs(value):
        return f"{value:.12g}"
    doubt = Decimal(f"{error:.1e}")
    rounded = Decimal(value).quantize(doubt)
    power = max(abs(rounded), doubt).adjusted()
    if power in _PLAIN_POWERS:
        return f"{rounded:zf} ± {doubt:f}"
    return f"({rounded.scaleb(-power):zf} ± {doubt.scaleb(-power):f})e{power}"


def r2_text(value: float) -> str:
    return f"{value:z.6f}" if value > -10 else f"{value:.3g}"


def within(value: float, low: float, high: float) -> str:
    """An input's value, with four digits and any more that its range or its whole part needs.

    >>> within(4.98883974, 1, 5), within(1013.2546, 1013, 1014), within(123456.7, 0, 1e6)
    ('4.989', '1013.255', '123457')
    """
    size = Decimal(value).adjusted()
    digits = 4 + max(size - Decimal(high - low).adjusted(), 0)
    return f"{value:.{max(digits, size + 1) if size < 12 else digits}g}"


def with_unit(name: str, units: Mapping[str, str], origin: str | None = None) -> str:
    """Such as "T (K)". A name that holds its unit stays as it is. Dates count from an `origin`."""
    unit = since(origin) if origin else "" if split_unit(name)[1] else units.get(name, "")
    return name if unit in ("", "1") else f"{name} ({unit})"


def constants_section(
    found: "Model | System",
    equations: Iterable[Equation],
    notes: Mapping[str, str],
    meanings: Mapping[str, str] | None = None,
    hidden: Collection[str] = (),
    **facts: Any,
) -> Section:
    """The `equations` with the constants' names, and a row for each that has only one value."""
    values, errors, units = found.constants, found.standard_errors, found.constant_units
    rows = [
        {
            "constant": name,
            "value ± standard error": with_error(value, errors[name]),
            "unit": "" if units.get(name, "1") == "1" else units[name],
            "meaning": (meanings or {}).get(name, ""),
            "note": notes.get(name, ""),
        }
        for name, value in values.items()
        if not (isinstance(value, dict) or name in hidden)
    ]
    text = "Standard errors assume that this form is right."
    if notes:
        text += " A constant at its bound was set by the bound, and not by the rows."
    contents: list[Content] = [*equations, Listing(rows, "constants"), Sentence(text, "remark")]
    facts |= {"constants": values, "standard_errors": errors, "constant_units": units}
    return Section("Constants", contents if values and (rows or not hidden) else [], facts)


def alternative_name(place: int) -> str:
    """A letter, since the rows of the front have the numbers."""
    turn, letter = divmod(place, len(ascii_uppercase))
    return ascii_uppercase[letter] + "′" * turn


def equation(left: str, formula: Formula, left_mathml: str = "") -> Equation:
    """`left` is typeset as one symbol, unless `left_mathml` is given."""
    terms = typeset_terms(formula.expression, formula.names, MATHML)
    start = f"{left_mathml or symbol(left, MATHML)}<mo>=</mo>"
    return Equation(f"{left} = {formula}", [start, *terms])


def definitions(formulas: Iterable[Formula]) -> list[Equation]:
    """Of the user's own functions in these formulas."""
    found = []
    for function in sorted({f for each in formulas for f in functions_in(each.expression)}):
        symbols = MATHML.comma.join(symbol(each, MATHML) for each in function.parameters)
        found.append(
            equation(
                f"  where {function}({', '.join(function.parameters)})",
                Formula(function.body, function.parameters),
                symbol(str(function), MATHML) + MATHML.brackets % symbols,
            )
        )
    return found
