"""A C function that needs only math.h. It is valid C++ too."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from paratope.formula.exports.identifiers import identifiers
from paratope.formula.exports.levels import ExportedFormula, places_by_text
from paratope.formula.expression import (
    Call,
    Expression,
    Variable,
    operator_of,
    operators,
    written_out,
)
from paratope.formula.levels import Category
from paratope.formula.parameters import lifted
from paratope.formula.printing import Dialect, write

# M_PI is not standard C, and there 1/2 is 0.
DIALECT = Dialect("c", repr(math.pi), lambda constant: repr(float(constant.value)))
_RESERVED = """
    alignas alignof and asm auto bitand bitor bool break case catch char class compl concept const
    constexpr continue decltype default delete do double else enum explicit export extern false
    float for friend goto if inline int long mutable namespace new noexcept not nullptr operator or
    private protected public register requires restrict return short signed sizeof static struct
    switch template this throw true try typedef typeid typename typeof union unsigned using virtual
    void volatile while xor linux unix errno math_errhandling isfinite strcmp result
    INFINITY NAN NULL DOMAIN SING OVERFLOW UNDERFLOW TLOSS PLOSS HUGE MAXFLOAT
"""
_MACRO = re.compile(r"M_(E|PI|LN|LOG|SQRT|1_|2_)|FP_|HUGE_|MATH_")


def source(expression: Expression, names: Sequence[str]) -> str:
    body, constants = lifted(expression, names)
    every = [*names, *(each.name for each in constants)]
    macros = [symbol for symbol in identifiers(every, ()) if _MACRO.match(symbol)]
    called = (re.findall(r"\w+", _spelling(name)) for name in operators(written_out(body)))
    program = ExportedFormula.of(expression, names, [*_RESERVED.split(), *macros, *chain(*called)])
    symbols, used = program.symbols, program.used
    texts = [column for column, (_, category) in program.places.items() if category.is_text]
    lines = ["#include <math.h>", "#include <string.h>", ""] if texts else ["#include <math.h>", ""]
    lines += [f"/* {symbols[c]}: {comment(names[c])} */" for c in used if symbols[c] != names[c]]
    typed = (
        ("const char *" if column in texts else "double ") + symbols[column] for column in used
    )
    lines += [f"double formula({', '.join(typed) or 'void'})", "{"]
    lines += [*_lookups(program), *_statements(program)]
    return "\n".join([*lines, "    return isfinite(result) ? result : NAN;", "}"])


def _spelling(operator: str) -> str:
    return operator_of(operator).spelling("c") or ""


def _statements(program: ExportedFormula) -> list[str]:
    """They compute `result`. A conditional repeats its operands, so those are computed first."""
    symbols, lines = list(program.symbols), []

    def declared(symbol: str, node: Expression) -> Variable:
        lines.append(f"    const double {symbol} = {write(node, symbols, DIALECT)};")
        symbols.append(symbol)
        return Variable(len(symbols) - 1)

    def flattened(node: Expression, is_repeated: bool = False) -> Expression:
        if not isinstance(node, Call):
            return node
        is_conditional = "?" in _spelling(node.operator)
        node = Call(node.operator, tuple(flattened(each, is_conditional) for each in node.operands))
        return declared(f"_part{len(lines)}", node) if is_repeated else node

    declared("result", flattened(written_out(program.body)))
    return lines


def _lookups(program: ExportedFormula) -> Iterator[str]:
    """Names that start with _ are free for the tables, as no identifier of a column does."""
    for column, (place, category) in program.places.items():
        symbol, keys = program.symbols[column], _keys(category)
        if category.is_text:
            kind = "char *const"
            differs = f"(!{symbol} || strcmp(_levels{column}[{place}], {symbol}))"
        else:
            kind, differs = "double", f"_levels{column}[{place}] != {symbol}"
        yield f"    static const {kind} _levels{column}[] = {{{', '.join(keys)}}};"
        yield f"    int {place} = 0;"
        yield f"    while ({place} < {len(keys)} && {differs}) {place}++;"
    for at, (symbol, constant) in enumerate(program.constants):
        place, category = program.places[constant.category_column]
        values = ", ".join(repr(constant.values[level]) for level in _keys(category).values())
        # The last is for a level that was not in the fit.
        yield f"    static const double _values{at}[] = {{{values}, NAN}};"
        yield f"    const double {symbol} = _values{at}[{place}];"


def _keys(category: Category) -> dict[str, int]:
    """Each level as a C literal, with its place."""
    if category.is_text:
        return {_string(text): place for text, place in places_by_text(category).items()}
    return {repr(code): place for place, code in enumerate(category.codes.tolist())}


def _string(text: str) -> str:
    plain = re.sub(
        rb"[^\w .,+-]", lambda byte: b"\\%03o" % byte[0][0], text.encode(errors="replace")
    )
    return f'"{plain.decode()}"'


def comment(name: str) -> str:
    """The name on one line, unable to end the comment, open another or form a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", repr(name))
