"""A system as source text in other languages."""

import keyword
from collections.abc import Callable

from paratope.dynamics.equations import Equations
from paratope.dynamics.series import Names
from paratope.errors import InputError
from paratope.formula.exports import c, sympy
from paratope.formula.exports.identifiers import identifiers
from paratope.formula.expression import columns
from paratope.formula.printing import Dialect, write
from paratope.formula.typeset import LATEX, Notation, symbol, typeset


def source(language: str, equations: Equations, names: Names) -> str:
    """The `equations` have numbers for their constants."""
    if language not in _WRITERS:
        raise InputError(f"A system exports to {', '.join(_WRITERS)}; not to {language!r}.")
    return _WRITERS[language](equations, names)


def _scipy(equations: Equations, names: Names) -> str:
    """Inputs are further arguments, each a function of the time: `solve_ivp`'s `args`."""
    late = [f"{names.columns[delay.column]}_delayed" for delay in equations.delays]
    reserved = [*keyword.kwlist, "np", "special", "state", "rhs", "outputs"]
    symbols, count = identifiers([*names.columns, *late], reserved), len(names.states)
    *inputs, time = symbols[count : equations.width]
    reading = [f"    {', '.join(symbols[:count])}{',' if count == 1 else ''} = state"]
    for name, delay in zip(symbols[equations.width :], equations.delays, strict=True):
        reading.append(f"    {name} = {symbols[delay.column]}({time} - {delay.time.value!r})")
    reading += [f"    {each} = {each}({time})" for each in inputs]
    sides = [
        write(each, symbols, Dialect("numpy", pi="np.pi")) for each in equations.symbolic.sides
    ]
    lines = ["import numpy as np"]
    if any("special." in side for side in sides):
        lines.append("from scipy import special")
    lines += ["", f"STATES = {list(names.states)!a}"]
    if names.outputs:
        lines.append(f"OUTPUTS = {list(names.outputs)!a}")
    for function, own in (("rhs", sides[:count]), ("outputs", sides[count:])):
        if own:
            lines += ["", "", f"def {function}({', '.join([time, 'state', *inputs])}):", *reading]
            lines += ["    return [", *(f"        {side}," for side in own), "    ]"]
    return "\n".join(lines)


def _sympy(equations: Equations, names: Names) -> str:
    every = [*names.columns, *names.outputs]
    symbols = identifiers(every, [*keyword.kwlist, "sp", "equations"])
    time, count = symbols[equations.width - 1], len(names.states)
    lines = ["import sympy as sp", "", f"{time} = sp.Symbol({names.time!r})"]
    pairs = zip(symbols, every, strict=True)
    lines += [f"{each} = sp.Function({name!r})({time})" for each, name in pairs if each != time]
    late = [f"{symbols[at]}.subs({time}, {time} - {lag.value!r})" for at, lag in equations.delays]
    lefts = [*(f"{each}.diff({time})" for each in symbols[:count]), *symbols[equations.width :]]
    known = [*symbols[: equations.width], *late]
    sides = (write(each, known, sympy.DIALECT) for each in equations.symbolic.sides)
    rows = [f"    sp.Eq({left}, {side})," for left, side in zip(lefts, sides, strict=True)]
    return "\n".join([*lines, "equations = [", *rows, "]"])


def _c(equations: Equations, names: Names) -> str:
    """Delayed inputs are further entries of `input`."""
    meanings = [*names.states, *names.inputs]
    meanings += [f"{names.columns[at]} at t - {lag.value!r}" for at, lag in equations.delays]
    places = [f"state[{at}]" for at in range(len(names.states))]
    places += [f"input[{at}]" for at in range(len(meanings) - len(places))]
    outputs = [f"output[{at}]" for at in range(len(names.outputs))]
    pairs = zip([*places, *outputs], [*meanings, *names.outputs], strict=True)
    lines = [
        "#include <math.h>",
        "",
        *(f"/* {place}: {c.comment(name)} */" for place, name in pairs),
    ]
    places.insert(time := equations.width - 1, "t")
    inputs, symbolic = " const double *input," if names.inputs else "", equations.symbolic
    for function, out, sides in (
        ("rhs", "rate", symbolic.rates),
        ("outputs", "output", symbolic.outputs),
    ):
        if sides:
            used = set().union(*map(columns, sides))
            lines += [f"void {function}(double t, const double *state,{inputs} double *{out})", "{"]
            if time not in used:
                lines.append("    (void)t;")
            if inputs and not any(places[at].startswith("input") for at in used):
                lines.append("    (void)input;")
            lines += [
                f"    {out}[{at}] = {write(side, places, c.DIALECT)};"
                for at, side in enumerate(sides)
            ]
            lines.append("}")
    return "\n".join(lines)


def latex(equations: Equations, names: Names, notation: Notation = LATEX) -> str:
    late = [f"{names.columns[at]}({names.time} - {lag.value:.6g})" for at, lag in equations.delays]
    known = [*names.columns, *late]
    time, *states = (symbol(name, notation) for name in (names.time, *names.states))
    lefts = [rf"\frac{{\mathrm{{d}}{state}}}{{\mathrm{{d}}{time}}}" for state in states]
    lefts += [symbol(name, notation) for name in names.outputs]
    pairs = zip(lefts, equations.symbolic.sides, strict=True)
    rows = [f"{left} &= {typeset(side, known, notation)}" for left, side in pairs]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


_WRITERS: dict[str, Callable[[Equations, Names], str]] = {
    "scipy": _scipy,
    "numpy": _scipy,
    "sympy": _sympy,
    "c": _c,
    "latex": latex,
}
