"""A Python function that needs only NumPy, and SciPy for a special function."""

import keyword
from collections.abc import Sequence

from paratope.formula.exports.identifiers import identifiers
from paratope.formula.expression import Expression, columns
from paratope.formula.printing import Dialect, write


def source(expression: Expression, names: Sequence[str]) -> str:
    symbols = identifiers(names, reserved=[*keyword.kwlist, "np", "special", "float"])
    used = sorted(columns(expression))
    body = write(expression, symbols, Dialect("numpy", pi="np.pi"))
    lines = ["import numpy as np", *["from scipy import special"] * ("special." in body)]
    lines += ["", "", f"def formula({', '.join(symbols[c] for c in used)}):"]
    for column in used:
        symbol, name = symbols[column], names[column]
        remark = "" if symbol == name else f"  # {name!r}"
        lines.append(f"    {symbol} = np.asarray({symbol}, dtype=float){remark}")
    return "\n".join([*lines, f"    return {body}"])
