"""A tree to one line of text, which computes exactly what the tree does.

Floating-point sums and products are not associative, so `a*(b*c)` keeps its parentheses.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from paratope.errors import InputError
from paratope.formula.expression import (
    PI,
    Call,
    Constant,
    Expression,
    Hole,
    Parameter,
    Variable,
    call,
    columns,
    operator_of,
    operators,
    written_out,
)
from paratope.formula.implicit import as_typed
from paratope.formula.names import quoted
from paratope.formula.operators import OPERATORS

SUM, PRODUCT, POWER, ATOM = range(4)
_BINDING = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "negative": PRODUCT, "**": POWER}
_MOST_CHARACTERS = 1_000_000


def number_text(constant: Constant) -> str:
    """The shortest text that reads back as the same float. Exact integers have no point."""
    text = repr(float(constant.value)).replace("e+", "e").replace("e-0", "e-")
    return text if constant.fitted else text.removesuffix(".0")


@dataclass(frozen=True)
class Dialect:
    """How a language writes numbers. Its functions are spelled in the operator table."""

    language: str = "text"
    pi: str | None = "pi"
    number: Callable[[Constant], str] = number_text


def to_text(expression: Expression, names: Sequence[str]) -> str:
    """Python syntax, with NumPy's function names. `parse` reads it back."""
    expression, names = as_typed(expression, names)
    dialect, functions = Dialect(pi=None if "pi" in names else "pi"), operators(expression)
    return write(expression, [quoted(name, functions) for name in names], dialect)


def write(expression: Expression, symbols: Sequence[str], dialect: Dialect) -> str:
    """The formula in some language, where column i is written `symbols[i]`."""

    def text(node: Expression) -> str:
        match node:
            case Variable(column):
                return symbols[column]
            case Constant():
                return dialect.pi if node == PI and dialect.pi else dialect.number(node)
            case Call("negative", (operand,)):
                return "-" + inner(operand, PRODUCT)
            case Call("+" | "-" as operator, (left, right)):
                return f"{text(left)} {operator} {inner(right, PRODUCT)}"
            case Call("*" | "/" as operator, (left, right)):
                first = text(left) if binding(left) >= PRODUCT else f"({text(left)})"
                return first + operator + inner(right, POWER)
            case Call("**", (base, exponent)) if dialect.language not in OPERATORS["**"].spellings:
                return f"{inner(base, ATOM)}**{inner(exponent, ATOM)}"
            case Call("where", (test, *branches)):
                left, sign, right = comparison(test)
                operands = [f"{text(left)} {sign} {text(right)}", *map(text, branches), text(test)]
                return _called("where", operands, dialect.language)
            case Parameter(name):
                return f"{name}[{text(node.operands[0])}]"
        assert isinstance(node, Call)
        return _called(node.operator, [*map(text, node.operands)], dialect.language)

    def inner(node: Expression, least: int) -> str:
        written = text(node)
        return written if binding(node) >= least and written[0] != "-" else f"({written})"

    return text(as_written(expression if dialect.language == "text" else written_out(expression)))


def _called(name: str, operands: list[str], language: str) -> str:
    if (spelling := operator_of(name).spelling(language)) is None:
        raise InputError(f"The formula uses {name}, which the {language} export lacks.")
    text = spelling.format(*operands) if "{" in spelling else f"{spelling}({', '.join(operands)})"
    if len(text) > _MOST_CHARACTERS:  # A spelling that repeats an operand doubles at each level.
        raise InputError(f"The formula is too deeply nested for the {language} export.")
    return text


def comparison(test: Expression) -> tuple[Expression, str, Expression]:
    """That `test` is above 0, as a person would put it."""
    match test:
        case Call("-", (larger, smaller)):
            if columns(smaller) and not columns(larger):
                return smaller, "<", larger
            return larger, ">", smaller
    return test, ">", Constant(0.0, fitted=False)


def binding(node: Expression) -> int:
    return _BINDING.get(node.operator, ATOM) if isinstance(node, Call) else ATOM


def as_written(node: Expression) -> Expression:
    """The same values, bit for bit, as people write them: `a - 2*pi*b` for `a + -6.28...*b`."""
    match node:
        case Hole():
            return as_written(node.filling)
        case Parameter(column=None):
            return as_written(Constant(node.value))
        case Constant(value, fitted) if math.copysign(1, value) < 0:
            return _negated(as_written(Constant(-value, fitted)))
        case Constant(value, fitted=False):
            return _spelled_out(value)
        case Call(operator, operands):
            return _with_signs_in_front(operator, tuple(map(as_written, operands)))
    return node


def _with_signs_in_front(operator: str, operands: tuple[Expression, ...]) -> Expression:
    match operator, operands:
        case "negative", (operand,):
            return _negated(operand)
        case "+" | "-", (left, Call("negative", (right,))):
            return call("-" if operator == "+" else "+", left, right)
        case "*" | "/", (Call("negative", (left,)), right):
            return _negated(_with_signs_in_front(operator, (left, right)))
        case "*" | "/", (left, Call("negative", (right,))):
            return _negated(call(operator, left, right))
    return Call(operator, operands)


def _negated(node: Expression) -> Expression:
    match node:
        case Call("negative", (operand,)):
            return operand
    return call("negative", node)


def _spelled_out(value: float) -> Expression:
    """An exact number with a long decimal, as the fraction or the multiple of π that it is."""
    if math.isfinite(value) and len(repr(value)) > 12 and 1e-3 < value < 1e3:
        for unit in (1.0, math.pi):
            top, bottom = Fraction(value / unit).limit_denominator(1000).as_integer_ratio()
            if top * unit / bottom == value:
                whole: Expression = Constant(float(top), fitted=False)
                if unit == math.pi:
                    whole = PI if top == 1 else call("*", whole, PI)
                return whole if bottom == 1 else call("/", whole, Constant(float(bottom), False))
    return Constant(value, fitted=False)
