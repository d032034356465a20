"""Terms that a filling lacks, from a score test of many plain products at once.

As in Friedman's MARS, each is a product of two factors: simple functions of one input, or terms
that the filling has. It is judged by what the Jacobian of the present constants leave of it.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from paratope.fitting.fit import Fit
from paratope.fitting.solver import Solver
from paratope.formula import expression as tree
from paratope.formula.expression import Call, Constant, Expression, Variable, call
from paratope.formula.holes import filled, sensitivity, sites
from paratope.formula.numbers import ONE
from paratope.formula.parameters import parameters_in
from paratope.likelihood.summaries import finite

_ROWS = 4096
_MOST_INPUTS = 16  # beyond which only those of the filling, and the most promising, are multiplied
TERM_NATS, INPUT_NATS = 4.0, 1.5  # roughly, for a term with its coefficient, and for each input
NODE_NATS = 1.0
_KNOTS = (0.25, 0.5, 0.75)
_SQUARED = Constant(2.0, fitted=False)


class Factor(NamedTuple):
    formula: Expression  # of the hole's arguments
    nats: float  # roughly


def with_further_terms(
    fit: Fit, name: str, solver: Solver, operators: Collection[str], count: int
) -> Iterator[Expression]:
    """At most `count` formulas with one term more, whose gain would pay for it. The best first."""
    hole, *others = sites(fit.expression)[name]
    if others or not hole.quantities or not {"+", "*"} <= {*operators}:
        return
    inputs = solver.data.inputs[:_ROWS]
    table = np.column_stack([tree.evaluate(each, inputs) for each in hole.quantities])
    with np.errstate(all="ignore"):
        test = _ProductTest(fit, name, solver)
        factors = [Factor(ONE, 0.0), *_present_terms(hole.body)]
        for at in _promising(table, hole.body, test):
            factors += _functions_of(at, table[:, at])
        factors = [each for each in factors if tree.operators(each.formula) <= {*operators}]
        gains, weights = test(np.column_stack([tree.evaluate(f.formula, table) for f in factors]))
    costs = np.array([each.nats for each in factors])
    profits = np.triu(gains - TERM_NATS - costs - costs[:, None])
    for best in np.argsort(-profits, axis=None)[: min(count, np.count_nonzero(profits > 0))]:
        pair = divmod(int(best), len(factors))
        term: Expression = Constant(float(weights[pair]))
        for factor in (factors[at].formula for at in pair if at):
            term = call("*", term, factor)
        yield filled(fit.expression, name, call("+", hole.body, term))


def _present_terms(body: Expression) -> Iterator[Factor]:
    """Those that are more than a function of one input, without their coefficients."""
    for term in tree.terms(body):
        if not parameters_in(term) and len(tree.columns(term)) > 1:
            yield Factor(term := without_coefficient(term), NODE_NATS * tree.size(term))


def without_coefficient(node: Expression) -> Expression:
    match node:
        case Call("*", (Constant(), rest)):
            return rest
        case Call("*" | "/" as operator, (first, rest)):
            return call(operator, without_coefficient(first), rest)
    return node


def _promising(table: np.ndarray, body: Expression, test: "_ProductTest") -> list[int]:
    if table.shape[1] <= _MOST_INPUTS:
        return list(range(table.shape[1]))
    gains = np.array([test(np.column_stack([np.ones(len(x)), x]))[0].max() for x in table.T])
    gains[[at for at in tree.columns(body) if at < len(gains)]] = np.inf
    return np.argsort(-gains, kind="stable")[:_MOST_INPUTS].tolist()


def _functions_of(column: int, values: np.ndarray) -> Iterator[Factor]:
    x = Variable(column)
    yield Factor(x, INPUT_NATS)
    if len(np.unique(values)) < 3:
        return
    yield Factor(call("**", x, _SQUARED), INPUT_NATS + 2.0)
    if values.min() > 0:
        yield Factor(call("/", ONE, x), INPUT_NATS + 0.5)
        yield Factor(call("log", x), INPUT_NATS + 2.0)
    for rate in (-1 / values.std(), 1 / values.std()):
        yield Factor(call("exp", call("*", Constant(rate), x)), INPUT_NATS + 6.0)
    for knot in np.unique(np.quantile(values, _KNOTS)).tolist():
        yield Factor(call("abs", call("-", x, Constant(knot))), INPUT_NATS + 8.0)


class _ProductTest:
    def __init__(self, fit: Fit, hole: str, solver: Solver) -> None:
        inputs = solver.data.inputs[:_ROWS]
        standardised = solver.standardised(fit.template.evaluate(solver.data.inputs), fit.freedom)
        scales, residuals = (each[:_ROWS] for each in standardised)
        columns = [finite(each * scales) for each in fit.template.derivatives(inputs)[1].values()]
        known = np.array(columns).reshape(-1, len(inputs))
        known = finite(known / np.abs(known).max(axis=1, keepdims=True))
        axes, sizes, _ = np.linalg.svd(known.T, full_matrices=False)
        self._basis = axes.T[sizes > 1e-9 * sizes.max(initial=0.0)]
        self._residuals = residuals - self._basis.T @ (self._basis @ residuals)
        self._derivatives = sensitivity(fit.expression, hole, inputs) * scales

    def __call__(self, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the product of each two columns: the nats that it would gain, and its coefficient."""
        weighted = factors * self._derivatives[:, None]

        def along(direction: np.ndarray) -> np.ndarray:
            return (weighted * direction[:, None]).T @ factors

        whole, gradients = (weighted**2).T @ factors**2, along(self._residuals)
        left = whole - sum(along(each) ** 2 for each in self._basis)
        is_new = np.isfinite(left) & (left > 1e-7 * whole)
        # The others have not made room for it yet, and so it starts as if they stayed.
        return np.where(is_new, gradients**2 / left / 2, 0.0), gradients / whole
