"""What the generated programs share: level constants as names, to be defined before the formula."""

import math
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from paratope.formula.exports.identifiers import identifiers
from paratope.formula.expression import Expression, Parameter, columns
from paratope.formula.levels import Category, number_of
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


def places_by_text(category: Category) -> dict[str, int]:
    """The place of each text level, under both the composed and the decomposed form of its accents.

    Neither C nor a spreadsheet can normalise Unicode, so they are given both.
    """
    texts = {text: place for place, text in enumerate(category.levels) if isinstance(text, str)}
    places = dict(texts)
    for text, place in texts.items():
        places.setdefault(unicodedata.normalize("NFC", text), place)
        places.setdefault(unicodedata.normalize("NFD", text), place)
    return places


def places_by_number(category: Category) -> dict[float, int]:
    """The place of the level that each number stands for: 7 for "07", unless there is a "7" too."""
    places = {number_of(level): place for place, level in enumerate(category.levels)}
    counts = Counter(filter(math.isfinite, map(number_of, category.levels)))
    return {number: places[number] for number, count in counts.items() if count == 1}
