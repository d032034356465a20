"""A formula as a tree. It knows nothing of columns' names, of text or of the search."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from paratope.formula.constant_prior import ConstantPrior
from paratope.formula.intervals import Interval
from paratope.formula.levels import Category
from paratope.formula.operators import ARITHMETIC, OPERATORS, Operator

if TYPE_CHECKING:
    from paratope.formula.components import Components

UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True, slots=True)
class Constant:
    """A number with no name. One that is not `fitted` is exact, such as the 2 in `v**2`, or π."""

    value: float
    fitted: bool = True
    operands: ClassVar[tuple[Expression, ...]] = ()


@dataclass(frozen=True, slots=True)
class Variable:
    column: int
    operands: ClassVar[tuple[Expression, ...]] = ()


@dataclass(frozen=True, slots=True)
class Parameter:
    """A fitted constant with a name. It is one constant wherever that name stands.

    One such as `a[batch]` has a value for each level of the `category` in `column`.
    """

    name: str
    values: tuple[float, ...] = (1.0,)
    bounds: tuple[float, float] = UNBOUNDED
    column: int | None = None
    category: Category | None = field(default=None, hash=False)
    may_vary: bool = field(default=False, compare=False)  # whether the rows decide if it does
    prior: ConstantPrior | None = field(default=None, compare=False)  # if it is a named law's

    @property
    def operands(self) -> tuple[Expression, ...]:
        return () if self.column is None else (Variable(self.column),)

    @property
    def value(self) -> float:
        """Its one value, or that of a typical level."""
        return sorted(self.values)[len(self.values) // 2]

    @property
    def levels(self) -> Category:
        assert self.category is not None, f"{self.name} does not vary by level"
        return self.category

    @property
    def category_column(self) -> int:
        assert self.column is not None, f"{self.name} does not vary by level"
        return self.column

    def with_values(self, values: Iterable[float]) -> Parameter:
        rest = self.bounds, self.column, self.category, self.may_vary, self.prior
        return Parameter(self.name, tuple(map(float, values)), *rest)  # `replace` is slow.

    def by_level(self, column: int, category: Category) -> Parameter:
        """With its present value for each level of that category."""
        values = (self.value,) * len(category.levels)
        return replace(self, values=values, column=column, category=category)

    def shared(self, value: float | None = None) -> Parameter:
        """With one value for all levels: by default a typical level's."""
        values = (self.value if value is None else value,)
        return replace(self, values=values, column=None, category=None)

    def at(self, codes: Any) -> Any:
        """Its values for these levels; NaN for an unknown one."""
        return np.array([*self.values, math.nan])[self.levels.places(codes)]


@dataclass(frozen=True, slots=True)
class Call:
    operator: str  # a key of OPERATORS, or a DefinedFunction
    operands: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Hole:
    """An unknown function, such as the f of `x*(1 + f(T))`, with what has been found for it so far.

    In the `body`, column i is operand i. The last `category_count` operands are the categories by
    which the body's constants may vary. Holes of one name have one body.
    """

    name: str
    operands: tuple[Expression, ...]
    body: Expression = Constant(1.0)
    category_count: int = 0
    is_provisional: bool = False  # whether the body is only a polynomial that holds its place
    components: Components = field(default=(), compare=False)  # if the body is their sum

    @property
    def quantities(self) -> tuple[Expression, ...]:
        return self.operands[: len(self.operands) - self.category_count]

    @property
    def categories(self) -> tuple[int, ...]:
        """Their columns in the table."""
        return tuple(min(columns(each)) for each in self.operands[len(self.quantities) :])

    @property
    def filling(self) -> Expression:
        """The body, over the table's own columns."""
        for at, operand in enumerate(self.operands):
            if not (isinstance(operand, Variable) and operand.column == at):
                return with_inputs(self.body, self.operands)
        return self.body


Expression = Constant | Variable | Parameter | Call | Hole

PI = Constant(math.pi, fitted=False)


class DefinedFunction(str):
    """The name of a function that is not built in. Wherever it goes, its definition goes too."""

    body: Expression  # over built-in operators alone; operand k is column k
    operator: Operator  # its row, as if it were in the table


class UserFunction(DefinedFunction):
    parameters: tuple[str, ...]


def operator_of(name: str) -> Operator:
    return name.operator if isinstance(name, DefinedFunction) else OPERATORS[name]


def call(operator: str, *operands: Expression) -> Call:
    return Call(operator, operands)


def is_function(node: Expression) -> bool:
    return isinstance(node, Call) and node.operator not in ARITHMETIC


def nodes(expression: Expression) -> Iterator[Expression]:
    """Every node, parents first and from left to right. A hole's body is a tree of its own."""
    pending = [expression]
    while pending:
        node = pending.pop()
        yield node
        pending += node.operands[::-1]


def size(expression: Expression) -> int:
    return sum(1 for _ in nodes(expression))


def columns(expression: Expression) -> set[int]:
    return {node.column for node in nodes(expression) if isinstance(node, Variable)}


def operators(expression: Expression) -> set[str]:
    return {node.operator for node in nodes(expression) if isinstance(node, Call)}


def terms(expression: Expression) -> Iterator[Expression]:
    """Those of its outermost sum, without their signs."""
    if isinstance(expression, Call) and expression.operator in ("+", "-"):
        for operand in expression.operands:
            yield from terms(operand)
    else:
        yield expression


def sum_of(addends: Iterable[Expression]) -> Expression:
    """Of at least one."""
    return reduce(partial(call, "+"), addends)


def rewritten(node: Expression, rule: Callable[[Expression], Expression | None]) -> Expression:
    """With what the rule gives in place of each outermost node for which it gives anything."""
    if (replacement := rule(node)) is not None:
        return replacement
    if isinstance(node, Call):
        return Call(node.operator, tuple([rewritten(each, rule) for each in node.operands]))
    if isinstance(node, Hole):
        return replace(node, operands=tuple(rewritten(each, rule) for each in node.operands))
    return node


def fitted_nodes(expression: Expression) -> list[Constant]:
    """The fitted constants that have no name, from left to right."""
    return [node for node in nodes(expression) if isinstance(node, Constant) and node.fitted]


def constants(expression: Expression) -> list[float]:
    return [node.value for node in fitted_nodes(expression)]


def with_constants(expression: Expression, values: Iterable[float | Expression]) -> Expression:
    """The same formula with other numbers, or whole expressions, for its `fitted_nodes`."""
    remaining = iter(values)

    def rule(node: Expression) -> Expression | None:
        if not (isinstance(node, Constant) and node.fitted):
            return None
        value = next(remaining)
        return value if isinstance(value, Expression) else Constant(float(value))

    return rewritten(expression, rule)


def with_inputs(expression: Expression, inputs: Sequence[Expression]) -> Expression:
    """The formula with `inputs[i]` in place of column i. A category's must be a column again."""

    def rule(node: Expression) -> Expression | None:
        if isinstance(node, Variable):
            return inputs[node.column]
        if isinstance(node, Parameter) and node.column is not None:
            (column,) = columns(inputs[node.column])
            return replace(node, column=column)
        return None

    return rewritten(expression, rule)


def written_out(expression: Expression) -> Expression:
    """The formula with the definitions of the user's functions in place of their names."""

    def rule(node: Expression) -> Expression | None:
        if isinstance(node, Call) and isinstance(node.operator, UserFunction):
            return with_inputs(node.operator.body, [*map(written_out, node.operands)])
        return None

    return rewritten(expression, rule)


def value_at(node: Expression, inputs: Sequence[Any] | np.ndarray) -> Any:
    """The formula's value, where column i is the number or the array `inputs[i]`."""
    if isinstance(node, Call):
        operands = [value_at(operand, inputs) for operand in node.operands]
        return operator_of(node.operator).function(*operands)
    if isinstance(node, Variable):
        return inputs[node.column]
    if isinstance(node, Hole):
        return value_at(node.body, [value_at(operand, inputs) for operand in node.operands])
    if isinstance(node, Parameter) and node.column is not None:
        return node.at(inputs[node.column])
    return np.float64(node.value)


def evaluate(expression: Expression, inputs: np.ndarray) -> np.ndarray:
    """The formula's value for each row of `inputs`, in NumPy, with nothing to compile."""
    with np.errstate(all="ignore"):
        return np.full(len(inputs), value_at(expression, inputs.T), float)


def interval_at(node: Expression, inputs: Sequence[Interval]) -> Interval:
    """A range that holds all of the formula's values, where column i stays within `inputs[i]`."""
    if isinstance(node, Call):
        operands = (interval_at(operand, inputs) for operand in node.operands)
        with np.errstate(all="ignore"):
            return operator_of(node.operator).interval(*operands)
    if isinstance(node, Variable):
        return inputs[node.column]
    if isinstance(node, Hole):
        return interval_at(node.filling, inputs)
    if isinstance(node, Parameter) and node.column is not None:
        return _range_over_levels(node, inputs[node.column])
    return Interval(np.float64(node.value), np.float64(node.value))


def _range_over_levels(parameter: Parameter, codes: Interval) -> Interval:
    """That of all levels, unless the codes leave only one."""
    known, values = parameter.levels.codes, np.array(parameter.values)
    first, end = np.searchsorted(known, codes.low), np.searchsorted(known, codes.high, "right")
    only, is_one = values[np.minimum(first, len(known) - 1)], end - first <= 1
    return Interval(np.where(is_one, only, values.min()), np.where(is_one, only, values.max()))
