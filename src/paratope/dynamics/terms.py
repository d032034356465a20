"""What the search puts in a hole: a sum of terms, each with a coefficient, and what it costs.

Costs are in nats: minus the log of how often the equations of dynamics hold such a term.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from itertools import repeat
from typing import Any

import numpy as np

from paratope.fitting.exact_numbers import FITTED_NATS, exact_nats
from paratope.formula.algebra import Algebra
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    call,
    columns,
    constants,
    is_function,
    nodes,
    operator_of,
    sum_of,
    with_constants,
)
from paratope.formula.numbers import ONE, ZERO, is_whole
from paratope.scoring.prices import PRICES

# Products are the rule, as in mass action, and angles are common.
_OPERATOR_NATS = {"*": 0.5, "/": 1.8, "+": 1.0, "-": 1.0, "negative": 0.3, "sin": 2.8, "cos": 3.0}
_POWER_NATS = {2.0: 1.6, 3.0: 2.8, 4.0: 5.0, 5.0: 5.5}


@dataclass(frozen=True, eq=False)
class LibraryTerm:
    """There is one object for each form. Its first fitted constant is its coefficient."""

    form: Expression  # with 1.0 for each fitted constant
    text: str
    nats: float
    count: int  # of its fitted constants

    @property
    def is_linear(self) -> bool:
        return not any(operand.operands for operand in self.form.operands)


@lru_cache(maxsize=20_000)
def _term(form: Expression, width: int) -> LibraryTerm:
    nats = PRICES["term"] + _nats(form) + math.log(width) * len(columns(form))
    nats += -_OPERATOR_NATS["*"] if columns(form) else PRICES["constant term"]
    return LibraryTerm(form, repr(form), nats, len(constants(form)))


def term_of(product: Expression, width: int) -> tuple[LibraryTerm, list[float]]:
    """The term over `width` arguments, and its constants. It gets a coefficient if it has none."""
    product = _with_coefficient(product)
    return _term(with_constants(product, repeat(1.0)), width), constants(product)


def _with_coefficient(node: Expression, sign: float = 1.0) -> Expression:
    match node:
        case Constant(value):
            return Constant(sign * value)
        case Call("negative", (operand,)):
            return _with_coefficient(operand, -sign)
        case Call("*" | "/" as operator, (left, right)):
            return call(operator, _with_coefficient(left, sign), right)
    return call("*", Constant(sign), node)


def _nats(node: Expression) -> float:
    match node:
        case Variable():
            return PRICES["column in a term"]
        case Constant(value, fitted):
            return FITTED_NATS if fitted else exact_nats(value)
        case Call("**", (base, Constant(power, fitted))):
            steepness = 3.0 * math.log(max(abs(power) / 5, 1.0))
            return _nats(base) + (4.0 if fitted else _POWER_NATS.get(power, 6.0) + steepness)
        case Call("/", (above, Call("+") as below)) if columns(below) <= columns(above):
            return PRICES["saturation"] + _nats(above) + _nats(below)
    assert isinstance(node, Call)
    inner = (each for operand in node.operands for each in nodes(operand))
    is_nested = is_function(node) and any(map(is_function, inner))
    nesting = PRICES["nested function"] if is_nested else 0.0
    own = _OPERATOR_NATS.get(node.operator, operator_of(node.operator).nats)
    return own + nesting + sum(map(_nats, node.operands))


@dataclass(frozen=True, eq=False)
class Filling:
    terms: tuple[LibraryTerm, ...]
    values: np.ndarray  # of their constants: one row, or one for each run

    @classmethod
    def of(cls, parts: Iterable[tuple[LibraryTerm, np.ndarray]], rows: int = 1) -> "Filling":
        ordered = sorted(parts, key=lambda part: (part[0].nats, part[0].text))
        values = [np.broadcast_to(own, (rows, term.count)) for term, own in ordered]
        return cls(tuple(term for term, _ in ordered), np.hstack([np.empty((rows, 0)), *values]))

    @classmethod
    def of_formula(cls, formula: Expression, width: int) -> "Filling":
        pairs = (term_of(product, width) for product in _signed_terms(formula))
        return cls.of((term, np.array(values)) for term, values in pairs)

    @cached_property
    def places(self) -> list[int]:
        """That of each term's coefficient among the constants."""
        return np.cumsum([0, *(term.count for term in self.terms)])[:-1].tolist()

    @property
    def parts(self) -> list[tuple[LibraryTerm, np.ndarray]]:
        pairs = zip(self.terms, self.places, strict=True)
        return [(term, self.values[:, at : at + term.count]) for term, at in pairs]

    @property
    def form(self) -> Expression:
        forms = [term.form for term in self.terms]
        return sum_of(forms) if forms else ZERO


def _signed_terms(node: Expression, sign: float = 1.0) -> Iterator[Expression]:
    match node:
        case Call("+" | "-" as operator, (left, right)):
            yield from _signed_terms(left, sign)
            yield from _signed_terms(right, sign if operator == "+" else -sign)
        case Call("negative", (operand,)):
            yield from _signed_terms(operand, -sign)
        case _:
            # A polynomial is multiplied out, so that each system has one spelling.
            parts = Algebra(frozenset(), has_abs=False, expands=True).normal(node)
            powers = [(base, power) for part in parts for base, power in part.factors]
            if all(isinstance(b, Variable) and is_whole(p) and p.value > 0 for b, p in powers):
                for number, factors in parts:
                    product = monomial({base: int(power.value) for base, power in factors})
                    yield _with_coefficient(product, sign * number.value)
            else:
                yield _with_coefficient(node, sign)


def monomial(powers: Mapping[Any, int]) -> Expression:
    """From the power of each variable."""
    ordered = sorted(powers.items(), key=lambda pair: pair[0].column)
    factors = [x if n == 1 else call("**", x, Constant(float(n), fitted=False)) for x, n in ordered]
    return reduce(partial(call, "*"), factors) if factors else ONE


def special_savings(values: Any, residuals: Any, deviations: Any) -> np.ndarray:
    """The nats that coefficients save for lying near special values, which they miss by so much."""
    with np.errstate(all="ignore"):
        digits = np.log(np.hypot(1.0, values / deviations))
        odds = (
            FITTED_NATS + digits - PRICES["special coefficient"] - (residuals / deviations) ** 2 / 2
        )
    return np.logaddexp(0.0, np.nan_to_num(odds, nan=-np.inf, posinf=0.0))


def without_unit_factors(node: Expression) -> Expression:
    """As a person writes it: `x` for `1*x`, and `sqrt(x)` for `x**0.5`."""
    if not isinstance(node, Call):
        return node
    match node := Call(node.operator, tuple(map(without_unit_factors, node.operands))):
        case Call("negative", (Constant(value, fitted),)):
            return Constant(-value, fitted)
        case Call("negative", (Call("negative", (operand,)),)):
            return operand
        case Call("*", (Constant(1.0 | -1.0 as sign, False), other)):
            return other if sign > 0 else call("negative", other)
        case Call("**", (base, Constant(1.0, False))):
            return base
        case Call("**", (base, Constant(0.5, False))):
            return call("sqrt", base)
    return node
