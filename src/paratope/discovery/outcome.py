"""What a search gives back, at its end and as it goes."""

from dataclasses import dataclass
from typing import Literal

from paratope.fitting.fit import Fit
from paratope.likelihood.base import Likelihood
from paratope.problem.problem import WarmStart

Reason = Literal["exact fit", "budget", "time", "interrupt"]


@dataclass(frozen=True)
class Selection:
    chosen: Fit
    front: tuple[Fit, ...]  # by rising size and falling error; it holds the chosen one
    alternatives: tuple[tuple[Fit, float], ...]  # with their weights; the chosen one first
    likelihood: Likelihood
    textbook: tuple[Fit, ...] = ()  # the best named laws, the best first


@dataclass(frozen=True)
class Outcome:
    choice: Selection
    stopped_by: Reason
    evaluations: int
    seconds: float
    warm_start: WarmStart


@dataclass(frozen=True)
class Progress:
    """Reported between rounds."""

    so_far: Outcome | None  # with the favourite alone; None while the kernels compile
    fraction: float  # of the time or the budget
