"""SymPy, as an object or as a script. Names never pass through `sympify`, which executes text."""

import keyword
import math
import operator
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from paratope.errors import InputError
from paratope.formula.exports.levels import ExportedFormula
from paratope.formula.expression import (
    PI,
    Call,
    Constant,
    Expression,
    Parameter,
    Variable,
    columns,
    written_out,
)
from paratope.formula.implicit import as_typed, solution_in
from paratope.formula.numbers import value_of
from paratope.formula.operators import OPERATORS
from paratope.formula.printing import Dialect, as_written, comparison, number_text, write

_ARITHMETIC: dict[str, Any] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a * b**-1 if b.is_Number and b.is_zero else a / b,  # Floats would raise.
    "**": lambda a, b: _power(a, b),
    "negative": operator.neg,
}


def to_sympy(expression: Expression, names: Sequence[str]) -> Any:
    import sympy

    if solution := solution_in(expression):
        return sympy.Eq(sympy.Symbol(solution.unknown), to_sympy(*as_typed(expression, names)))

    def convert(node: Expression) -> Any:
        if isinstance(node, Variable):
            return sympy.Symbol(names[node.column])
        if isinstance(node, Parameter):
            symbol = sympy.Symbol(names[node.category_column])
            tests = (sympy.Eq(symbol, _code(code)) for code in node.levels.codes)
            pairs = zip(node.values, tests, strict=True)
            return sympy.Piecewise(*pairs, (sympy.nan, True), evaluate=False)
        if isinstance(node, Constant):
            if node == PI:
                return sympy.pi
            fraction = _fraction(node)
            return sympy.Float(node.value) if fraction is None else sympy.Rational(fraction)
        assert isinstance(node, Call)
        # SymPy would go on to work out 9**9**9, where the formula itself has overflowed.
        if not columns(node) and not 1e-300 < abs(value := value_of(node)) < math.inf:
            return sympy.Float(value)
        function = _ARITHMETIC.get(node.operator) or _function(node.operator)
        operands = [*map(convert, node.operands)]
        if node.operator == "where":
            left, sign, right = comparison(node.operands[0])
            operands = [sympy.Rel(convert(left), convert(right), sign), *operands[1:], operands[0]]
        try:
            return function(*operands)
        except OverflowError:  # in taking apart something like 1e308**(1e308 + x)
            with sympy.evaluate(False):
                return function(*operands)

    return convert(as_written(written_out(expression)))


def _function(name: str) -> Any:
    """That of the operator table's spelling, which is this package's own text."""
    import sympy

    if (spelling := OPERATORS[name].spelling("sympy")) is None:
        raise InputError(f"The formula uses {name}, which SymPy lacks.")
    if "{" not in spelling:
        return getattr(sympy, spelling.removeprefix("sp."))
    text = spelling.format(*"abcd").replace("sp.", "")
    return lambda *operands: sympy.sympify(text, dict(zip("abcd", operands, strict=False)))


def _power(base: Any, exponent: Any) -> Any:
    """A huge exponent is no longer exact, or (3*x)**999999999 would take hours to expand."""
    factor = base.as_coeff_Mul()[0]
    bits = max(abs(factor.p), factor.q).bit_length() if factor.is_Rational else 0
    is_huge = exponent.is_Rational and max(bits, 10) * abs(exponent) > 1000
    return base ** (exponent.evalf() if is_huge else exponent)


def source(expression: Expression, names: Sequence[str]) -> str:
    solution, (expression, names) = solution_in(expression), as_typed(expression, names)
    program = ExportedFormula.of(expression, names, [*keyword.kwlist, "sp", "formula"])
    symbols = program.symbols
    body = write(program.body, symbols, DIALECT)
    if solution:
        body = f"sp.Eq({symbols[len(names) - 1]}, {body})"
    lines = [f"{symbols[c]} = sp.Symbol({names[c]!r})" for c in program.used]
    for column, (_, category) in program.places.items():
        if category.is_text:
            lines.append(f"# {symbols[column]} stands for {dict(enumerate(category.levels))!r}")
    for symbol, each in program.constants:
        pairs = zip(each.values, map(_code, each.levels.codes), strict=True)
        cases = "".join(
            f"({v!r}, sp.Eq({symbols[each.category_column]}, {code!r})), " for v, code in pairs
        )
        lines.append(f"{symbol} = sp.Piecewise({cases}(sp.nan, True), evaluate=False)")
    return "\n".join(["import sympy as sp", "", *lines, f"formula = {body}"])


def _code(code: float) -> float:
    return int(code) if code.is_integer() else float(code)


def _number(constant: Constant) -> str:
    """Never a bare number, as Python would turn 1/3 into a float before SymPy saw it."""
    if (fraction := _fraction(constant)) is None:
        return f"sp.Float({float(constant.value)!r})"
    if fraction.denominator == 1:
        return f"sp.Integer({fraction})"
    return f"sp.Rational({fraction.numerator}, {fraction.denominator})"


DIALECT = Dialect("sympy", pi="sp.pi", number=_number)


def _fraction(constant: Constant) -> Fraction | None:
    """An exact constant as a fraction, if it is a simple one."""
    fraction = Fraction(number_text(constant))
    simple = fraction.denominator <= 1000 and abs(fraction) < 1e9
    return fraction if simple and not constant.fitted else None
