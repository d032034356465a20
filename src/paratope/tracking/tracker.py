"""The ask-and-tell face of every tracking strategy."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

import numpy as np

from paratope.errors import InputError
from paratope.plain import Array, from_plain, sealed, unsealed
from paratope.saving.format import Format
from paratope.tracking.space import Space, Variable, number
from paratope.tracking.strategy import find_preset

MAX_PENDING = 10_000  # Beyond this the oldest is forgotten, so trials never told cost no memory.
_FILE = Format("tracker", dict[str, Any])
_ON_THE_WAY = -1  # The ticket of a trial that is only a stop on a walk under `max_step`.
_Request = tuple[int, Array, Array]  # A strategy's ticket, the `x` to try, and its point.


@dataclass(slots=True, eq=False)
class _Position:
    x: np.ndarray
    _space: Space = field(repr=False)

    @property
    def params(self) -> dict[str, Any]:
        """The values of `x` by name, with an int for each integer variable."""
        return self._space.params(self.x)


@dataclass(slots=True, eq=False)
class Trial(_Position):
    """A setting to try: `x` in the variables' order, `params` by name, and a running `id`."""

    id: int


@dataclass(slots=True, eq=False)
class Best(_Position):
    """Where the optimum is believed to be now, and the `value` expected there."""

    value: float


@dataclass
class _Ledger:
    """The tracker's own state."""

    asked: int = 0
    told: int = 0
    pending: dict[int, _Request] = field(default_factory=dict)
    goal: _Request | None = None  # The request that a walk is heading for.
    last: Array | None = None  # Where the system stands, under `max_step`.


class Tracker:
    """Follows the optimum of a function that may be noisy, may fail, and may move.

    Args:
        variables: `[(low, high), ...]` or `{"name": (low, high), ...}`. Add "int" or "log" after
            the bounds for an integer or a log scale. Equal bounds fix a variable.
        maximize: Seek the highest value instead of the lowest.
        start: Where to begin, in order or by name: a number or a (low, high) for each variable.
        max_step: How far a trial may lie from the one asked before it, in the variables' units:
            one number, or one for each variable in order or by name.
        preset: "default", or one of the published algorithms.
        seed: One seed, told the same values, gives the same trials.

    >>> tracker = Tracker({"gain": (0, 10)}, seed=0)
    >>> for _ in range(100):
    ...     trial = tracker.ask()
    ...     tracker.tell(trial, (trial.params["gain"] - 3) ** 2)
    >>> round(tracker.best.params["gain"], 2)
    3.0
    """

    def __init__(
        self,
        variables: Any,
        *,
        maximize: bool = False,
        start: Any = None,
        max_step: Any = None,
        preset: str = "default",
        seed: int | None = None,
    ) -> None:
        if seed is not None and (not isinstance(seed, Integral) or seed < 0):
            raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
        if maximize not in (True, False):
            raise InputError(f"maximize must be True or False, not {maximize!r}.")
        self.maximize, self.preset = bool(maximize), preset
        self._space = Space(variables)
        self._max_step = self._space.read_max_step(max_step)
        self._walks = bool(np.isfinite(self._max_step).any())
        region = self._space.read_start(start)
        self._ledger = _Ledger(last=region[0] if (region[0] == region[1]).all() else None)
        box = self._space.box(region, self._max_step)
        self._strategy = find_preset(preset).begin(box, np.random.default_rng(seed))

    @property
    def variables(self) -> dict[str, Variable]:
        """Each variable's bounds and kind, by name."""
        return dict(self._space.variables)

    @property
    def evaluations(self) -> int:
        """How many values have been told or observed, failures included."""
        return self._ledger.told

    @property
    def pending(self) -> list[Trial]:
        """The trials that were asked and not yet told, oldest first."""
        requests = self._ledger.pending.items()
        return [Trial(x.copy(), self._space, id_) for id_, (_, x, _) in requests]

    @property
    def best(self) -> Best | None:
        """Where the optimum is believed to be now; None until an evaluation has succeeded."""
        if (believed := self._strategy.best()) is None:
            return None
        point, loss = believed
        x, _ = self._space.realise(point)
        return Best(x, self._space, float(-loss if self.maximize else loss))

    def ask(self) -> Trial:
        """The next setting to try. Any number of trials may be out at once."""
        ledger = self._ledger
        if (request := ledger.goal) is None:
            ticket, wanted = self._strategy.ask()
            request = (ticket, *self._space.realise(wanted))
        if self._walks:
            request = self._walk_toward(request)
        ledger.pending[ledger.asked] = request
        ledger.pending.pop(ledger.asked - MAX_PENDING, None)
        ledger.asked += 1
        return Trial(request[1].copy(), self._space, ledger.asked - 1)

    def tell(self, trial: Trial | int, value: float) -> None:
        """Give the result of a trial, or of its id. NaN or infinity says that it failed."""
        loss = self._loss(value)
        ticket, _, point = self._ledger.pending.pop(self._pending_id(trial))
        self._ledger.told += 1
        if ticket == _ON_THE_WAY:
            self._strategy.observe(point, loss)
        else:
            self._strategy.tell(ticket, point, loss)

    def observe(self, x: Any, value: float) -> None:
        """Give a measurement that was not asked for, such as an earlier one as a head start."""
        position, loss = self._space.read_x(x), self._loss(value)
        self._ledger.told += 1
        self._strategy.observe(self._space.to_point(position), loss)

    def notify_change(self) -> None:
        """Say that the function has just changed. Optional: it saves the lag of finding out."""
        self._strategy.notify_change()

    def run(self, function: Callable[[np.ndarray], float], evaluations: int) -> Best | None:
        """Ask, call `function(x)` and tell, so many times; then return `best`."""
        if not isinstance(evaluations, Integral) or evaluations < 0:
            raise InputError(f"evaluations must be a whole number from 0 up, not {evaluations!r}.")
        for _ in range(evaluations):
            trial = self.ask()
            self.tell(trial.id, function(trial.x))
        return self.best

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state as JSON, pending trials included, replacing `path` in one step."""
        _FILE.save(path, self.to_data())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A saved tracker, which goes on exactly as the original would have."""
        return cls.from_data(_FILE.load(path, dict))

    def to_data(self) -> dict[str, Any]:
        """The whole state as plain data, for `from_data`."""
        state = {
            "variables": list(self._space.variables.items()),
            "maximize": self.maximize,
            "max_step": self._max_step.tolist(),
            "preset": self.preset,
            "ledger": self._ledger,
            "strategy": self._strategy,
        }
        return sealed(state)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The inverse of `to_data`."""
        with unsealed(data, "The saved tracker") as state:
            tracker = cls(
                dict(from_plain(list[tuple[str, Variable]], state["variables"])),
                maximize=state["maximize"],
                max_step=from_plain(list[float], state["max_step"]),
                preset=state["preset"],
            )
            tracker._ledger = from_plain(_Ledger, state["ledger"])
            tracker._strategy = from_plain(type(tracker._strategy), state["strategy"])
        return tracker

    def _walk_toward(self, request: _Request) -> _Request:
        """The request itself if it is one step away, else a stop on the way to it."""
        ledger, goal = self._ledger, request[1]
        last = goal if ledger.last is None else ledger.last
        ledger.last = x = self._space.step_toward(last, goal, self._max_step)
        ledger.goal = None if x is goal else request
        return request if x is goal else (_ON_THE_WAY, x, self._space.to_point(x))

    def _loss(self, value: float) -> float:
        if not isinstance(value, float):
            value = number(value, "The value (NaN for a failure)")
        if not math.isfinite(value):
            return math.inf
        return -float(value) if self.maximize else float(value)

    def _pending_id(self, trial: Trial | int) -> int:
        if isinstance(trial, Trial):
            id_ = trial.id
        elif isinstance(trial, int | np.integer) and not isinstance(trial, bool):
            id_ = int(trial)
        else:
            raise InputError(
                f"tell takes a trial from ask, or its id, not {trial!r:.60}. "
                "Give a measurement of your own to observe."
            )
        if not 0 <= id_ < self._ledger.asked:
            raise InputError(f"Trial {id_} is unknown: this tracker never asked for it.")
        if id_ not in self._ledger.pending:
            too_old = id_ < self._ledger.asked - MAX_PENDING
            reason = f"is over {MAX_PENDING:,} trials old" if too_old else "was already told"
            raise InputError(f"Trial {id_} {reason}.")
        # A trial that crossed a process or a save is a copy, which its position identifies.
        foreign = trial.x if isinstance(trial, Trial) and trial._space is not self._space else None
        if foreign is not None and not np.array_equal(foreign, self._ledger.pending[id_][1]):
            raise InputError(f"Trial {id_} is unknown: it came from another tracker.")
        return id_
