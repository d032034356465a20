"""What a law of one input might take: a column, or a product and quotient of several."""

import math
from collections.abc import Iterator
from functools import partial, reduce
from itertools import product

import numpy as np

from paratope.discovery.tables import MANY_ROWS, WorkingTable
from paratope.formula.expression import Expression, Variable, call, columns, evaluate
from paratope.likelihood.dispersion import roughness
from paratope.likelihood.summaries import robust_spread

_ARGUMENTS, _MOST_FACTORS = 2, 5
_DEGREE = 4  # of the polynomial that ranks them
_ROWS = 1024
_WITHIN = 1.5  # times the sum of squares that the present filling leaves


def likely_arguments(table: WorkingTable) -> list[Expression]:
    """Those along which the rows lie nearest to a curve that could rival the present filling."""
    rows, hole = table.by_operands.first(_ROWS), table.hole
    varying = [at for at in range(len(hole.quantities)) if np.ptp(rows.inputs[:, at]) > 0]
    if len(varying) < 2:
        return [*map(Variable, varying)]
    scales = rows.scales / (np.abs(rows.target * rows.scales).max() or 1.0)

    def misfit(argument: Expression) -> float:
        """That of a polynomial or, for a curve with many turns, the scatter between neighbours."""
        values = evaluate(argument, rows.inputs)
        values = np.log(values) if values.min() > 0 else values
        if not 0 < (span := np.ptp(values)) < math.inf:
            return math.inf
        design = np.vander((values - values.mean()) / span, _DEGREE + 1) * scales[:, None]
        left = rows.target * scales - design @ np.linalg.lstsq(design, rows.target * scales)[0]
        return float(min(left @ left, np.sum(np.diff(left[np.argsort(values)]) ** 2)))

    positive = [at for at in varying if rows.inputs[:, at].min() > 0]
    misfits = {each: misfit(each) for each in [*map(Variable, varying), *_products(positive)]}
    residuals = (rows.target - evaluate(hole.body, rows.inputs)) * scales
    present = np.sum(residuals**2)

    def is_hopeless(argument: Expression) -> bool:
        """No curve leaves less than the scatter between neighbours, which many rows show well."""
        order = np.argsort(evaluate(argument, rows.inputs))
        scatter = roughness(rows.target[order], 1) * scales[order][1:-1]
        return robust_spread(scatter) > _WITHIN * robust_spread(residuals)

    # A product and its reciprocal tie, and so come together.
    best = sorted(misfits, key=misfits.__getitem__)[:_ARGUMENTS]
    likely = [each for each in best if misfits[each] < _WITHIN * present]
    used = columns(hole.body) & {*varying}
    found = dict.fromkeys([*likely, *(map(Variable, used) if len(used) == 1 else ())])
    return [each for each in found if len(rows.target) <= MANY_ROWS or not is_hopeless(each)]


def _products(positive: list[int]) -> Iterator[Expression]:
    if len(positive) > _MOST_FACTORS:
        return
    for powers in product((0, 1, -1), repeat=len(positive)):
        above, below = (
            [Variable(at) for at, power in zip(positive, powers, strict=True) if power == sign]
            for sign in (1, -1)
        )
        if above and len(above + below) > 1:
            yield call("/", _product(above), _product(below)) if below else _product(above)


def _product(factors: list[Variable]) -> Expression:
    first: Expression = factors[0]
    return reduce(partial(call, "*"), factors[1:], first)
