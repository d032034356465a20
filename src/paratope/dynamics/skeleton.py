"""A system with holes for the search to fill. A state that has no typed equation is one hole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.terms import Filling
from paratope.formula.expression import (
    Expression,
    Hole,
    Parameter,
    call,
    nodes,
    rewritten,
    with_constants,
    with_inputs,
)


@dataclass(frozen=True)
class Skeleton:
    typed: Equations
    names: tuple[str, ...] = ()  # of the holes, which go by their places here
    # The hole of each state whose whole equation is searched for.
    whole: Mapping[int, int] = field(default_factory=dict)
    positions: Mapping[int, int] = field(default_factory=dict)  # the state of each velocity
    varies_by_run: bool = False  # whether any constant may differ between the runs
    marked: frozenset[str] = frozenset()  # the typed constants that do so in any case

    @cached_property
    def sites(self) -> list[Hole]:
        """Each hole, once for each set of arguments with which it stands."""
        found = (node for each in self.typed.expressions for node in nodes(each))
        return [*dict.fromkeys(node for node in found if isinstance(node, Hole))]

    @cached_property
    def holes(self) -> list[list[int]]:
        """The sites of each."""
        return [[at for at, s in enumerate(self.sites) if s.name == name] for name in self.names]

    def arguments(self, hole: int) -> tuple[Expression, ...]:
        return self.sites[self.holes[hole][0]].operands

    def places(self, fillings: Sequence[Filling]) -> list[slice]:
        """Those of each filling's constants, which follow the typed ones."""
        sizes = [len(self.typed.labels), *(filling.values.shape[1] for filling in fillings)]
        ends = np.cumsum(sizes).tolist()
        return list(map(slice, ends, ends[1:]))

    def with_values(self, fillings: Sequence[Filling], constants: np.ndarray) -> list[Filling]:
        """With their share of a fit's constants."""
        rows = len(constants) if self.varies_by_run else 1
        places = zip(fillings, self.places(fillings), strict=True)
        return [Filling(filling.terms, constants[:rows, at]) for filling, at in places]

    def filled(self, fillings: Sequence[Filling], probed: bool = False) -> Equations:
        """If `probed`, a last parameter is added to each site, and after the states' equations come
        each site's value and arguments."""
        typed, by_name = self.typed, dict(zip(self.names, fillings, strict=True))
        own = {
            name: [Parameter(f"{name}.{at}") for at in range(filling.values.shape[1])]
            for name, filling in by_name.items()
        }
        found = [each.name for parameters in own.values() for each in parameters]
        values: dict[Expression, Expression] = {}
        extra: list[Expression] = []
        for site in self.sites:
            body = with_constants(by_name[site.name].form, own[site.name])
            values[site] = with_inputs(body, site.operands)
            if probed:
                extra += [values[site], *site.operands]
                found.append(f"probe {len(values)}")
                values[site] = call("+", values[site], Parameter(found[-1]))

        def fill(node: Expression) -> Expression | None:
            return values[node] if isinstance(node, Hole) else None

        return replace(
            typed,
            expressions=(*(rewritten(each, fill) for each in typed.expressions), *extra),
            labels=(*typed.labels, *found),
            per_run=typed.per_run.union(found if self.varies_by_run else ()),
            found=frozenset(found),
        )
