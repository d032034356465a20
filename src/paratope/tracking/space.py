"""The user's variables, checked, and the map between them and a strategy's box."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from paratope.errors import InputError
from paratope.kernel import kernel
from paratope.tracking.polytope import LinearLimits
from paratope.tracking.strategy import Box

MAX_VARIABLES, MAX_CHOICES = 200, 50


@dataclass(frozen=True)
class TunedVariable:
    """A quantity to tune between two bounds, both included. Equal bounds fix it.

    A choice among texts is an integer, which counts its `choices` from 0.
    """

    low: float
    high: float
    integer: bool = False
    log: bool = False
    choices: tuple[str, ...] = ()

    def shown(self, value: float) -> float | str:
        """As the user has it: a float, an int or a text."""
        if self.choices:
            return self.choices[round(value)]
        return round(value) if self.integer else value


class Space:
    """Named variables. An `x` holds them all as the user sees them; a `point` is in a `Box`."""

    def __init__(self, variables: Any) -> None:
        if not isinstance(variables, Mapping):
            if not is_list(variables):
                raise InputError("Give the variables as [(low, high), ...] or {name: (low, high)}.")
            variables = {f"x{index}": bounds for index, bounds in enumerate(variables)}
        if not 1 <= len(variables) <= MAX_VARIABLES:
            raise InputError(f"Give 1 to {MAX_VARIABLES} variables, not {len(variables)}.")
        self.variables = {name: _variable(name, given) for name, given in variables.items()}
        self.names = list(self.variables)
        rows = [(v.low, v.high, v.integer, v.log) for v in self.variables.values()]
        self._table = np.array(rows, dtype=float)
        self.low, self.high = self._table[:, 0], self._table[:, 1]
        self.integer, self.log = self._table[:, 2] > 0, self._table[:, 3] > 0
        self.choice = np.array([bool(v.choices) for v in self.variables.values()])
        self.free = self.low < self.high
        if not self.free.any():
            raise InputError("Every variable is fixed, so there is nothing to tune.")
        self.limits: LinearLimits | None = None

    def params(self, x: np.ndarray) -> dict[str, Any]:
        """The values by name, with an int for each integer and a text for each choice."""
        pairs = zip(self.variables.items(), x.tolist(), strict=True)
        return {name: v.shown(value) for (name, v), value in pairs}

    def to_point(self, x: np.ndarray) -> np.ndarray:
        return np.log(x, out=x.copy(), where=self.log)[self.free]

    def realise(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest `x` that can be tried, and the point that it stands for."""
        x, point = np.empty(len(self.names)), wanted.copy()
        _realise(self._table, point, x)
        if self.limits is not None and not self.limits.allow(x[self.free]):
            allowed = self.limits.nearest(x[self.free])
            x[self.free] = self.limits.refuge if allowed is None else allowed
            point = self.to_point(x)
        return x, point

    def read_x(self, given: Any) -> np.ndarray:
        """A position that the user gave, in order or by name."""
        fixed = {name: v.low for name, v in self.variables.items() if v.low == v.high}
        values = self._by_name(given, "The position", fixed)
        return np.array([self._within(name, value) for name, value in values.items()])

    def read_start(self, given: Any) -> np.ndarray:
        """The lower and upper corner of the region to start in."""
        whole = {name: (v.low, v.high) for name, v in self.variables.items()}
        rows = []
        for name, value in self._by_name({} if given is None else given, "start", whole).items():
            ends = list(value) if is_list(value) else [value, value]
            if len(ends) != 2:
                raise InputError(f"The start of {name!r} must be a number or (low, high).")
            rows.append(sorted(self._within(name, end) for end in ends))
        return np.array(rows).T

    def read_max_step(self, given: Any) -> np.ndarray:
        """How far each variable may move from one trial to the next."""
        unlimited = dict.fromkeys(self.names, math.inf)
        if not isinstance(given, Mapping) and not is_list(given):
            given = (
                unlimited
                if given is None
                else {name: given for name, v in self.variables.items() if not v.choices}
            )
        steps = []
        for name, value in self._by_name(given, "max_step", unlimited).items():
            step, variable = number(value, f"max_step of {name!r}"), self.variables[name]
            if not step > 0:
                raise InputError(f"max_step of {name!r} must be above 0, not {step:g}.")
            if variable.choices and step < math.inf:
                raise InputError(f"{name!r} is a choice among texts, so it takes no max_step.")
            if variable.integer and step < 1 and variable.low < variable.high:
                raise InputError(
                    f"{name!r} is an integer, so it cannot move by {step:g}. "
                    "Give max_step by name, with at least 1 for it."
                )
            steps.append(step)
        return np.array(steps)

    def box(
        self, start: np.ndarray, max_step: np.ndarray, measured: np.ndarray, context: np.ndarray
    ) -> Box:
        """`measured` and `context` have rows of (low, high)."""
        middle = np.sqrt(np.abs(start[0])) * np.sqrt(np.abs(start[1]))
        reach = np.divide(max_step, middle, out=max_step.copy(), where=self.log)
        low, high, start_low, start_high = map(self.to_point, (self.low, self.high, *start))
        kinds = self.integer[self.free], self.log[self.free], reach[self.free]
        return Box(
            low,
            high,
            start_low,
            start_high,
            *kinds,
            self.limits,
            measured,
            context,
            self.choice[self.free],
        )

    def step_toward(self, last: np.ndarray, goal: np.ndarray, max_step: np.ndarray) -> np.ndarray:
        """`goal` itself if one step reaches it, else the farthest `x` on the way.

        Continuous variables share one step, so the limit holds for their joint distance too.
        """
        offset = goal - last
        length = math.hypot(*(offset / max_step)[~self.integer])
        whole = np.clip(offset, -np.floor(max_step), np.floor(max_step))
        if length <= 1 and (whole == offset)[self.integer].all():
            return goal
        x = last + np.where(self.integer, whole, offset / max(length, 1.0))
        # Rounding must never carry a step over the limit.
        x = np.where(self.integer, x, np.nextafter(x - 1e-12 * (x - last), last))
        if self.limits is None or self.limits.allow(x[self.free]):
            return x
        # Integers leave the straight way, which keeps to every linear limit.
        step = np.where(self.integer, np.floor(max_step), 0.999 * max_step / math.sqrt(x.size))
        ends = np.maximum(last - step, self.low), np.minimum(last + step, self.high)
        allowed = self.limits.nearest(x[self.free], (ends[0][self.free], ends[1][self.free]))
        x[self.free] = last[self.free] if allowed is None else allowed
        return x

    def steps_between(self, last: np.ndarray, goal: np.ndarray, max_step: np.ndarray) -> int:
        offset = np.abs(goal - last)
        whole = (offset / np.floor(np.maximum(max_step, 1)))[self.integer].max(initial=0.0)
        steps = math.ceil(max(math.hypot(*(offset / max_step)[~self.integer]), whole))
        return max(steps, 1) if offset.any() else 0

    def _by_name(self, given: Any, what: str, defaults: dict[str, Any]) -> dict[str, Any]:
        if not hasattr(given, "keys"):
            values = list(given) if is_list(given) else [given]
            if len(values) != len(self.names):
                raise InputError(
                    f"{what} has {len(values)} values, for {len(self.names)} variables."
                )
            return dict(zip(self.names, values, strict=True))
        known = defaults | dict(given)
        if unknown := [name for name in known if name not in self.variables]:
            raise InputError(f"{what} names {unknown[0]!r}, but the variables are {self.names}.")
        if missing := [name for name in self.names if name not in known]:
            raise InputError(f"{what} has no value for {missing[0]!r}.")
        return {name: known[name] for name in self.names}

    def _within(self, name: str, given: Any) -> float:
        v = self.variables[name]
        if v.choices and isinstance(given, str):
            if given not in v.choices:
                raise InputError(f"{name!r} cannot be {given!r:.60}: choose from {[*v.choices]}.")
            return float(v.choices.index(given))
        value = number(given, f"The value of {name!r}")
        if not v.low <= value <= v.high:
            raise InputError(f"{name!r} is {value:g}, outside its bounds {v.low:g} to {v.high:g}.")
        if v.integer and not value.is_integer():
            raise InputError(f"{name!r} is an integer, so it cannot be {value:g}.")
        return value


def number(value: Any, what: str) -> float:
    """A real number of any type, alone or as the one item of an array, list or tuple."""
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    if hasattr(value, "shape") and math.prod(value.shape) == 1:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise InputError(f"{what} must be a number, not {value!r:.60}.")
    try:
        return float(value)
    except OverflowError:
        return -math.inf if value < 0 else math.inf


def is_list(value: Any) -> bool:
    unordered_or_text = isinstance(value, str | bytes | set)
    return isinstance(value, Iterable) and not unordered_or_text and getattr(value, "ndim", 1) > 0


def _variable(name: Any, given: Any) -> TunedVariable:
    """Check one variable: itself, texts, or (low, high) followed by "int", "log" or both."""
    if not isinstance(name, str) or not name:
        raise InputError(f"A variable's name must be text, not {name!r}.")
    if isinstance(given, TunedVariable) and given.choices:
        return _choice(name, given.choices)
    if not isinstance(given, TunedVariable):
        parts = list(given) if is_list(given) else []
        if parts and all(isinstance(part, str) for part in parts):
            return _choice(name, parts)
        if len(parts) < 2 or any(str(kind) not in ("int", "log") for kind in parts[2:]):
            raise InputError(
                f"The bounds of {name!r} must be (low, high), with 'int' or 'log' after them "
                f"if need be, or a list of texts to choose from; not {given!r:.60}."
            )
        given = TunedVariable(parts[0], parts[1], "int" in parts[2:], "log" in parts[2:])
    low, high = (number(end, f"A bound of {name!r}") for end in (given.low, given.high))
    if not math.isfinite(high - low):
        raise InputError(f"The bounds of {name!r} must be finite, not {low:g} and {high:g}.")
    if low > high:
        raise InputError(f"The lower bound of {name!r}, {low:g}, is above its upper, {high:g}.")
    if given.log and low <= 0:
        raise InputError(f"{name!r} is on a log scale, so its bounds must be above 0.")
    if given.integer and not (low.is_integer() and high.is_integer()):
        raise InputError(f"{name!r} is an integer, so its bounds must be whole numbers.")
    return TunedVariable(low, high, bool(given.integer), bool(given.log))


def _choice(name: str, texts: Sequence[str]) -> TunedVariable:
    if len(texts) > MAX_CHOICES:
        raise InputError(f"Give {name!r} at most {MAX_CHOICES} choices, not {len(texts)}.")
    if twice := [text for text in texts if texts.count(text) > 1]:
        raise InputError(f"{name!r} has the choice {twice[0]!r:.60} twice.")
    return TunedVariable(0.0, len(texts) - 1.0, integer=True, choices=tuple(map(str, texts)))


@kernel
def _realise(table: np.ndarray, point: np.ndarray, x: np.ndarray) -> None:
    free = 0
    for index in range(x.size):
        low, high, integer, log = table[index, 0], table[index, 1], table[index, 2], table[index, 3]
        x[index] = low
        if low < high:
            value = math.exp(point[free]) if log else point[free]
            x[index] = min(high, max(low, np.rint(value) if integer else value))
            point[free] = math.log(x[index]) if log else x[index]
            free += 1
