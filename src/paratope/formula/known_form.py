"""A typed formula with what the user knows, and holes for the rest: `R*T/V*(1 + f(T)/V)`."""

import keyword
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from paratope.errors import InputError
from paratope.formula.expression import Call, Constant, Expression, UserFunction, Variable, columns
from paratope.formula.holes import Hole, as_site, sites
from paratope.formula.levels import labels_in, rewritten
from paratope.formula.names import find_column, split_unit, suggestion
from paratope.formula.parse import MAX_CHARACTERS, built_in_function
from paratope.formula.template import Template
from paratope.wording import listed

MOST_HOLES = 8
_NAME = r"(?<![\w.])([^\W\d]\w*)\s*"
_CALL, _BY_LEVEL = re.compile(_NAME + r"\("), re.compile(_NAME + r"\[([^\[\]]+)\]")


@dataclass(frozen=True)
class KnownForm:
    frame: Expression  # Each hole is filled with a constant that has its name, after a #.
    by_level: Mapping[str, int] = field(default_factory=dict)  # as in `a[batch]`
    # For a hole that names categories, as in `f(T, batch)`. If none is named, any may be used.
    hole_categories: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    @classmethod
    def unknown(cls, quantities: Sequence[int]) -> "KnownForm":
        """One function of all of these columns."""
        return cls(_site("f", [*map(Variable, quantities)]))

    @classmethod
    def typed(
        cls,
        text: str,
        names: Sequence[str],
        categories: Collection[int],
        functions: Sequence[UserFunction] = (),
    ) -> "KnownForm":
        text, by_level = without_level_marks(text, names)
        holes = _holes_in(text, names, functions)
        parsed = Template.typed(text, names, [*functions, *holes]).expression
        if not holes:
            raise InputError(
                "The template has no unknown function, such as the f of `x*f(T)`. To fit only a "
                "formula's constants, use fit_formula or --formula."
            )
        named: dict[str, tuple[int, ...]] = {}

        def as_hole(node: Expression) -> Expression | None:
            if not (site := as_site(node)):
                return None
            _check_arguments(site, names)
            own = [a for a in site.operands if isinstance(a, Variable) and a.column in categories]
            if own:
                named[site.operator] = tuple(argument.column for argument in own)
            return _site(site.operator, [each for each in site.operands if each not in own])

        frame = rewritten(parsed, as_hole)
        for hole, places in sites(frame).items():
            if len({len(site.operands) for site in places}) > 1:
                raise InputError(f"Give {hole} the same kinds of argument wherever it stands.")
        return cls(frame, by_level, named)

    @property
    def is_typed(self) -> bool:
        return as_site(self.frame) is None

    @property
    def constants(self) -> list[str]:
        """The names of the user's own."""
        return [label for label in labels_in(self.frame) if label.isidentifier()]


def _site(name: str, arguments: Sequence[Expression]) -> Call:
    filling = Constant(1.0, name=f"#{name}")
    return Call(Hole.named(str(name), 1 + len(arguments)), (filling, *arguments))


def _check_arguments(site: Call, names: Sequence[str]) -> None:
    hole = site.operator
    if hole in names and not all(isinstance(each, Variable) for each in site.operands):
        raise InputError(f"{hole!r} is a column. Write its product with *, or rename the function.")
    for argument in site.operands:
        if sites(argument):
            raise InputError(f"An unknown function cannot stand within another, as in {hole}.")
        if not columns(argument):
            slip = next(iter(labels_in(argument)), None)
            cause = f" There is no column {slip!r}. {suggestion(slip, names)}" if slip else ""
            raise InputError(f"An argument of {hole} in the template names no column.{cause}")


def without_level_marks(text: str, names: Sequence[str]) -> tuple[str, dict[str, int]]:
    """`a[batch]*x` as `a*x`, and the column by whose levels each such constant varies."""
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        return text, {}  # for the parser to refuse
    by_level: dict[str, int] = {}
    for mark in reversed(list(_BY_LEVEL.finditer(_masked(text, names)))):
        label, typed = mark[1], text[mark.start(2) : mark.end(2)].strip().strip("`")
        if label in names or label in (split_unit(name)[0] for name in names):
            raise InputError(f"{label!r} is a column. Only a constant varies by level: a[batch].")
        if by_level.setdefault(label, column := find_column(typed, names)) != column:
            raise InputError(f"{label!r} can vary by one category. Write a[batch] + b[site].")
        text = text[: mark.end(1)] + text[mark.end() :]
    return text, by_level


def _masked(text: str, names: Sequence[str]) -> str:
    """With blanks for the names that may hold brackets and commas."""
    odd = sorted((n for n in names if not n.isidentifier() and n in text), key=len, reverse=True)
    pattern = "|".join([r"`(?:[^`]|``)*`", *map(re.escape, odd)])
    return re.sub(pattern, lambda name: "?" * len(name[0]), text)


def _holes_in(text: str, names: Sequence[str], functions: Sequence[str]) -> list[Hole]:
    calls = unknown_calls(text, names, functions)
    if len(calls) > MOST_HOLES:
        raise InputError(f"A template has at most {MOST_HOLES} functions: {listed([*calls])}.")
    return [Hole.named(name, count) for name, count in calls.items()]


def unknown_calls(text: str, names: Sequence[str], functions: Collection[str]) -> dict[str, int]:
    """What is called but is neither built in nor among the `functions`; with its arity."""
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        return {}  # for the parser to refuse
    masked, calls = _masked(text, names), dict[str, int]()
    for found in _CALL.finditer(masked):
        name = found[1]
        if not (built_in_function(name) or keyword.iskeyword(name) or name in functions):
            calls.setdefault(name, _argument_count(masked[found.end() :]))
    return calls


def _argument_count(rest: str) -> int:
    depth, count = 0, 1
    for sign in re.findall("[(),]", rest):
        depth += (sign == "(") - (sign == ")")
        if depth < 0:
            break
        count += sign == "," and depth == 0
    return count
