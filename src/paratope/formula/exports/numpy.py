"""A Python function that needs only NumPy, and SciPy for a special function."""

import keyword
from collections.abc import Sequence

from paratope.formula.exports.levels import Program
from paratope.formula.expression import Expression
from paratope.formula.printing import Dialect, write


def source(expression: Expression, names: Sequence[str]) -> str:
    program = Program.of(expression, names, [*keyword.kwlist, "np", "special", "float", "int"])
    symbols, body = program.symbols, write(program.body, program.symbols, Dialect("numpy", "np.pi"))
    lines = ["import numpy as np", *["from scipy import special"] * ("special." in body)]
    lines += ["", "", f"def formula({', '.join(symbols[c] for c in program.used)}):"]
    for column in program.used:
        symbol, name = symbols[column], names[column]
        remark = "" if symbol == name else f"  # {name!r}"
        if column in program.places:
            place, category = program.places[column]
            known = {level: at for at, level in enumerate(category.levels)}
            lines.append(f"    {place} = np.vectorize({known!r}.get, [int])({symbol}, -1){remark}")
        else:
            lines.append(f"    {symbol} = np.asarray({symbol}, dtype=float){remark}")
    for symbol, constant in program.constants:  # The last is for a level that was not in the fit.
        values = ", ".join(map(repr, constant.values.tolist()))
        lines.append(
            f"    {symbol} = np.array([{values}, np.nan])[{program.places[constant.column][0]}]"
        )
    return "\n".join([*lines, f"    return {body}"])
