"""Whether jumps in the readings are moves of the optimum, or only of the level, as under clouds."""

from dataclasses import dataclass, field

LEARNING, LEAST_SHARE = 0.2, 0.003
LEVEL_ONLY = 0.5  # Below this share, the level is left to settle before the probes go on.
SETTLED, LONGEST_WAIT = 3.0, 8  # Standard deviations between two readings; and readings.


@dataclass(slots=True)
class Jumps:
    share: float = 1.0  # Of a jump's cost, that moving the centre has lately won back.
    cost: float = 0.0  # Of the last one,
    before: float | None = None  # and the level before it, if it was for the worse and is unjudged.
    age: int = 0
    is_settling: bool = False
    levels: list[float] = field(default_factory=list)  # Read at the centre, while settling.

    @property
    def are_of_level(self) -> bool:
        return self.share < LEVEL_ONLY

    def begin(self, rise: float, level: float) -> None:
        if self.before is None:
            self.cost, self.before = abs(rise), level if rise > 0 else None
        self.cost, self.age = max(self.cost, abs(rise)), 0
        self.is_settling, self.levels = self.are_of_level, []

    def settles(self, level: float, deviation: float) -> bool:
        """Whether the wait ends with this reading."""
        agrees = bool(self.levels) and abs(level - self.levels[-1]) < SETTLED * deviation
        self.levels.append(level)
        self.is_settling = not agrees and len(self.levels) < LONGEST_WAIT
        return not self.is_settling

    def judge(self, level: float) -> None:
        assert self.before is not None
        share = min(1.0, max(LEAST_SHARE, 1 - (level - self.before) / (self.cost + 1e-300)))
        self.share, self.before = self.share + LEARNING * (share - self.share), None
