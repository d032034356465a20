"""A typed formula with what the user knows, and holes for the rest: `R*T/V*(1 + f(T)/V)`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

from paratope.errors import InputError
from paratope.formula.expression import (
    Expression,
    Hole,
    Parameter,
    Variable,
    columns,
    nodes,
    rewritten,
)
from paratope.formula.holes import sites
from paratope.formula.levels import Category
from paratope.formula.names import split_unit, suggestion
from paratope.formula.parameters import level_constants, parameters_in
from paratope.wording import listed

MOST_HOLES = 8


def lone_hole(width: int, categories: Mapping[int, Category]) -> Hole:
    """The form of a plain table: one unknown function of all of its columns."""
    quantities = [at for at in range(width) if at not in categories]
    operands = tuple(map(Variable, [*quantities, *categories]))
    return Hole("f", operands, category_count=len(categories))


def on_table(
    form: Expression, names: Sequence[str], categories: Mapping[int, Category]
) -> Expression:
    """A parsed form with the levels of a table's categories, or an error if it does not suit them.

    A hole that names categories, as in `f(T, batch)`, may vary by those. Where the form names
    none at all, every hole and every constant may vary by any.
    """
    found = sites(form)
    if len(found) > MOST_HOLES:
        raise InputError(f"A template has at most {MOST_HOLES} functions: {listed([*found])}.")
    indices = [*map(Variable, categories)]
    named = {
        name: [each for each in indices if any(each in site.operands for site in places)]
        for name, places in found.items()
    }
    is_open = not (level_constants(form) or any(named.values()))

    def rule(node: Expression) -> Expression | None:
        if isinstance(node, Parameter) and node.column is not None:
            return node.by_level(node.column, categories[node.column])
        if isinstance(node, Parameter):
            return replace(node, may_vary=is_open)
        if isinstance(node, Variable) and node in indices:
            _check_is_truth_value(names[node.column], categories[node.column])
        if not isinstance(node, Hole):
            return None
        _check_arguments(node, names)
        quantities = [rewritten(each, rule) for each in node.operands if each not in indices]
        own = indices if is_open else named[node.name]
        return replace(node, operands=(*quantities, *own), category_count=len(own))

    form = rewritten(form, rule)
    for name, places in sites(form).items():
        if len({len(site.operands) for site in places}) > 1:
            raise InputError(f"Give {name} the same kinds of argument wherever it stands.")
    return form


def _check_is_truth_value(name: str, category: Category) -> None:
    """No other category may stand in a formula as a number."""
    if not {*category.levels} <= {0, 1}:
        raise InputError(f"{name!r} is a category, not a number. Write a constant as a[{name}].")


def _check_arguments(hole: Hole, names: Sequence[str]) -> None:
    if hole.name in names and not all(isinstance(each, Variable) for each in hole.operands):
        raise InputError(
            f"{hole.name!r} is a column. Write its product with *, or rename the function."
        )
    for argument in hole.operands:
        if any(isinstance(node, Hole) for node in nodes(argument)):
            raise InputError(f"An unknown function cannot stand within another, as in {hole.name}.")
        if not columns(argument):
            slip = next(iter(parameters_in(argument)), None)
            cause = f" There is no column {slip!r}. {suggestion(slip, names)}" if slip else ""
            raise InputError(f"An argument of {hole.name} in the template names no column.{cause}")


def target_in(text: str, names: Sequence[str], target: str) -> str | None:
    """What the target is called before the sign of `y = a*x`, unless that is one of the inputs."""
    left, sign, _ = str(text).partition("=")
    name = left.strip().strip("`")
    is_name = name.isidentifier() or name in (target, split_unit(target)[0]) or "`" in left[:1]
    is_input = any(name in (each, split_unit(each)[0]) for each in names)
    return name if sign and is_name and not is_input else None


def check_names(text: str, form: Expression, names: Sequence[str], target: str) -> None:
    """Refuse the target as a constant, and warn of one that is a column but for its case."""
    left = text.partition("=")[0].strip().strip("`")
    used = {names[at] for at in columns(form)}
    unused = {split_unit(n)[0].casefold(): n for n in names if n not in (*used, target)}
    for name in parameters_in(form):
        if name in (left, target, split_unit(target)[0]):
            raise InputError(
                f"{name!r} is the target, and so cannot be fitted as a constant. Give the constant "
                f"another name, or begin an implicit equation with `{name} =`."
            )
        if column := unused.get(name.casefold()):
            message = f"{name!r} is fitted as a constant. For the column, write {column!r}."
            warnings.warn(message, UserWarning, stacklevel=3)
