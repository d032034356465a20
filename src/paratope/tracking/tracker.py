"""The ask-and-tell face of every tracking strategy."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

import numpy as np

from paratope.errors import InputError
from paratope.tracking.conditions import Conditions
from paratope.tracking.lags import Delay, slowest
from paratope.tracking.ledger import Ledger, PendingTrial
from paratope.tracking.space import Space, TunedVariable, number
from paratope.tracking.strategy import NO_TICKET, Observation, Peak, Status, find_preset

MAX_PENDING = 10_000  # Beyond this the oldest is forgotten, so trials never told cost no memory.


@dataclass(slots=True, eq=False)
class _Position:
    x: np.ndarray
    _space: Space = field(repr=False)

    @property
    def params(self) -> dict[str, Any]:
        """The values of `x` by name, with an int for each integer and a text for each choice."""
        return self._space.params(self.x)


@dataclass(slots=True, eq=False)
class Trial(_Position):
    """A setting to try, as `Tracker.ask` returns it.

    Attributes
    ----------
    x : numpy.ndarray
        The variables' values, in their order. A choice has its place in its list.
    id : int
        A running number, which `Tracker.tell` takes in place of the trial.

    Examples
    --------
    >>> from paratope import Tracker
    >>> trial = Tracker({"gain": (0, 10)}, start={"gain": 2}, seed=0).ask_at({"gain": 3})
    >>> trial.id, trial.params
    (0, {'gain': 3.0})
    """

    id: int


@dataclass(slots=True, eq=False)
class Best(_Position):
    """Where the optimum is believed to be now, as `Tracker.best` gives it.

    Attributes
    ----------
    x : numpy.ndarray
        The variables' values, in their order.
    value : float
        The value that is expected there.

    Examples
    --------
    >>> from paratope import Tracker
    >>> best = Tracker([(0, 10)], seed=0).run(lambda x: 1 + (x[0] - 3) ** 2, 100)
    >>> best.x.round(2), round(best.value, 2)
    (array([3.]), 1.0)
    """

    value: float


class Tracker:
    """Follow the optimum of a function that may be noisy, may fail, and may move.

    Bad input raises `InputError`, and leaves the tracker as it was.

    Parameters
    ----------
    variables : sequence or dict
        ``[(low, high), ...]``, named x0, x1, ..., or ``{"name": (low, high), ...}``. Add ``"int"``
        or ``"log"`` after the bounds for an integer or a log scale. Equal bounds fix a variable. A
        list of texts in place of the bounds is a choice among them.
    maximize : bool, default False
        Whether to seek the highest value instead of the lowest.
    start : sequence or dict, optional
        Where to begin, in order or by name: a value or a ``(low, high)`` for each variable.
    max_step : float, sequence or dict, optional
        How far a trial may lie from the one asked before it, in the variables' units: one
        number, or one for each variable in order or by name.
    constraints : dict of str to (float or None, float or None), optional
        Limits, with None for no limit. A name is a quantity that is measured with each trial, or
        a linear formula in the variables, such as ``"a + 2*b"``.
    context : dict of str to (float, float), optional
        What is measured before a trial and cannot be set, such as the load, with its usual range.
    preset : {"default", "paper", "opt-ainet", "dopt-ainet"}
        All but the first are published algorithms, for comparison.
    seed : int, optional
        One seed, told the same values, gives the same trials.

    Examples
    --------
    >>> from paratope import Tracker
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
        constraints: Any = None,
        context: Any = None,
        preset: str = "default",
        seed: int | None = None,
    ) -> None:
        if seed is not None and (not isinstance(seed, Integral) or seed < 0):
            raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
        if maximize not in (True, False):
            raise InputError(f"maximize must be True or False, not {maximize!r}.")
        self.maximize, self.preset = bool(maximize), preset
        self._space = space = Space(variables)
        self._conditions = conditions = Conditions(space, constraints, context)
        self._max_step, self._start = space.read_max_step(max_step), space.read_start(start)
        self._walks, self._ledger = bool(np.isfinite(self._max_step).any()), Ledger()
        space.limits, strategy = conditions.limits, find_preset(preset)
        if (self._start[0] == self._start[1]).all():
            conditions.check_setting(self._start[0], "At the start")
            self._ledger.position = self._start[0]
        if preset.lower() != "default" and (conditions.measured or conditions.context):
            raise InputError(f"The preset {preset!r} knows no measured constraints or context.")
        box = space.box(self._start, self._max_step, *conditions.ranges)
        self._strategy = strategy.begin(box, np.random.default_rng(seed))

    @property
    def variables(self) -> dict[str, TunedVariable]:
        """Each variable's bounds and kind, by name."""
        return dict(self._space.variables)

    @property
    def measured(self) -> list[str]:
        """The names of the constraints whose readings `tell` needs."""
        return list(self._conditions.measured)

    @property
    def evaluations(self) -> int:
        """How many values have been told or observed, failures included."""
        return self._ledger.told

    @property
    def pending(self) -> list[Trial]:
        """The trials that were asked and not yet told, oldest first."""
        requests = self._ledger.pending.items()
        return [Trial(request.x.copy(), self._space, id_) for id_, request in requests]

    @property
    def best(self) -> Best | None:
        """Where the optimum is believed to be now; None until a setting is known to work safely."""
        believed = self._strategy.best()
        return None if believed is None else self._described(believed)

    @property
    def peaks(self) -> list[Best]:
        """`best`, and then the other peaks known. A value that is out of date is NaN."""
        known = self._strategy.knowledge()
        return [self._described(peak) for peak in (known.best, *known.peaks) if peak]

    @property
    def status(self) -> Status:
        """The text "searching", "locked", "holding" or "lost"."""
        return self._strategy.status()

    def delay(self, constraint: str | None = None) -> Delay | None:
        """Say how late and how slowly a reading answers to the variables.

        Parameters
        ----------
        constraint : str, optional
            The name of a measured constraint. By default, the value itself.

        Returns
        -------
        Delay or None
            The ``dead_time`` and ``time_constants`` of the slowest variable, in readings. None
            while they are in doubt.
        """
        if constraint is not None and constraint not in self.measured:
            raise InputError(f"{constraint!r} is none of the measured constraints {self.measured}.")
        index = 0 if constraint is None else 1 + self.measured.index(constraint)
        delays = self._strategy.knowledge().delays
        return slowest(paths) if delays and (paths := delays[index]) else None

    def ask(self, context: Any = None) -> Trial:
        """Give the next setting to try. Any number of trials may be out at once.

        Parameters
        ----------
        context : dict of str to float, optional
            The present values. Those left out stay as they last were.

        Returns
        -------
        Trial
            A setting within the bounds.
        """
        ledger = self._ledger
        now = self._conditions.read_context(context, ledger.context)
        request = ledger.goal
        if (
            not request
            or self._strategy.withdraws(request.ticket)
            or (now != request.context).any()
        ):
            ticket, wanted = self._strategy.ask(now)
            request = PendingTrial(ticket, *self._space.realise(wanted), now)
        return self._send(request)

    def ask_at(self, x: Any, context: Any = None) -> Trial:
        """Give a trial at a setting of your choice, such as the best one before you stop.

        Parameters
        ----------
        x : sequence or dict
            A value for each variable, in order or by name.
        context : dict of str to float, optional
            The present values. Those left out stay as they last were.

        Returns
        -------
        Trial
            That setting or, under ``max_step``, one step toward it.
        """
        goal = self._space.read_x(x)
        self._conditions.check_setting(goal, "There")
        now = self._conditions.read_context(context, self._ledger.context)
        trial = self._send(PendingTrial(NO_TICKET, goal, self._space.to_point(goal), now))
        self._ledger.goal = None
        return trial

    def steps_to(self, x: Any) -> int:
        """Count the trials that it takes to reach a setting from the last one asked.

        Parameters
        ----------
        x : sequence or dict
            A value for each variable, in order or by name.

        Returns
        -------
        int
            The number of trials.
        """
        position, goal = self._ledger.position, self._space.read_x(x)
        return 1 if position is None else self._space.steps_between(position, goal, self._max_step)

    def tell(
        self, trial: Trial | int, value: float, constraints: Any = None, context: Any = None
    ) -> None:
        """Give the result of a trial. Trials may be told in any order, late, or never.

        Parameters
        ----------
        trial : Trial or int
            The trial, or its id.
        value : float
            What was measured. NaN or infinity says that the measurement failed.
        constraints : dict of str to float, optional
            A reading, or NaN, for each measured constraint. A failure needs none.
        context : dict of str to float, optional
            Any that changed since `ask`.
        """
        loss, id_, ledger = self._loss(value), self._pending_id(trial), self._ledger
        ticket, _, point, now = ledger.pending[id_]
        measured = self._conditions.read_measured(constraints, has_failed=loss == math.inf)
        if context is not None:
            now = ledger.context = self._conditions.read_context(context, now)
        del ledger.pending[id_]
        ledger.told += 1
        self._strategy.tell(ticket, Observation(point, loss, measured, now))

    def observe(self, x: Any, value: float, constraints: Any = None, context: Any = None) -> None:
        """Give a measurement that was not asked for, such as an earlier one as a head start.

        Parameters
        ----------
        x : sequence or dict
            A value for each variable, in order or by name.
        value : float
            What was measured. NaN or infinity says that the measurement failed.
        constraints : dict of str to float, optional
            A reading, or NaN, for each measured constraint. A failure needs none.
        context : dict of str to float, optional
            Its values at that measurement.
        """
        point, loss = self._space.to_point(self._space.read_x(x)), self._loss(value)
        measured = self._conditions.read_measured(constraints, has_failed=loss == math.inf)
        now = self._ledger.context = self._conditions.read_context(context, self._ledger.context)
        self._ledger.told += 1
        self._strategy.tell(NO_TICKET, Observation(point, loss, measured, now, is_trial=False))

    def notify_change(self) -> None:
        """Say that the function has just changed. Optional: it saves the lag of finding out."""
        self._strategy.notify_change()

    def run(self, function: Callable[[np.ndarray], float], evaluations: int) -> Best | None:
        """Ask, call a function and tell, again and again.

        Parameters
        ----------
        function : callable
            It takes a trial's ``x``, and returns its value.
        evaluations : int
            How many times to call it.

        Returns
        -------
        Best or None
            `best`, at the end.
        """
        if not isinstance(evaluations, Integral) or evaluations < 0:
            raise InputError(f"evaluations must be a whole number from 0 up, not {evaluations!r}.")
        for _ in range(evaluations):
            trial = self.ask()
            self.tell(trial.id, function(trial.x))
        return self.best

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state as JSON, pending trials included.

        Parameters
        ----------
        path : str or path
            The file to write. One that exists is replaced in one step.
        """
        from paratope.saving.tracker import TRACKER_FILE
        from paratope.tracking.saved import to_saved

        TRACKER_FILE.save(path, to_saved(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a saved tracker. In the release that saved it, it goes on exactly as it would have.

        Parameters
        ----------
        path : str or path
            A file that `save` wrote.

        Returns
        -------
        Tracker
            The tracker.
        """
        from paratope.saving.format import read_document

        return cls.from_data(read_document(path), path)

    def to_data(self) -> dict[str, Any]:
        """Give the whole state, to store in a way of your own.

        Returns
        -------
        dict
            What `save` writes, as plain data for `from_data`.
        """
        from paratope.saving.tracker import TRACKER_FILE
        from paratope.tracking.saved import to_saved

        return TRACKER_FILE.to_document(to_saved(self))

    @classmethod
    def from_data(cls, data: dict[str, Any], name: object = "The saved tracker") -> Self:
        """Make a tracker again from its state.

        Parameters
        ----------
        data : dict
            What `to_data` returned.
        name : str, optional
            What messages call the data.

        Returns
        -------
        Tracker
            The tracker.
        """
        from paratope.saving.tracker import TRACKER_FILE, tracker_version1
        from paratope.tracking.saved import from_saved

        if isinstance(data, dict) and "checksum" in data:
            data = tracker_version1.document(data)
        return TRACKER_FILE.from_document(data, name, lambda saved: from_saved(cls, saved))

    def _described(self, peak: Peak) -> Best:
        value = math.nan if peak[1] == math.inf else -peak[1] if self.maximize else peak[1]
        return Best(self._space.realise(peak[0])[0], self._space, float(value))

    def _send(self, request: PendingTrial) -> Trial:
        ledger = self._ledger
        if self._walks and ledger.position is not None:
            request = self._walk_toward(request, ledger.position)
        ledger.position, ledger.context = request.x, request.context
        ledger.pending[ledger.asked] = request
        ledger.pending.pop(ledger.asked - MAX_PENDING, None)
        ledger.asked += 1
        return Trial(request.x.copy(), self._space, ledger.asked - 1)

    def _walk_toward(self, request: PendingTrial, position: np.ndarray) -> PendingTrial:
        """The request itself if it is one step away, else a stop on the way to it."""
        x = self._space.step_toward(position, request.x, self._max_step)
        is_over = x is request.x or (x == position).all()  # Linear limits may bar the way.
        self._ledger.goal = None if is_over else request
        if x is request.x:
            return request
        return PendingTrial(NO_TICKET, x, self._space.to_point(x), request.context)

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
        if foreign is not None and not np.array_equal(foreign, self._ledger.pending[id_].x):
            raise InputError(f"Trial {id_} is unknown: it came from another tracker.")
        return id_
