"""The formulas that need no search. Every search starts from them, and has them to beat."""

from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.sweep import toggle
from paratope.formula.expression import Constant, Expression, Variable, call

_MOST_LINES, _MOST_POWER_LAWS = 10, 4
_WORTH = 2.0  # A column joins while it saves this many times the residual variance, as in AIC.


def baselines(data: Observations, most: int) -> list[Expression]:
    """A constant, and then sums and products of powers of up to `most` columns."""
    mean = Constant(float(np.average(data.target, weights=(data.scales / data.scales.max()) ** 2)))
    lines, laws = linear_formulas(data, most), _power_laws(data, most)
    return [mean, *_thinned(lines, _MOST_LINES), *_thinned(laws, _MOST_POWER_LAWS)]


def _thinned(formulas: list[Expression], most: int) -> list[Expression]:
    """The shortest, the longest, and a few between."""
    places = np.geomspace(1, len(formulas), most).round().astype(int) if formulas else ()
    return [formulas[place - 1] for place in dict.fromkeys(places)]


def linear_formulas(data: Observations, most: int) -> list[Expression]:
    formulas = []
    for chosen in _best_subsets(data, most):
        *weights, intercept = _coefficients(data, chosen)
        formula: Expression = Constant(intercept)
        for column, weight in zip(chosen.tolist(), weights, strict=True):
            formula = call("+", formula, call("*", Constant(weight), Variable(column)))
        formulas.append(formula)
    return formulas


def _power_laws(data: Observations, most: int) -> list[Expression]:
    """Linear formulas of the logarithms."""
    positive, sign = np.flatnonzero((data.inputs > 0).all(axis=0)), np.sign(data.target[0])
    if not (len(positive) and (data.target * sign > 0).all()):
        return []
    inputs, target = np.log(data.inputs[:, positive]), np.log(data.target * sign)
    logarithms, formulas = replace(data, inputs=inputs, target=target, weights=None), []
    for chosen in _best_subsets(logarithms, most):
        *powers, intercept = _coefficients(logarithms, chosen)
        formula: Expression = Constant(float(sign * np.exp(np.clip(intercept, -700, 700))))
        for column, power in zip(positive[chosen].tolist(), powers, strict=True):
            formula = call("*", formula, call("**", Variable(column), Constant(power)))
        formulas.append(formula)
    return formulas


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
