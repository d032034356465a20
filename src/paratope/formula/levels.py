"""Categories: columns whose values are levels, and not quantities."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

Level = bool | int | float | str
TRUTHS = {"true": True, "false": False}  # as a cell or a level spells them, in lower case
MOST_LEVELS = 1000


def number_of(level: Level) -> float:
    """The finite number or truth value that a level is or spells; otherwise NaN."""
    text = str(level).casefold()
    try:
        number = float(TRUTHS.get(text, text))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) and "_" not in text else math.nan


@dataclass(frozen=True)
class Category:
    """In an array of inputs, a number or a truth value stands for itself, and a text for its place
    among the levels."""

    levels: tuple[Level, ...]  # rising numbers, or texts

    @property
    def is_text(self) -> bool:
        return isinstance(self.levels[0], str)

    @cached_property
    def codes(self) -> np.ndarray:
        return np.array(range(len(self.levels)) if self.is_text else self.levels, dtype=float)

    def places(self, codes: Any) -> Any:
        """Of these codes among the levels; -1 for any other."""
        found = np.searchsorted(self.codes, codes).clip(0, len(self.levels) - 1)
        return np.where(self.codes[found] == codes, found, -1)
