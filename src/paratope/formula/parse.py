"""Typed text to a tree. Nothing in the text is ever executed.

Whole numbers and `pi` are exact; numbers with a point or an exponent are fitted constants.
"""

import ast
import math
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce

from paratope.errors import InputError
from paratope.formula.expression import (
    PI,
    Call,
    Constant,
    Expression,
    UserFunction,
    Variable,
    call,
    operator_of,
    written_out,
)
from paratope.formula.names import find_column, split_unit, suggestion
from paratope.formula.numbers import ONE, ZERO
from paratope.formula.operators import OPERATORS, Units

MAX_CHARACTERS = 20_000
MAX_NODES = 2_000
MAX_DEPTH = 120

_ALIASES = {alias: name for name, operator in OPERATORS.items() for alias in operator.aliases}

_TWO, _TEN = Constant(2.0, fitted=False), Constant(10.0, fitted=False)
_SHORTHANDS: dict[str, Callable[[Expression], Expression]] = {
    "tan": lambda a: call("/", call("sin", a), call("cos", a)),
    "sinh": lambda a: call("/", call("-", call("exp", a), call("exp", call("negative", a))), _TWO),
    "cosh": lambda a: call("/", call("+", call("exp", a), call("exp", call("negative", a))), _TWO),
    "log10": lambda a: call("/", call("log", a), call("log", _TEN)),
    "log2": lambda a: call("/", call("log", a), call("log", _TWO)),
}
_BINARY = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_SIGNS = {"^": "**", "−": "-", "×": "*", "·": "*", "÷": "/", "²": "**2", "³": "**3"}
_SIGNS |= {"≤": "<=", "≥": ">="}
_PLAIN_SIGNS = ("+", "-", "*", "/", "**", "(", ")", ",", "<", ">", "<=", ">=")
_TOKEN = (
    r"`(?P<quoted>(?:[^`]|``)*)`"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?:(?:np|numpy|math)\.)?(?P<word>[^\W\d²³][^\W²³]*)"
    r"|(?P<sign>\*\*|[<>]=|\S)"
)


def parse(text: str, names: Sequence[str], functions: Sequence[UserFunction] = ()) -> Expression:
    """A formula over the columns `names`. Any other name is an error."""
    expression, unknown = parse_template(text, names, functions)
    if unknown:
        raise InputError(f"There is no column {unknown[0]!r}. {suggestion(unknown[0], names)}")
    return expression


def parse_template(
    text: str, names: Sequence[str], functions: Sequence[UserFunction] = ()
) -> tuple[Expression, tuple[str, ...]]:
    """A formula, and its names that are no columns: the k-th is `Variable(len(names) + k)`."""
    if not isinstance(text, str):
        raise InputError(f"A formula must be text, such as 'a*x + b', not {text!r}.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The formula is over the limit of {MAX_CHARACTERS:,} characters.")
    reader = _Reader(text, names, functions)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(reader.source, mode="eval")
        expression = reader.convert(tree.body)
    except (RecursionError, MemoryError) as error:
        raise _too_deep() from error
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise _too_deep() from error
        raise reader.unreadable() from error
    check_limits(expression)
    return expression, tuple(reader.unknown)


def left_hand_side(text: str, names: Sequence[str]) -> str | None:
    """The column that is named before the sign in `y = a*x`, if one is."""
    left, sign, _ = text.partition("=")
    try:
        return names[find_column(left.strip().strip("`"), names)] if sign else None
    except InputError:
        return None


def operators_in(texts: Iterable[str]) -> tuple[str, ...]:
    """The operators in typed lists such as "+, -, ^ atan", under their own names."""
    return tuple(_ALIASES.get(name, name) for name in re.findall(r"[^\s,]+", " ".join(texts)))


def check_limits(expression: Expression) -> None:
    """Refuse a tree too large or too deep for the functions that walk it."""
    _check_size(expression)
    _check_size(written_out(expression))


def _check_size(expression: Expression) -> None:
    level, count = [expression], 0
    for _ in range(MAX_DEPTH):
        count += len(level)
        if count > MAX_NODES:
            raise InputError(f"The formula is over the limit of {MAX_NODES:,} nodes.")
        level = [operand for node in level if isinstance(node, Call) for operand in node.operands]
    if level:
        raise _too_deep()


def _too_deep() -> InputError:
    return InputError(f"The formula is nested deeper than the limit of {MAX_DEPTH} levels.")


class _Reader:
    """Python's parser sees only signs and placeholders, so a name may hold any character."""

    def __init__(self, text: str, names: Sequence[str], functions: Sequence[UserFunction]) -> None:
        self.text, self.names = text, list(names)
        self.functions: dict[str, str] = {function: function for function in functions}
        self.unknown: list[str] = []
        # Names such as `flow rate` and `T (°C)` can mean nothing else, so they need no backticks.
        phrases = [
            re.escape(name)
            for name in sorted(names, key=len, reverse=True)
            if name in text
            and not name.isidentifier()
            and re.fullmatch(r"[^\W\d][^-+*/^()`,=]*(?<!\s)", split_unit(name)[0])
            and not _is_reserved(split_unit(name)[0])
        ]
        phrase = rf"(?P<phrase>{'|'.join(phrases)})(?!\w)|" if phrases else ""
        self.tokens = list(re.finditer(phrase + _TOKEN, text))
        if len(self.tokens) > 2 and self.tokens[1]["sign"] == "=":  # as in `y = a*x`
            del self.tokens[:2]
        # Only with an `else` is `if` Python's word; without, it is the spreadsheet's function.
        has_else = "else" not in names and any(token["word"] == "else" for token in self.tokens)
        self.keywords = ("if", "else") if has_else else ()
        self.source = " ".join(map(self._placeholder, range(len(self.tokens))))

    def _placeholder(self, at: int) -> str:
        if (sign := self.tokens[at]["sign"]) is None:
            return word if (word := self.tokens[at]["word"]) in self.keywords else f"_{at}"
        if sign not in _SIGNS and sign not in _PLAIN_SIGNS:
            raise self.unreadable(f"{sign!r} is no operator; put such a name in `backticks`")
        return _SIGNS.get(sign, sign)

    def unreadable(
        self, cause: str = "check its brackets, and write each product with * and decimals with ."
    ) -> InputError:
        shown = self.text if len(self.text) <= 80 else self.text[:77] + "..."
        return InputError(f"Cannot read the formula {shown!r}: {cause.rstrip('.')}.")

    def convert(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name():
                return self._leaf(self._token(node))
            case ast.Constant(value=int(exponent)):  # from ² or ³
                return Constant(float(exponent), fitted=False)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.convert(operand)
            case ast.UnaryOp(ast.USub(), operand):
                inner = self.convert(operand)
                if isinstance(inner, Constant):
                    return Constant(-inner.value, inner.fitted)
                return call("negative", inner)
            case ast.BinOp(ast.Name() as base, ast.Pow(), exponent) if self._is_euler(base):
                return call("exp", self.convert(exponent))
            case ast.BinOp(left, operator, right) if type(operator) in _BINARY:
                return call(_BINARY[type(operator)], self.convert(left), self.convert(right))
            case ast.Call(ast.Name() as function, arguments, []):
                return self._call(self._token(function), arguments)
            case ast.IfExp(test, then, otherwise):
                return self._conditional(test, self.convert(then), self.convert(otherwise))
            case ast.Compare():
                return self._conditional(node, ONE, ZERO)
        raise self.unreadable()

    def _conditional(self, test: ast.expr, then: Expression, otherwise: Expression) -> Expression:
        """A test that is no comparison holds where it is above 0."""
        if not isinstance(test, ast.Compare):
            return call("where", self.convert(test), then, otherwise)
        if len(test.ops) > 1:
            raise self.unreadable("make one comparison at a time, as in (1 < x)*(x < 2)")
        larger, smaller = self.convert(test.left), self.convert(test.comparators[0])
        if isinstance(test.ops[0], ast.Lt | ast.GtE):
            larger, smaller = smaller, larger
        if isinstance(test.ops[0], ast.LtE | ast.GtE):  # a <= b is the opposite of a > b
            then, otherwise = otherwise, then
        return call(
            "where", larger if smaller == ZERO else call("-", larger, smaller), then, otherwise
        )

    def _token(self, node: ast.Name) -> re.Match[str]:
        return self.tokens[int(node.id[1:])]

    def _is_euler(self, node: ast.Name) -> bool:
        return self._token(node)[0] == "e" and self._column("e") is None

    def _leaf(self, token: re.Match[str]) -> Expression:
        if number := token["number"]:
            if not math.isfinite(float(number)):
                raise self.unreadable(f"{number[:20]} is too large a number")
            return Constant(float(number), fitted=not number.isdigit())
        name = token[str(token.lastgroup)]
        if token.lastgroup == "quoted":
            name = name.replace("``", "`")
        if (column := self._column(name)) is not None:
            return Variable(column)
        if token["word"] in ("pi", "π"):
            return PI
        if token.lastgroup == "quoted":
            raise InputError(f"There is no column {name!r}. {suggestion(name, self.names)}")
        if name not in self.unknown:
            self.unknown.append(name)
        return Variable(len(self.names) + self.unknown.index(name))

    def _column(self, name: str) -> int | None:
        """Case counts here, as `a*A` is a constant times a column. A unit may be left off."""
        if name in self.names:
            return self.names.index(name)
        found = [
            column
            for column, header in enumerate(self.names)
            if header.startswith(name) and split_unit(header)[0] == name
        ]
        if len(found) > 1:
            raise self.unreadable(f"several columns are called {name!r}; add its unit")
        return found[0] if found and name != "pi" else None

    def _call(self, token: re.Match[str], arguments: list[ast.expr]) -> Expression:
        typed = token["word"] or token[0]
        if (name := self.functions.get(typed) or built_in_function(typed)) is None:
            known = [n for n in [*self.functions, *OPERATORS, *_SHORTHANDS] if n.isidentifier()]
            raise self.unreadable(
                f"{typed!r} is no function. Write a product with *, or use {', '.join(known)}"
            )
        operator = None if name in _SHORTHANDS else operator_of(name)
        arity = operator.arity if operator else 1
        if len(arguments) > 2 and operator and (arity, operator.units) == (2, Units.SAME):
            return reduce(partial(call, name), map(self.convert, arguments))  # min(a, b, c)
        if len(arguments) != arity:
            raise self.unreadable(f"{typed} takes {arity} argument{'s' * (arity > 1)}")
        if name == "where":
            return self._conditional(arguments[0], *map(self.convert, arguments[1:]))
        operands = map(self.convert, arguments)
        return call(name, *operands) if operator else _SHORTHANDS[name](*operands)


def built_in_function(typed: str) -> str | None:
    """The function that a typed word stands for, if any."""
    name = _ALIASES.get(typed.lower(), typed.lower())
    return name if name in OPERATORS or name in _SHORTHANDS else None


def _is_reserved(word: str) -> bool:
    """Whether `word (x)` is a call, and not a column with its unit."""
    name = built_in_function(word)
    return name is not None and (name in _SHORTHANDS or OPERATORS[name].is_reserved)
