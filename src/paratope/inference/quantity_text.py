"""The text of a derived quantity, such as `ec50[A]/ec50[B]` or `area(t, 0, 24)`, as a tree."""

import math
import re
from collections.abc import Mapping, Sequence

from paratope.errors import InputError
from paratope.formula.expression import (
    Constant,
    Expression,
    Hole,
    Parameter,
    UserFunction,
    Variable,
    rewritten,
)
from paratope.formula.levels import Category
from paratope.formula.names import split_unit
from paratope.formula.parse import parse_form
from paratope.formula.template import Template
from paratope.inference.curve import CURVE_FUNCTIONS
from paratope.inference.derived import at_level
from paratope.wording import listed

_WITH_LEVEL = re.compile(r"(\w+)\s*\[\s*['\"]?([^\[\]]*?)['\"]?\s*\]")
_INFINITY = Constant(math.inf, fitted=False)


def read_quantity(
    text: str,
    template: Template,
    names: Sequence[str],
    categories: Mapping[int, Category],
    functions: Sequence[UserFunction] = (),
    following: Mapping[str, Expression] | None = None,
) -> Expression:
    """Over the template's constants and the columns `names`. Either may be given a level.

    `following` names further quantities.
    """
    if not isinstance(text, str):
        raise InputError(f"A quantity must be text, such as 'log(2)/k', not {text!r}.")
    quantities = {name: Variable(at) for at, name in enumerate(names) if at not in categories}
    plain: dict[str, Expression] = {"inf": _INFINITY, **(following or {})}
    plain |= {split_unit(name)[0]: each for name, each in quantities.items()}
    plain |= quantities | {name: Parameter(name) for name in template.parameters}
    # The parser takes each of these for a column, whatever characters its level has.
    known: dict[str, tuple[Expression, int | None, float]] = {
        name: (each, None, 0.0) for name, each in plain.items()
    }

    def with_level(match: re.Match[str]) -> str:
        name, level = match.groups()
        is_quoted = text.count("`", 0, match.start()) % 2
        if is_quoted or name not in plain or any(match[0] in each for each in names):
            return match[0]
        known[f"{name}[{level}]"] = (plain[name], *_level(name, level, template, names, categories))
        return f"`{name}[{level}]`"

    def rule(node: Expression) -> Expression | None:
        if isinstance(node, Variable):
            meaning, column, code = [*known.values()][node.column]
            return meaning if column is None else at_level(meaning, column, code)
        if isinstance(node, Parameter):
            raise _no_constant(node.name, template, [*quantities])
        if not isinstance(node, Hole):
            return None
        first, *rest = node.operands
        along, column, code = (None, None, 0.0)
        if isinstance(first, Variable):
            along, column, code = [*known.values()][first.column]
        _check_call(node, along, [*quantities])
        assert along is not None
        call = Hole(node.name, (along, *(rewritten(each, rule) for each in rest)))
        return call if column is None else at_level(call, column, code)

    quoted = _WITH_LEVEL.sub(with_level, text)
    return rewritten(parse_form(quoted, [*known], functions, lambda name: True), rule)


def _level(
    name: str,
    level: str,
    template: Template,
    names: Sequence[str],
    categories: Mapping[int, Category],
) -> tuple[int, float]:
    """The category that has this level, and its code."""
    if name in template.parameters and (own := template.parameters[name].column) is not None:
        categories = {own: categories[own]}
    found = [
        (column, float(code))
        for column, category in categories.items()
        for each, code in zip(category.levels, category.codes, strict=True)
        if str(each) == level
    ]
    if len(found) > 1:
        sharing = listed([names[column] for column, _ in found])
        raise InputError(f"{level!r} is a level of each of {sharing}. Choose one with `at`.")
    if not found:
        levels = [str(each) for category in categories.values() for each in category.levels]
        advice = f"The levels are {listed(levels)}" if levels else "The model has no groups"
        raise InputError(f"There is no level {level!r} for {name}[{level}]. {advice}.")
    return found[0]


def _no_constant(name: str, template: Template, inputs: Sequence[str]) -> InputError:
    return InputError(
        f"{name!r} is none of the formula's constants: {listed([*template.parameters]) or 'none'}. "
        f"For the curve itself, write as in {_example('peak', inputs)}."
    )


def _check_call(call: Hole, along: Expression | None, inputs: Sequence[str]) -> None:
    if call.name not in CURVE_FUNCTIONS:
        raise InputError(
            f"{call.name!r} is no function. Those of the curve are {', '.join(CURVE_FUNCTIONS)}."
        )
    function = CURVE_FUNCTIONS[call.name]
    further = len(call.operands) - 1 - len(function.arguments)
    if not (isinstance(along, Variable) and further in ((0, 2) if function.has_range else (0,))):
        usage = _example(call.name, inputs)
        usage += f" or {usage[:-1]}, START, END)" if function.has_range else ""
        raise InputError(f"Write {call.name} with an input first, as in {usage}.")


def _example(name: str, inputs: Sequence[str]) -> str:
    along = split_unit(inputs[0])[0] if inputs else "x"
    return f"{name}({', '.join([along, *map(str.upper, CURVE_FUNCTIONS[name].arguments)])})"
