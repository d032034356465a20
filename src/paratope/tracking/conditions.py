"""The user's constraints and context: what was declared, and the values that come with a trial."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from paratope.errors import InputError
from paratope.tracking.polytope import ROUNDING, LinearLimits
from paratope.tracking.space import Space, is_list, number

MAX_CONSTRAINTS, MAX_MEASURED, MAX_CONTEXT = 400, 20, 20
Range = tuple[float, float]
_NONE = np.zeros(0)


class Conditions:
    """A constraint whose name is a formula in the variables is linear; any other is measured."""

    def __init__(self, space: Space, constraints: Any, context: Any) -> None:
        self.constraints = _ranges(constraints, "constraints", '{"G": (None, 0.08)}')
        self.context = _ranges(context, "context", '{"load": (1.4, 2.0)}')
        _check_count(self.constraints, MAX_CONSTRAINTS, "constraints")
        _check_count(self.context, MAX_CONTEXT, "context variables")
        for name, (low, high) in self.constraints.items():
            if (low, high) == (-math.inf, math.inf):
                raise InputError(f"The constraint {name!r} needs a lower or an upper limit.")
        for name, (low, high) in self.context.items():
            if name in space.variables or name in self.constraints:
                raise InputError(f"{name!r} cannot be context, and a variable or constraint too.")
            if low == high:
                raise InputError(f"The range of the context {name!r} is empty.")
        self._forms = {
            text: form for text in self.constraints if (form := _linear(text, space)) is not None
        }
        self.measured = {k: ends for k, ends in self.constraints.items() if k not in self._forms}
        _check_count(self.measured, MAX_MEASURED, "measured constraints")
        if equal := [name for name, (low, high) in self.measured.items() if low == high]:
            raise InputError(f"No reading of {equal[0]!r} keeps to one value: give it a range.")
        self.limits = self._limits(space) if self._forms else None

    @property
    def ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """A row of (low, high) for each measured constraint, and for each part of the context."""
        measured, context = ([*each.values()] for each in (self.measured, self.context))
        return np.reshape(measured, (-1, 2)), np.reshape(context, (-1, 2))

    def check_setting(self, x: np.ndarray, where: str) -> None:
        for text, (weights, offset) in self._forms.items():
            (low, high), value = self.constraints[text], float(weights @ x + offset)
            slack = ROUNDING * float(np.abs(weights) @ np.abs(x))
            if not low - slack <= value <= high + slack:
                raise InputError(f"{where}, {text} is {value:g}, which is beyond its limit.")

    def read_measured(self, given: Any, has_failed: bool) -> np.ndarray:
        """The measured constraints' values. A trial that failed need not have any."""
        if given is None and not self.measured:
            return _NONE
        values = _by_name(given, self.measured, "constraints", also=self._forms)
        if not has_failed and (missing := [name for name in self.measured if name not in values]):
            raise InputError(
                f"Give the reading of {missing[0]!r} too, or NaN if there is none, as in "
                f"constraints={{{missing[0]!r}: 0.5}}."
            )
        read = [number(values.get(name, math.nan), f"{name!r}") for name in self.measured]
        return np.where(np.isfinite(read), read, math.nan)

    def read_context(self, given: Any, last: np.ndarray | None) -> np.ndarray:
        """The context's values. One that is not given, or is NaN, stays as it `last` was."""
        if given is None and not self.context:
            return _NONE
        values = _by_name(given, self.context, "context", also={})
        read = np.array([number(values.get(name, math.nan), f"{name!r}") for name in self.context])
        unknown = ~np.isfinite(read)
        if last is None and unknown.any():
            name = list(self.context)[unknown.argmax()]
            raise InputError(f"Give the present {name!r}, as in context={{{name!r}: 1.5}}.")
        return read if last is None else np.where(unknown, last, read)

    def _limits(self, space: Space) -> LinearLimits:
        free, rows = space.free, []
        low, high = space.low[free], space.high[free]
        for text, (weights, offset) in self._forms.items():
            floor, ceiling = self.constraints[text]
            span = np.abs(weights[free]) @ (high - low)
            tolerance = ROUNDING * span if floor == ceiling else 0.0
            sides = (weights[free], ceiling - offset), (-weights[free], offset - floor)
            rows += [(side, level, tolerance) for side, level in sides if level < math.inf]
        weights, levels, tolerances = map(np.array, zip(*rows, strict=True))
        limits = LinearLimits(weights, levels, tolerances, low, high, space.integer[free], low)
        if (refuge := limits.nearest(low)) is None:
            raise InputError(f"No setting within the bounds keeps to {', '.join(self._forms)}.")
        limits.refuge = refuge
        return limits


def _ranges(given: Any, what: str, example: str) -> dict[str, Range]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) and key for key in given):
        raise InputError(f"Give {what} by name, as in {example}, not {given!r:.60}.")
    ranges = {}
    for name, ends in given.items():
        if not is_list(ends) or len(pair := list(ends)) != 2:
            raise InputError(f"{name!r} needs (low, high), with None for no limit: {ends!r:.60}.")
        low, high = (
            default if end is None else number(end, f"A limit of {name!r}")
            for end, default in zip(pair, (-math.inf, math.inf), strict=True)
        )
        if not low <= high or low == math.inf or high == -math.inf:
            raise InputError(f"No value of {name!r} lies between {low:g} and {high:g}.")
        ranges[name] = low, high
    return ranges


def _check_count(items: Mapping[str, Range], limit: int, what: str) -> None:
    if len(items) > limit:
        raise InputError(f"Give at most {limit} {what}, not {len(items)}.")


def _by_name(
    given: Any, declared: Mapping[str, Range], what: str, also: Mapping[str, Any]
) -> dict[str, Any]:
    if given is not None and not hasattr(given, "keys"):
        raise InputError(f"Give the {what} by name, not as {given!r:.60}.")
    values = {} if given is None else dict(given)
    if unknown := [name for name in values if name not in declared and name not in also]:
        raise InputError(f"{what} names {unknown[0]!r}, but the tracker has {list(declared)}.")
    return values


def _linear(text: str, space: Space) -> tuple[np.ndarray, float] | None:
    """The weight of each variable and the offset, or None if `text` names a measured quantity."""
    from paratope.formula.expression import Variable, columns, evaluate
    from paratope.formula.parameters import parameters_in
    from paratope.formula.parse import parse_guess

    try:
        formula = parse_guess(text, space.names)
    except InputError:
        return None
    size = len(space.names)
    # The parser forgives a name's letter case, but `t` may well be measured beside a variable `T`.
    is_another_name = isinstance(formula, Variable) and text.strip("` ") not in space.names
    if is_another_name or not columns(formula):
        return None
    if unknown := [*parameters_in(formula)]:
        raise InputError(
            f"The constraint {text!r} holds {unknown[0]!r}, which is no variable. Mend it or, if "
            "it is a measured quantity, give it a name that is no formula."
        )
    if texts := [space.names[column] for column in columns(formula) if space.choice[column]]:
        raise InputError(f"The constraint {text!r} holds {texts[0]!r}, which is a choice of texts.")
    inside = np.random.default_rng(0).uniform(space.low, space.high, (3, size))
    rows = np.vstack([np.zeros(size), np.eye(size), inside])
    values = evaluate(formula, np.where(space.free, rows, space.low))
    offset, weights = float(values[0]), values[1 : 1 + size] - values[0]
    terms = np.abs(inside) @ np.abs(weights) + abs(offset)
    if not (np.abs(inside @ weights + offset - values[1 + size :]) <= 1e-6 * terms).all():
        raise InputError(
            f"The constraint {text!r} is not linear. Give it a plain name, and tell its value as a "
            "measured constraint."
        )
    return weights, offset
