"""What the rows suggest for each kind of constant. That prior gives a fit its starting values, and
the score the price of the constant's digits."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.components import Component, Components
from paratope.formula.constant_prior import ConstantPrior
from paratope.formula.expression import UNBOUNDED, Constant, Expression, Parameter, call, evaluate
from paratope.formula.named_law import LawConstant, NamedLaw
from paratope.laws.periodogram import shortest_period, strongest_periods

POSITIVE = (0.0, math.inf)
_LEVELS = ("level", "least", "most")
FREE = "free"  # of which nothing is known
_FAR = 5.0  # spans between 0 and the rows, from which on 0 is no origin for them
_PERIODS = 4
_RANGE = re.compile(r"(within )?(\S+?)\.\.(\S+)")


@dataclass(frozen=True)
class Extent:
    """Of one input or of the target, on a table's rows."""

    values: np.ndarray
    table: Observations

    @cached_property
    def _distinct(self) -> np.ndarray:
        return np.unique(self.values)

    @property
    def low(self) -> float:
        return float(self._distinct[0])

    @property
    def high(self) -> float:
        return float(self._distinct[-1])

    @property
    def span(self) -> float:
        return (self.high - self.low) or abs(self.high) or 1.0

    @property
    def points(self) -> int:
        return len(self._distinct)

    @property
    def is_far(self) -> bool:
        return max(self.low, -self.high) > _FAR * self.span

    @cached_property
    def spacing(self) -> float:
        """That of the closer rows."""
        spacings = np.diff(self._distinct)
        return float(np.quantile(spacings, 0.25)) if len(spacings) else self.span

    @cached_property
    def sizes(self) -> tuple[float, float]:
        """The least above 0, and the greatest."""
        sizes = np.abs(self._distinct[self._distinct != 0])
        return (float(sizes.min()), float(sizes.max())) if len(sizes) else (1.0, 1.0)

    @cached_property
    def times(self) -> tuple[float, float]:
        """The shortest and the longest that have passed since the start: 0, or the first row."""
        if self.is_far or self.low < 0:
            return self.spacing, self.span
        return self.sizes

    @cached_property
    def periods(self) -> ConstantPrior:
        if len(self._distinct) < 3:
            return _log(self.span / 2, self.span)
        likely = strongest_periods(self.values, self.table.target, self.table.scales, _PERIODS)
        return _log(shortest_period(self.values), self.span / 1.25)._replace(likely=likely)

    def within(self, first: float, last: float) -> ConstantPrior:
        """Between these shares of the span."""
        return ConstantPrior(self.low + first * self.span, self.low + last * self.span)

    def origin(self, share: float) -> float:
        """A round number near this share of the span, and not past it."""
        power = math.floor(math.log10(self.span / 2))
        return round(math.floor((self.low + share * self.span) / 10**power) * 10.0**power, -power)


def _log(low: float, high: float) -> ConstantPrior:
    return ConstantPrior(min(low, high / 2), high, is_log=True)


def _inverse(low: float, high: float) -> ConstantPrior:
    return _log(1 / high, 1 / low)


def _activation(x: Extent) -> ConstantPrior:
    """Over the rows, exp(-value/x) changes by a factor between 1.5 and a few million."""
    least, most = x.sizes
    reach = (1 / least - 1 / most) or 1 / most
    return _log(0.4 / reach, max(15 / reach, most))


class ConstantKind(NamedTuple):
    meaning: str
    prior: Callable[[Extent, Extent], ConstantPrior]  # from an input's extent and the target's
    bounds: Callable[[Extent], tuple[float, float]] = lambda x: UNBOUNDED


def _positive(meaning: str, prior: Callable[[Extent, Extent], ConstantPrior]) -> ConstantKind:
    return ConstantKind(meaning, prior, lambda x: POSITIVE)


def _size(x: Extent, y: Extent) -> ConstantPrior:
    return _log(y.span / 10, 2 * y.sizes[1])._replace(is_size=True)


KINDS = {
    # Measured in the target
    "level": ConstantKind("a value of the target", lambda x, y: y.within(-0.1, 1.1)),
    "least": ConstantKind("one of its lower values", lambda x, y: y.within(-0.3, 0.4)),
    "most": ConstantKind("one of its higher values", lambda x, y: y.within(0.6, 1.4)),
    "range": _positive("about its whole span", lambda x, y: _log(y.span / 3, 1.5 * y.span)),
    "height": ConstantKind("a size, usually positive", _size),
    "amount": _positive("a positive size", _size),
    "coefficient": ConstantKind(
        "a size of either sign", lambda x, y: ConstantPrior(-y.span, y.span, is_size=True)
    ),
    "slope": _positive("a slope", lambda x, y: _log(y.span / x.span, 20 * y.span / x.span)),
    # Places along an input
    "place": ConstantKind("a place among the rows", lambda x, y: x.within(0, 1)),
    "lag": _positive("an early place", lambda x, y: ConstantPrior(0, abs(x.high) / 2 or 1.0)),
    "onset": ConstantKind("a place near the first row", lambda x, y: x.within(-0.3, 0.4)),
    "end": ConstantKind("a place near the last row", lambda x, y: x.within(0.6, 1.3)),
    "origin": ConstantKind(
        "a place close to 0", lambda x, y: ConstantPrior(-x.span / 50, x.span / 50)
    ),
    "below": ConstantKind(
        "a place before the rows", lambda x, y: x.within(-3, 0), lambda x: (-math.inf, x.low)
    ),
    "above": ConstantKind(
        "a place past them", lambda x, y: x.within(1, 3), lambda x: (x.high, math.inf)
    ),
    # Distances along an input
    "scale": _positive("a size of the input", lambda x, y: _log(*x.sizes)),
    "smaller": _positive("one below them all", lambda x, y: _log(x.sizes[0] / 10, x.sizes[0])),
    "affinity": _positive("the reciprocal of one", lambda x, y: _inverse(*x.sizes)),
    "width": _positive("a distance", lambda x, y: _log(x.spacing / 2, x.span / 2)),
    "steepness": _positive("its reciprocal", lambda x, y: _inverse(x.spacing / 2, x.span / 2)),
    "lifetime": _positive("a time since the start", lambda x, y: _log(x.times[0], 2 * x.times[1])),
    "rate": _positive("its reciprocal", lambda x, y: _inverse(x.times[0], 2 * x.times[1])),
    "activation": _positive("the b of exp(-b/x)", lambda x, y: _activation(x)),
    "barrier": _positive("the b of exp(b/(x - t0))", lambda x, y: _log(x.span, 100 * x.span)),
    "period": ConstantKind("that of a wave", lambda x, y: x.periods, lambda x: (0, 2 * x.span)),
    "exponent": ConstantKind(
        "a power, which may be exact", lambda x, y: ConstantPrior(-2, 3, near=1.0)
    ),
    "phase": ConstantKind("an angle", lambda x, y: ConstantPrior(-math.pi, math.pi)),
}


def is_pure_number(kind: str) -> bool:
    """An exponent, or a kind such as "0.5..4". With "within" before it, the ends are bounds too."""
    return kind == "exponent" or bool(_RANGE.fullmatch(kind))


class Extents:
    """A table, for laws of some formulas of its columns."""

    def __init__(self, table: Observations) -> None:
        self.table, self._target = table, Extent(table.target, table)
        self._known: dict[Expression, Extent] = {}

    def of(self, argument: Expression) -> Extent:
        if argument not in self._known:
            values = np.nan_to_num(evaluate(argument, self.table.inputs), posinf=0, neginf=0)
            self._known[argument] = Extent(values, self.table)
        return self._known[argument]

    def suits(self, law: NamedLaw, arguments: Iterable[Expression]) -> bool:
        return law.coordinate or all(self.of(each).low >= 0 for each in arguments)

    def component(self, law: NamedLaw, arguments: tuple[Expression, ...], tag: object) -> Component:
        """With a new parameter for each constant, whose name holds the `tag`. A law that has no
        place of its own is written about an origin near the rows, if 0 is far from them."""
        kinds, x = {role.kind for role in law.roles}, self.of(arguments[0])
        if law.coordinate and x.is_far and kinds.isdisjoint(("place", "below", FREE)):
            origin = x.origin(0.0 if kinds & {"rate", "lifetime"} else 0.5)
            arguments = (call("-", arguments[0], Constant(origin, fitted=False)),)
        constants = tuple(Parameter(f"{name} {tag}") for name in law.constants)
        return self.informed(Component(law, arguments, constants))

    def sum_of(
        self, laws: Iterable[NamedLaw], arguments: tuple[Expression, ...], tag: str = ""
    ) -> Components:
        return tuple(self.component(law, arguments, f"{tag}{at}") for at, law in enumerate(laws))

    def informed(self, component: Component) -> Component:
        """With the prior and the bounds of its kind on each parameter, and a value within them."""
        found = {
            each.name: self._informed(each, role, component.arguments)
            for role, each in component.parameters
        }
        # The first level says how far the target is from 0. Any other lies near that one.
        for name in [each.name for role, each in component.parameters if role.kind in _LEVELS][:1]:
            prior = found[name].prior
            found[name] = replace(found[name], prior=prior and prior._replace(is_size=True))
        return component.with_named(found)

    def _informed(
        self, parameter: Parameter, role: LawConstant, arguments: tuple[Expression, ...]
    ) -> Parameter:
        if role.kind == FREE:
            return parameter
        if match := _RANGE.fullmatch(role.kind):
            low, high = float(match[2]), float(match[3])
            prior = ConstantPrior(low, high, is_log=low > 0)
            bounds = (low, high) if match[1] else POSITIVE if low > 0 else UNBOUNDED
        else:
            kind, x = KINDS[role.kind], self.of(arguments[role.along])
            prior, bounds = kind.prior(x, self._target), kind.bounds(x)
        values = (prior.middle,) * len(parameter.values)
        return replace(parameter, values=values, bounds=bounds, prior=prior)
