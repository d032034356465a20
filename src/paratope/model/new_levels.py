"""Constants for levels that a model has not seen, from a few rows. All others stay as they are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from paratope.data.categories import category_of, codes_of
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import Expression
from paratope.formula.levels import Category, Level, level_constants, with_levels
from paratope.formula.tape import Tape
from paratope.formula.template import Template
from paratope.guided.normal_equations import sums_by_level
from paratope.guided.separate_fits import started
from paratope.model.entry import Entry
from paratope.stats.deviance import Deviance
from paratope.stats.noise import Noise

_STEPS = 30
# A new level is expected within so many standard deviations of the known ones. That decides only
# what its rows leave open.
_PRIOR_WIDTH = 3.0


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


def relevelled(expression: Expression, categories: dict[int, Category]) -> Expression:
    """For other levels of the same columns. One that is new gets a typical value."""
    constants = []
    for each in level_constants(expression):
        category = categories[each.column]
        values = each.at(codes_of(each.category, category.levels))
        values = np.where(np.isnan(values), each.shared.value, values)
        constants.append(replace(each, category=category, values=values))
    return with_levels(expression, constants)


def with_fitted_levels(entry: Entry, column: int, data: Observations, noise: Noise) -> Entry:
    """`data` has the rows of the new levels of one category, and that category as it now is."""
    old, category = entry.template.expression, data.categories_by_column[column]
    before = [each for each in level_constants(old) if each.column == column]
    if not before:
        return entry
    others = {each.column: each.category for each in level_constants(old)}
    formula, labels = relevelled(old, others | {column: category}), [each.label for each in before]
    entry = _with_rows_for(entry, formula)
    if not noise.has_known_size:
        formula = started(formula, labels, noise.weighed(data), passes=3)
    centres = np.array([each.values.mean() for each in before])
    widths = np.array([_PRIOR_WIDTH * each.values.std() for each in before])
    widths = np.maximum(widths, np.abs(centres) / len(before[0].values)) + 1e-150
    present, index = np.unique(category.places(data.inputs[:, column]), return_inverse=True)
    tape, count = Tape(formula), len(labels)
    own = {each.label: each for each in level_constants(formula)}
    fixed = {label: each.at(data.inputs[:, each.column]) for label, each in own.items()}

    def linearised(values: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each level's cost, the scaled slopes and their scales, and each level's pulls."""
        nodes = tape.forward(data.inputs, fixed | dict(zip(labels, values[index].T, strict=True)))
        residuals, scales, gaps = _in_units_of_noise(entry, data, noise, nodes[0])
        by_label = tape.by_constant(tape.backward(nodes))
        slopes = np.column_stack([by_label[label] for label in labels]) * scales[:, None] * widths
        offsets = (values - centres) / widths
        costs = np.bincount(index, residuals**2) + (offsets**2).sum(axis=1)
        pulls = sums_by_level(index, len(present), slopes * gaps[:, None]) - offsets
        return np.nan_to_num(costs, nan=np.inf, posinf=np.inf), slopes, scales, pulls

    def inverses(slopes: np.ndarray) -> np.ndarray:
        products = np.nan_to_num(slopes[:, :, None] * slopes[:, None, :]).reshape(len(slopes), -1)
        grams = sums_by_level(index, len(present), products).reshape(-1, count, count)
        return np.linalg.pinv(grams + np.eye(count), hermitian=True)

    values, shares = np.column_stack([own[label].values[present] for label in labels]), np.ones(1)
    with np.errstate(all="ignore"):
        for _ in range(_STEPS):
            costs, slopes, _, pulls = linearised(values)
            trials = values + shares * widths * (inverses(slopes) @ pulls[..., None])[..., 0]
            gains = (linearised(trials)[0] < costs)[:, None]
            values, shares = np.where(gains, trials, values), np.where(gains, 1.0, shares / 3)
        _, slopes, scales, _ = linearised(values)
    for at, label in enumerate(labels):
        whole = own[label].values.copy()
        whole[present] = values[:, at]
        own[label] = replace(own[label], values=whole)
    entry = replace(entry, template=Template(with_levels(formula, own.values())))

    # A new level's errors: those of its own rows, and those that it inherits from the others.
    covariances, sways = (
        inverses(slopes),
        np.nan_to_num(entry.sways(data.inputs)[1] * scales[:, None]),
    )
    pulls = np.stack([sums_by_level(index, len(present), s[:, None] * sways) for s in slopes.T], 1)
    variances, axes = np.linalg.eigh(covariances)
    roots = axes * np.sqrt(variances.clip(0))[:, None, :]
    rows = np.concatenate([-covariances @ pulls, roots], axis=2) * widths[:, None]
    spread = np.pad(entry.uncertainty.spread, ((0, 0), (0, count)))
    for at, label in enumerate(labels):
        spread[entry.level_rows[label][present]] = rows[:, at]
    return replace(entry, uncertainty=replace(entry.uncertainty, spread=spread))


def _with_rows_for(entry: Entry, formula: Expression) -> Entry:
    """The entry of the formula with more levels, whose errors are 0 so far."""
    known, places = entry.uncertainty, [np.arange(len(entry.template.labels))]
    pairs = zip(level_constants(entry.template.expression), level_constants(formula), strict=True)
    for old, new in pairs:
        found = old.category.places(new.category.codes)
        places.append(np.where(found < 0, -1, entry.level_rows[old.label][found]))
    rows = np.concatenate(places)
    spread, determined = np.pad(known.spread, ((0, 1), (0, 0))), np.append(known.determined, True)
    uncertainty = replace(known, spread=spread[rows], determined=determined[rows])
    return replace(entry, template=Template(formula), uncertainty=uncertainty)


def _in_units_of_noise(
    entry: Entry, data: Observations, noise: Noise, predicted: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The residuals, the scales of the slopes, and the gaps that a step should close."""
    if isinstance(noise, Deviance):
        size = 1.0 if noise.has_known_size else np.sqrt(getattr(noise, "degree", 2) * entry.error)
        size = max(size * noise.rows_per_draw**0.5, 1e-100)
        return tuple(
            each / size for each in (noise.residuals(data, predicted), *noise.step(data, predicted))
        )
    sizes = entry.uncertainty.noise_at(data.target)
    scales = 1 / np.maximum(sizes, 1e-12 * np.abs(data.target).max() + 1e-150)
    return (data.target - predicted) * scales, scales, (data.target - predicted) * scales
