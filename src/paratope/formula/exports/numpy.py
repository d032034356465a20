"""A Python function that needs only NumPy."""

import keyword
from collections.abc import Sequence

from paratope.formula.exports.identifiers import identifiers
from paratope.formula.expression import Expression, columns
from paratope.formula.operators import OPERATORS
from paratope.formula.printing import Dialect, write

_DIALECT = Dialect({name: f"np.{name}" for name in OPERATORS if name.isalpha()}, pi="np.pi")


def source(expression: Expression, names: Sequence[str]) -> str:
    symbols = identifiers(names, reserved=[*keyword.kwlist, "np", "float"])
    used = sorted(columns(expression))
    lines = ["import numpy as np", "", "", f"def formula({', '.join(symbols[c] for c in used)}):"]
    for column in used:
        symbol, name = symbols[column], names[column]
        remark = "" if symbol == name else f"  # {name!a}"
        lines.append(f"    {symbol} = np.asarray({symbol}, dtype=float){remark}")
    return "\n".join([*lines, f"    return {write(expression, symbols, _DIALECT)}"])
