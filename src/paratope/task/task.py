"""What a search is given, and what it gives back."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from paratope.formula.expression import Expression

Reason = Literal["exact fit", "budget", "time", "interrupt"]


@dataclass(frozen=True)
class Problem:
    """A table of finite float64 numbers, and what the user knows about its law."""

    inputs: np.ndarray  # rows × columns
    target: np.ndarray
    weights: np.ndarray | None = None  # of each row's squared error: 1/σ² for error bars
    # Exponents of the base units: a row for each input, then one for the target.
    dimensions: np.ndarray | None = None
    guesses: tuple[Expression, ...] = ()
    required: tuple[int, ...] = ()  # columns that must appear


@dataclass(frozen=True)
class Candidate:
    """A formula of the front."""

    expression: Expression
    error: float  # the weighted residuals' root mean square, or their mean size for that loss
    description_length: float  # in nats; the shortest is chosen
    form_length: float = 0.0  # the part of that which is the formula itself
    exact: bool = False  # whether all of its error could be rounding


@dataclass(frozen=True)
class WarmStart:
    """What a later search needs to go on from this one."""

    formulas: tuple[Expression, ...] = ()
    rounds: int = 0


@dataclass(frozen=True)
class Outcome:
    """The front, by rising size and falling error."""

    front: tuple[Candidate, ...]
    chosen: int
    stopped_by: Reason
    evaluations: int
    seconds: float
    memory: WarmStart


@dataclass(frozen=True)
class Progress:
    """Reported between rounds. `best` is None while the kernels compile, on the first run."""

    best: Candidate | None
    fraction: float  # of the time or the budget
    evaluations: int
    memory: WarmStart
