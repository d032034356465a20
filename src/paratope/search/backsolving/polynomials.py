"""From a relation to a short formula: solved for u, divided out, and factored."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from paratope.formula.expression import Constant, Expression, call, evaluate, size, sum_of
from paratope.formula.signs import product_of
from paratope.search.backsolving.relations import Relation, monomials

Polynomial = dict[tuple[int, ...], float]  # coefficients by exponents, which may be negative
Factors = list[tuple[Polynomial, int]]  # each with its power

_CANCELLED = 1e-5  # of the numbers that met
_MOST_TERMS = 30


def solved(relation: Relation) -> Expression | None:
    """The formula for u, from a relation with two powers of it, or with three in a row."""
    powers = relation.exponents[:, -1]
    if len(powers) > _MOST_TERMS or not np.ptp(powers):
        return None
    parts = [
        _polynomial(relation.exponents[powers == each, :-1], relation.coefficients[powers == each])
        for each in np.unique(powers)
    ]
    variables, wanted = relation.variables[:-1], relation.values[:, -1]
    if len(parts) == 2:
        above, degree = _scaled(parts[0], -1.0), int(np.ptp(powers))
        if degree == 1:
            return _quotient(above, parts[1], variables)
        return _root(above, parts[1], degree, relation, wanted)
    c, b, a = parts
    centre = _quotient(_scaled(b, -0.5), a, variables)
    discriminant = _plus(_scaled(_times(b, b), 0.25), _scaled(_times(a, c), -1.0))
    if not 0 < len(discriminant) <= _MOST_TERMS:
        return centre if not discriminant else None
    rest = wanted - evaluate(centre, relation.table)
    return call("+", centre, _root(discriminant, _times(a, a), 2, relation, rest))


def _polynomial(exponents: np.ndarray, coefficients: np.ndarray) -> Polynomial:
    return dict(zip(map(tuple, exponents.tolist()), coefficients.tolist(), strict=True))


def _scaled(polynomial: Polynomial, factor: float, shift: np.ndarray | int = 0) -> Polynomial:
    """Times a number, and times the monomial of the exponents `shift`."""
    return _polynomial(np.array([*polynomial]) + shift, factor * np.array([*polynomial.values()]))


def _plus(a: Polynomial, b: Polynomial) -> Polynomial:
    total = a | {key: a.get(key, 0.0) + value for key, value in b.items()}
    return {key: v for key, v in total.items() if abs(v) > _CANCELLED * abs(b.get(key, 0.0))}


def _times(a: Polynomial, b: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for key, value in a.items():
        total = _plus(total, _scaled(b, value, np.array(key)))
    return total


def _divided(above: Polynomial, below: Polynomial) -> tuple[Polynomial, Polynomial]:
    """A whole part and a remainder, with as few terms between them as greed finds."""
    whole: Polynomial = {}
    while above:
        options = [
            (_plus(above, _scaled(below, -a / b, np.subtract(p, q))), np.subtract(p, q), a / b)
            for (p, a), (q, b) in product(above.items(), below.items())
        ]
        rest, shift, factor = min(options, key=lambda option: len(option[0]))
        if len(rest) + 1 >= len(above):
            break
        above, whole = rest, _plus(whole, {tuple(shift.tolist()): factor})
    return whole, above


def _exact_quotient(above: Polynomial, below: Polynomial) -> Polynomial | None:
    """By long division, from the leading terms down."""
    whole: Polynomial = {}
    leader, lowest = max(below), tuple(np.subtract(min(above), min(below)).tolist())
    while above and len(whole) <= _MOST_TERMS:
        shift, factor = np.subtract(max(above), leader), above[max(above)] / below[leader]
        if tuple(shift.tolist()) < lowest:
            return None
        whole[tuple(shift.tolist())] = factor
        above = _plus(above, _scaled(below, -factor, shift))
    return None if above else whole


def _binomials(polynomial: Polynomial) -> Iterator[Polynomial]:
    """Those that may divide it. Each divides the terms on a line through the leading one too."""
    leader = np.array(max(polynomial))
    gaps = [leader - key for key in polynomial if (leader != key).any()]
    directions = {tuple((gap // np.gcd.reduce(gap)).tolist()) for gap in gaps}
    for direction, stride in product(sorted(directions), (2, 1, 3)):
        step = stride * np.array(direction)
        line = [polynomial.get(tuple((leader - at * step).tolist()), 0.0) for at in range(16)]
        roots = np.roots(np.trim_zeros(line))
        # Rounding scatters a multiple root widely, but not the mean of its copies.
        means = {roots[abs(roots - each) < 0.2 * abs(each)].mean().real for each in roots if each}
        for root in sorted(means - {0.0}):
            yield {
                tuple(np.maximum(step, 0).tolist()): 1.0,
                tuple(np.maximum(-step, 0).tolist()): -root,
            }


def _factored(polynomial: Polynomial) -> Factors:
    """With the binomials taken out that make it shorter."""
    for binomial in _binomials(polynomial) if len(polynomial) > 2 else ():
        rest, power = polynomial, 0
        while (quotient := _exact_quotient(rest, binomial)) is not None:
            rest, power = quotient, power + 1
        if power and len(rest) + 1 < len(polynomial):
            return [(binomial, power), *_factored(rest)]
    return [(polynomial, 1)]


def _as_product(above: Polynomial, below: Polynomial) -> tuple[float, np.ndarray, Factors]:
    """A number, the exponents of a monomial, and sums whose terms share no factor."""
    number, shift, sums = 1.0, np.zeros(len(max(above)), int), list[tuple[Polynomial, int]]()
    for sign, side in ((1, above), (-1, below)):
        for factor, power in _factored(side):
            common, leading = np.array([*factor]).min(axis=0), factor[max(factor)]
            number, shift = number * leading ** (sign * power), shift + sign * power * common
            if len(factor) > 1:
                sums.append((_scaled(factor, 1 / leading, -common), sign * power))
    return number, shift, sums


def _monomial(exponents: Sequence[float], variables: Sequence[Expression]) -> Expression:
    return product_of([(v, float(e)) for v, e in zip(variables, exponents, strict=True) if e])


def _written(polynomial: Polynomial, variables: Sequence[Expression]) -> Expression:
    return sum_of([call("*", Constant(c), _monomial(e, variables)) for e, c in polynomial.items()])


def _product(
    number: float, shift: np.ndarray, sums: Factors, variables: Sequence[Expression]
) -> Expression:
    written = product_of([(_written(each, variables), float(power)) for each, power in sums])
    return call("*", call("*", Constant(number), _monomial(shift.tolist(), variables)), written)


def _quotient(above: Polynomial, below: Polynomial, variables: Sequence[Expression]) -> Expression:
    options = [_product(*_as_product(above, below), variables)]
    whole, rest = _divided(above, below) if len(below) > 1 else ({}, above)
    if whole:
        fraction = [_product(*_as_product(rest, below), variables)] if rest else []
        options.append(sum_of([_written(whole, variables), *fraction]))
    return min(options, key=size)


def _root(
    above: Polynomial, below: Polynomial, degree: int, relation: Relation, wanted: np.ndarray
) -> Expression:
    """Of a quotient. The factors that give the `wanted` signs stand before the root."""
    variables, values = relation.variables[:-1], relation.values[:, :-1]
    number, shift, sums = _as_product(above, below)
    outside = np.fix(shift / degree).astype(int)
    before = [(each, power // degree) for each, power in sums if not power % degree]
    sums = [(each, power) for each, power in sums if power % degree]
    for each, power in before:
        wanted = wanted * (monomials(values, np.array([*each])) @ [*each.values()]) ** power
    flips = np.array([*product(*([0, 1] if each else [0] for each in values.min(axis=0) < 0))])
    votes = np.sign(wanted) @ np.sign(monomials(values, outside + flips))
    best = np.abs(votes).argmax()
    outside += flips[best]
    inside = _product(np.sign(number), shift - degree * outside, sums, variables)
    factor = float(np.sign(votes[best]) * abs(number) ** (1 / degree))
    root = call("**", inside, Constant(1 / degree, fitted=False))
    return call("*", _product(factor, outside, before, variables), root)
