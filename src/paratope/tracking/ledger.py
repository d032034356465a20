"""The trials that are out, and where the system stands."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class PendingTrial(NamedTuple):
    ticket: int  # The strategy's.
    x: np.ndarray
    point: np.ndarray
    context: np.ndarray


@dataclass
class Ledger:
    asked: int = 0
    told: int = 0
    pending: dict[int, PendingTrial] = field(default_factory=dict)
    goal: PendingTrial | None = None  # The request that a walk is heading for.
    position: np.ndarray | None = None  # Of the last trial asked, or else the start.
    context: np.ndarray | None = None  # As last given.
