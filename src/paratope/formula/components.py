"""Named laws as they stand in a formula, and sums of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count, groupby
from typing import TYPE_CHECKING

import numpy as np

from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Parameter,
    call,
    evaluate,
    sum_of,
    with_inputs,
)
from paratope.formula.numbers import ONE, ZERO
from paratope.formula.parameters import with_named

if TYPE_CHECKING:
    from paratope.formula.named_law import LawConstant, NamedLaw


@dataclass(frozen=True)
class Component:
    """One law, with its arguments. Each constant is a parameter, a number, or a formula."""

    law: NamedLaw
    arguments: tuple[Expression, ...]
    constants: tuple[Expression, ...]

    @cached_property
    def expression(self) -> Expression:
        return self.written(self.law.body)

    def written(self, body: Expression) -> Expression:
        """A formula of the law's inputs and constants, as one of this component's."""
        return simplified(with_inputs(body, [*self.arguments, *self.constants]))

    @property
    def parameters(self) -> list[tuple[LawConstant, Parameter]]:
        """The constants that are fitted just as they stand, with their roles."""
        pairs = zip(self.law.roles, self.constants, strict=True)
        return [(role, each) for role, each in pairs if isinstance(each, Parameter)]

    def of_kind(self, kind: str) -> list[Parameter]:
        return [each for role, each in self.parameters if role.kind == kind]

    def changed(self, change: Callable[[Expression], Expression]) -> Component:
        arguments, constants = map(change, self.arguments), map(change, self.constants)
        return Component(self.law, tuple(arguments), tuple(constants))

    def with_named(self, replacements: Mapping[str, Expression]) -> Component:
        return self.changed(partial(with_named, replacements=replacements))


Components = tuple[Component, ...]


def summed(components: Iterable[Component]) -> Expression:
    return sum_of(each.expression for each in components)


def with_replaced(components: Components, replacements: Mapping[str, Expression]) -> Components:
    return tuple(each.with_named(replacements) for each in components)


def label_of(components: Iterable[Component]) -> str:
    """Such as "line + 6 gaussian"."""
    runs = ((name, len([*run])) for name, run in groupby(each.law.name for each in components))
    return " + ".join(name if length == 1 else f"{length} {name}" for name, length in runs)


def final_names(components: Sequence[Component], taken: Collection[str]) -> dict[str, Parameter]:
    """For each parameter, itself under the name that its law gives it. That is numbered where
    several would share it, or where it is `taken`."""
    own: dict[str, tuple[str, Parameter]] = {}
    for component in components:
        for role, each in component.parameters:
            own.setdefault(each.name, (role.name, each))
    uses, used = (
        Counter(base for base, _ in own.values()),
        {name.casefold() for name in taken},
    )
    renamed: dict[str, Parameter] = {}
    for old, (base, each) in own.items():
        name = base
        if uses[base] > 1 or base.casefold() in used:
            stem = f"{base}_" if base[-1].isdigit() else base
            name = next(
                new for number in count(1) if (new := f"{stem}{number}").casefold() not in used
            )
        used.add(name.casefold())
        renamed[old] = replace(each, name=name)
    return renamed


def simplified(node: Expression) -> Expression:
    """Without what a constant of exactly 0 or 1 has made idle."""
    if not isinstance(node, Call):
        return node
    operands = tuple(map(simplified, node.operands))
    if all(isinstance(each, Constant) and not each.fitted for each in operands):
        value = float(evaluate(Call(node.operator, operands), np.empty((1, 0)))[0])
        if value.is_integer() and abs(value) < 100:
            return Constant(value + 0.0, fitted=False)
    first, last = operands[0], operands[-1]
    match node.operator:
        case "+" | "-" if last == ZERO:
            return first
        case "*" | "/" | "**" if last == ONE:
            return first
        case "+" if first == ZERO:
            return last
        case "-" if first == ZERO:
            return call("negative", last)
        case "*" if first == ONE:
            return last
        case "*" | "/" if first == ZERO or (last == ZERO and node.operator == "*"):
            return ZERO
        case "**" if last == ZERO:
            return ONE
    return _without_double_fraction(Call(node.operator, operands))


def _without_double_fraction(node: Call) -> Expression:
    """A harmonic's 2*pi*x/(period/3) is 6*pi*x/period."""
    match node:
        case Call("/", (top, Call("/", (bottom, Constant(multiple, False))))):
            return call("/", _times(multiple, top), bottom)
    return node


def _times(factor: float, node: Expression) -> Expression:
    match node:
        case Call("*", (first, rest)):
            return call("*", _times(factor, first), rest)
        case Constant(value, False):
            return Constant(factor * value, fitted=False)
    return call("*", Constant(factor, fitted=False), node)
