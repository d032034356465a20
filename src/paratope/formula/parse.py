"""Typed text to a tree. Nothing in the text is ever executed.

A name is a column, `pi`, or else a parameter, which as `a[batch]` varies by level. A call is of a
built-in function, of one of the user's, of a named law, or else of a hole.
 `x'` and `dx/dt` are derivatives.
"""

import ast
import math
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Protocol

from paratope.errors import InputError
from paratope.formula.expression import (
    PI,
    Constant,
    Expression,
    Hole,
    Parameter,
    UserFunction,
    Variable,
    call,
    constants,
    operator_of,
    with_constants,
    written_out,
)
from paratope.formula.names import find_column, split_unit, suggestion
from paratope.formula.numbers import ONE, ZERO
from paratope.formula.operators import OPERATORS, Units
from paratope.formula.parameters import parameters_in, with_named
from paratope.wording import counted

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
    r"(?:\s*\[(?P<category>(?:`[^`]*`|\[[^\[\]`]*\]|[^\[\]`])+)\])?"
    r"|(?P<sign>\*\*|[<>]=|\S)"
)


class FormulaError(InputError):
    """One that knows which characters of the typed text are at fault."""

    def __init__(self, message: str, span: tuple[int, int] | None = None) -> None:
        super().__init__(message)
        self.span = span


class Laws(Protocol):
    """Those that a formula may call by name."""

    def knows(self, name: str) -> bool: ...

    def suggestion(self, name: str) -> str: ...

    def written_out(
        self, name: str, arguments: Sequence[Expression], given: Mapping[str, Expression]
    ) -> Expression: ...


def parse(text: str, names: Sequence[str], functions: Sequence[UserFunction] = ()) -> Expression:
    """A formula over the columns `names`, in which any other name is an error.

    Whole numbers and `pi` are exact, and numbers with a point or an exponent are fitted constants.
    """
    expression = parse_guess(text, names, functions)
    if unknown := [*parameters_in(expression)]:
        raise InputError(f"There is no column {unknown[0]!r}. {suggestion(unknown[0], names)}")
    return expression


def parse_guess(
    text: str,
    names: Sequence[str],
    functions: Sequence[UserFunction] = (),
    laws: Laws | None = None,
) -> Expression:
    """As `parse`, but a name that is no column is a parameter."""
    return _Reader(text, names, functions, lambda name: False, {}, laws).read()


def parse_form(
    text: str,
    names: Sequence[str],
    functions: Sequence[UserFunction] = (),
    is_hole: Callable[[str], bool] = lambda name: False,
    derivatives: Mapping[str, int] | None = None,
    laws: Laws | None = None,
) -> Expression:
    """A formula whose numbers are all exact, and whose other names are parameters.

    `is_hole` says which unknown functions may be called. `derivatives` gives, for some names, the
    column that holds their rate.
    """
    return all_exact(_Reader(text, names, functions, is_hole, derivatives or {}, laws).read())


def all_exact(expression: Expression) -> Expression:
    exact = (Constant(value, fitted=False) for value in constants(expression))
    return with_constants(expression, exact)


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


def check_text(text: object) -> None:
    if not isinstance(text, str):
        raise InputError(f"A formula must be text, such as 'a*x + b', not {text!r}.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The formula is over the limit of {MAX_CHARACTERS:,} characters.")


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
        level = [operand for node in level for operand in node.operands]
    if level:
        raise _too_deep()


def _too_deep() -> InputError:
    return InputError(f"The formula is nested deeper than the limit of {MAX_DEPTH} levels.")


def tokens_in(text: str, names: Sequence[str], rates: Collection[str] = ()) -> list[re.Match[str]]:
    """Of the right-hand side. `rates` are the patterns of derivatives."""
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
    rate = rf"(?P<rate>{'|'.join(rates)})|" if rates else ""
    tokens = list(re.finditer(rate + phrase + _TOKEN, text))
    return tokens[2:] if len(tokens) > 2 and tokens[1]["sign"] == "=" else tokens  # as in y = a*x


class _Reader:
    """Python's parser sees only signs and placeholders, so a name may hold any character."""

    def __init__(
        self,
        text: str,
        names: Sequence[str],
        functions: Sequence[UserFunction],
        is_hole: Callable[[str], bool],
        derivatives: Mapping[str, int],
        laws: Laws | None,
    ) -> None:
        check_text(text)
        self.text, self.names, self.is_hole, self.laws = text, list(names), is_hole, laws
        self.functions: dict[str, str] = {function: function for function in functions}
        self.parameters: dict[str, Parameter] = {}
        self.rates = {_rate_pattern(name): column for name, column in derivatives.items()}
        self.tokens = tokens_in(text, names, self.rates)
        self.faulty: re.Match[str] | None = None  # the token that an error would be about
        # Only with an `else` is `if` Python's word; without, it is the spreadsheet's function.
        has_else = "else" not in names and any(token["word"] == "else" for token in self.tokens)
        self.keywords = ("if", "else") if has_else else ()

    def read(self) -> Expression:
        try:
            return self._read()
        except InputError as error:
            span = self.faulty.span() if self.faulty else None
            raise FormulaError(str(error), span) from error

    def _read(self) -> Expression:
        words = [*map(self._placeholder, range(len(self.tokens)))]
        self.faulty = None
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(" ".join(words), mode="eval")
            expression = self.convert(tree.body)
            self.faulty = None
        except (RecursionError, MemoryError) as error:
            self.faulty = None
            raise _too_deep() from error
        except SyntaxError as error:
            if "too many nested" in error.msg:
                raise _too_deep() from error
            if words:  # With no offset, the text has ended too soon.
                before = " ".join(words)[: error.offset or None]
                self.faulty = self.tokens[before.rstrip().count(" ")]
            raise self.unreadable() from error
        check_limits(expression)
        # A constant that is marked as varying by level does so wherever it stands.
        return with_named(expression, self.parameters)

    def _placeholder(self, at: int) -> str:
        self.faulty = self.tokens[at]
        if (sign := self.tokens[at]["sign"]) is None:
            return word if (word := self.tokens[at]["word"]) in self.keywords else f"_{at}"
        if sign == "=" and at > 1 and self.tokens[at - 2]["sign"] == ",":  # as in hill(x, top=1)
            return sign
        if sign == "=":
            raise self.unreadable(
                "the target must stand alone before =, and may stand after it too"
            )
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
            case ast.Call(ast.Name() as function, arguments, keywords) if self._is_law(function):
                return self._law(function, arguments, keywords)
            case ast.Call(ast.Name() as function, arguments, []):
                return self._call(self._token(function), arguments)
            case ast.IfExp(test, then, otherwise):
                return self._conditional(test, self.convert(then), self.convert(otherwise))
            case ast.Compare():
                return self._conditional(node, ONE, ZERO)
        self.faulty = None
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
        self.faulty = token = self.tokens[int(node.id[1:])]
        return token

    def _is_law(self, node: ast.Name) -> bool:
        """A column or a function of that name comes first."""
        typed = self._token(node)[0]
        is_taken = typed in self.functions or typed in self.names or built_in_function(typed)
        return self.laws is not None and not is_taken and self.laws.knows(typed)

    def _law(
        self, law: ast.Name, arguments: list[ast.expr], keywords: list[ast.keyword]
    ) -> Expression:
        given = {
            self.tokens[int(str(k.arg)[1:])][0]: self.convert(k.value) for k in keywords if k.arg
        }
        inputs, name = [*map(self.convert, arguments)], self._token(law)[0]
        if self.laws is None or len(given) < len(keywords):
            raise self.unreadable(f"set each constant of {name} once, as in name=value")
        return self.laws.written_out(name, inputs, given)

    def _is_euler(self, node: ast.Name) -> bool:
        return self._token(node)[0] == "e" and self._column("e") is None

    def _leaf(self, token: re.Match[str]) -> Expression:
        if number := token["number"]:
            if not math.isfinite(float(number)):
                raise self.unreadable(f"{number[:20]} is too large a number")
            return Constant(float(number), fitted=not number.isdigit())
        if token.lastgroup == "rate":
            return next(
                Variable(c) for rate, c in self.rates.items() if re.fullmatch(rate, token[0])
            )
        if token.lastgroup == "category":
            category = token["category"].strip()
            quoted = re.fullmatch(r"`(.*)`", category, re.DOTALL)
            return self._by_level(
                token["word"], quoted[1].replace("``", "`") if quoted else category
            )
        name = token[str(token.lastgroup)]
        if token.lastgroup == "quoted":
            name = name.replace("``", "`")
        if (column := self._column(name)) is not None:
            return Variable(column)
        if token["word"] in ("pi", "π"):
            return PI
        if token.lastgroup == "quoted":
            raise InputError(f"There is no column {name!r}. {suggestion(name, self.names)}")
        return Parameter(name)

    def _by_level(self, name: str, category: str) -> Parameter:
        if self._column(name) is not None:
            raise InputError(f"{name!r} is a column. Only a constant varies by level: a[batch].")
        if name in ("pi", "π"):
            raise InputError(f"{name!r} is no constant, and so cannot vary by level.")
        parameter = Parameter(name, column=find_column(category, self.names))
        if self.parameters.setdefault(name, parameter) != parameter:
            raise InputError(f"{name!r} can vary by one category. Write a[batch] + b[site].")
        return parameter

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
        typed = token["word"] if token.lastgroup == "word" else token[0]
        if (name := self.functions.get(typed) or built_in_function(typed)) is None:
            if token.lastgroup == "word" and arguments and self.is_hole(typed):
                return Hole(typed, tuple(map(self.convert, arguments)))
            if self.laws and len(typed) > 3 and (question := self.laws.suggestion(typed)):
                raise InputError(f"{typed!r} is no function, and no law. {question}")
            every = [*self.functions, *OPERATORS, *_SHORTHANDS]
            known = [each for each in every if each.isidentifier() and each != "negative"]
            raise self.unreadable(
                f"{typed!r} is no function. Write a product with *, or use {', '.join(known)}"
            )
        operator = None if name in _SHORTHANDS else operator_of(name)
        arity = operator.arity if operator else 1
        if len(arguments) > 2 and operator and (arity, operator.units) == (2, Units.SAME):
            return reduce(partial(call, name), map(self.convert, arguments))  # min(a, b, c)
        if len(arguments) != arity:
            raise self.unreadable(f"{typed} takes {counted(arity, 'argument')}")
        if name == "where":
            return self._conditional(arguments[0], *map(self.convert, arguments[1:]))
        operands = map(self.convert, arguments)
        return call(name, *operands) if operator else _SHORTHANDS[name](*operands)


def _rate_pattern(column: str) -> str:
    """`x'` or `dx/dt`, with or without backticks."""
    name = rf"(?:`{re.escape(column)}`|{re.escape(split_unit(column)[0])})"
    return rf"{name}['′’]|d{name}\s*/\s*dt\b"


def built_in_function(typed: str) -> str | None:
    """The function that a typed word stands for, if any."""
    name = _ALIASES.get(typed.lower(), typed.lower())
    return name if name in OPERATORS or name in _SHORTHANDS else None


def _is_reserved(word: str) -> bool:
    """Whether `word (x)` is a call, and not a column with its unit."""
    name = built_in_function(word)
    return name is not None and (name in _SHORTHANDS or OPERATORS[name].is_reserved)
