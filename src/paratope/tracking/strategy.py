"""What stands behind a `Tracker`: the protocol of a strategy, and the presets that follow it."""

from dataclasses import dataclass, field
from enum import StrEnum
from importlib import import_module
from typing import NamedTuple, Protocol, Self

import numpy as np

from paratope.errors import InputError
from paratope.tracking.lags import Paths
from paratope.tracking.polytope import LinearLimits

# Imported on first use, so that one preset never pays for compiling another.
PRESETS = {
    "default": ("paratope.tracking.immune.system", "ImmuneSystem"),
    "paper": ("paratope.tracking.published.lopt_ainet", "LoptAiNet"),
    "opt-ainet": ("paratope.tracking.published.opt_ainet", "OptAiNet"),
    "dopt-ainet": ("paratope.tracking.published.dopt_ainet", "DoptAiNet"),
}
NO_TICKET = -1  # Of a trial that the strategy did not ask for, such as a stop on a walk.
Peak = tuple[np.ndarray, float]  # A point and its loss.


class Status(StrEnum):
    """What the tracker is doing."""

    SEARCHING = "searching"  # It is on its way to an optimum.
    LOCKED = "locked"  # It is on one, and follows it.
    HOLDING = "holding"  # Readings fail, or have never responded to a probe.
    LOST = "lost"  # Readings have got worse, and no longer respond to probes.


@dataclass
class Box:
    """Where a strategy searches: the variables that are not fixed, in the user's units.

    A log-scale variable appears as its natural logarithm.
    """

    low: np.ndarray
    high: np.ndarray
    start_low: np.ndarray  # The region to start in: the whole box, a part of it, or one point.
    start_high: np.ndarray
    integer: np.ndarray
    log: np.ndarray
    reach: np.ndarray  # About how far a trial may lie from the last; infinite without `max_step`.
    limits: LinearLimits | None = None
    # A row of (low, high), either of which may be infinite, for each measured constraint,
    measured: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    context: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # and for the context.
    # Which variables are integers that only number some texts, and so have no order.
    choice: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))


class Transit(NamedTuple):
    """Where a plant that lags was, on its way to a setting. The rows are of the constraints."""

    setting: np.ndarray
    offsets: np.ndarray  # From the observation's point and context to those that each has felt,
    errors: np.ndarray  # and how far that may be off, as its delay is known only roughly.


@dataclass(slots=True)
class Observation:
    """What was read at a point, as it was really tried."""

    point: np.ndarray
    loss: float  # Infinite if the evaluation failed.
    measured: np.ndarray  # Each measured constraint, or NaN.
    context: np.ndarray
    is_trial: bool = True  # Or else a measurement from outside.
    transit: Transit | None = None  # Once it has been corrected for a delay.


@dataclass
class Memory:
    """What a strategy has found out, in terms that any other strategy or release can go on from."""

    best: Peak | None = None
    peaks: list[Peak] = field(default_factory=list)  # The others; infinite losses are out of date.
    # The latest observations, oldest first, with their points as shares of the box.
    history: list[Observation] = field(default_factory=list)
    # The paths to the value and to each measured constraint; None for those that are in doubt.
    delays: list[Paths | None] = field(default_factory=list)


class Strategy(Protocol):
    """A minimiser. It is a dataclass whose fields are its whole state."""

    @classmethod
    def begin(cls, box: Box, random: np.random.Generator) -> Self:
        """A strategy that has seen nothing yet."""

    def ask(self, context: np.ndarray) -> tuple[int, np.ndarray]:
        """A ticket of the strategy's choosing, and a point, however many tickets are still out.

        The tracker clips and rounds a copy of the point, and walks to it under `max_step`.
        """

    def tell(self, ticket: int, observation: Observation) -> None:
        """A ticket other than `NO_TICKET` comes back at most once: in any order, late, or never."""

    def notify_change(self) -> None:
        """The caller knows that the landscape has just changed."""

    def best(self) -> Peak | None:
        """Where the optimum is believed to be now; None until a trial succeeds."""

    def status(self) -> Status: ...

    def withdraws(self, ticket: int) -> bool:
        """Whether a walk toward this trial should be given up."""

    def knowledge(self) -> Memory: ...

    def recall(self, knowledge: Memory) -> None:
        """Take in, before the first trial, what an earlier run found out."""


def find_preset(name: str) -> type[Strategy]:
    """The class of strategy that a preset's name stands for."""
    if not isinstance(name, str) or name.lower() not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose from: {', '.join(PRESETS)}.")
    module, strategy = PRESETS[name.lower()]
    return getattr(import_module(module), strategy)
