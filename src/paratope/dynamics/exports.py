"""A system as source text in other languages."""

import keyword
from collections.abc import Callable, Sequence

from paratope.dynamics.series import Names
from paratope.errors import InputError
from paratope.formula.exports import c, sympy
from paratope.formula.exports.identifiers import identifiers
from paratope.formula.expression import Expression, Variable, columns
from paratope.formula.printing import Dialect, write
from paratope.formula.typeset import LATEX, Notation, typeset


def source(language: str, expressions: Sequence[Expression], names: Names) -> str:
    if language not in _WRITERS:
        raise InputError(f"A system exports to {', '.join(_WRITERS)}; not to {language!r}.")
    return _WRITERS[language](expressions, names)


def _scipy(expressions: Sequence[Expression], names: Names) -> str:
    """Inputs are further arguments, each a function of the time: `solve_ivp`'s `args`."""
    symbols = identifiers(names.columns, [*keyword.kwlist, "np", "special", "state", "rhs"])
    count, time = len(names.states), symbols[-1]
    inputs = symbols[count:-1]
    rates = [write(each, symbols, Dialect("numpy", pi="np.pi")) for each in expressions]
    lines = ["import numpy as np"]
    lines += ["from scipy import special"] * any("special." in rate for rate in rates)
    lines += ["", f"STATES = {list(names.states)!a}", "", ""]
    lines += [f"def rhs({', '.join([time, 'state', *inputs])}):"]
    lines += [f"    {', '.join(symbols[:count])}{',' * (count == 1)} = state"]
    lines += [f"    {each} = {each}({time})" for each in inputs]
    return "\n".join([*lines, "    return [", *(f"        {rate}," for rate in rates), "    ]"])


def _sympy(expressions: Sequence[Expression], names: Names) -> str:
    symbols = identifiers(names.columns, [*keyword.kwlist, "sp", "equations"])
    time = symbols[-1]
    lines = ["import sympy as sp", "", f"{time} = sp.Symbol({names.time!r})"]
    lines += [
        f"{s} = sp.Function({n!r})({time})"
        for s, n in zip(symbols[:-1], names.columns, strict=False)
    ]
    sides = (write(expression, symbols, sympy.DIALECT) for expression in expressions)
    rows = [
        f"    sp.Eq({s}.diff({time}), {side})," for s, side in zip(symbols, sides, strict=False)
    ]
    return "\n".join([*lines, "equations = [", *rows, "]"])


def _c(expressions: Sequence[Expression], names: Names) -> str:
    places = [f"state[{at}]" for at in range(len(names.states))]
    places += [f"input[{at}]" for at in range(len(names.inputs))]
    lines = ["#include <math.h>", ""]
    lines += [
        f"/* {p}: {c.comment(name)} */" for p, name in zip(places, names.columns, strict=False)
    ]
    inputs = " const double *input," * bool(names.inputs)
    lines += [f"void rhs(double t, const double *state,{inputs} double *rate)", "{"]
    lines += ["    (void)t;"] * all(len(places) not in columns(each) for each in expressions)
    for at, expression in enumerate(expressions):
        lines.append(f"    rate[{at}] = {write(expression, [*places, 't'], c.DIALECT)};")
    return "\n".join([*lines, "}"])


def latex(expressions: Sequence[Expression], names: Names, notation: Notation = LATEX) -> str:
    def shown(expression: Expression) -> str:
        return typeset(expression, names.columns, notation)

    time = shown(Variable(len(names.columns) - 1))
    rows = [
        rf"\frac{{\mathrm{{d}}{shown(Variable(at))}}}{{\mathrm{{d}}{time}}} &= {shown(expression)}"
        for at, expression in enumerate(expressions)
    ]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


_WRITERS: dict[str, Callable[[Sequence[Expression], Names], str]] = {
    "scipy": _scipy,
    "numpy": _scipy,
    "sympy": _sympy,
    "c": _c,
    "latex": latex,
}
