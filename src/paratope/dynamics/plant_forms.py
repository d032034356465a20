"""The equations of a plant with one output: a cascade of lags, and static curves around it.

Each lag or oscillation passes on what it gets, so that every state is in the output's unit. A
signal enters each equation with a *weight*. Those of the inputs make the zeros and direct action.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from paratope.dynamics.delays import DELAYED, DelayedInput
from paratope.dynamics.equations import Equations
from paratope.dynamics.series import Series
from paratope.dynamics.transfer import TransferGuess
from paratope.formula.expression import (
    UNBOUNDED,
    Call,
    Constant,
    Expression,
    Parameter,
    Variable,
    call,
    columns,
    constants,
    evaluate,
    nodes,
    with_constants,
    with_inputs,
)
from paratope.formula.numbers import ONE, ZERO
from paratope.formula.parameters import parameters_in, with_named

_FASTEST = 4.0  # a rate, times the step of the rows, which cannot show any faster one
# One lag may be as slow as it likes. Any other mode must decay, or turn, so far within a run: a
# slower one would, with its free start, trace the disturbances.
_LEAST_DECAYS, _LEAST_ANGLE = 5.0, 10.0
_WIDTHS = 1 / 30, 5.0  # the least and the greatest width of a curve's, over its argument's spread
_SMALL = 1e-2  # of a weight's natural size: where it begins, as its derivative needs a scale
_LEAST_LEVELS = 8  # of an input, from which a curve through them is more than a guess


def is_optional(label: str) -> bool:
    """Whether a constant may be 0, which leaves the equations shorter."""
    return label.startswith(("weight", "delay"))


def is_linear(label: str) -> bool:
    """Whether a linear plant's output is linear in a constant."""
    return label.startswith(("weight", "offset"))


class Signal(NamedTuple):
    formula: Expression
    spread: float  # the standard deviation of its values
    column: int | None = None  # the one that it is a curve of, if it is
    centre: str = ""  # the constant that is subtracted from that column


class PlantForms:
    """For a series whose states are all hidden, and which has one output."""

    def __init__(self, series: Series) -> None:
        self._series, self._states, self._numbers = series, len(series.names.states), count()
        self._duration = max(np.ptp(series.times[run]) for run in series.runs)
        self._spread = float(np.nanstd(series.values[:, -1]))
        self.level = float(np.nanmean(series.values[:, -1])) or self._spread

    def _constant(
        self, kind: str, value: float, bounds: tuple[float, float] = UNBOUNDED
    ) -> Parameter:
        return Parameter(f"{kind} {next(self._numbers)}", (float(np.clip(value, *bounds)),), bounds)

    def linear(self, guess: TransferGuess) -> Equations:
        """With those poles and dead times, and with every zero that they allow."""
        output = Variable(self._states - 1)
        equations = Equations.over(self._series.names, self._cascade(guess), [output])
        for column, (lag, values) in enumerate(
            zip(guess.lags, self._series.inputs.T, strict=True), self._states
        ):
            signal: Expression = Variable(column)
            if lag:
                delay = self._constant("delay", (lag - 0.5) * guess.step, (0.0, math.inf))
                signal = DelayedInput(column, delay).node
            if np.ptp(values):
                equations = self.with_signal(equations, Signal(signal, values.std()), not lag)
        return equations

    def _cascade(self, guess: TransferGuess) -> list[Expression]:
        """The rates, with the slowest mode first."""
        fastest, rates = _FASTEST / guess.step, list[Expression]()
        slowest, least_angle = (each / self._duration for each in (_LEAST_DECAYS, _LEAST_ANGLE))
        poles = [pole for pole in guess.poles if pole.imag > least_angle]
        poles += [-abs(pole) for pole in guess.poles if abs(pole.imag) <= least_angle]
        for pole in sorted(poles, key=abs):
            state, is_pair = len(rates), pole.imag > 0
            least = least_angle if is_pair else slowest if state else 0.0
            rate = self._constant("rate", max(abs(pole), _SMALL * slowest), (least, fastest))
            last = Variable(state + 1 if is_pair else state)
            if state:
                rates.append(call("*", rate, call("-", Variable(state - 1), last)))
            else:
                offset = self._constant("offset", rate.value * self.level)
                rates.append(call("-", offset, call("*", rate, last)))
            if is_pair:
                damping = self._constant("rate", -2 * pole.real, (slowest / 2, 2 * fastest))
                rates.append(call("-", call("*", rate, Variable(state)), call("*", damping, last)))
        return rates

    def _weight_sizes(self, equations: Equations, signal: Signal) -> np.ndarray:
        """For each right side, the weight with which a signal would move it by its own spread."""
        rates = [each.value for n, each in equations.parameters.items() if n.startswith("rate")]
        return np.r_[np.maximum(rates, 1 / self._duration), 1.0] * self._spread / signal.spread

    def with_signal(
        self, equations: Equations, signal: Signal, is_direct: bool = True
    ) -> Equations:
        """With a small weight in each rate, and if it `is_direct` in the output too."""
        sizes = self._weight_sizes(equations, signal)[: None if is_direct else -1]
        weights = [self._constant("weight", _SMALL * size) for size in sizes]
        return _with_terms(equations, signal.formula, weights)

    def probed(
        self, equations: Equations, signals: Sequence[Signal]
    ) -> tuple[Equations, list[list[str]]]:
        """With each signal as it stands, and with weights of 0; and the labels of each one's."""
        probed, labels = equations, []
        for signal in signals:
            sizes = self._weight_sizes(equations, signal)
            weights = [self._constant("weight", 0.0) for _ in sizes]
            labels.append([each.name for each in weights])
            own = parameters_in(signal.formula).items()
            numbers = {n: Constant(each.value) for n, each in own if n not in equations.parameters}
            scaled = [
                call("*", each, Constant(size)) for each, size in zip(weights, sizes, strict=True)
            ]
            probed = _with_terms(probed, with_named(signal.formula, numbers), scaled)
        return probed, labels

    def curves(
        self, equations: Equations, path: np.ndarray, searched: Collection[str]
    ) -> Iterator[Signal]:
        """A saturation and a bend of each state and input, and each input's square and product with
        any of those. None grows faster than a state does, so that no solution explodes."""
        late = {delay.column: delay.node for delay in equations.delays}
        table = np.column_stack([path[:, : self._states], self._series.inputs])
        means, spreads = table.mean(axis=0), table.std(axis=0)
        varied = np.flatnonzero(np.ptp(table, axis=0)).tolist()

        calls = (node for node in nodes(equations.formulas) if isinstance(node, Call))
        saturations = dict.fromkeys(node for node in calls if node.operator == "tanh")

        def centred(at: int) -> tuple[Expression, str]:
            centre = self._constant("centre", means[at] or _SMALL * spreads[at])
            return call("-", late.get(at, Variable(at)), centre), centre.name

        for at in varied:
            standard, (argument, centre) = (table[:, at] - means[at]) / spreads[at], centred(at)
            is_dense, (narrowest, widest) = (
                len(np.unique(standard)) >= _LEAST_LEVELS,
                np.multiply(_WIDTHS, spreads[at]),
            )
            if is_dense and "tanh" in searched:
                steepness = self._constant("shape", 1 / spreads[at], (1 / widest, 1 / narrowest))
                saturation = call("tanh", call("*", steepness, argument))
                yield Signal(saturation, np.tanh(standard).std(), at, centre)
            if is_dense and "sqrt" in searched:
                width = self._constant("shape", spreads[at] ** 2, (narrowest**2, widest**2))
                bend = call("sqrt", call("+", width, call("**", argument, Constant(2.0, False))))
                yield Signal(bend, spreads[at] * np.hypot(1, standard).std(), at, centre)
            if at >= self._states and len(np.unique(standard)) > 2:  # as power is of a voltage
                square = call("**", late.get(at, Variable(at)), Constant(2.0, False))
                yield Signal(square, np.std(table[:, at] ** 2))
            for curve in saturations:  # a limit that depends on something, as friction's does
                yield Signal(call("*", curve, argument), spreads[at])
            for other in varied:
                if other >= self._states and other > at:
                    product = call("*", argument, centred(other)[0])
                    yield Signal(product, spreads[at] * spreads[other])

    def drift_rate(self, equations: Equations) -> float | None:
        """In decays per run, if no input drives the first state. That state then stands for a
        disturbance that dies away."""
        if self._states == 1 or columns(first := equations.rates[0]) - {0}:
            return None
        rates = (each for name, each in parameters_in(first).items() if name.startswith("rate"))
        return next(rates).value * self._duration

    def arguments(self, equations: Equations, path: np.ndarray) -> dict[Expression, np.ndarray]:
        """The states, and the inputs as they act, with their values in each row."""
        series, found = self._series, dict[Expression, np.ndarray]()
        late = {delay.column: delay for delay in equations.delays}
        for at, values in enumerate([*path[:, : self._states].T, *series.inputs.T]):
            if at in late:
                times, lag = series.times, late[at].time.value
                parts = [
                    np.interp(times[run] - lag, times[run], values[run]) for run in series.runs
                ]
                found[late[at].node] = np.concatenate(parts)
            elif len(np.unique(values)) >= _LEAST_LEVELS:
                found[Variable(at)] = values
        return {node: each for node, each in found.items() if len(np.unique(each)) >= _LEAST_LEVELS}

    def bred_signal(
        self, formula: Expression, arguments: Mapping[Expression, np.ndarray]
    ) -> Signal:
        """From a formula over those arguments, without its coefficient."""
        own: list[Expression] = [
            ONE,
            *(self._constant("shape", each) for each in constants(formula)[1:]),
        ]
        values = evaluate(with_constants(formula, own), np.column_stack([*arguments.values()]))
        return Signal(with_inputs(with_constants(formula, own), [*arguments]), float(values.std()))

    def widened(self, equations: Equations, signal: Signal, path: np.ndarray) -> Equations | None:
        """With the other states in the argument of a curve, each with a small weight. That lets it
        stand between two linear parts, whichever of the poles each has."""
        if signal.column is None or self._states == 1:
            return None
        spreads = np.column_stack([path[:, : self._states], self._series.inputs]).std(axis=0)
        centre: Expression = equations.parameters[signal.centre]
        for state in np.flatnonzero(spreads[: self._states]).tolist():
            if state != signal.column:
                size = _SMALL**1.5 * spreads[signal.column] / spreads[state]
                centre = call(
                    "+", centre, call("*", self._constant("weight", size), Variable(state))
                )
        return equations.replaced({signal.centre: centre})


def _with_terms(
    equations: Equations, signal: Expression, weights: Sequence[Expression]
) -> Equations:
    """With the signal times a weight added to each of the first right sides."""
    sides, states = list(equations.sides), len(equations.rates)
    for at, weight in enumerate(weights):
        sides[at] = call("+", sides[at], call("*", weight, signal))
    return replace(equations, rates=tuple(sides[:states]), outputs=tuple(sides[states:]))


def without(equations: Equations, labels: Collection[str]) -> Equations:
    """With these constants 0, and all that then has no effect gone."""
    return equations.replaced(dict.fromkeys(labels, ZERO)).mapped(_without_zeros)


def _without_zeros(node: Expression) -> Expression:
    if not isinstance(node, Call):
        return node
    operands = tuple(map(_without_zeros, node.operands))
    if node.operator == "*" and ZERO in operands:
        return ZERO
    if node.operator in ("+", DELAYED) and operands[1] == ZERO:
        return operands[0]
    return Call(node.operator, operands)
