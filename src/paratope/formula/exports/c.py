"""A C function that needs only math.h. It is valid C++ too."""

import math
import re
from collections.abc import Sequence

from paratope.formula.exports.identifiers import identifiers
from paratope.formula.expression import Expression, columns
from paratope.formula.printing import Dialect, write

# M_PI is not standard C, and there 1/2 is 0.
DIALECT = Dialect("c", repr(math.pi), lambda constant: repr(float(constant.value)))
_RESERVED = """
    alignas alignof and asm auto bitand bitor bool break case catch char class compl concept const
    constexpr continue decltype default delete do double else enum explicit export extern false
    float for friend goto if inline int long mutable namespace new noexcept not nullptr operator or
    private protected public register requires restrict return short signed sizeof static struct
    switch template this throw true try typedef typeid typename typeof union unsigned using virtual
    void volatile while xor linux unix errno math_errhandling
    INFINITY NAN NULL DOMAIN SING OVERFLOW UNDERFLOW TLOSS PLOSS HUGE MAXFLOAT
"""
_MACRO = re.compile(r"M_(E|PI|LN|LOG|SQRT|1_|2_)|FP_|HUGE_|MATH_")


def source(expression: Expression, names: Sequence[str]) -> str:
    macros = [symbol for symbol in identifiers(names, ()) if _MACRO.match(symbol)]
    called = re.findall(r"(\w+)\(", write(expression, ["x"] * len(names), DIALECT))
    symbols = identifiers(names, reserved=[*_RESERVED.split(), *macros, *called])
    used = sorted(columns(expression))
    lines = ["#include <math.h>", ""]
    lines += [f"/* {symbols[c]}: {comment(names[c])} */" for c in used if symbols[c] != names[c]]
    parameters = ", ".join(f"double {symbols[column]}" for column in used) or "void"
    body = write(expression, symbols, DIALECT)
    return "\n".join([*lines, f"double formula({parameters})", "{", f"    return {body};", "}"])


def comment(name: str) -> str:
    """The name on one line, unable to end the comment, open another or form a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", repr(name))
