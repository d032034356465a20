"""The rows on which formulas are compared, and how a formula goes from those to all rows."""

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Expression
from paratope.formula.levels import level_constants
from paratope.guided.separate_fits import ranks_within, started
from paratope.stats.noise import Noise

_ROWS = 4096
# Of a category with many levels, so many are kept, or more until they have so many rows.
_LEVELS, _ROWS_OF_LEVELS = 48, 768


def comparison_sample(data: Observations) -> Observations:
    """The first of rows that are in random order: some whole levels, and each level's share."""
    categories = data.categories_by_column
    if not categories:
        return data.first(_ROWS)
    column = max(categories, key=lambda at: len(categories[at].levels))
    _, first, index = np.unique(data.inputs[:, column], return_index=True, return_inverse=True)
    order = np.argsort(first)
    count = max(
        _LEVELS, int(np.searchsorted(np.bincount(index)[order].cumsum(), _ROWS_OF_LEVELS)) + 1
    )
    kept = np.flatnonzero(np.isin(index, order[:count]))
    return data.take(np.sort(kept[np.argsort(ranks_within(index[kept]), kind="stable")[:_ROWS]]))


def with_every_level(data: Observations, most: int) -> Observations:
    """About so many of the rows, and some of each level."""
    kept = np.arange(len(data.target)) < most
    for column in data.categories_by_column:
        kept |= ranks_within(data.inputs[:, column]) < 16
    return data.take(kept)


def extended(
    expression: Expression, sample: Observations, data: Observations, noise: Noise
) -> Expression:
    """With starting values for the levels that the sample lacks."""
    constants = level_constants(expression)
    for column in {each.column for each in constants}:
        if (unseen := ~np.isin(data.inputs[:, column], sample.inputs[:, column])).any():
            labels = [each.label for each in constants if each.column == column]
            expression = started(expression, labels, noise.weighed(data.take(unseen)))
    return expression
