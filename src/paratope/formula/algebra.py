"""A formula as a sum of products of powers, in which like terms and like factors have met."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from paratope.formula import numbers
from paratope.formula.expression import Call, Constant, Expression, Variable, operator_of
from paratope.formula.intervals import Monotone
from paratope.formula.numbers import HALF, MINUS_ONE, ONE, ZERO

_MOST_TERMS = 16  # that multiplying out may give


class Function(NamedTuple):
    name: str
    operands: tuple[Sum, ...]

    def __hash__(self) -> int:
        # Without the name, whose hash differs between processes, sets keep one order in all.
        return hash(self.operands)


class Group(NamedTuple):
    """A sum in parentheses."""

    terms: Sum


Base = Variable | Function | Group


class Term(NamedTuple):
    coefficient: Constant
    factors: frozenset[tuple[Base, Constant]] = frozenset()  # bases with their exponents


Sum = frozenset[Term]


def lone(base: Base, exponent: Constant = ONE) -> Term:
    return Term(ONE, frozenset({(base, exponent)}))


def collect(terms: Iterable[Term]) -> Sum:
    totals: dict[frozenset, Constant] = {}
    for coefficient, factors in terms:
        totals[factors] = (
            numbers.add(totals[factors], coefficient) if factors in totals else coefficient
        )
    return frozenset(Term(total, factors) for factors, total in totals.items() if total.value)


def as_term(terms: Sum) -> Term:
    return lone(Group(terms)) if len(terms) > 1 else next(iter(terms), Term(ZERO))


def as_sum(term: Term) -> Sum:
    """Opens the parentheses around a group that has only a number beside it."""
    match tuple(term.factors):
        case ((Group(terms), exponent),) if exponent == ONE:
            return scaled(terms, term.coefficient)
    return collect([term])


def scaled(terms: Sum, factor: Constant) -> Sum:
    return collect(Term(numbers.multiply(term.coefficient, factor), term.factors) for term in terms)


def times(*terms: Term) -> Term:
    exponents: dict[Base, Constant] = {}
    growth: list[Term] = []
    for base, exponent in (factor for term in terms for factor in term.factors):
        if isinstance(base, Function) and base.name == "exp":
            growth += scaled(base.operands[0], exponent)
        else:
            exponents[base] = (
                numbers.add(exponents[base], exponent) if base in exponents else exponent
            )
    if merged := collect(growth):
        exponents[Function("exp", (merged,))] = ONE
    coefficient = reduce(numbers.multiply, (term.coefficient for term in terms))
    return Term(coefficient, frozenset(pair for pair in exponents.items() if pair[1].value))


def raised(term: Term, exponent: Constant) -> Term:
    """Only right for a whole exponent, or where no factor is negative."""
    factors = (lone(base, numbers.multiply(own, exponent)) for base, own in term.factors)
    return times(Term(numbers.power(term.coefficient, exponent)), *factors)


def over(a: Term, b: Term) -> Term:
    quotient = times(Term(ONE, a.factors), raised(Term(ONE, b.factors), MINUS_ONE))
    return Term(numbers.divide(a.coefficient, b.coefficient), quotient.factors)


def product(a: Sum, b: Sum) -> Sum:
    return collect(part for x in a for y in b for part in as_sum(times(x, y)))


@dataclass(frozen=True)
class Algebra:
    positive: frozenset[int]  # the columns that are never negative
    has_abs: bool  # whether a root of a square may be written with it
    expands: bool = False  # whether products of sums are multiplied out

    def normal(self, node: Expression) -> Sum:
        match node:
            case Constant():
                return collect([Term(node)])
            case Variable():
                return collect([lone(node)])
        assert isinstance(node, Call), "parameters and holes are tidied as columns"
        operands = tuple(map(self.normal, node.operands))
        a, b = operands[0], operands[-1]
        match node:
            case Call("+" | "-" as operator):
                return collect([*a, *scaled(b, ONE if operator == "+" else MINUS_ONE)])
            case Call("negative"):
                return scaled(a, MINUS_ONE)
            case Call("*"):
                return self._product(a, b)
            case Call("/"):
                return self._product(a, self._power(b, MINUS_ONE))
            case Call("sqrt"):
                return self._power(a, HALF)
            case Call("**") if not as_term(b).factors:
                return self._power(a, as_term(b).coefficient)
        return self._function(node.operator, operands)

    def is_positive(self, term: Term) -> bool:
        """Whether each of its factors is, and so whether a root can be taken factor by factor."""
        return term.coefficient.value > 0 and all(
            exponent.value % 1 or self._is_positive(base) for base, exponent in term.factors
        )

    def _is_positive(self, base: Base) -> bool:
        match base:
            case Variable(column):
                return column in self.positive
            case Group(terms):
                return all(map(self.is_positive, terms))
        operator = operator_of(base.name)
        if operator.parity < 0 and operator.bound == Monotone():  # It keeps its operand's sign.
            return all(map(self.is_positive, base.operands[0]))
        return operator.never_negative or base.name == "**"

    def _product(self, a: Sum, b: Sum) -> Sum:
        if self.expands and len(a) * len(b) <= _MOST_TERMS:
            return product(a, b)
        return as_sum(times(as_term(a), as_term(b)))

    def _power(self, base: Sum, exponent: Constant) -> Sum:
        if self.expands and exponent == Constant(2.0, fitted=False):
            return _squared_wave(as_term(base)) or self._product(base, base)
        term = as_term(base)
        if numbers.is_whole(exponent) or self.is_positive(term) or not term.factors:
            return as_sum(raised(term, exponent))
        match tuple(term.factors):
            case ((inner, power),) if (
                self.has_abs and term.coefficient == ONE and power.value % 2 == 0
            ):
                whole = numbers.multiply(power, exponent)
                is_even = not whole.fitted and whole.value % 2 == 0
                return as_sum(
                    lone(inner if is_even else Function("abs", (as_sum(lone(inner)),)), whole)
                )
        return as_sum(lone(Group(base), exponent))

    def _function(self, name: str, operands: tuple[Sum, ...]) -> Sum:
        operand = operands[0]
        terms = [as_term(each) for each in operands]
        if not any(term.factors for term in terms):
            sources = [term.coefficient for term in terms]
            with np.errstate(all="ignore"):
                value = operator_of(name).function(*(source.value for source in sources))
            return collect([Term(numbers.result(float(value), ONE, *sources))])
        if name == "abs" and all(map(self.is_positive, operand)):
            return operand
        if name == "exp":
            return self._exponential(operand)
        if name == "log" and len(operand) == 1:
            return self._logarithm(terms[0])
        if name in ("sin", "cos"):
            phase = phase_of(operand).value
            return collect(
                [turned(name, operand, round(phase / (math.pi / 2)) if abs(phase) < 1e9 else 0)]
            )
        return collect([lone(Function(name, operands))])

    def _exponential(self, exponent: Sum) -> Sum:
        """exp(a*log(b)) is a power of b."""
        factors = [Term(ONE)]
        for term in exponent:
            logs = [
                b
                for b, e in term.factors
                if isinstance(b, Function) and b.name == "log" and e == ONE
            ]
            if len(logs) != 1:
                factors.append(lone(Function("exp", (collect([term]),))))
                continue
            base, rest = logs[0].operands[0], over(term, lone(logs[0]))
            if rest.factors:
                factors.append(lone(Function("**", (base, as_sum(rest)))))
            else:
                factors.append(as_term(self._power(base, rest.coefficient)))
        return as_sum(times(*factors))

    def _logarithm(self, term: Term) -> Sum:
        match tuple(term.factors):
            case ((Function("exp", (exponent,)), power),) if term.coefficient == ONE:
                return scaled(exponent, power)
            case ((base, power),) if term.coefficient == ONE and power != ONE:
                if power.value % 2 or self._is_positive(base):
                    return scaled(self._function("log", (as_sum(lone(base)),)), power)
        return collect([lone(Function("log", (collect([term]),)))])


def _squared_wave(term: Term) -> Sum | None:
    """sin(u)**2 and cos(u)**2, by the double angle."""
    match term.coefficient, tuple(term.factors):
        case Constant(1.0 | -1.0), ((Function("sin" | "cos" as name, (angle,)), Constant(1.0)),):
            wave = lone(Function("cos", (scaled(angle, Constant(2.0, fitted=False)),)))
            return collect(
                [Term(HALF), Term(HALF if name == "cos" else numbers.negate(HALF), wave.factors)]
            )
    return None


def phase_of(angle: Sum) -> Constant:
    return next((term.coefficient for term in angle if not term.factors), ZERO)


def turned(name: str, angle: Sum, quarters: int) -> Term:
    """The same sine or cosine, with `quarters` of a turn taken out of its angle."""
    angle = collect([*angle, Term(Constant(-quarters * math.pi / 2, fitted=False))])
    quarters += name == "cos"
    wave = lone(Function("cos" if quarters % 2 else "sin", (angle,)))
    return Term(ONE if quarters % 4 < 2 else MINUS_ONE, wave.factors)
