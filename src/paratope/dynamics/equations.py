"""First-order equations, as one tree for a `Fit` and as a program for the integrator."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from paratope.dynamics.program import Program, compiled
from paratope.dynamics.series import Names
from paratope.fitting.fit import Covariance, Fit
from paratope.formula.expression import Call, Expression, Parameter, Variable, columns
from paratope.formula.levels import Category
from paratope.formula.parameters import parameters_in, with_named
from paratope.formula.template import Template

NUDGE = 1e-7  # the relative step of a forward difference


@dataclass(frozen=True)
class Equations:
    """The columns are the states, the inputs, the time, and the category of the runs."""

    rates: tuple[Expression, ...]  # each state's derivative
    starts: tuple[Parameter, ...]  # each state's first value, by run

    @classmethod
    def over(cls, rates: Iterable[Expression], names: Names) -> "Equations":
        by_run = len(names.columns), Category(names.runs)
        starts = (Parameter(f"the start of {state}").by_level(*by_run) for state in names.states)
        return cls(tuple(rates), tuple(starts))

    @classmethod
    def of(cls, expression: Expression) -> "Equations":
        """From its `expression`."""
        rates, starts = expression.operands
        return cls(rates.operands, tuple(parameters_in(starts).values()))

    @property
    def expression(self) -> Expression:
        """One tree, whose `Template` has all the constants and starts. It has no value itself."""
        return Call("system", (Call("rates", self.rates), Call("starts", self.starts)))

    @property
    def width(self) -> int:
        """How many columns there are before the runs'."""
        return self.starts[0].category_column

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The constants, without the starts."""
        return parameters_in(self.expression.operands[0])

    @cached_property
    def labels(self) -> list[str]:
        return [*self.parameters]

    @cached_property
    def is_own(self) -> np.ndarray:
        """Whether each constant has a value for each run."""
        return np.array([each.column is not None for each in self.parameters.values()], bool)

    @property
    def per_run(self) -> list[str]:
        return [label for label, is_own in zip(self.labels, self.is_own, strict=True) if is_own]

    @cached_property
    def limits(self) -> np.ndarray:
        """The lower bounds of the constants, and then the upper ones."""
        return np.array([each.bounds for each in self.parameters.values()]).reshape(-1, 2).T

    @property
    def columns(self) -> set[int]:
        """Those that the equations read."""
        return columns(self.expression) - {self.width}

    @cached_property
    def places(self) -> np.ndarray:
        """Runs × (starts, then constants): the place of each in the template's vector."""
        runs, states, shared = len(self.starts[0].values), len(self.starts), (~self.is_own).sum()
        count = states + len(self.labels)
        own = np.r_[states + np.flatnonzero(self.is_own), :states]
        places = np.empty((runs, count), int)
        places[:, states + np.flatnonzero(~self.is_own)] = np.arange(shared)
        places[:, own] = shared + np.arange(len(own) * runs).reshape(-1, runs).T
        return places

    def covariance(self, root: np.ndarray, is_open: np.ndarray) -> Covariance:
        """That of the template's vector, from arrays that are laid out like `places`."""
        count = self.places.max() + 1
        whole, null = np.empty((count, root.shape[2])), np.empty((count, 1))
        whole[self.places], null[self.places, 0] = root, is_open
        return Covariance(whole, null)

    def constants(self, runs: int) -> np.ndarray:
        """Runs × constants. Other runs than its own get a typical one's values."""
        table = np.empty((runs, len(self.labels)))
        for at, each in enumerate(self.parameters.values()):
            table[:, at] = each.values if len(each.values) == runs else each.value
        return table

    def with_values(self, runs: tuple[str, ...], table: np.ndarray) -> "Equations":
        """From runs × (starts, then constants)."""
        category, found = Category(runs), []
        every = (*self.starts, *self.parameters.values())
        for each, values in zip(every, table.T.tolist(), strict=True):
            if each.column is None:
                found.append(replace(each, values=(values[0],)))
            else:
                found.append(replace(each, values=tuple(values), category=category))
        states = len(self.starts)
        return replace(self.with_leaves(found[states:]), starts=tuple(found[:states]))

    def with_leaves(self, leaves: Iterable[Expression]) -> "Equations":
        """With one of these in place of each constant."""
        return self.replaced(dict(zip(self.labels, leaves, strict=True)))

    def replaced(self, replacements: Mapping[str, Expression]) -> "Equations":
        return replace(self, rates=tuple(with_named(each, replacements) for each in self.rates))

    @cached_property
    def symbolic(self) -> "Equations":
        """With the constants as further columns, in place of the runs'."""
        return self.with_leaves(map(Variable, range(self.width, self.width + len(self.labels))))

    @cached_property
    def program(self) -> Program:
        return compiled(self.symbolic.rates, self.width + len(self.labels))


def of_runs(fit: Fit, places: list[int], runs: tuple[str, ...], shares: bool = False) -> Fit:
    """A system's fit with only the runs at these places. If it `shares`, there is one, and its own
    constants become plain ones."""
    old = Equations.of(fit.expression)
    new = old.with_leaves(each.shared() for each in old.parameters.values()) if shares else old
    new = new.with_values(runs, fit.template.values[old.places[places]])
    rows = np.empty(new.places.max() + 1, int)
    rows[new.places] = old.places[places]
    return replace(fit, template=Template(new.expression), covariance=fit.covariance.take(rows))
