"""The `at` of a question: values for some of a model's inputs, and ranges for others."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from paratope.data.arrays import match_names, matched_inputs, named_columns, per_row
from paratope.errors import InputError
from paratope.formula.names import find_column, split_unit
from paratope.model.domain import Domain
from paratope.wording import listed


def by_column(at: Any, domain: Domain) -> dict[int, tuple[str, Any]]:
    """Each entry's name and values. A data frame may have other columns too."""
    if at is None:
        return {}
    if isinstance(at, Mapping):
        return {find_column(str(name), domain.names): (str(name), at[name]) for name in at}
    if (given := named_columns(at)) is None:
        raise InputError(f"at must be a dict or a data frame of some of {listed(domain.names)}.")
    entries, found = [*given.items()], {}
    for column in range(len(domain.names)):
        try:
            found[column] = entries[match_names(domain.names, [column], [*given])[column]]
        except InputError:
            continue  # Whoever needs that column says so.
    return found


def as_inputs(given: Mapping[int, tuple[str, Any]], domain: Domain, rows: int) -> np.ndarray:
    """With 0 in the other columns."""
    inputs = np.zeros((rows, len(domain.names)))
    for column, (name, values) in given.items():
        known = (domain.origins, domain.units, domain.categories)
        numbers = matched_inputs({name: values}, domain.names, [column], *known)[:, column]
        inputs[:, column] = per_row(numbers[0] if len(numbers) == 1 else numbers, repr(name), rows)
        category = domain.categories.get(domain.names[column])
        if category and len(numbers) == 1 and category.places(numbers[0]) < 0:
            levels = listed([*map(str, category.levels)])
            raise InputError(f"{values!r} is no level of {name!r}, which has {levels}.")
    return inputs


def not_given(column: int, domain: Domain) -> InputError:
    name = domain.names[column]
    category = domain.categories.get(name)
    example = category.levels[0] if category else float(f"{np.mean(domain.ranges[column]):.2g}")
    short = split_unit(name)[0]
    return InputError(
        f"The answer depends on {name!r}. Give its value, as in at={{{short!r}: {example!r}}} or "
        f"--at {short}={example}."
    )
