"""How well a formula predicts rows that its constants were not fitted to."""

import math
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.fit import Fit
from paratope.fitting.samples import comparison_sample, relevelled
from paratope.fitting.solver import Solver
from paratope.formula.expression import evaluate
from paratope.likelihood.summaries import r_squared, root_mean_square
from paratope.model.model import Model
from paratope.wording import counted

FOLDS = 5
_ROWS_TO_CROSS_VALIDATE = 2000


class Metrics(NamedTuple):
    error: float  # under the loss
    rmse: float
    r2: float


class Validation(NamedTuple):
    """The metrics of every row of a front, or of none, and how they were come by."""

    name: str
    metrics: list[Metrics]
    method: str
    held_out: Observations | None = None

    @classmethod
    def of(
        cls, model: Model, fitted: Observations | None, held_out: Observations | None
    ) -> "Validation":
        """On the `held_out` rows, which neither the search nor the fit has seen, if there are any.
        Otherwise by cross-validation on the `fitted` rows, if those are given."""
        if held_out and (rows := len(held_out.target)):
            found = [metrics(model, fit, held_out) for fit in model.fits]
            method = f"Held out: {counted(rows, 'row')} that the fit never saw."
            return cls("held-out", found, method, held_out)
        method = (
            f"Cross-validated: each of {FOLDS} parts of the rows is predicted with constants "
            "fitted to the others."
        )
        if model.run:
            method += (
                " The search saw every row, so this flatters the formula; "
                "--holdout hides rows from the search too."
            )
        found = [cross_validated(model, fit, fitted) for fit in model.fits] if fitted else []
        return cls("cross-validated", found, method if found else "")


def metrics(model: Model, fit: Fit, data: Observations) -> Metrics:
    return _metrics(model, data, fit.template.evaluate(data.inputs))


def cross_validated(model: Model, fit: Fit, data: Observations) -> Metrics:
    """For rows left out in turn while the constants are fitted again to the others."""
    if model.domain.categories:  # Some whole levels, since each needs rows of its own.
        data = comparison_sample(data.take(np.random.default_rng(0).permutation(len(data.target))))
    data = data.sample(_ROWS_TO_CROSS_VALIDATE)
    fold = np.random.default_rng(0).permutation(len(data.target)) % FOLDS
    predicted = np.full(len(fold), math.nan)
    formula = relevelled(fit.expression, data.categories_by_column)
    for left_out in (fold == number for number in range(FOLDS)):
        solver = Solver(data.take(~left_out), model.likelihood, pools=bool(model.run))
        if (~left_out).sum() >= max(len(fit.template.labels), 1) and (
            refitted := solver.minimise(formula)
        ):
            predicted[left_out] = evaluate(refitted, data.inputs[left_out])
    return _metrics(model, data, predicted)


def _metrics(model: Model, data: Observations, predicted: np.ndarray) -> Metrics:
    expected = model.likelihood.expected(predicted)
    rmse, r2 = root_mean_square(data.target - expected), r_squared(data.target, expected)
    return Metrics(model.likelihood.error(data, predicted), rmse, r2)
