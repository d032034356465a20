"""The shortest way to write a formula, among those that a person would think of."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations, permutations
from typing import TypeVar

from paratope.formula import numbers
from paratope.formula.algebra import (
    Algebra,
    Base,
    Function,
    Group,
    Sum,
    Term,
    as_sum,
    as_term,
    collect,
    lone,
    over,
    phase_of,
    product,
    raised,
    scaled,
    times,
    turned,
)
from paratope.formula.expression import Constant, Expression, Variable, call, constants, operator_of
from paratope.formula.numbers import MINUS_ONE, ONE
from paratope.formula.writing import awkwardness, digits, write_product, write_sum

_Form = TypeVar("_Form")
_FEW_CONSTANTS = 4  # With more, the thorough moves take long and seldom apply.


def tidy(
    expression: Expression, positive: frozenset[int], operators: Collection[str]
) -> Expression:
    """An equal formula wherever the `positive` columns are so, written with `operators`."""
    # Factors move freely only where the numbers on them are exact, and trying takes time.
    thorough = len(constants(expression)) <= _FEW_CONSTANTS
    algebra = Algebra(positive, has_abs="abs" in operators)
    tidier = _Tidier(algebra, operators, thorough)
    forms = [algebra.normal(expression)]
    expanded = replace(algebra, expands=True).normal(expression)
    if len(expanded) <= len(forms[0]) + (3 if thorough else -1):
        forms.append(expanded)
    for _ in range(2 if thorough else 1):  # A step outside may open a step inside.
        forms = [tidier.improve_sum(form) for form in dict.fromkeys(forms)]
    return min(map(tidier.write_sum, forms), key=awkwardness)


def _descend(
    start: _Form,
    moves: Callable[[_Form], Iterator[_Form]],
    write: Callable[[_Form], Expression],
    least: float,
) -> _Form:
    """Take the best move for as long as it saves at least so much."""
    measure = cache(lambda form: awkwardness(write(form)))
    while options := [option for option in moves(start) if option != start]:
        best = min(options, key=measure)
        if measure(best) > measure(start) - least:
            break
        start = best
    return start


class _Tidier:
    def __init__(self, algebra: Algebra, operators: Collection[str], thorough: bool) -> None:
        self._algebra, self._operators, self._thorough = algebra, operators, thorough
        self.write_sum, self.write_term = cache(self._write_sum), cache(self._write_term)
        self.improve_sum, self.improve_term = cache(self._improve_sum), cache(self._improve_term)

    def _improve_sum(self, terms: Sum) -> Sum:
        terms = collect(map(self.improve_term, terms))
        return _descend(terms, self._regroupings, self.write_sum, 0.7) if len(terms) > 1 else terms

    def _improve_term(self, term: Term) -> Term:
        factors = [Term(term.coefficient)]
        for base, exponent in term.factors:
            if isinstance(base, Group):
                base = Group(self.improve_sum(base.terms))
                inner = as_term(base.terms)
                if len(base.terms) == 1 and (
                    numbers.is_whole(exponent) or self._algebra.is_positive(inner)
                ):
                    factors.append(raised(inner, exponent))
                    continue
            elif isinstance(base, Function):
                base = Function(base.name, tuple(map(self.improve_sum, base.operands)))
            factors.append(lone(base, exponent))
        return _descend(times(*factors), self._rescalings, self.write_term, 0.05)

    def _write_sum(self, terms: Sum) -> Expression:
        return write_sum([self.write_term(term) for term in terms])

    def _regroupings(self, terms: Sum) -> Iterator[Sum]:
        for base, sign in {(base, e.value > 0) for term in terms for base, e in term.factors}:
            sharers = [
                t for t in terms if any(b == base and (e.value > 0) == sign for b, e in t.factors)
            ]
            if len(sharers) > 1:
                yield _factored(terms, sharers)
        for coefficient in {numbers.magnitude(term.coefficient) for term in terms} - {ONE}:
            sharers = [
                t
                for t in terms
                if numbers.magnitude(numbers.divide(t.coefficient, coefficient)) == ONE
            ]
            if len(sharers) > 1 and coefficient.fitted:
                yield _factored(terms, sharers)
        yield _factored(terms, list(terms))
        if self._thorough:
            for a, b in permutations(terms, 2):
                if joined := _over_one_denominator(a, b):
                    yield collect([*(terms - {a, b}), self.improve_term(joined)])
                if joined := _joined_logarithms(a, b):
                    yield collect([*(terms - {a, b}), joined])

    def _write_term(self, term: Term) -> Expression:
        factors = [(self._write_base(base), exponent) for base, exponent in term.factors]
        return write_product(term.coefficient, factors, self._operators)

    def _write_base(self, base: Base) -> Expression:
        if isinstance(base, Variable):
            return base
        if isinstance(base, Group):
            return self.write_sum(base.terms)
        return call(base.name, *map(self.write_sum, base.operands))

    def _rescalings(self, term: Term) -> Iterator[Term]:
        """The term with something moved into or out of one of its factors."""
        for base, exponent in term.factors:
            rest = Term(term.coefficient, term.factors - {(base, exponent)})
            whole = numbers.is_whole(exponent)
            if isinstance(base, Group) and len(base.terms) > 1:
                for divisor in (
                    _divisors(base.terms, rest, exponent) if self._thorough else [Term(MINUS_ONE)]
                ):
                    if whole or self._algebra.is_positive(divisor):
                        inside = Group(
                            collect(t for part in base.terms for t in as_sum(over(part, divisor)))
                        )
                        moved = times(rest, raised(divisor, exponent), lone(inside, exponent))
                        if 0 < abs(moved.coefficient.value) < math.inf:
                            yield moved
            elif isinstance(base, Function) and whole:
                yield from _respellings(base, exponent, rest)
        for (a, exponent), (b, other) in combinations(term.factors, 2):
            if isinstance(a, Group) and isinstance(b, Group) and exponent == other:
                rest = Term(term.coefficient, term.factors - {(a, exponent), (b, other)})
                if len(joined := product(a.terms, b.terms)) == 2:
                    yield times(rest, lone(Group(joined), exponent))


def _respellings(function: Function, exponent: Constant, rest: Term) -> Iterator[Term]:
    """A function times the `rest` of its term, with a sign, a phase or a factor moved inside."""
    name, operand = function.name, function.operands[0]
    if parity := operator_of(name).parity:
        mirrored = lone(Function(name, (scaled(operand, MINUS_ONE),)))
        yield times(
            rest, raised(Term(MINUS_ONE if parity < 0 else ONE, mirrored.factors), exponent)
        )
    if name in ("sin", "cos") and phase_of(operand).fitted:
        for quarters in (-3, -2, -1, 1, 2, 3):
            yield times(rest, raised(turned(name, operand, quarters), exponent))
    if name == "exp" and rest.coefficient.fitted and rest.coefficient.value:
        factor = rest.coefficient.value
        offset = math.log(abs(factor))
        if digits(offset) + 3 < digits(factor):  # Else an amplitude reads better in front.
            inside = lone(Function(name, (collect([*operand, Term(Constant(offset))]),)))
            yield times(Term(ONE if factor > 0 else MINUS_ONE, rest.factors), inside)


def _divisors(terms: Sum, beside: Term, exponent: Constant) -> set[Term]:
    """What a sum could be divided by: a part of one of its terms, or what stands `beside` it."""
    divisors = {Term(MINUS_ONE), _common(list(terms))}
    for term in terms:
        size_only = numbers.magnitude(term.coefficient)
        divisors |= {Term(size_only), Term(ONE, term.factors), Term(size_only, term.factors)}
        divisors |= {lone(*factor) for factor in term.factors}
    if not exponent.fitted:
        inward = numbers.divide(MINUS_ONE, exponent)
        divisors.add(raised(Term(numbers.magnitude(beside.coefficient)), inward))
        for base, power in beside.factors:
            if isinstance(base, Variable) and numbers.is_whole(numbers.multiply(power, inward)):
                divisors.add(lone(base, numbers.multiply(power, inward)))
    return {d for d in divisors if not any(isinstance(b, Group) for b, _ in d.factors)} - {
        Term(ONE)
    }


def _common(terms: list[Term]) -> Term:
    """The factors that all of the terms have, each to the least power."""
    tables = [dict(term.factors) for term in terms]
    shared = []
    for base in set(tables[0]).intersection(*tables):
        powers = [table[base] for table in tables]
        if len({power.value > 0 for power in powers}) == 1:
            shared.append((base, min(powers, key=lambda power: (abs(power.value), power.fitted))))
    return Term(ONE, frozenset(shared))


def _factored(terms: Sum, sharers: list[Term]) -> Sum:
    first = numbers.magnitude(sharers[0].coefficient)
    alike = all(abs(numbers.divide(term.coefficient, first).value) == 1 for term in sharers)
    common = Term(first if alike else ONE, _common(sharers).factors)
    if common == Term(ONE):
        return terms
    inside = collect(over(term, common) for term in sharers)
    return collect([*terms.difference(sharers), times(common, as_term(inside))])


def _over_one_denominator(a: Term, b: Term) -> Term | None:
    """u/v + b as (u + b*v)/v, if something then cancels."""
    for base, exponent in a.factors:
        if isinstance(base, Group) and exponent == MINUS_ONE:
            parts = [*_opened(times(a, lone(base))), *product(_opened(b), base.terms)]
            if len(above := collect(parts)) < len(parts):
                return times(as_term(above), lone(base, exponent))
    return None


def _opened(term: Term) -> Sum:
    """Multiplied out over one sum among its factors."""
    for base, exponent in term.factors:
        if isinstance(base, Group) and exponent == ONE:
            return product(collect([over(term, lone(base))]), base.terms)
    return collect([term])


def _joined_logarithms(a: Term, b: Term) -> Term | None:
    """k*log(u) ± k*log(v) as one logarithm."""
    ratio = over(a, b)
    match sorted(ratio.factors, key=lambda factor: -factor[1].value):
        case [(Function("log", (u,)) as first, up), (Function("log", (v,)), down)]:
            if (up, down, numbers.magnitude(ratio.coefficient)) == (ONE, MINUS_ONE, ONE) and (
                first,
                ONE,
            ) in a.factors:
                inside = times(as_term(u), raised(as_term(v), ratio.coefficient))
                rest = over(a, lone(first))
                if not any(base == Function("log", (v,)) for base, _ in rest.factors):
                    return times(rest, lone(Function("log", (as_sum(inside),))))
    return None
