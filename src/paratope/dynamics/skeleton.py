"""A system with holes for the search to fill. A state that has no typed equation is one hole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.terms import Filling
from paratope.formula.expression import (
    Expression,
    Hole,
    Parameter,
    Variable,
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

    @cached_property
    def sites(self) -> list[Hole]:
        """Each hole, once for each set of arguments with which it stands."""
        found = nodes(self.typed.formulas)
        return [*dict.fromkeys(node for node in found if isinstance(node, Hole))]

    @cached_property
    def holes(self) -> list[list[int]]:
        """The sites of each."""
        return [[at for at, s in enumerate(self.sites) if s.name == name] for name in self.names]

    def arguments(self, hole: int) -> tuple[Expression, ...]:
        return self.sites[self.holes[hole][0]].operands

    def labels(self, hole: int, filling: Filling) -> list[str]:
        """Those that a filling's constants have in this hole."""
        return [f"{self.names[hole]}.{at}" for at in range(filling.values.shape[1])]

    def found(self, equations: Equations) -> list[str]:
        """The constants of the fillings, which the user did not type."""
        return [label for label in equations.labels if label not in self.typed.parameters]

    def with_values(self, fillings: Sequence[Filling], fitted: Equations) -> tuple[Filling, ...]:
        """With their share of a fit's constants."""
        rows, found = len(fitted.starts[0].values) if self.varies_by_run else 1, []
        for hole, filling in enumerate(fillings):
            values = [fitted.parameters[label].values for label in self.labels(hole, filling)]
            found.append(Filling(filling.terms, np.array(values).reshape(-1, rows).T))
        return tuple(found)

    def filled(
        self, fillings: Sequence[Filling], like: Equations, probed: bool = False
    ) -> Equations:
        """With the typed constants as they are in `like`.

        If `probed`, a constant of 0 is added to each site, and after the rates come each site's
        value and arguments.
        """
        values: dict[Expression, Expression] = {}
        extra: list[Expression] = []
        for at, site in enumerate(self.sites):
            filling = fillings[hole := self.names.index(site.name)]
            pairs = zip(self.labels(hole, filling), filling.values.T.tolist(), strict=True)
            column = self.typed.width if self.varies_by_run else None
            own = (Parameter(n, tuple(each), column=column, may_vary=True) for n, each in pairs)
            body = with_constants(filling.form, map(Variable, count(len(site.operands))))
            values[site] = with_inputs(body, [*site.operands, *own])
            if probed:
                extra += [values[site], *site.operands]
                values[site] = call("+", values[site], Parameter(probe_label(at), (0.0,)))

        def fill(node: Expression) -> Expression | None:
            return values[node] if isinstance(node, Hole) else None

        rates = (*(rewritten(each, fill) for each in self.typed.rates), *extra)
        typed = {n: each for n, each in like.parameters.items() if n in self.typed.parameters}
        filled = replace(self.typed, rates=rates)
        return filled.replaced(typed) if typed else filled


def probe_label(site: int) -> str:
    return f"probe {site}"
