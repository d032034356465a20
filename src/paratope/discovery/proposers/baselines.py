"""The formulas that need no search. Every search starts from them, and has them to beat."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.tables import WorkingTable
from paratope.engine.compiled_task import most_constants
from paratope.engine.sweep import toggle
from paratope.formula.expression import Constant, Expression, Variable, call, sum_of

_MOST_LINES, _MOST_OTHERS = 10, 4
_MOST_TERMS_IN_A_HOLE = 12
_WORTH = 2.0  # A column joins while it saves this many times the residual variance, as in AIC.


class Baselines:
    name = "regression"

    def propose(self, table: WorkingTable) -> Iterator[Expression]:
        """In a turn without breeding. In any other, they are among the islands' founders."""
        if not table.turn.until:
            for formula in regressions_for(table):
                yield from table.embedded(formula)


def regressions_for(table: WorkingTable) -> list[Expression]:
    data, settings = table.problem.data, table.problem.settings
    most = min((settings.max_size - 1) // 4, most_constants(len(data.target)) - 1)
    most = most if table.turn.is_own_table else min(most, _MOST_TERMS_IN_A_HOLE)
    found = baselines(data, 0 if settings.preset == "paper" else most)
    return [*filter(table.scorer.limits.allows_operators, found)]


def baselines(data: Observations, most: int) -> list[Expression]:
    """A constant, and regressions of the target and of its logarithm on up to `most` columns."""
    mean = float(np.average(data.target, weights=(data.scales / data.scales.max()) ** 2))
    formulas: list[Expression] = [
        Constant(mean),
        *_thinned(linear_formulas(data, most), _MOST_LINES),
    ]
    sizes = data.target * np.sign(mean)
    if sizes.min() >= 0 < sizes.max():
        # A row at 0 gets a logarithm too. These are only starts, and are fitted again.
        logarithms = np.log(np.where(sizes > 0, sizes, sizes[sizes > 0].min() / 3))
        table = replace(data, target=logarithms, weights=None)
        for powers, growths in ((True, False), (False, True), (True, True)):
            found = _log_linear(table, most, powers, growths)
            formulas += (_negated_if(mean < 0, each) for each in _thinned(found, _MOST_OTHERS))
    return list(dict.fromkeys(formulas))


def _negated_if(is_negative: bool, formula: Expression) -> Expression:
    return call("negative", formula) if is_negative else formula


def _thinned(formulas: list[Expression], most: int) -> list[Expression]:
    """The shortest, the longest, and a few between."""
    places = np.geomspace(1, len(formulas), most).round().astype(int) if formulas else ()
    return [formulas[place - 1] for place in dict.fromkeys(places)]


def linear_formulas(data: Observations, most: int) -> list[Expression]:
    fits = ((chosen, _coefficients(data, chosen)) for chosen in _best_subsets(data, most))
    return [call("+", Constant(found[-1]), _weighted_sum(chosen, found)) for chosen, found in fits]


def _log_linear(
    logarithms: Observations, most: int, powers: bool, growths: bool
) -> list[Expression]:
    """Products of `powers` of the positive columns, and of an exponential of any."""
    inputs, formulas = logarithms.inputs, []
    raised = np.flatnonzero((inputs > 0).all(axis=0) & powers)
    origins = np.r_[raised, np.arange(inputs.shape[1] * growths)]
    table = replace(
        logarithms, inputs=np.c_[np.log(inputs[:, raised]), inputs[:, origins[len(raised) :]]]
    )
    if len(origins):
        for chosen in _best_subsets(table, most):
            *slopes, intercept = _coefficients(table, chosen)
            formula: Expression = Constant(float(np.exp(np.clip(intercept, -700, 700))))
            count = int((chosen < len(raised)).sum())
            for column, power in zip(origins[chosen[:count]].tolist(), slopes, strict=False):
                formula = call("*", formula, call("**", Variable(column), Constant(power)))
            if slopes[count:]:
                exponent = _weighted_sum(origins[chosen[count:]], slopes[count:])
                formula = call("*", formula, call("exp", exponent))
            formulas.append(formula)
    return formulas


def _weighted_sum(chosen: np.ndarray, weights: list[float]) -> Expression:
    pairs = zip(chosen.tolist(), weights, strict=False)
    terms = (call("*", Constant(weight), Variable(column)) for column, weight in pairs)
    return sum_of(terms)


def _best_subsets(data: Observations, most: int) -> list[np.ndarray]:
    """Stepwise regression: the best set of columns found of each size, up to `most`."""
    scales = data.scales / data.scales.max()
    table = np.column_stack([data.target, data.inputs])
    table = table / np.maximum(np.abs(table).max(axis=0), 1e-300)
    table = (table - np.average(table, axis=0, weights=scales**2)) * scales[:, None]
    gram = table.T @ table
    total, norms = gram[0, 0], np.diag(gram)[1:].copy()
    inside = np.zeros(len(norms), bool)
    best: dict[int, tuple[float, np.ndarray]] = {}
    for _ in range(6 * most):
        left = np.diag(gram)[1:]
        with np.errstate(all="ignore"):
            changes = gram[1:, 0] ** 2 / np.abs(left)
        gains = np.where(~inside & (left > 1e-10 * norms), changes, 0.0)
        losses = np.where(inside, changes, np.inf)
        error, count = gram[0, 0], int(inside.sum())
        if count > 2 and error + losses.min() < 0.9999 * best[count - 1][0]:
            column = int(losses.argmin())
        elif count < most and gains.max() > _WORTH * max(error, 1e-13 * total) / len(scales):
            column = int(gains.argmax())
        else:
            break
        toggle(gram, 1 + column)
        inside[column] ^= True
        if gram[0, 0] < best.get(int(inside.sum()), (np.inf,))[0]:
            best[int(inside.sum())] = gram[0, 0], np.flatnonzero(inside)
    return [chosen for _, chosen in best.values()]


def _coefficients(data: Observations, chosen: np.ndarray) -> list[float]:
    """Of the chosen columns, and then the intercept."""
    scales = data.scales / data.scales.max()
    design = np.column_stack([data.inputs[:, chosen], np.ones(len(scales))]) * scales[:, None]
    sizes = np.abs(design).max(axis=0)
    return (np.linalg.lstsq(design / sizes, data.target * scales)[0] / sizes).tolist()
