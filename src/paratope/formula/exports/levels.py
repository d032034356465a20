"""What the generated programs share: level constants as names, to be defined before the formula."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from paratope.formula.exports.identifiers import identifiers
from paratope.formula.expression import Expression, Parameter, columns
from paratope.formula.levels import TRUTHS, Category
from paratope.formula.parameters import lifted


class ExportedFormula(NamedTuple):
    body: Expression  # over the columns, and then over the level constants
    used: list[int]  # the columns that it needs
    symbols: list[str]  # of each of the body's columns
    constants: list[tuple[str, Parameter]]  # with their symbols
    places: dict[int, tuple[str, Category]]  # by column: the symbol of a level's place

    @classmethod
    def of(
        cls, expression: Expression, names: Sequence[str], reserved: Collection[str]
    ) -> "ExportedFormula":
        body, constants = lifted(expression, names)
        categories = {each.category_column: each.levels for each in constants}
        wanted = [*names, *(each.name for each in constants)]
        symbols = identifiers([*wanted, *(f"{names[at]} level" for at in categories)], reserved)
        return cls(
            body,
            sorted(columns(expression)),
            symbols[: len(wanted)],
            list(zip(symbols[len(names) :], constants, strict=False)),
            {
                at: (s, categories[at])
                for at, s in zip(categories, symbols[len(wanted) :], strict=True)
            },
        )


def places_by_number(category: Category) -> dict[float, int]:
    """The place of the level that each number stands for: 7 for "07", unless there is a "7" too."""
    places = defaultdict(list)
    for place, text in enumerate(map(str, category.levels)):
        with suppress(ValueError):
            places[float(TRUTHS.get(text.lower(), text))].append(place)
    return {n: found[0] for n, found in places.items() if len(found) == 1 and math.isfinite(n)}
