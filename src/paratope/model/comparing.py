"""Comparing models of the same rows."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.printing import to_text
from paratope.inference.comparison import Rival
from paratope.likelihood.base import Likelihood
from paratope.model.findings import Findings
from paratope.wording import listed


def compare(models: Sequence[Any] | Mapping[str, Any]) -> Any:
    """Compare fits of the same rows: by their score, by AICc, and by the F test where nested.

    Parameters
    ----------
    models : sequence, or dict by name
        Two or more of what `fit_formula` returns, or fitted `SymbolicRegressor`.

    Returns
    -------
    pandas.DataFrame
        A row for each, in the order given. ``constants`` counts those that the rows determine.
        ``nats`` is the score, of which the lowest is the best, and ``weight`` the probability
        that follows from it. Where a model holds another as a special case, ``f`` and ``p`` test
        it ``against`` the largest such one: a small ``p`` says that its further constants matter.

    Raises
    ------
    InputError
        If the models were fitted to different rows, or under losses that do not compare.

    See Also
    --------
    Model.compare_groups : Test whether groups differ in a constant.

    Examples
    --------
    >>> from paratope import compare, fit_formula
    >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [1.2, 1.9, 3.2, 4.4, 6.1, 7.9, 10.1, 12.2]
    >>> table = compare([fit_formula("a + b*x", x, y), fit_formula("a + b*x + c*x**2", x, y)])
    >>> table[["constants", "weight", "p"]].round(3)
       constants  weight    p
    0          2     0.0  NaN
    1          3     1.0  0.0
    """
    import pandas as pd

    if not isinstance(models, Mapping):
        models = dict(enumerate(models if isinstance(models, Iterable) else [models]))  # type: ignore[arg-type]
    table = pd.DataFrame(comparison_rows(models), index=[*models])
    return table.assign(against=table["against"].convert_dtypes())


def comparison_rows(named: Mapping[Any, Any]) -> list[dict[str, Any]]:
    if len(named) < 2:
        raise InputError("Give two or more models to compare, as a list.")
    models = [*map(one_formula, named.values())]
    _check_same_rows([model.fitted_rows() for model in models])
    likelihoods = _comparable(models)
    rivals = [*map(_rival, models, likelihoods)]
    nats = np.array([rival.nats for rival in rivals])
    odds = np.nan_to_num(np.exp(np.nanmin(nats) - nats))
    by_size = sorted(zip(named, rivals, strict=True), key=lambda pair: -pair[1].constants)
    rows = []
    for at, (model, rival) in enumerate(zip(models, rivals, strict=True)):
        name, nested = next((pair for pair in by_size if rival.holds(pair[1])), (None, None))
        test = rival.test_against(nested) if nested else None
        formula = _formula_text(model)
        if nested and rival.misfit > nested.misfit + 0.01:
            message = f"{formula} fits worse than its own special case. Try other starting values."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        rows.append(
            {
                "formula": formula,
                "constants": rival.constants,
                "nats": float(nats[at]),
                "weight": float(odds[at] / odds.sum()),
                "aicc": rival.aicc,
                "f": test.f if test else math.nan,
                "p": test.p if test else math.nan,
                "against": name,
            }
        )
    if len({each.error_name for each in likelihoods}) > 1:
        for row, each in zip(rows, likelihoods, strict=True):
            row["noise"] = each.error_name.removesuffix("error").strip() or "constant"
    return rows


def one_formula(given: Any) -> Any:
    """The model of an estimator, or of two classes."""
    found = getattr(given, "model_", given)
    if len(models := getattr(found, "models", [found])) > 1:
        raise InputError("A model has several formulas. Compare those of `model.model_.models`.")
    if not isinstance(models[0], Findings):
        raise InputError(f"Only fitted formulas can be compared; not {given!r:.60}.")
    return models[0]


def _check_same_rows(tables: Sequence[Observations]) -> None:
    first = tables[0]
    for table in tables[1:]:
        if len(table.target) != len(first.target):
            raise InputError(
                f"The models were fitted to different rows: {len(first.target):,} and "
                f"{len(table.target):,}."
            )
        if not np.allclose(table.target, first.target, rtol=1e-12, atol=0):
            raise InputError("The models were fitted to different targets, or in another order.")
        if table.input_errors.keys() != first.input_errors.keys():
            raise InputError("The models differ in which inputs have error bars.")


def _comparable(models: Sequence[Findings]) -> list[Likelihood]:
    """Models of one loss get the noise that the largest has learned, so that they can be nested.

    Of different losses, only densities of the target compare. They get the least dispersion that
    was learned: a formula's misfit must not excuse itself.
    """
    likelihoods = [model.likelihood for model in models]
    if len({(each.loss, getattr(each, "formula", "")) for each in likelihoods}) == 1:
        largest = min(models, key=lambda model: model.fits[model.chosen].scatter.freedom)
        likelihoods = [largest.likelihood] * len(models)
    elif not all(each.is_least_squares for each in likelihoods):
        losses = listed(sorted({each.loss for each in likelihoods}))
        raise InputError(f"Fits under different losses do not compare: {losses}.")
    learned = (model.likelihood.dispersion for model in models if model.likelihood.is_learned)
    dispersion = min(learned, default=1.0)
    return [replace(each, dispersion=dispersion) for each in likelihoods]


def _rival(model: Findings, likelihood: Likelihood) -> Rival:
    fit = model.fits[model.chosen]
    if (rival := Rival.of(fit.expression, model.fitted_rows(), likelihood)) is None:
        raise InputError(f"{_formula_text(model)} has no score on these rows.")
    if model.run:  # A search pays for the form too.
        return replace(rival, prior_nats=fit.score.unconstrained - fit.score.evidence)
    return rival


def _formula_text(model: Findings) -> str:
    """A typed formula with its constants' names, and a found one with their values."""
    fit, names = model.fits[model.chosen], model.domain.names
    return to_text(fit.with_numbers, names) if model.run else str(fit.template.symbolic(names))
