"""A system with holes for the search to fill. A state that has no typed equation is one hole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.terms import Filling
from paratope.formula.expression import Expression, Variable, call, with_constants, with_inputs


@dataclass(frozen=True)
class Use:
    """One place where a hole stands."""

    hole: int
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Skeleton:
    # Its columns are the states, the inputs, the time, the typed constants, and then the uses.
    typed: Equations
    uses: tuple[Use, ...] = ()
    # The hole of each state whose whole equation is searched for.
    whole: Mapping[int, int] = field(default_factory=dict)
    positions: Mapping[int, int] = field(default_factory=dict)  # the state of each velocity
    varies_by_run: bool = False  # whether any constant may differ between the runs
    marked: frozenset[str] = frozenset()  # the typed constants that do so in any case

    @cached_property
    def holes(self) -> list[list[int]]:
        """The uses of each."""
        places = range(max((use.hole + 1 for use in self.uses), default=0))
        return [[at for at, use in enumerate(self.uses) if use.hole == hole] for hole in places]

    def arguments(self, hole: int) -> tuple[Expression, ...]:
        return self.uses[self.holes[hole][0]].arguments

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
        """If `probed`, a last constant is added to each use, and after the states' equations come
        each use's value and arguments."""
        typed, places = self.typed, self.places(fillings)
        total = places[-1].stop if places else len(typed.labels)
        values: list[Expression] = []
        for use in self.uses:
            own = len(use.arguments)
            form = with_constants(fillings[use.hole].form, map(Variable, count(own)))
            place = places[use.hole]
            numbers = map(Variable, range(typed.width + place.start, typed.width + place.stop))
            values.append(with_inputs(form, [*use.arguments, *numbers]))
        extra: list[Expression] = []
        if probed:
            for value, use in zip(values, self.uses, strict=True):
                extra += [value, *use.arguments]
            values = [call("+", v, Variable(typed.width + total + k)) for k, v in enumerate(values)]
        leaves = [*map(Variable, range(typed.width + len(typed.labels))), *values]
        found = tuple(f"#{at}" for at in range(len(typed.labels), total + probed * len(values)))
        return Equations(
            (*(with_inputs(expression, leaves) for expression in typed.expressions), *extra),
            typed.width,
            typed.labels + found,
            typed.per_run | frozenset(found * self.varies_by_run),
            typed.bounds,
        )
