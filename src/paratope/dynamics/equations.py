"""A system of first-order equations with named constants, apart from their values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from paratope.dynamics.program import Program, compiled
from paratope.formula.expression import UNBOUNDED, Expression, Variable, with_inputs

NUDGE = 1e-7  # the relative step of a forward difference


@dataclass(frozen=True)
class Equations:
    # Each state's derivative. The columns are the states, the inputs, the time, and the constants.
    expressions: tuple[Expression, ...]
    width: int  # the columns before the constants
    labels: tuple[str, ...] = ()
    per_run: frozenset[str] = frozenset()  # the constants with a value for each run
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    @cached_property
    def program(self) -> Program:
        return compiled(self.expressions, self.width + len(self.labels))

    @cached_property
    def is_own(self) -> np.ndarray:
        return np.array([label in self.per_run for label in self.labels], bool)

    @cached_property
    def limits(self) -> np.ndarray:
        """The lower bounds of the constants, and then the upper ones."""
        return np.array([self.bounds.get(n, UNBOUNDED) for n in self.labels]).reshape(-1, 2).T

    def with_replaced(self, replacements: Mapping[int, Expression]) -> "Equations":
        """Without some constants, by their places. What replaces them is over the old columns."""
        kept = [at for at in range(len(self.labels)) if at not in replacements]
        old = [Variable(column) for column in range(self.width + len(self.labels))]
        new: list[Expression] = [*old]
        for place, at in enumerate(kept):
            new[self.width + at] = old[self.width + place]
        for at, expression in replacements.items():
            new[self.width + at] = with_inputs(expression, new)
        expressions = tuple(with_inputs(expression, new) for expression in self.expressions)
        return replace(self, expressions=expressions, labels=tuple(self.labels[at] for at in kept))

    def linearised(self, columns: np.ndarray, nudges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At rows × columns: the values, as rows × equations, and their Jacobian.

        A column whose nudge is 0 has derivatives of 0.
        """
        varied = np.flatnonzero(nudges)
        lanes = np.repeat(columns.T[:, None, :], len(varied) + 1, axis=1)
        lanes[varied, 1 + np.arange(len(varied))] += nudges[varied, None]
        values = self.program.values(lanes.reshape(len(lanes), -1))
        values = values.reshape(len(values), -1, len(columns)).transpose(2, 0, 1)
        derivatives = np.zeros((*values.shape[:2], len(nudges)))
        with np.errstate(all="ignore"):
            derivatives[:, :, varied] = (values[:, :, 1:] - values[:, :, :1]) / nudges[varied]
        return values[:, :, 0], np.nan_to_num(derivatives, nan=0.0, posinf=0.0, neginf=0.0)
