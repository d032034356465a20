"""Innate immunity: the formulas that need no search. Every search has them to beat."""

import numpy as np

from paratope.engine.evidence import Evidence
from paratope.engine.sweep import toggle
from paratope.formula.expression import Constant, Expression, Variable, call

_WORTH = 2.0  # A column joins while it saves this many times the residual variance, as in AIC.


def linear_formulas(evidence: Evidence, most: int) -> list[Expression]:
    """Stepwise linear regression: the best set of columns found of each size, up to `most`."""
    scales = evidence.scales / evidence.scales.max()
    table = np.column_stack([evidence.target, evidence.inputs])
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
        elif count < most and gains.max() > _WORTH * max(error, 1e-13 * total) / evidence.rows:
            column = int(gains.argmax())
        else:
            break
        toggle(gram, 1 + column)
        inside[column] ^= True
        if gram[0, 0] < best.get(int(inside.sum()), (np.inf,))[0]:
            best[int(inside.sum())] = gram[0, 0], np.flatnonzero(inside)
    return [_fitted(evidence, chosen) for _, chosen in best.values()]


def _fitted(evidence: Evidence, chosen: np.ndarray) -> Expression:
    design = np.column_stack([evidence.inputs[:, chosen], np.ones(evidence.rows)])
    design = design * evidence.scales[:, None]
    sizes = np.abs(design).max(axis=0)
    weights = np.linalg.lstsq(design / sizes, evidence.target * evidence.scales)[0] / sizes
    formula: Expression = Constant(float(weights[-1]))
    for column, weight in zip(chosen.tolist(), weights.tolist(), strict=False):
        formula = call("+", formula, call("*", Constant(weight), Variable(column)))
    return formula
