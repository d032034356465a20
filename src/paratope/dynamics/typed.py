"""Typed equations, such as "dx/dt = -k*x" or {"x''": "-k*x - f(x')"}, made into a skeleton."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from paratope.dynamics.delays import DelayedInput
from paratope.dynamics.equations import Equations
from paratope.dynamics.series import Names
from paratope.dynamics.skeleton import Skeleton
from paratope.errors import InputError
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Hole,
    Parameter,
    UserFunction,
    Variable,
    rewritten,
)
from paratope.formula.holes import sites
from paratope.formula.names import find_column, quoted, split_unit
from paratope.formula.parse import parse_form
from paratope.problem.arguments import as_texts

_LEFT_SIDES = (
    (r"d\s*(?:\^?2|²|\*\*2)\s*(.+?)\s*/\s*d\w+?\s*(?:\^?2|²|\*\*2)", 2),
    (r"d\s*(.+?)\s*/\s*d\w+", 1),
    (r"(.+?)\s*(?:''|\"|″|′′|’’)", 2),
    (r"(.+?)\s*['′’]", 1),
)
_USUAL_HOLES = "f", "g", "h"  # Outside a template, any other name is more likely a slip.


@dataclass(frozen=True)
class Typed:
    state: str
    order: int | None  # 0 for a measurement equation; None if its left side does not say
    text: str


def read_equations(given: Any, columns: Sequence[str], time: str) -> list[Typed]:
    """From a dict by left sides, a list of whole equations, or one text of several."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        lines = [line for text in as_texts(given) for line in re.split(r"[;\n]", text)]
        pairs = [tuple(line.split("=", 1)) for line in lines if line.strip()]
    if not pairs or not all(len(p) == 2 and all(isinstance(s, str) for s in p) for p in pairs):
        raise InputError("""Write each equation as in "dx/dt = -k*x", or as {"x": "-k*x"}.""")
    others = {split_unit(column)[0] for column in columns} - {split_unit(time)[0], "t"}
    for left, _ in pairs:
        if (by := re.search(r"/\s*d(\w+)", left)) and by[1] in others and left not in columns:
            raise InputError(
                f"{left.strip()} is a derivative by {by[1]!r}, but the time is {time!r}. "
                "Name that column with `time`."
            )
    typed = [Typed(*_left_side(left.strip(), columns), text) for left, text in pairs]
    # The keys of a dict may be plain states, unless some other key marks a first derivative.
    if not isinstance(given, Mapping) or any(each.order == 1 for each in typed):
        typed = [replace(each, order=each.order or 0) for each in typed]
    for each in typed:
        if each.order == 0 and (each.state not in columns or not any(t.order for t in typed)):
            raise no_derivative(each.state)
    states = [each.state for each in typed]
    if twice := [state for state in states if states.count(state) > 1]:
        raise InputError(f"{twice[0]!r} has two equations.")
    return typed


def no_derivative(name: str) -> InputError:
    return InputError(
        f"The equation of {name!r} has no derivative on its left. Write a rate as "
        f"d{quoted(name)}/dt = ... or as {quoted(name)}' = .... Without one, it is a measurement "
        "equation, which gives a column from the states, and that column stands on no right side."
    )


def _left_side(text: str, columns: Sequence[str]) -> tuple[str, int | None]:
    order = None
    short = [split_unit(column)[0] for column in columns]
    for pattern, each in _LEFT_SIDES:
        # A column may look like a derivative, as dose/day does; but dx/dt beside x is one.
        if (match := re.fullmatch(pattern, text)) and (text not in columns or match[1] in short):
            text, order = match[1], each
            break
    name = text.strip("`")
    for spelling in (name, name.strip("()[]")):
        if found := [c for c in columns if c == spelling] or [
            c for c in columns if split_unit(c)[0] == spelling
        ]:
            return found[0], order
    if not name.isidentifier():
        raise InputError(f"Cannot read {text!r:.60} as the left side of an equation, like dx/dt.")
    return name, order


def velocity_name(state: str) -> str:
    return f"{split_unit(state)[0]}_dot"


def parsed(
    texts: Mapping[str, str],
    columns: Sequence[str],
    velocities: Sequence[str],
    time: str,
    runs: str | None,
    functions: Sequence[UserFunction],
    is_template: bool,
) -> tuple[dict[str, Expression], frozenset[str]]:
    """Each of the texts over the `columns`, and the constants that are marked as in `k[run]`.

    `velocities` are the states whose derivatives are columns too. `t` is the time, unless it is a
    column.
    """
    taken = {split_unit(name)[0] for name in columns}
    names = [*columns, *(name for name in (runs, "t") if name and name not in {*columns, *taken})]
    rates = {state: names.index(velocity_name(state)) for state in velocities}
    marked: set[str] = set()

    def is_hole(name: str) -> bool:
        return name in taken or is_template or name in _USUAL_HOLES

    def delayed(site: Hole) -> Expression:
        match [rewritten(each, rule) for each in site.operands]:
            case [Call("-", (Variable(at), Constant() | Parameter() as lag))] if (
                columns[at] == time
            ):
                return DelayedInput(find_column(site.name, columns), lag).node
        raise InputError(
            f"{site.name!r} is no function. Write a product with *, or a delay as in u(t - delay)."
        )

    def rule(node: Expression) -> Expression | None:
        if isinstance(node, Parameter) and node.column is not None:
            if names[node.column] != runs:
                raise InputError(
                    "A constant can vary only by the column of `runs`, unlike "
                    f"{node.name}[{names[node.column]}]."
                )
            marked.add(node.name)
            return node.shared()
        if isinstance(node, Hole) and node.name in taken:
            return delayed(node)
        is_alias = isinstance(node, Variable) and node.column >= len(columns)
        return Variable(columns.index(time)) if is_alias else None

    sides = {
        name: rewritten(parse_form(text, names, functions, is_hole, rates), rule)
        for name, text in texts.items()
    }
    return sides, frozenset(marked)


def skeleton_of(
    names: Names,
    sides: Mapping[str, Expression],
    positions: Mapping[int, int],
    arguments: Sequence[int],
    initial: Mapping[str, Expression],
) -> Skeleton:
    """A state with no typed side is a hole in the columns `arguments`. The side of a state that has
    a velocity is that velocity's. `initial` has the starts that are formulas."""
    functions = [*dict.fromkeys(name for side in sides.values() for name in sites(side))]
    for side in sides.values():
        operands = (each for at in sites(side).values() for site in at for each in site.operands)
        if inner := [name for each in operands for name in sites(each)]:
            raise InputError(f"The unknown function {inner[0]} stands within another.")
    velocities = {x: v for v, x in positions.items()}
    whole: dict[int, int] = {}
    expressions: list[Expression] = []
    for state in range(len(names.states)):
        name = names.states[positions.get(state, state)]
        if state in velocities:
            expressions.append(Variable(velocities[state]))
        elif name in sides:
            expressions.append(sides[name])
        else:
            whole[state] = len(functions)
            functions.append(f"rate {state}")
            expressions.append(Hole(functions[-1], tuple(map(Variable, arguments))))
    outputs = (sides[name] for name in names.outputs)
    starts = (initial.get(name, Variable(at)) for at, name in enumerate(names.states))
    return Skeleton(
        Equations.over(names, expressions, outputs, starts if initial else ()),
        tuple(functions),
        whole,
        positions,
    )
