"""A C function that needs only math.h. It is valid C++ too."""

import math
import re
import textwrap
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
from paratope.formula.implicit import AT_A_ROOT, Brackets, as_typed, solution_in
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
    fabs isinf right_side
    INFINITY NAN NULL DOMAIN SING OVERFLOW UNDERFLOW TLOSS PLOSS HUGE MAXFLOAT
"""
_MACRO = re.compile(r"M_(E|PI|LN|LOG|SQRT|1_|2_)|FP_|HUGE_|MATH_")


def source(expression: Expression, names: Sequence[str]) -> str:
    solution, (expression, names) = solution_in(expression), as_typed(expression, names)
    body, constants = lifted(expression, names)
    every = [*names, *(each.name for each in constants)]
    macros = [symbol for symbol in identifiers(every, ()) if _MACRO.match(symbol)]
    called = (re.findall(r"\w+", _spelling(name)) for name in operators(written_out(body)))
    program = ExportedFormula.of(expression, names, [*_RESERVED.split(), *macros, *chain(*called)])
    symbols, used = program.symbols, program.used
    texts = [column for column, (_, category) in program.places.items() if category.is_text]
    lines = ["#include <math.h>", "#include <string.h>", ""] if texts else ["#include <math.h>", ""]
    lines += [f"/* {symbols[c]}: {comment(names[c])} */" for c in used if symbols[c] != names[c]]
    typed = [("const char *" if at in texts else "double ") + symbols[at] for at in used]
    statements = ["{", *_lookups(program), *_statements(program)]
    if solution:  # Its last column is the target.
        lines += [f"static double right_side({', '.join(typed)})", *statements]
        lines += ["    return result;", "}", "", f"double formula({', '.join(typed[:-1])})"]
        return "\n".join([*lines, _bisection([symbols[at] for at in used[:-1]], solution.brackets)])
    lines += [f"double formula({', '.join(typed) or 'void'})", *statements]
    return "\n".join([*lines, "    return isfinite(result) ? result : NAN;", "}"])


def _bisection(inputs: list[str], brackets: Brackets) -> str:
    pairs = ", ".join(f"{{{start!r}, {end!r}}}" for start, end in brackets)
    right = f"right_side({', '.join(inputs)}, %s)"
    return f"""{{
    /* The value that equals the right side, by bisection in the first bracket that holds one. */
    static const double _brackets[][2] = {{
{textwrap.indent(textwrap.fill(pairs, 88), " " * 8)}
    }};
    for (int _at = 0; _at < {len(brackets)}; _at++) {{
        double _start = _brackets[_at][0], _end = _brackets[_at][1];
        const double _first = _start - {right % "_start"};
        const double _last = _end - {right % "_end"};
        if (!(_first <= 0 && _last >= 0)) continue;
        for (int _step = 0; _step < 100; _step++) {{
            const double _middle = (_start + _end) / 2;
            if (_middle < {right % "_middle"}) _start = _middle; else _end = _middle;
        }}
        const double _rise = (isinf(_last) ? 0 : _last) - (isinf(_first) ? 0 : _first);
        if (fabs(_end - {right % "_end"}) <= {AT_A_ROOT} * _rise) return _end; /* and not a pole */
    }}
    return NAN;
}}"""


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
