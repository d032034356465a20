"""A polynomial in each hole. It settles the known part's constants, and tells the holes apart,
before any of them has a formula."""

import math
from functools import partial, reduce
from itertools import combinations_with_replacement

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Constant, Expression, Variable, call, evaluate
from paratope.formula.holes import sites
from paratope.guided.fillings import filled

_MOST_TERMS, _HIGHEST_DEGREE = 36, 9
_ROWS_FOR_A_TERM = 4
_WIDE = 30.0  # A positive argument that spans a larger factor is taken in the logarithm.


def with_stand_ins(
    start: Expression, data: Observations, most_degree: int = _HIGHEST_DEGREE
) -> Expression:
    """Each starts as the constant that fills its hole."""
    holes = sites(start)
    most = min(_MOST_TERMS, len(data.target) // (_ROWS_FOR_A_TERM * len(holes)))
    for hole, places in holes.items():
        columns = zip(*(site.operands[1:] for site in places), strict=True)
        values = [np.concatenate([evaluate(each, data.inputs) for each in own]) for own in columns]
        scaled = [_scaled(at, own) for at, own in enumerate(values) if np.ptp(own) > 0]
        body: Expression = Constant(float(evaluate(places[0], data.inputs[:1])[0]))
        for degree in range(1, most_degree + 1):
            if math.comb(len(scaled) + degree, degree) > most:
                break
            for factors in combinations_with_replacement(scaled, degree):
                powers = (_power(each, factors.count(each)) for each in dict.fromkeys(factors))
                factors_of_term: list[Expression] = [Constant(0.0), *powers]
                body = call("+", body, reduce(partial(call, "*"), factors_of_term))
        start = filled(start, hole, body, prefix="~")
    return start


def _power(base: Expression, exponent: int) -> Expression:
    return base if exponent == 1 else call("**", base, Constant(float(exponent), fitted=False))


def _scaled(column: int, values: np.ndarray) -> Expression:
    """To the range from -1 to 1."""
    argument: Expression = Variable(column)
    if 0 < _WIDE * values.min() < values.max():
        argument, values = call("log", argument), np.log(values)
    middle, reach = (values.min() + values.max()) / 2, np.ptp(values) / 2
    return call("/", call("-", argument, Constant(middle, False)), Constant(reach, False))
