"""Short sums of plain terms, by a beam search for the best subset, as in SINDy.

Under noise many formulas fit almost alike, and the islands keep only one of each cost. The score
often prefers one with fewer constants, such as a + b*sqrt(x) to a + b*x**c. The best formula's own
terms vie with the plain ones.
"""

from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.proposers.further_terms import (
    INPUT_NATS,
    NODE_NATS,
    TERM_NATS,
    Factor,
    without_coefficient,
)
from paratope.formula import expression as tree
from paratope.formula.expression import Constant, Expression, Variable, call, sum_of
from paratope.formula.numbers import ONE

_ROWS, _MOST_INPUTS = 1024, 5
_WIDTH, _DEPTH, _COUNT = 24, 6, 8  # of the beam; the sums that are proposed
_POWERS = {1.0: 0.0, 2.0: 2.0, -1.0: 1.0, 0.5: 2.5, 3.0: 3.5, 1 / 3: 4.5, 1.5: 4.5}  # with nats
_FUNCTIONS = {"log": 3.0, "sin": 4.0, "cos": 4.0}
_DECAY_NATS, _ABS_NATS = 4.5, 4.0


def plain_sums(
    formula: Expression, table: Observations, operators: Collection[str]
) -> Iterator[Expression]:
    """Of the formula's inputs, and any others if there are few. The likeliest first."""
    table, used = table.first(_ROWS), tree.columns(formula)
    inputs = range(table.inputs.shape[1]) if table.inputs.shape[1] <= _MOST_INPUTS else used
    if len(inputs) > _MOST_INPUTS or not {"+", "*"} <= {*operators}:
        return
    options = _terms(formula, table.inputs, inputs)
    options = [each for each in options if tree.operators(each.formula) <= {*operators, "negative"}]
    with np.errstate(all="ignore"):
        design = np.array([tree.evaluate(each.formula, table.inputs) for each in options])
        design *= table.scales
        norms = np.linalg.norm(design, axis=1)
    usable = np.flatnonzero((norms > 0) & (norms < np.inf))
    design, target = design[usable] / norms[usable, None], table.target * table.scales
    prices = np.array([options[at].nats + TERM_NATS for at in usable])
    for chosen in _best_subsets(design, target / np.abs(target).max(), prices):
        weights = np.linalg.lstsq(design[chosen].T, target)[0] / norms[usable[chosen]]
        parts = zip(weights.tolist(), usable[chosen], strict=True)
        addends = (call("*", Constant(weight), options[at].formula) for weight, at in parts)
        yield sum_of(addends)


def _terms(formula: Expression, values: np.ndarray, inputs: Collection[int]) -> list[Factor]:
    """A constant, the formula's own, functions of one input, and their products with an input."""
    own = (without_coefficient(each) for each in tree.terms(formula) if tree.columns(each))
    singles = [each for at in inputs for each in _functions_of(Variable(at), values[:, at].min())]
    products = [
        Factor(call("*", a.formula, b.formula), a.nats + b.nats)
        for a, b in combinations(singles, 2)
        if min(a.nats, b.nats) == INPUT_NATS
    ]
    present = [Factor(each, NODE_NATS * tree.size(each)) for each in own]
    return [Factor(ONE, 0.0), *singles, *products, *present]


def _functions_of(x: Variable, least: float) -> Iterator[Factor]:
    size, extra = (x, 0.0) if least >= 0 else (call("abs", x), _ABS_NATS)
    for power, nats in _POWERS.items():
        base, more = (size, extra) if power % 1 else (x, 0.0)
        raised = base if power == 1 else call("**", base, Constant(power, fitted=False))
        yield Factor(raised, INPUT_NATS + nats + more)
    for name, nats in _FUNCTIONS.items():
        yield Factor(call(name, x), INPUT_NATS + nats)
    yield Factor(call("exp", call("negative", size)), INPUT_NATS + _DECAY_NATS + extra)


def _best_subsets(design: np.ndarray, target: np.ndarray, prices: np.ndarray) -> list[list[int]]:
    """Of the unit rows of `design`. Each subset is kept with what it leaves of their lengths."""
    beam = [(list[int](), np.ones(len(design)), np.zeros((0, len(target))), target)]
    found: dict[frozenset[int], float] = {}
    for _ in range(_DEPTH):
        gradients = np.array([residual for *_, residual in beam]) @ design.T
        totals = np.full(gradients.shape, np.inf)
        for row, (chosen, left, _, residual) in enumerate(beam):
            new, error = left > 1e-11, residual @ residual
            errors = np.maximum(
                error - gradients[row, new] ** 2 / left[new], 1e-12 * error + 1e-300
            )
            totals[row, new] = len(target) / 2 * np.log(errors) + prices[new] + prices[chosen].sum()
        longer: list[tuple[list[int], np.ndarray, np.ndarray, np.ndarray]] = []
        for place in np.argsort(totals, axis=None, kind="stable")[: _DEPTH * _WIDTH]:
            row, column = divmod(int(place), len(design))
            chosen, left, basis, residual = beam[row]
            key = frozenset([*chosen, column])
            if len(longer) < _WIDTH and key not in found and totals[row, column] < np.inf:
                found[key] = totals[row, column]
                unit = design[column] - basis.T @ (basis @ design[column])
                unit /= np.linalg.norm(unit)
                rest = residual - unit * (unit @ residual)
                longer.append(([*key], left - (design @ unit) ** 2, np.vstack([basis, unit]), rest))
        if not (beam := longer):
            break
    return [sorted(key) for key in sorted(found, key=found.__getitem__)[:_COUNT]]
