"""What a model knows of the search that found it."""

from dataclasses import dataclass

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
    memory: WarmStart
