"""The unit that each fitted constant must have, in terms of the user's own units.

A unit is a vector of exponents: first of symbols such as N and mm, then of the constants' unknown
units. Each sum, function and the target give a linear equation among them.
"""

from collections.abc import Sequence

import numpy as np

from paratope.data.units import factors, written
from paratope.formula.expression import (
    Call,
    Expression,
    Variable,
    columns,
    evaluate,
    operator_of,
    written_out,
)
from paratope.formula.operators import Units
from paratope.formula.template import Template


def constant_units(template: Template, units: Sequence[str]) -> tuple[str, ...]:
    """`units` are those of the inputs, then the target's. A pure number gets "1"."""
    symbols, known = factors(units)
    inputs, count = len(units) - 1, len(template.labels)
    basis = np.eye(len(symbols) + count)
    leaves = np.vstack([known[:-1] @ basis[: len(symbols)], basis[len(symbols) :]])
    solver = _Solver(leaves, len(symbols), inputs, template.values)
    symbolic = written_out(template.symbolic([""] * inputs).expression)
    solver.require(symbolic, known[-1] @ basis[: len(symbols)])
    solved = (solver.reduced(leaf).round(9)[: len(symbols)].tolist() for leaf in leaves[inputs:])
    powers = ({s: power for s, power in zip(symbols, row, strict=True) if power} for row in solved)
    return tuple(written(product, units) for product in powers)


class _Solver:
    def __init__(self, leaves: np.ndarray, symbols: int, inputs: int, values: np.ndarray) -> None:
        self.leaves, self.symbols, self.inputs = leaves, symbols, inputs
        self.row = np.concatenate([np.zeros(inputs), values])[None, :]
        self.pure = np.zeros(leaves.shape[1])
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

    def reduced(self, unit: np.ndarray) -> np.ndarray:
        for pivot, equation in self.solved:
            unit = unit - unit[pivot] * equation
        return unit

    def unit_of(self, node: Expression) -> np.ndarray:
        if not isinstance(node, Call):
            return self.leaves[node.column] if isinstance(node, Variable) else self.pure
        match operator_of(node.operator).units, node.operands:
            case Units.SAME, operands:
                return self._shared(operands)
            case Units.COMPARED, operands:
                self._shared(operands)
                return self.pure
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
