"""What a search is given: the rows, the settings, and what the user knows of the law."""

from dataclasses import dataclass, field

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import Expression, operators, size
from paratope.stats.families import check_rows
from paratope.task.settings import Settings

LARGEST = 1e100  # The search squares products of columns, which must not overflow or vanish.


@dataclass(frozen=True)
class Task:
    """One that cannot be searched is refused as it is made."""

    data: Observations
    settings: Settings = field(default_factory=Settings)
    # Exponents of the base units: a row for each input, then one for the target.
    dimensions: np.ndarray | None = None
    guesses: tuple[Expression, ...] = ()
    required: tuple[int, ...] = ()  # columns that must appear

    def __post_init__(self) -> None:
        data, settings = self.data, self.settings
        check_rows(settings.noise, data)
        for name, values in (("An input", data.inputs), ("The target", data.target[:, None])):
            for peak in np.maximum(values.max(axis=0), -values.min(axis=0)):
                if peak and not 1 / LARGEST < peak < LARGEST:
                    raise InputError(
                        f"{name} has values of about {peak:.0e}. The search needs each column's "
                        f"largest between {1 / LARGEST:g} and {LARGEST:g}: change its unit."
                    )
        for guess in self.guesses:
            if barred := sorted(operators(guess) - {*settings.searched, "negative"}):
                raise InputError(
                    f"A guess uses {', '.join(barred)}, which the operators leave out."
                )
            if size(guess) > settings.max_size:
                raise InputError(
                    f"A guess has {size(guess)} nodes, and the limit is {settings.max_size}."
                )


@dataclass(frozen=True)
class WarmStart:
    """What a later search needs to go on from this one."""

    formulas: tuple[Expression, ...] = ()
    rounds: int = 0
