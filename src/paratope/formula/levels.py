"""Categories, and constants that have one value for each of a category's levels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from paratope.formula.expression import Call, Constant, Expression, UserFunction, Variable, nodes
from paratope.formula.intervals import Interval
from paratope.formula.operators import Operator

Level = bool | int | float | str
MOST_LEVELS = 1000


@dataclass(frozen=True)
class Category:
    """In an array of inputs, a number or a truth value stands for itself, and a text for its place
    among the levels."""

    levels: tuple[Level, ...]  # rising numbers, or texts

    @property
    def is_text(self) -> bool:
        return isinstance(self.levels[0], str)

    @cached_property
    def codes(self) -> np.ndarray:
        return np.array(range(len(self.levels)) if self.is_text else self.levels, dtype=float)

    def places(self, codes: Any) -> Any:
        """Of these codes among the levels; -1 for any other."""
        found = np.searchsorted(self.codes, codes).clip(0, len(self.levels) - 1)
        return np.where(self.codes[found] == codes, found, -1)


@dataclass(frozen=True, eq=False)
class LevelConstant:
    """Such as `c1[batch]`."""

    label: str
    column: int
    category: Category
    values: np.ndarray

    @property
    def node(self) -> Call:
        lookup = _Lookup(f"{self.label}[]")
        lookup.constant, lookup.parameters = self, ("level",)
        lookup.body = Call(lookup, (Variable(0),))  # It cannot be written out.
        spellings = {"text": f"{self.label}[{{0}}]"}
        lookup.operator = Operator(
            lookup, 1, self.at, _no_slope, self._bound, searched="never", spellings=spellings
        )
        return Call(lookup, (Variable(self.column),))

    @property
    def shared(self) -> Constant:
        """One typical value for all levels."""
        return Constant(float(np.sort(self.values)[len(self.values) // 2]), name=self.label)

    def at(self, codes: Any) -> Any:
        return np.append(self.values, np.nan)[self.category.places(codes)]

    def _bound(self, _: Any, codes: Interval) -> Interval:
        known = self.category.codes
        first, end = np.searchsorted(known, codes.low), np.searchsorted(known, codes.high, "right")
        only, is_one = self.values[np.minimum(first, len(known) - 1)], end - first <= 1
        ends = self.values.min(), self.values.max()
        return Interval(*(np.where(is_one, only, each) for each in ends))


class _Lookup(UserFunction):
    """To the rest of the program, a level constant is a function of its category's column."""

    constant: LevelConstant

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, _Lookup)
            and self.constant.label == other.constant.label
            and np.array_equal(self.constant.values, other.constant.values)
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def _no_slope(*_: Any) -> tuple[float]:
    return (0.0,)


def is_lookup(operator: str) -> bool:
    return isinstance(operator, _Lookup)


def as_level_constant(node: Expression) -> LevelConstant | None:
    is_one = isinstance(node, Call) and isinstance(node.operator, _Lookup)
    return node.operator.constant if is_one else None  # type: ignore[union-attr]


def level_constants(expression: Expression) -> list[LevelConstant]:
    """Each once, from left to right."""
    found = filter(None, map(as_level_constant, nodes(expression)))
    return list({each.label: each for each in found}.values())


def label_of(node: Expression) -> str:
    """The name of a fitted constant of either kind. Other nodes have none."""
    if isinstance(node, Constant):
        return node.name if node.fitted else ""
    return constant.label if (constant := as_level_constant(node)) else ""


def labels_in(expression: Expression) -> list[str]:
    return list(dict.fromkeys(filter(None, map(label_of, nodes(expression)))))


def rewritten(node: Expression, rule: Callable[[Expression], Expression | None]) -> Expression:
    """With what the rule gives in place of each outermost node for which it gives anything."""
    if (replacement := rule(node)) is not None:
        return replacement
    if not isinstance(node, Call) or is_lookup(node.operator):
        return node
    return Call(node.operator, tuple(rewritten(operand, rule) for operand in node.operands))


def with_named(expression: Expression, replacements: Mapping[str, Expression]) -> Expression:
    return rewritten(expression, lambda node: replacements.get(label_of(node)))


def with_levels(expression: Expression, constants: Iterable[LevelConstant]) -> Expression:
    return with_named(expression, {each.label: each.node for each in constants})


def without_levels(expression: Expression) -> Expression:
    """The formula of a typical level."""
    return with_named(expression, {each.label: each.shared for each in level_constants(expression)})


def lifted(expression: Expression, names: Sequence[str]) -> tuple[Expression, list[LevelConstant]]:
    """With its level constants as columns that follow the real ones, for an export to define."""
    constants = level_constants(expression)
    symbols = {each.label: Variable(at) for at, each in enumerate(constants, len(names))}
    return with_named(expression, symbols), constants
