"""First-order equations, as one tree for a `Fit` and as a program for the integrator."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice

import numpy as np

from paratope.dynamics.delays import COLUMNS_PER_DELAY, DelayedInput, lane_of
from paratope.dynamics.integrator import Integrator
from paratope.dynamics.program import Program, compiled
from paratope.dynamics.series import Names
from paratope.fitting.fit import Covariance, Fit
from paratope.formula.expression import (
    Call,
    Expression,
    Parameter,
    Variable,
    call,
    columns,
    nodes,
    rewritten,
    with_inputs,
)
from paratope.formula.levels import Category
from paratope.formula.parameters import parameters_in, with_named
from paratope.formula.template import Template

NUDGE = 1e-7  # the relative step of a forward difference


@dataclass(frozen=True)
class Equations:
    """The columns are the states, the inputs, the time, and the category of the runs."""

    rates: tuple[Expression, ...]  # each state's derivative
    starts: tuple[Parameter, ...]  # each state's first value, by run
    outputs: tuple[Expression, ...] = ()  # the measurement equations
    # If some starts follow from a formula, that of each state. A free one is the state itself.
    initial: tuple[Expression, ...] = ()

    @classmethod
    def over(
        cls,
        names: Names,
        rates: Iterable[Expression],
        outputs: Iterable[Expression] = (),
        initial: Iterable[Expression] = (),
    ) -> "Equations":
        by_run = len(names.columns), Category(names.runs)
        starts = (Parameter(f"the start of {state}").by_level(*by_run) for state in names.states)
        return cls(tuple(rates), tuple(starts), tuple(outputs), tuple(initial))

    @classmethod
    def of(cls, expression: Expression) -> "Equations":
        """From its `expression`."""
        formulas, starts = expression.operands
        rates, outputs, initial = (part.operands for part in formulas.operands)
        return cls(rates, tuple(parameters_in(starts).values()), outputs, initial)

    @property
    def expression(self) -> Expression:
        """One tree, whose `Template` has all the constants and starts. It has no value itself."""
        return call("system", self.formulas, Call("starts", self.starts))

    @property
    def formulas(self) -> Expression:
        """The part of that tree without the starts."""
        parts = {"rates": self.rates, "outputs": self.outputs, "initial": self.initial}
        return Call("formulas", tuple(map(Call, parts, parts.values())))

    @property
    def sides(self) -> tuple[Expression, ...]:
        """The right side of each variable's equation."""
        return *self.rates, *self.outputs

    @property
    def width(self) -> int:
        """How many columns there are before the runs'."""
        return self.starts[0].category_column

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The constants, without the starts."""
        return parameters_in(self.formulas)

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
        return columns(Call("sides", self.sides)) - {self.width}

    @cached_property
    def places(self) -> np.ndarray:
        """Runs × (starts, then constants): the place of each in the template's vector."""
        runs, states, shared = len(self.starts[0].values), len(self.starts), (~self.is_own).sum()
        own = np.r_[states + np.flatnonzero(self.is_own), :states]
        places = np.empty((runs, states + len(self.labels)), int)
        places[:, states + np.flatnonzero(~self.is_own)] = np.arange(shared)
        places[:, own] = shared + np.arange(len(own) * runs).reshape(-1, runs).T
        return places

    def covariance(self, root: np.ndarray, is_open: np.ndarray) -> Covariance:
        """That of the template's vector, from arrays that are laid out like `places`."""
        size = self.places.max() + 1
        whole, null = np.empty((size, root.shape[2])), np.empty((size, 1))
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
        return self.mapped(lambda formula: with_named(formula, replacements))

    def mapped(self, change: Callable[[Expression], Expression]) -> "Equations":
        """With what `change` makes of each formula."""
        rates, outputs, initial = (
            tuple(map(change, part.operands)) for part in self.formulas.operands
        )
        return Equations(rates, self.starts, outputs, initial)

    @cached_property
    def delays(self) -> list[DelayedInput]:
        return [*dict.fromkeys(filter(None, map(DelayedInput.of, nodes(self.formulas))))]

    def delay_times(self, constants: np.ndarray) -> list[tuple[int, float]]:
        """Each delay's input, by its place among those, and its time under one run's constants."""
        named = dict(zip(self.labels, constants.tolist(), strict=True))
        return [
            (
                column - len(self.starts),
                named[time.name] if isinstance(time, Parameter) else time.value,
            )
            for column, time in self.delays
        ]

    @cached_property
    def is_delay(self) -> np.ndarray:
        """By constant."""
        times = [delay.time for delay in self.delays]
        return np.array([each in times for each in self.parameters.values()], bool)

    @property
    def undelayed(self) -> "Equations":
        """As at rest, where a delay makes no difference."""
        return self._with_delayed(Variable(delay.column) for delay in self.delays)

    def _with_delayed(self, leaves: Iterable[Expression]) -> "Equations":
        by_delay = dict(zip(self.delays, leaves, strict=True))

        def rule(node: Expression) -> Expression | None:
            return by_delay[delay] if (delay := DelayedInput.of(node)) else None

        return self.mapped(lambda formula: rewritten(formula, rule)) if by_delay else self

    @cached_property
    def symbolic(self) -> "Equations":
        """With the constants, and then the delayed inputs, as further columns after the time."""
        further = map(Variable, count(self.width))
        constants = dict(zip(self.labels, further, strict=False))
        return self._with_delayed(islice(further, len(self.delays))).replaced(constants)

    @cached_property
    def program(self) -> Program:
        """Of the rates, the outputs and the initial formulas. Its columns are those of the states,
        the inputs, the delays, the time and the constants."""
        time = self.width - 1 + COLUMNS_PER_DELAY * len(self.delays)
        width, symbolic = time + 1 + len(self.labels), self.symbolic
        if self.delays:
            constants = dict(zip(self.labels, map(Variable, range(time + 1, width)), strict=True))
            firsts = range(self.width - 1, time, COLUMNS_PER_DELAY)
            times = (with_named(delay.time, constants) for delay in self.delays)
            leaves: list[Expression] = [
                *map(Variable, range(self.width - 1)),
                Variable(time),
                *constants.values(),
            ]
            leaves += map(lane_of, firsts, times)
            symbolic = symbolic.mapped(lambda formula: with_inputs(formula, leaves))
        return compiled((*symbolic.sides, *symbolic.initial), width)

    def integrator(self, lanes: int, floors: np.ndarray) -> Integrator:
        return Integrator.of(self.program, lanes, floors[: len(self.rates)], len(self.outputs))


def of_runs(fit: Fit, places: list[int], runs: tuple[str, ...], shares: bool = False) -> Fit:
    """A system's fit with only the runs at these places. If it `shares`, there is one, and its own
    constants become plain ones."""
    old = Equations.of(fit.expression)
    new = old.with_leaves(each.shared() for each in old.parameters.values()) if shares else old
    new = new.with_values(runs, fit.template.values[old.places[places]])
    rows = np.empty(new.places.max() + 1, int)
    rows[new.places] = old.places[places]
    return replace(fit, template=Template(new.expression), covariance=fit.covariance.take(rows))
