"""The user's own functions, which are formulas over the built-in ones and are never executed."""

import keyword
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from paratope.errors import InputError
from paratope.formula.expression import (
    Expression,
    UserFunction,
    columns,
    interval_at,
    operator_of,
    operators,
    value_at,
    written_out,
)
from paratope.formula.intervals import Interval
from paratope.formula.operators import Operator
from paratope.formula.parameters import parameters_in
from paratope.formula.parse import built_in_function, parse_form
from paratope.formula.printing import to_text
from paratope.formula.tape import derivative_by

MAX_FUNCTIONS = 50
_NAME = r"[A-Za-z]\w{0,39}"
_SIGNATURE = re.compile(rf"\s*({_NAME})\s*\(\s*({_NAME}(?:\s*,\s*{_NAME})*)\s*\)\s*", re.ASCII)
_NATS = 2.5  # The user expects it, so it is likelier than a built-in function.


def define(definitions: Mapping[str, str] | None) -> tuple[UserFunction, ...]:
    """The functions of {"gate(z)": "1/(1 + exp(-z))", ...}. Each may use those before it."""
    if not isinstance(definitions or {}, Mapping):
        raise InputError('functions must be a dict such as {"gate(z)": "1/(1 + exp(-z))"}.')
    if len(definitions or {}) > MAX_FUNCTIONS:
        raise InputError(f"There are more functions than the limit of {MAX_FUNCTIONS}.")
    functions: list[UserFunction] = []
    for signature, text in (definitions or {}).items():
        name, parameters = read_signature(signature, functions)
        body = parse_form(text, parameters, functions)
        if unknown := [*parameters_in(body)]:
            raise InputError(
                f"{unknown[0]!r} is no parameter of {signature.strip()}. Add it to them, and pass "
                "it a constant or a column."
            )
        if unused := [each for at, each in enumerate(parameters) if at not in columns(body)]:
            raise InputError(f"{signature.strip()} does not use its parameter {unused[0]!r}.")
        functions.append(_function(name, parameters, written_out(body)))
    return tuple(functions)


def definitions_of(functions: Sequence[UserFunction]) -> dict[str, str]:
    """What `define` makes the same functions of."""
    return {f"{f}({', '.join(f.parameters)})": to_text(f.body, f.parameters) for f in functions}


def functions_in(expression: Expression) -> list[UserFunction]:
    return sorted(name for name in operators(expression) if isinstance(name, UserFunction))


def read_signature(text: object, earlier: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """The name and the parameters of "gate(z)". The name must be new."""
    if not (isinstance(text, str) and (match := _SIGNATURE.fullmatch(text))):
        raise InputError(f"Write a function's name with its parameters, as gate(z); not {text!r}.")
    name, parameters = match[1], tuple(re.findall(r"\w+", match[2]))
    if built_in_function(name) or keyword.iskeyword(name) or name in earlier:
        raise InputError(f"The name {name!r} is taken. Give your function another.")
    if len(set(parameters)) < len(parameters):
        raise InputError(f"Two parameters of {name!r} have the same name.")
    return name, parameters


@dataclass(frozen=True)
class _Body:
    """Its methods can be sent to a cluster's workers, as closures cannot."""

    expression: Expression

    def value(self, *operands: Any) -> Any:
        return value_at(self.expression, operands)

    def partials(self, *known: Any) -> tuple[Any, ...]:
        return tuple(derivative_by(self.expression, known, at) for at in range(len(known) - 1))

    def bound(self, _: Any, *operands: Interval) -> Interval:
        return interval_at(self.expression, operands)


def _function(name: str, parameters: tuple[str, ...], expression: Expression) -> UserFunction:
    function, body = UserFunction(name), _Body(expression)
    inner = [operator_of(each) for each in operators(expression)]
    function.parameters, function.body = parameters, expression
    function.operator = Operator(
        name,
        len(parameters),
        body.value,
        body.partials,
        body.bound,
        searched="never" if any(each.searched == "never" for each in inner) else "on request",
        nats=_NATS,
        effort=3 * sum(each.effort + 10 for each in inner),
        spellings={"latex": rf"\operatorname{{{name.replace('_', chr(92) + '_')}}}"},
    )
    return function
