"""The unit that each fitted constant must have, in terms of the user's own units.

A unit is a vector of exponents: first of symbols such as N and mm, then of the constants' unknown
units. Each sum, function and the target give a linear equation among them.
"""

from collections.abc import Sequence

import numpy as np

from paratope.data.units import factors, written
from paratope.errors import InputError
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    columns,
    constants,
    evaluate,
    operator_of,
    with_constants,
    written_out,
)
from paratope.formula.holes import holes
from paratope.formula.operators import Units
from paratope.formula.parameters import parameters_in, with_named
from paratope.formula.template import Template


def constant_units(template: Template, units: Sequence[str]) -> tuple[str, ...]:
    """Of each parameter, from those of the inputs and then the target. A pure number has "1"."""
    symbols, known = factors(units)
    inputs, parameters = len(units) - 1, template.parameters
    solver = _Solver(known, np.array([each.value for each in parameters.values()]))
    columns = {key: Variable(at) for at, key in enumerate(parameters, inputs)}
    solver.require(written_out(with_named(template.keyed, columns)), solver.target)
    solved = (solver.exponents(leaf).tolist() for leaf in solver.leaves[inputs:])
    powers = ({s: power for s, power in zip(symbols, row, strict=True) if power} for row in solved)
    return tuple(written(product, units) for product in powers)


def hole_dimensions(frame: Expression, dimensions: np.ndarray) -> dict[str, np.ndarray]:
    """By a hole's name: the exponents of each argument's unit, and then those of its value's.

    Where the known part leaves a choice, a constant of the user's takes the unit before a hole.
    """
    template = Template(frame)
    keys = sorted(template.parameters, key=lambda key: template.owners[key][0] is not None)
    symbols = {key: Variable(at) for at, key in enumerate(keys, len(dimensions) - 1)}
    solver = _Solver(dimensions, np.ones(len(keys)))
    solver.require(written_out(with_named(template.keyed, symbols)), solver.target)
    if solver.has_clash and not _has_numbers(template.keyed):
        raise InputError("The known part of the template does not agree with the units.")

    def exponents(node: Expression) -> np.ndarray:
        return solver.exponents(solver.unit_of(written_out(with_named(node, symbols))))

    # Each hole still has one constant for its body.
    values = {hole.name: symbols[key] for key in keys if (hole := template.owners[key][0])}
    return {
        name: np.array([*map(exponents, (*hole.quantities, values[name]))])
        for name, hole in holes(frame).items()
    }


def term_dimensions(term: Expression, dimensions: np.ndarray) -> np.ndarray | None:
    """The exponents of a term's unit, from those of its columns. None if it adds unlike quantities,
    or takes a function of one. Its fitted constants take whatever units it needs."""
    count = len(constants(term))
    # A fitted power is taken to be no simple one.
    solver = _Solver(np.vstack([dimensions, dimensions[:1]]), np.full(count, np.pi))
    symbols = map(Variable, range(len(dimensions), len(dimensions) + count))
    unit = solver.unit_of(written_out(with_constants(term, symbols)))
    return None if solver.has_clash else solver.exponents(unit)


def kinds_of_units(formula: Expression, dimensions: np.ndarray) -> int | None:
    """How many different units its parameters must have; None if none would make it sound."""
    parameters = parameters_in(formula)
    solver = _Solver(dimensions, np.array([each.value for each in parameters.values()]))
    symbols = {name: Variable(at) for at, name in enumerate(parameters, solver.inputs)}
    solver.require(written_out(with_named(formula, symbols)), solver.target)
    units = {tuple(solver.exponents(leaf) + 0.0) for leaf in solver.leaves[solver.inputs :]}
    return None if solver.has_clash else sum(map(any, units))


def _has_numbers(node: Expression) -> bool:
    """Whether a typed number may stand for a quantity that has a unit, as 9.81 does; or an exponent
    is yet to be fitted."""
    if isinstance(node, Call) and node.operator == "**":
        return _has_numbers(node.operands[0]) or bool(parameters_in(node.operands[1]))
    if isinstance(node, Call):
        return any(map(_has_numbers, node.operands))
    return isinstance(node, Constant) and not node.fitted and node.value != 1


class _Solver:
    def __init__(self, known: np.ndarray, values: np.ndarray) -> None:
        """`known` has the exponents of each input and of the target. The constants, which have
        these `values`, are further columns."""
        self.inputs, self.symbols = len(known) - 1, known.shape[1]
        basis = np.eye(self.symbols + len(values))
        self.leaves = np.vstack([known[:-1] @ basis[: self.symbols], basis[self.symbols :]])
        self.target = known[-1] @ basis[: self.symbols]
        self.row = np.concatenate([np.zeros(self.inputs), values])[None, :]
        self.pure = np.zeros(len(basis))
        self.has_clash = False  # in the exponents as they were given
        self.solved: list[tuple[int, np.ndarray]] = []

    def require(self, node: Expression, unit: np.ndarray) -> None:
        if isinstance(node, Call) and operator_of(node.operator).units == Units.SAME:
            for operand in node.operands:
                self.require(operand, unit)
            return
        equation = self.reduced(self.unit_of(node) - unit)
        # With no unknown left, there is nothing to learn: N and kg*m/s^2 differ only in name.
        if (unknown := np.flatnonzero(np.abs(equation[self.symbols :]) > 1e-9)).size:
            pivot = self.symbols + int(unknown[0])
            self.solved.append((pivot, equation / equation[pivot]))
        else:
            self.has_clash |= bool(np.abs(equation).max(initial=0.0) > 1e-9)

    def reduced(self, unit: np.ndarray) -> np.ndarray:
        for pivot, equation in self.solved:
            unit = unit - unit[pivot] * equation
        return unit

    def exponents(self, unit: np.ndarray) -> np.ndarray:
        """Of the symbols. An unknown unit that no equation settles counts as none."""
        return self.reduced(unit).round(9)[: self.symbols]

    def unit_of(self, node: Expression) -> np.ndarray:
        if not isinstance(node, Call):
            return self.leaves[node.column] if isinstance(node, Variable) else self.pure
        match operator_of(node.operator).units, node.operands:
            case Units.SAME, operands:
                return self._shared(operands)
            case Units.COMPARED, operands:
                self._shared(operands)
                return self.pure
            case Units.DENSITY, operands:
                return -self._shared(operands)
            case Units.BRANCHES, (test, *branches):
                self.unit_of(test)
                return self._shared(branches)
            case Units.PRODUCT, (left, right):
                return self.unit_of(left) + self.unit_of(right)
            case Units.QUOTIENT, (left, right):
                return self.unit_of(left) - self.unit_of(right)
            case Units.ROOT, (operand,):
                return self.unit_of(operand) / 2
            case Units.POWER, (base, exponent) if not self._has_input(exponent):
                self.require(exponent, self.pure)
                return self.unit_of(base) * np.nan_to_num(evaluate(exponent, self.row)[0])
        for operand in node.operands:
            self.require(operand, self.pure)
        return self.pure

    def _shared(self, operands: Sequence[Expression]) -> np.ndarray:
        """In `273.15 + T`, the number takes the unit of T."""
        first, *others = sorted(operands, key=lambda term: not self._has_input(term))
        unit = self.unit_of(first)
        for other in others:
            self.require(other, unit)
        return unit

    def _has_input(self, node: Expression) -> bool:
        return any(column < self.inputs for column in columns(node))
