"""A follower on the best peak known, and a rationed search for better ones."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from paratope.tracking.immune.local_model import LocalModel, Lock, Shared
from paratope.tracking.immune.noisy.follower import Follower
from paratope.tracking.immune.noisy.peak_search import PeakSearch
from paratope.tracking.immune.noisy.stationarity import StationarityCheck
from paratope.tracking.strategy import NO_TICKET, Observation, Peak

FOLLOWER, SEARCH, CHECK = range(3)  # Whom a trial is for. A ticket holds this, and their number.
OWNERS = 3


@dataclass
class NoisyModel(LocalModel):
    shared: Shared
    search: PeakSearch  # It holds the follower, which it may replace by one on another peak.
    check: StationarityCheck = field(default_factory=StationarityCheck)
    now: int = 0  # How many trials it has asked.

    @classmethod
    def around(cls, shared: Shared, follower: Follower) -> Self:
        return cls(shared, PeakSearch.around(shared, follower))

    @property
    def is_unfit(self) -> bool:
        """Whether its readings have long repeated, and not for being rounded."""
        return self.check.has_lasted(self.shared.cube.span.size) and not self.shared.is_coarse

    def ask(self) -> tuple[int, np.ndarray]:
        follower, now = self.search.follower, self.now
        self.now += 1
        if asked := self.search.ask():
            return OWNERS * asked[0] + SEARCH, asked[1]
        if now >= self.check.next_check and not self.shared.is_coarse:
            return OWNERS * now + CHECK, self.check.point(follower.here, now)
        return FOLLOWER, follower.ask()

    def tell(self, ticket: int, observation: Observation) -> None:
        number, owner = divmod(ticket, OWNERS) if ticket != NO_TICKET else (0, FOLLOWER)
        if owner == SEARCH:
            self.search.tell(number, observation.loss)
            return
        if not observation.is_trial:
            self.search.consider(observation.point, observation.loss)
        self.search.tell_follower(observation.point, observation.loss)
        if owner == CHECK:
            self.check.record(number, observation.loss)

    def wait(self) -> None:
        self.search.follower.wait()

    def may_lose_its_peak(self) -> bool:
        return not self.search.follower.jumps.are_of_level

    def notify_change(self) -> None:
        self.search.follower.notify_change()
        self.check.end()

    def resume(self, lock: Lock) -> None:
        self.search.resume(lock)
        self.check.end()

    def best(self) -> Peak:
        return self.search.follower.best()

    def lock(self) -> Lock:
        return self.search.follower.lock()

    def is_on_top(self) -> bool:
        return self.search.follower.is_on_top
