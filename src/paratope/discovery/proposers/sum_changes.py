"""The sums that are one step from a given one: by a component, its shape, or the baseline."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.law_starts import LawScan, joined
from paratope.formula.components import Component, Components, label_of, summed, with_replaced
from paratope.formula.expression import Constant, Expression, Parameter, call, evaluate, value_at
from paratope.formula.named_law import NamedLaw
from paratope.formula.parameters import as_numbers
from paratope.laws.catalogue import catalogue, laws_in
from paratope.laws.kinds import Extents, is_pure_number
from paratope.laws.prominence import PlainPeak
from paratope.laws.sums import PEAKS, WAVES, SumFamily, split

_HIGHEST_HARMONIC = 12
_OFFERS = 3
_ORDERS = {"place": 1, "rate": -1, "period": -1}


class SumChanges:
    """Of the sums of one family, along one argument of a least-squares table."""

    def __init__(self, family: SumFamily, argument: Expression, extents: Extents) -> None:
        self._family, self._arguments, self._extents = family, (argument,), extents

    def of_peaks(self, name: str, peaks: list[PlainPeak]) -> Components:
        """Of that shape, on a line."""
        run = (self._new(catalogue()[name], at, peak.height) for at, peak in enumerate(peaks))
        return self._on("line", tuple(map(placed, run, peaks)))

    def longer(self, components: Components, least: float) -> Iterator[Components]:
        """With one more that should remove at `least` that share of the squares; the best first."""
        (baseline, run), table = split(components), self._extents.table
        if len(run) == self._family.most:
            return
        new = self._new(run[0].law, "new", _value(run[0], 0), Extents(self._less(components)))
        tied = _shared(run) if len(run) > 1 else _shape_constants(new.law)
        options = [(components, _tied(new, run[0], tied))]
        if self._family is WAVES and (periods := [p for c in run for p in c.of_kind("period")]):
            options += ((components, each) for each in _harmonics(new, run, periods[0]))
            # Where odd and even cycles differ, the strongest wave is the second harmonic.
            double = periods[0].with_values(2 * np.array(periods[0].values))
            halved = with_replaced(run, {double.name: _over(double, 2)})
            if len(run) == 1:
                options.append(((*baseline, *halved), _with(new, "period", double)))
        offers = [(*o, old) for old, each in options for o in joined(old, each, table, {})]
        for share, found, old in sorted(offers, key=lambda offer: -offer[0])[:_OFFERS]:
            if share > least:
                yield *old, found

    def _less(self, components: Components) -> Observations:
        """The table, with what they leave of its target."""
        table = self._extents.table
        return replace(table, target=table.target - evaluate(summed(components), table.inputs))

    def reshaped(self, components: Components, names: Collection[str]) -> Iterator[Components]:
        """With another of the family's shapes, or with the widths shared, or no longer so."""
        baseline, run = split(components)
        law, shared = run[0].law, _shared(run)
        has_one_width = any(role.kind == "width" for role in law.roles if role.name in shared)
        for other in (catalogue()[n] for n in self._family.shapes if n in names and n != law.name):
            tied = _shape_constants(other) | (_widths(other) if has_one_width else set())
            yield *baseline, *self._as(other, run, tied)
        if self._family is PEAKS and len(run) > 1:
            yield *baseline, *self._as(law, run, shared ^ _widths(law))

    def on_other_baselines(self, components: Components) -> Iterator[Components]:
        (baseline, run), labels = split(components), self._family.baselines
        at = labels.index(label_of(baseline))
        for label in labels[max(at - 2, 0) : at + 3]:
            if label != labels[at]:
                yield self._on(label, run)

    def _on(self, label: str, run: Components) -> Components:
        """On that baseline, fitted to what they leave."""
        if not label:
            return run
        baseline = self._extents.sum_of(laws_in(label), self._arguments, "baseline")
        scan = LawScan(baseline, self._less(run))
        return (*scan.descend(4).components, *run) if scan.cost < np.inf else run

    def _new(
        self, law: NamedLaw, tag: object, sign: float, extents: Extents | None = None
    ) -> Component:
        """The peaks of a sum are all peaks or all dips, and its decays all fall or all rise."""
        new = (extents or self._extents).component(law, self._arguments, tag)
        role, size = new.parameters[0]
        if role.kind != "height":
            return new
        return _with(
            new, role.name, replace(size, bounds=(0, np.inf) if sign > 0 else (-np.inf, 0))
        )

    def _as(self, law: NamedLaw, run: Components, tied: Collection[str]) -> Components:
        """Peaks of that law, with the heights, places and widths of these."""
        found = []
        for at, old in enumerate(run):
            height, place = (_value(old, at) for at in (0, 1))
            widths = [each.value for each in old.of_kind("width")] or [_value(old, 2)]
            new = placed(
                self._new(law, at, height), PlainPeak(height, place, float(np.mean(widths)))
            )
            if law is old.law:  # Nothing but the ties is to change.
                for (role, each), (_, before) in zip(new.parameters, old.parameters, strict=False):
                    new = _with(new, role.name, each.with_values([before.value]))
            found.append(new)
        model = max(found, key=lambda each: abs(_value(each, 0)))
        return tuple(_tied(each, model, tied) for each in found)


def placed(component: Component, peak: PlainPeak) -> Component:
    by_kind = {"height": peak.height, "place": peak.place, "width": peak.half_width}
    found = (
        each.with_values([by_kind[r.kind]]) for r, each in component.parameters if r.kind in by_kind
    )
    return component.with_named({each.name: each for each in found})


def in_order(components: Components) -> Components:
    """Peaks and breaks by their places, decays from the fastest, and waves from the slowest."""
    baseline, run = split(components)
    kinds = [role.kind for role in run[0].law.roles]
    at, sign = next((kinds.index(k), sign) for k, sign in _ORDERS.items() if k in kinds)
    return *baseline, *sorted(run, key=lambda each: sign * _value(each, at))


def _value(component: Component, at: int) -> float:
    """Of one of its constants, at a typical level."""
    return float(value_at(as_numbers(component.constants[at]), ()))


def _with(component: Component, name: str, constant: Expression) -> Component:
    pairs = zip(component.law.constants, component.constants, strict=True)
    return replace(component, constants=tuple(constant if n == name else old for n, old in pairs))


def _tied(component: Component, model: Component, names: Collection[str]) -> Component:
    for name, constant in zip(model.law.constants, model.constants, strict=True):
        if name in names:
            component = _with(component, name, constant)
    return component


def _shared(run: Components) -> set[str]:
    """The names of the law's constants that all have in common."""
    if len(run) < 2:
        return set()
    columns = zip(run[0].law.constants, *(each.constants for each in run), strict=True)
    return {name for name, *constants in columns if len({*constants}) == 1}


def _widths(law: NamedLaw) -> set[str]:
    return {role.name for role in law.roles if role.kind == "width"}


def _shape_constants(law: NamedLaw) -> set[str]:
    return {role.name for role in law.roles if is_pure_number(role.kind)}


def _over(period: Expression, multiple: float) -> Expression:
    return call("/", period, Constant(float(multiple), fitted=False))


def _harmonics(new: Component, run: Components, period: Parameter) -> Iterator[Component]:
    """The two lowest that the run lacks of this period."""
    wanted = (_over(period, multiple) for multiple in range(2, _HIGHEST_HARMONIC + 1))
    lacking = [each for each in wanted if all(each not in other.constants for other in run)]
    return (_with(new, "period", each) for each in lacking[:2])
