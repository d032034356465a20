"""Constants for levels that a model has not seen, from a few rows. All others stay as they are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from paratope.data.categories import category_of, codes_of
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.fitting.descent import FINE, Descent
from paratope.fitting.fit import Covariance, Fit
from paratope.fitting.level_starts import started
from paratope.fitting.linear import sums_by_level
from paratope.fitting.samples import relevelled
from paratope.fitting.unknowns import LevelPrior, Unknowns
from paratope.formula.levels import Category, Level
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import finite

# A new level is expected within this many standard deviations of the known ones. That decides only
# what its rows leave open: one that they put further out gets a prior this many times as wide.
_PRIOR_WIDTH = 3.0
_WIDENINGS = 3


def with_new_levels(name: str, category: Category, levels: Sequence[Level | None]) -> Category:
    """Those that it lacks are added. Texts go last, so that each old one keeps its code."""
    is_new = category.places(codes_of(category, levels)) < 0
    new = [
        level for level, unseen in zip(levels, is_new, strict=True) if unseen and level is not None
    ]
    whole = category_of(name, [*category.levels, *new])
    if whole.is_text != category.is_text:
        raise InputError(f"The levels of {name!r} are numbers, and the new ones are not.")
    added = [level for level in whole.levels if level not in category.levels]
    return Category((*category.levels, *added)) if whole.is_text else whole


def with_fitted_levels(fit: Fit, column: int, data: Observations, likelihood: Likelihood) -> Fit:
    """`data` has the rows of the new levels of one category, and that category as it now is."""
    old = fit.template
    if not (keys := [each.name for each in old.varying if each.column == column]):
        return fit
    categories = {each.category_column: each.levels for each in old.varying}
    formula = relevelled(old.expression, categories | {column: data.categories_by_column[column]})
    if not likelihood.has_known_size:
        formula = started(formula, keys, likelihood.weighed(data), passes=3)
    unknowns = Unknowns(Template(formula), data, pools=False)
    places = unknowns.template.places_in(data.inputs)
    _, first, index = np.unique(places[keys[0]], return_index=True, return_inverse=True)
    new = np.column_stack([places[key][first] for key in keys])  # levels × constants, in the vector

    known = [np.array(each.values) for each in old.varying]
    centres = np.array([each.mean() for each in known])[unknowns.owners]
    usual = [max(_PRIOR_WIDTH * each.std(), abs(each.mean()) / len(each)) for each in known]
    widths, values = np.array(usual)[unknowns.owners] + 1e-150, unknowns.start
    descent = _descent(fit, unknowns, data, likelihood, new)
    with np.errstate(all="ignore"):
        for _ in range(_WIDENINGS):
            deviations = np.abs(values[unknowns.first_level :] - centres)
            descent.prior = prior = LevelPrior(
                np.maximum(widths, _PRIOR_WIDTH * deviations), centres
            )
            values = descent.run(values, FINE)
        template = unknowns.template.with_values(values)
        fit = replace(fit, template=template, covariance=_with_rows_for(fit, template))
        predicted, derivatives = unknowns.derivatives(values)
        scales = descent.likelihood.step(descent.data, predicted).scales / (descent.noise or 1.0)
        widths = prior.widths[new - unknowns.first_level]
        jacobian = finite(np.column_stack([derivatives[k] * scales for k in keys]) * widths[index])
        covariance = _extended(fit, data, scales, jacobian, index, new, widths)
    return replace(fit, covariance=covariance)


def _descent(
    fit: Fit, unknowns: Unknowns, data: Observations, likelihood: Likelihood, new: np.ndarray
) -> Descent:
    """Of the `new` values alone, at the noise that the model knows."""
    fixed = np.ones(unknowns.count, bool)
    fixed[new] = False
    if likelihood.is_least_squares:
        least = 1e-12 * np.abs(data.target).max() + 1e-150
        sizes = np.maximum(fit.scatter.at(data.target), least)
        table = data.with_scales(1 / sizes)
        return Descent(unknowns, table, Likelihood(), noise=float(sizes.min()), fixed=fixed)
    size = (
        1.0 if likelihood.has_known_size else np.sqrt(getattr(likelihood, "degree", 2) * fit.error)
    )
    noise = max(size * likelihood.dispersion**0.5, 1e-100)
    return Descent(unknowns, data, likelihood, noise=noise, fixed=fixed)


def _with_rows_for(fit: Fit, template: Template) -> Covariance:
    """For the formula with more levels, whose errors are 0 so far."""
    rows = [np.arange(len(template.labels))]
    for old, new in zip(fit.template.varying, template.varying, strict=True):
        found = old.levels.places(new.levels.codes)
        rows.append(np.where(found < 0, -1, fit.template.spans[old.name].start + found))
    root, null = (np.pad(m, ((0, 1), (0, 0))) for m in (fit.covariance.root, fit.covariance.null))
    return Covariance(root, null).take(np.concatenate(rows))


def _extended(
    fit: Fit,
    data: Observations,
    scales: np.ndarray,
    jacobian: np.ndarray,
    index: np.ndarray,
    new: np.ndarray,
    widths: np.ndarray,
) -> Covariance:
    """A new level's errors: those of its own rows, and those that it inherits from the others.

    The `jacobian` is in units of the noise and of the priors' `widths`.
    """

    def products(right: np.ndarray) -> np.ndarray:
        sums = [sums_by_level(index, len(new), each[:, None] * right) for each in jacobian.T]
        return np.stack(sums, axis=1)

    inverses = np.linalg.pinv(products(jacobian) + np.eye(new.shape[1]), hermitian=True)

    def inherited(directions: np.ndarray, inverses: np.ndarray) -> np.ndarray:
        along = replace(fit, covariance=Covariance(directions, directions[:, :0]))
        moves = finite(along.propagate(data.inputs).root * scales[:, None])
        whole = directions.copy()
        whole[new] = -inverses @ products(moves) * widths[..., None]
        return whole

    variances, axes = np.linalg.eigh(inverses)
    own = np.zeros((len(fit.covariance.root), new.shape[1]))
    own[new] = axes * np.sqrt(variances.clip(0))[:, None, :] * widths[..., None]
    # No prior holds a level back in a direction that has no end.
    null = inherited(fit.covariance.null, np.linalg.pinv(products(jacobian), hermitian=True))
    is_moved = np.abs(null[new]) > 1e-6 * np.abs(finite(fit.covariance.null)).max(axis=0, initial=0)
    null[new] = np.where(is_moved, null[new], 0.0)
    return Covariance(np.hstack([inherited(fit.covariance.root, inverses), own]), null)
