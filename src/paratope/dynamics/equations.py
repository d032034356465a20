"""A system of first-order equations with named constants, apart from their values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from paratope.dynamics.program import Program, compiled
from paratope.formula.expression import UNBOUNDED, Expression, Variable
from paratope.formula.parameters import with_named

NUDGE = 1e-7  # the relative step of a forward difference


@dataclass(frozen=True)
class Equations:
    # Each state's derivative. The columns are the states, the inputs and the time.
    expressions: tuple[Expression, ...]
    width: int  # how many columns there are
    labels: tuple[str, ...] = ()  # of the parameters, in the order of their values
    per_run: frozenset[str] = frozenset()  # those with a value for each run
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    found: frozenset[str] = frozenset()  # those of a hole's filling, which the user did not type

    @cached_property
    def symbolic(self) -> tuple[Expression, ...]:
        """With the parameters as further columns."""
        return self.with_leaves(map(Variable, range(self.width, self.width + len(self.labels))))

    @cached_property
    def program(self) -> Program:
        return compiled(self.symbolic, self.width + len(self.labels))

    @cached_property
    def is_own(self) -> np.ndarray:
        return np.array([label in self.per_run for label in self.labels], bool)

    @cached_property
    def limits(self) -> np.ndarray:
        """The lower bounds of the constants, and then the upper ones."""
        return np.array([self.bounds.get(n, UNBOUNDED) for n in self.labels]).reshape(-1, 2).T

    def with_leaves(self, leaves: Iterable[Expression]) -> tuple[Expression, ...]:
        """The expressions, with one of these in place of each parameter."""
        named = dict(zip(self.labels, leaves, strict=True))
        return tuple(with_named(expression, named) for expression in self.expressions)

    def without(self, replacements: Mapping[str, Expression]) -> "Equations":
        """With these in place of some parameters."""
        expressions = tuple(with_named(each, replacements) for each in self.expressions)
        labels = tuple(label for label in self.labels if label not in replacements)
        return replace(self, expressions=expressions, labels=labels)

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
