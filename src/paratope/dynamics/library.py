"""The terms that are tried in a hole: products of its arguments, and of one function of them.

A term with constants inside, such as x/(K + x), is tried at a few values that suit the range of x.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations, combinations_with_replacement, count, product

import numpy as np

from paratope.dynamics.terms import LibraryTerm, monomial, term_of
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    UserFunction,
    Variable,
    call,
    operator_of,
    operators,
    value_at,
    with_constants,
    with_inputs,
)
from paratope.formula.numbers import ONE
from paratope.formula.parameters import as_numbers
from paratope.formula.parse import parse_form
from paratope.problem.settings import is_requested

_MOST_DEGREE = 3
_NONE = np.empty((1, 0))
_Factor = tuple[Expression, np.ndarray]


@dataclass(frozen=True)
class Family:
    term: LibraryTerm
    inner: np.ndarray  # a row for each set of values of the constants inside it

    def values(self, arguments: np.ndarray) -> np.ndarray:
        """Rows × sets, from rows × arguments."""
        form = with_constants(self.term.form, map(Variable, count(arguments.shape[1])))
        with np.errstate(all="ignore"):
            values = value_at(form, [*arguments.T[:, :, None], 1.0, *self.inner.T])
        return np.broadcast_to(values, (len(arguments), len(self.inner)))


def values_of(library: Sequence[Family], arguments: np.ndarray) -> np.ndarray:
    """Rows × sets, for each family in turn. Those of one term are evaluated together."""
    terms = [family.term for family in library for _ in family.inner]
    sets, places = [inner for family in library for inner in family.inner], defaultdict(list)
    for at, term in enumerate(terms):
        places[term].append(at)
    values = np.empty((len(terms), len(arguments)))
    for term, own in places.items():
        values[own] = Family(term, np.array([sets[at] for at in own])).values(arguments).T
    return values.T


def families(arguments: np.ndarray, searched: Collection[str]) -> list[Family]:
    """For arguments that take these values, as rows × arguments, and with these operators."""
    ends = zip(arguments.min(axis=0).tolist(), arguments.max(axis=0).tolist(), strict=True)
    # Names are alike where definitions are not, so the user's functions are told apart by theirs.
    definitions = tuple(name.body for name in searched if isinstance(name, UserFunction))
    return _families(tuple(_coarse(*pair) for pair in ends), tuple(searched), definitions)


def waves_of(column: int, width: int, frequencies: np.ndarray) -> list[Family]:
    """A periodic force, which may turn far more often than the usual waves of the library."""
    phased = np.array([*product(frequencies, (0.4, 1.2, 2.0, 2.8))])
    tried = {
        "sin(w*x)": frequencies[:, None],
        "cos(w*x)": frequencies[:, None],
        "sin(w*x + p)": phased,
    }
    terms = (term_of(with_inputs(_typed(text), [Variable(column)]), width)[0] for text in tried)
    return list(map(Family, terms, tried.values())) if len(frequencies) else []


def _coarse(low: float, high: float) -> tuple[float, float]:
    """Rounded, so that a solution which has hardly moved keeps its library."""
    if not high > low:
        return 0.0, 0.0
    unit = 2.0 ** math.floor(math.log2((high - low) / 8))
    low, high = (round(end / unit) * unit or float(f"{end:.0e}") for end in (low, high))
    return low, high


@lru_cache(maxsize=16)
def _families(
    ranges: tuple[tuple[float, float], ...], searched: tuple[str, ...], _: object
) -> list[Family]:
    width, allowed = len(ranges), {*searched, "+", "-", "negative"}
    varied = [Variable(at) for at, (low, high) in enumerate(ranges) if high > low]
    products: list[_Factor] = [(each, _NONE) for each in _monomials(varied)]
    waves: list[Expression] = []
    for x in varied:
        for factor, inner in _functions_of(*ranges[x.column], searched):
            factor = with_inputs(factor, [x])
            products += [(factor, inner), *((_times(y, factor), inner) for y in varied)]
            if not inner.size and operators(factor) in ({"sin"}, {"cos"}):
                waves.append(factor)
    products += [(call("*", *pair), _NONE) for pair in combinations(waves, 2)]
    products += [(_power(wave, 2), _NONE) for wave in waves]
    for x, y in combinations(varied, 2):
        difference = call("-", x, y)
        products += [(each, _NONE) for each in (call("sin", difference), _power(difference, 3))]
    for (x, y), z in product(combinations_with_replacement(varied, 2), varied):
        if z not in (x, y) and math.prod(ranges[z.column]) > 0:
            products.append((call("/", _power(x, 2) if x == y else call("*", x, y), z), _NONE))
    found: dict[LibraryTerm, Family] = {}
    for expression, inner in products:
        if expression is not None and _needs(expression) <= allowed:
            term = term_of(expression, width)[0]
            found.setdefault(term, Family(term, inner))
    return list(found.values())


def _needs(node: Expression) -> set[str]:
    """A whole power is a product."""
    if not isinstance(node, Call):
        return set()
    match node:
        case Call("**", (base, Constant(power, False))) if power.is_integer():
            return {"*", *_needs(base)}
    return {node.operator}.union(*map(_needs, node.operands))


def _monomials(variables: Sequence[Variable]) -> Iterator[Expression]:
    for degree in range(_MOST_DEGREE + 1):
        yield from map(monomial, map(Counter, combinations_with_replacement(variables, degree)))
    yield from (_power(x, degree) for x in variables for degree in (4, 5))


def _power(base: Expression, exponent: int) -> Expression:
    return base if exponent == 1 else call("**", base, Constant(float(exponent), fitted=False))


def _times(y: Variable, factor: Expression) -> Expression:
    """With like factors gathered. What would be a plain power of y is 1, which is known already."""
    match factor:
        case Call("/", (Constant(), below)):
            is_power = below in (y, _power(y, 2), _power(y, 3))
            return ONE if is_power else call("/", y, below)
        case Call("*" | "/" as operator, (left, right)):
            inner = _times(y, left)
            return ONE if inner == ONE else call(operator, inner, right)
        case Call("**", (base, Constant(power, fitted))) if base == y:
            return ONE if fitted else _power(y, int(power) + 1)
        case Variable():
            return monomial(Counter([y, factor]))
    return call("*", y, factor)


@cache
def _typed(text: str) -> Expression:
    return as_numbers(parse_form(text, ["x"]))


def _functions_of(low: float, high: float, searched: Collection[str]) -> Iterator[_Factor]:
    """Functions of column 0, each with the values to try for its constants."""
    size, span = max(-low, high), high - low
    plain = []
    if size > 0.3 and span < 100:
        plain += ["sin(x)", "cos(x)"]
    if 0.3 < size < 30:  # Else a function of x itself is a line, or a hash.
        plain += ["exp(-x)", "exp(x)", "tanh(x)"]
    if low * high > 0:
        plain += ["1/x", "1/x**2", "1/x**3"]
    if low > 0:
        plain += ["sqrt(x)", "log(x)"]
    if low * high < 0:
        plain.append("abs(x)")
    yield from ((_typed(text), _NONE) for text in plain)

    rates = np.array([1.2, 3, 7]) / span
    halves = size * np.array([0.02, 0.07, 0.2, 0.5, 1.3])  # where a saturating function is half-way
    waves = np.array([2.5, 4.5, 7, 9.5, 12, 14.5]) / span
    middles = low + span * np.array([0.1, 0.5, 0.9])
    steps = [(k, -k * middle) for k in np.array([-10, -4, 4, 10]) / span for middle in middles]
    inner: dict[str, object] = {
        "exp(k*x)": np.r_[rates, -rates],
        "sin(k*x)": waves,
        "cos(k*x)": waves,
        "tanh(k*x)": np.array([1.5, 4, 12]) / size,
        "1/(1 + exp(k*x + b))": steps,
        "1/(K + x**2)": halves**2,
        "x/(K + x**2)": halves**2,
        "x**2/(K + x**2)": halves**2,
    }
    if low > -halves[0] / 2:
        inner |= {"1/(K + x)": halves, "x/(K + x)": halves}
    if low > 0:
        inner["x**p"] = [-0.5, 0.3, 0.7, 1.4, 2.5]
        inner["exp(k/x)"] = -np.array([1, 3, 8]) / (1 / low - 1 / high)
        inner |= {
            f"{top}/(K + x**{p})": halves[2:] ** p for p in (3, 4, 5) for top in (1, f"x**{p}")
        }
    for text, tried in inner.items():
        table = np.array(tried, float)
        yield _typed(text), table.reshape(len(table), -1)

    for name in searched:  # those that the user asked for, their own too
        operator = operator_of(name)
        if operator.arity == 1 and is_requested(operator, searched):
            yield call(name, Variable(0)), _NONE
            scaled = call(name, call("*", Constant(1.0), Variable(0)))
            yield scaled, np.array([[0.9], [3.0], [10.0]]) / size
