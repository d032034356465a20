"""The rows on which formulas are compared, and how a formula goes from those to all rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from paratope.data.categories import codes_of
from paratope.data.observations import Observations
from paratope.fitting.level_starts import started
from paratope.fitting.separate_fits import ranks_within
from paratope.formula.expression import Expression, Parameter
from paratope.formula.levels import Category
from paratope.formula.template import Fitted, Template
from paratope.likelihood.base import Likelihood

_ROWS = 4096
# The levels that are kept of a large category, and the rows that they must have together.
_LEVELS, _ROWS_OF_LEVELS = 48, 768


def comparison_sample(data: Observations) -> Observations:
    """The first of rows that are in random order: some whole levels, and each level's share."""
    categories = data.categories_by_column
    if not categories:
        return data.first(_ROWS)
    column = max(categories, key=lambda at: len(categories[at].levels))
    _, first, index = np.unique(data.inputs[:, column], return_index=True, return_inverse=True)
    order = np.argsort(first)
    enough = int(np.searchsorted(np.bincount(index)[order].cumsum(), _ROWS_OF_LEVELS)) + 1
    kept = np.flatnonzero(np.isin(index, order[: max(_LEVELS, enough)]))
    kept = np.sort(kept[np.argsort(ranks_within(index[kept]), kind="stable")[:_ROWS]])
    return with_own_levels(data.take(kept))


def with_own_levels(data: Observations) -> Observations:
    """Its categories without the levels that have no rows."""
    inputs, categories = data.inputs.copy(), dict(data.categories)
    for column, whole in data.categories_by_column.items():
        present, index = np.unique(whole.places(inputs[:, column]), return_inverse=True)
        categories[data.names[column]] = own = Category(tuple(whole.levels[at] for at in present))
        inputs[:, column] = own.codes[index]
    return replace(data, inputs=inputs, categories=categories)


def with_every_level(data: Observations, most: int) -> Observations:
    """About `most` of the rows, and some of each level."""
    kept = np.arange(len(data.target)) < most
    for column in data.categories_by_column:
        kept |= ranks_within(data.inputs[:, column]) < 16
    return data.take(kept)


def relevelled(expression: Expression, categories: Mapping[int, Category]) -> Expression:
    """For other levels of the same columns. One that is new gets a typical value."""
    template = Template(expression)

    def change(key: str, node: Fitted) -> Expression:
        if not isinstance(node, Parameter) or (column := template.parameters[key].column) is None:
            return node
        values = node.at(codes_of(node.levels, categories[column].levels))
        values = np.where(np.isnan(values), node.value, values)
        return replace(node, category=categories[column]).with_values(values)

    return template.mapped(change) if categories else expression


def extended(expression: Expression, data: Observations, likelihood: Likelihood) -> Expression:
    """From a sample's levels to all, with starting values for those that the sample lacks."""
    varying = Template(expression).varying
    expression = relevelled(expression, data.categories_by_column)
    for column, known in {each.category_column: each.levels for each in varying}.items():
        whole = data.categories_by_column[column]
        if (unseen := ~np.isin(data.inputs[:, column], codes_of(whole, known.levels))).any():
            keys = [each.name for each in varying if each.column == column]
            expression = started(expression, keys, likelihood.weighed(data.take(unseen)))
    return expression
