"""What a fit has found: all that a model holds, and all that its file keeps."""

from dataclasses import dataclass, field

from paratope.model.domain import Domain
from paratope.model.entry import Entry
from paratope.stats.noise import Noise
from paratope.task.knowledge import Knowledge
from paratope.task.settings import Settings
from paratope.task.task import WarmStart


@dataclass(frozen=True)
class Run:
    """The search that found a front, and what it needs to go on."""

    settings: Settings
    seed: int
    guesses: tuple[str, ...]
    required: tuple[str, ...]
    stopped_by: str
    evaluations: int
    seconds: float
    warm_start: WarmStart
    knowledge: Knowledge = field(default_factory=Knowledge)


@dataclass(frozen=True, repr=False)
class Findings:
    domain: Domain
    family: Noise
    entries: tuple[Entry, ...]  # the front
    chosen: int = 0
    contenders: tuple[tuple[Entry, float], ...] = ()  # the alternatives with their weights, if any
    run: Run | None = None  # None if the user gave the formula
