"""How much a search for a second peak may cost a system that seems to have only one."""

import math
from dataclasses import dataclass, field

from paratope.tracking.immune.batches import Batch

SMOOTH_ALLOWANCE, RUGGED_ALLOWANCE = 2.0, 20.0  # Times the loss that tracking itself has cost.
TRICKLE = 0.01  # Each evaluation spent at rest pays for this much of a random one.
LIVE_THRIFT = 0.15  # The share of both for a system that runs, from a given start.


@dataclass(slots=True)
class ExplorationBudget:
    """An account of loss above the best: tracking and resting pay in, and exploring draws."""

    thrift: float = 1.0
    saved: float = 0.0
    toll: float = 0.0  # What a random point costs.
    sums: list[float] = field(default_factory=lambda: [0.0, 0.0])  # Tracking, then exploring,
    counts: list[int] = field(default_factory=lambda: [0, 0])  # since the last change.

    def charge(self, batch: Batch) -> None:
        read = [loss for loss in batch.losses if loss < math.inf]
        self.sums[batch.exploring] += sum(read)
        self.counts[batch.exploring] += len(read)

    def rest(self) -> None:
        self.saved += self.thrift * TRICKLE * self.toll

    def balance(self, lowest: float, smooth: bool) -> float:
        if lowest == math.inf:
            return self.saved
        earned, spent = (self.sums[kind] - self.counts[kind] * lowest for kind in (0, 1))
        allowance = SMOOTH_ALLOWANCE * self.thrift if smooth else RUGGED_ALLOWANCE
        return self.saved + allowance * earned - spent

    def close_period(self, lowest: float, smooth: bool) -> None:
        self.saved = self.balance(lowest, smooth)
        self.sums, self.counts = [0.0, 0.0], [0, 0]
