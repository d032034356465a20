"""What the user asks for, checked against the table, and made into a series and a skeleton."""

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from paratope.data.units import dimensions, factors, read_unit, written
from paratope.dynamics.columns import Columns, finite_numbers
from paratope.dynamics.delays import DELAYED
from paratope.dynamics.equations import Equations
from paratope.dynamics.known_start import split_initial, with_start
from paratope.dynamics.reading import read_series
from paratope.dynamics.series import Names, Series
from paratope.dynamics.skeleton import Skeleton
from paratope.dynamics.typed import (
    Typed,
    no_derivative,
    parsed,
    read_equations,
    skeleton_of,
    velocity_name,
)
from paratope.errors import InputError
from paratope.formula.expression import UNBOUNDED, Parameter, Variable, columns, operators
from paratope.formula.names import find_column, quoted, split_unit
from paratope.formula.origins import unit_of
from paratope.likelihood.base import Likelihood
from paratope.model.given_formula import check_start
from paratope.model.problems import check_constants
from paratope.problem.arguments import as_bounds, as_texts
from paratope.problem.settings import Settings
from paratope.wording import counted, listed

MOST_SEARCHED, MOST_STATES, MOST_INPUTS, MOST_CONSTANTS = 6, 30, 10, 100
LEAST_POINTS = 8  # of each measured state, for a search
_WORD = 3  # letters, from which a name is no mere symbol, like the k beside a column K


@dataclass(frozen=True)
class Request:
    """The arguments of `fit_dynamics` that speak of the table and of the equations."""

    time: str
    states: Any = None
    inputs: Any = None
    runs: str | None = None
    order: int | Mapping[str, int] | None = None
    equations: Any = None
    per_run: bool | None = None
    start: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, Any] = field(default_factory=dict)
    initial: Mapping[str, Any] = field(default_factory=dict)
    units: Mapping[str, str] | str | None = None
    units_from_headers: bool = False  # besides those that `units` gives
    sigma: Any = None
    is_template: bool = False  # whether any unknown function in the equations is searched for

    def with_template(self, template: Any) -> "Request":
        if template is not None and self.equations is not None:
            raise InputError("Give either equations or a template, not both.")
        return self if template is None else replace(self, equations=template, is_template=True)


@dataclass(frozen=True)
class DynamicsProblem:
    """Plain data. One that makes no sense is refused as it is made."""

    series: Series
    skeleton: Skeleton
    settings: Settings
    start: Mapping[str, float]  # guesses at typed constants
    initial: np.ndarray  # each state's given start, or NaN
    rows: int  # that the table gave, without those added for the start's time
    outliers: int = 0  # readings that were taken out of the series

    def __post_init__(self) -> None:
        if any(each.is_log_odds for each in self.likelihoods):
            raise InputError("The logistic loss is for classes, and a state is a quantity.")
        _check_parts(self.skeleton, self.series.names)
        _check_points(self.series, self.skeleton, self.initial)

    @cached_property
    def likelihoods(self) -> tuple[Likelihood, ...]:
        """The one that each state starts with."""
        series, chosen = self.series, self.settings.likelihood
        return tuple(
            chosen.suited_to(series.observations(state)) if count else chosen
            for state, count in enumerate(series.counts)
        )

    @property
    def hole_dimensions(self) -> list[np.ndarray | None]:
        """For each hole that is a whole equation: those of its arguments, and then its own."""
        names, skeleton = self.series.names, self.skeleton
        found: list[np.ndarray | None] = [None] * len(skeleton.holes)
        if names.units:
            known = dimensions([names.units[name] for name in names.columns])
            for state, hole in skeleton.whole.items():
                rows = [
                    each.column for each in skeleton.arguments(hole) if isinstance(each, Variable)
                ]
                found[hole] = np.vstack([known[rows], known[state] - known[-1]])
        return found


class _Roles(NamedTuple):
    """What each column is to the equations."""

    time: str
    runs: str | None
    states: list[str]  # that are measured
    hidden: list[str]
    outputs: list[str]
    inputs: list[str]  # with the time, if the search may use it
    sigma: dict[str, Any]


def problem_of(table: Columns, request: Request, settings: Settings) -> DynamicsProblem:
    roles, typed = _roles(table, request)
    time, runs, states, hidden, outputs, inputs, sigma = roles
    second = _of_second_order(
        request.order, [*states, *hidden], [each for each in typed if each.order != 0]
    )
    velocities = [velocity_name(state) for state in second]
    if clash := {*velocities} & {*states, *hidden, *outputs, *inputs, time}:
        raise InputError(f"{clash.pop()!r} is the name that a velocity needs. Rename that column.")
    unmeasured = [*hidden, *velocities]
    when, given = split_initial(request.initial, Names(time, (*states, *unmeasured), tuple(inputs)))
    texts = {each.state: each.text for each in typed}
    texts |= {f"{name} at first": text for name, text in given.items() if isinstance(text, str)}
    read = partial(
        parsed,
        texts,
        velocities=second,
        time=time,
        runs=runs,
        functions=settings.user_functions,
        is_template=request.is_template,
    )
    # Any other column that the equations name drives them.
    every = [*unmeasured, *(name for name in table.names if name not in unmeasured)]
    used = [every[at] for side in read(every)[0].values() for at in sorted(columns(side))]
    if misread := [name for name in outputs if name in used]:
        raise no_derivative(misread[0])
    inputs += [n for n in dict.fromkeys(used) if n not in (time, *inputs, *states, *unmeasured)]
    driving = [name for name in inputs if name != time]
    _check_counts(len(states + hidden), len({*states} - {*texts}), len(driving))
    series = read_series(table, time, [*states, *outputs], driving, runs, sigma)
    series = series.arranged([*states, *unmeasured], outputs)
    names, rows = series.names, len(series.times)
    positions = {names.states.index(velocity_name(s)): names.states.index(s) for s in second}
    sides, marked = read(names.columns)
    formulas = {
        name: sides.pop(f"{name} at first") for name in given if isinstance(given[name], str)
    }
    arguments = range(len(names.columns) - (time not in inputs))
    skeleton = _with_knowledge(
        skeleton_of(names, sides, positions, arguments, formulas), request, marked
    )
    unused = {*table.names} - {*used, time, runs, *outputs} - ({*states} - {*sides})
    _check_slips([*hidden, *skeleton.typed.labels], table.names, unused)
    numbers = finite_numbers(
        {name: given[name] for name in given if name not in formulas}, "initial"
    )
    initial = np.array([numbers.get(name, np.nan) for name in names.states])
    series = with_start(series, when, initial)
    initial[[name in formulas for name in names.states]] = 0.0  # until its formula replaces it
    series = replace(series, names=_with_units(names, table, request, positions))
    own = skeleton.typed
    skeleton = replace(
        skeleton, typed=Equations.over(series.names, own.rates, own.outputs, own.initial)
    )
    return DynamicsProblem(series, skeleton, settings, request.start, initial, rows)


def _roles(table: Columns, request: Request) -> tuple[_Roles, list[Typed]]:
    def named(given: Any) -> list[str]:
        found = (table.names[find_column(name, table.names)] for name in as_texts(given))
        return list(dict.fromkeys(found))

    if not isinstance(request.time, str) or not isinstance(request.runs, str | None):
        raise InputError("`time` and `runs` must each be the name of a column.")
    (time,), (runs,) = named(request.time), named(request.runs) or [None]  # type: ignore[list-item]
    typed = (
        [] if request.equations is None else read_equations(request.equations, table.names, time)
    )
    inputs, outputs = named(request.inputs), [each.state for each in typed if each.order == 0]
    hidden = [each.state for each in typed if each.state not in table.names]
    listed_states = dict.fromkeys([*named(request.states), *(each.state for each in typed)])
    states = [name for name in listed_states if name not in (*hidden, *outputs)]
    sigma = request.sigma if isinstance(request.sigma, Mapping) else {None: request.sigma}
    sigma = {n: named(bars)[0] if isinstance(bars, str) else bars for n, bars in sigma.items()}
    if not (typed or states):
        taken = time, runs, *inputs, *(bars for bars in sigma.values() if isinstance(bars, str))
        states = [n for n in table.names if n not in taken and table.is_numeric(n)]
    if clash := {time, runs, *inputs} & {*states, *outputs} or {runs} & {time}:
        raise InputError(
            f"{clash.pop()!r} can be only one of the time, the runs, a state and an input."
        )
    if not (states or outputs):
        case = " In an equation, upper and lower case differ." if typed else ""
        raise InputError(
            f"None of the states is a column of numbers, of {listed(table.names)}.{case}"
        )
    bars = _error_bars(sigma, [*states, *outputs])
    return _Roles(time, runs, states, hidden, outputs, inputs, bars), typed


def _error_bars(sigma: Mapping[Any, Any], states: list[str]) -> dict[str, Any]:
    """By state. Those under the key None are for all."""
    given = {name: bars for name, bars in sigma.items() if bars is not None}
    if None in given:
        return dict.fromkeys(states, given[None])
    return {states[find_column(str(name), states)]: bars for name, bars in given.items()}


def _of_second_order(order: Any, states: list[str], typed: Sequence[Typed]) -> list[str]:
    asked = dict.fromkeys(states, order)
    if isinstance(order, Mapping):
        asked = {states[find_column(str(name), states)]: each for name, each in order.items()}
    if any(each not in (None, 1, 2) for each in asked.values()):
        raise InputError(f"The order must be 1 or 2, or a dict of those by state; not {order!r}.")
    for each in typed:
        if each.order and asked.get(each.state) not in (None, each.order):
            raise InputError(
                f"The equation of {each.state!r} is of order {each.order}, not {order}."
            )
        asked[each.state] = each.order or asked.get(each.state)
    return [state for state in states if asked.get(state) == 2]


def _check_counts(states: int, searched: int, inputs: int) -> None:
    if searched and states > MOST_SEARCHED:
        raise InputError(
            f"There are {states} states, and a search takes at most {MOST_SEARCHED}. "
            "Choose some with `states`, and name what drives them in `inputs`."
        )
    if states > MOST_STATES or inputs > MOST_INPUTS:
        raise InputError(f"The limits are {MOST_STATES} states and {MOST_INPUTS} inputs.")


def _check_parts(skeleton: Skeleton, names: Names) -> None:
    typed, states = skeleton.typed, len(names.states)
    if skeleton.sites and (typed.outputs or typed.delays):
        raise InputError(
            "Measurement equations and delays are for equations that are typed in full: with no "
            "unknown function, and one for each state."
        )
    for delay in typed.delays:
        if not states <= delay.column < typed.width - 1:
            raise InputError(
                f"Only an input can be delayed, and {names.columns[delay.column]!r} is none."
            )
        if min(delay.time.bounds if isinstance(delay.time, Parameter) else [delay.time.value]) < 0:
            raise InputError("A delay cannot be negative.")
    derived = {at for at, each in enumerate(typed.initial) if each != Variable(at)}
    for at in derived:
        if columns(typed.initial[at]) & derived or operators(typed.initial[at]) & {DELAYED}:
            raise InputError(
                f"The start of {names.states[at]!r} may use constants, undelayed inputs, and "
                "states whose own starts are no formulas."
            )


def _check_points(series: Series, skeleton: Skeleton, initial: np.ndarray) -> None:
    for name, is_measured in zip(series.names.variables, series.is_measured.T, strict=True):
        count = sum(len(np.unique(series.times[run][is_measured[run]])) for run in series.runs)
        if skeleton.sites and 0 < count < LEAST_POINTS:
            raise InputError(
                f"{name!r} has too few points: {count}, where a search needs {LEAST_POINTS}."
            )
    typed, runs = skeleton.typed, len(series.names.runs)
    unknowns = len(typed.labels) + (runs - 1) * len(typed.per_run) + runs * np.isnan(initial).sum()
    if (count := int(series.counts.sum())) <= unknowns + len(skeleton.holes):
        raise InputError(
            f"There are too few points: {counted(count, 'value')} cannot settle {unknowns} "
            "constants and starts."
        )


def _with_knowledge(skeleton: Skeleton, request: Request, marked: frozenset[str]) -> Skeleton:
    typed, bounds = skeleton.typed, as_bounds(request.bounds)
    if request.per_run not in (None, True, False):
        raise InputError("per_run must be True, False or None. For one constant, write k[run].")
    if request.per_run and request.runs is None:
        raise InputError("Constants for each run need `runs`, the column that names the runs.")
    if len(typed.labels) > MOST_CONSTANTS:
        raise InputError(f"The equations are over the limit of {MOST_CONSTANTS} constants.")
    check_constants(bounds, typed.labels)

    def known(label: str) -> Parameter:
        low, high = bounds.get(label, UNBOUNDED)
        if typed.is_delay[typed.labels.index(label)] and low == -math.inf:
            low = 0.0
        own = Parameter(label, bounds=(low, high), may_vary=label not in marked)
        is_own = request.per_run or label in marked
        return own.by_level(typed.width, typed.starts[0].levels) if is_own else own

    typed = typed.with_leaves(map(known, typed.labels))
    check_start(request.start, typed.formulas)
    return replace(skeleton, typed=typed, varies_by_run=bool(request.per_run))


def _check_slips(unknown: Sequence[str], names: Sequence[str], unused: set[str]) -> None:
    """An unknown that is another spelling of a column is refused if it is a word. A short symbol
    gets a warning if the column is `unused`."""

    def letters(name: str) -> str:
        return re.sub(r"[\W_]", "", split_unit(name)[0].casefold())

    for name, column in product(unknown, names):
        if letters(name) != letters(column):
            continue
        if len(letters(name)) >= _WORD:
            raise InputError(
                f"{name!r} would be fitted as an unknown. For the column, write {quoted(column)}; "
                "for an unknown, choose another name."
            )
        if column in unused:
            message = f"{name!r} is fitted as an unknown. For the column, write {column!r}."
            warnings.warn(message, UserWarning, stacklevel=4)


def _with_units(
    names: Names, table: Columns, request: Request, positions: Mapping[int, int]
) -> Names:
    """A header such as `x (m)` that gives its unit is then named `x`."""
    given, from_headers = request.units, request.units_from_headers or request.units == "headers"
    if given is None and not from_headers:
        return names
    if not (isinstance(given, Mapping) or from_headers):
        raise InputError('units must be "headers", or a dict such as {"t": "s", "x": "m"}.')
    units = {name: table.units.get(name, "") for name in table.names} if from_headers else {}
    units |= {names.time: unit_of(names.origin)} if names.origin else {}
    every = list(dict.fromkeys([*names.columns, *table.names]))
    if isinstance(given, Mapping):
        for name, unit in given.items():
            units[every[find_column(str(name), every)]] = str(unit)
    if not any(units.values()):
        raise InputError("No column has a unit. Write headers such as `x (m)`, or give units.")
    headers = [*names.columns, *names.outputs]
    for at, name in sorted(enumerate(headers), key=lambda pair: pair[0] in positions):
        if at in positions:
            units[name] = per_time(units[names.states[positions[at]]], units[names.time])
        elif name not in units:
            raise InputError(f"{name!r} has no unit. If it is a pure number, give it 1.")
        try:
            read_unit(units[name])
        except InputError as error:
            raise InputError(f"In the unit of {name!r}: {error}") from error
    short = [split_unit(name)[0] if from_headers else name for name in headers]
    short = short if len(set(short)) == len(short) else headers
    count, time = len(names.states), len(names.columns) - 1
    kept = {new: units[old] for new, old in zip(short, headers, strict=True)}
    states, inputs, outputs = map(tuple, (short[:count], short[count:time], short[time + 1 :]))
    return replace(
        names, states=states, inputs=inputs, time=short[time], units=kept, outputs=outputs
    )


def per_time(unit: str, time: str) -> str:
    """The unit of a rate."""
    symbols, powers = factors([unit, time])
    rate = {s: power for s, power in zip(symbols, powers[0] - powers[1], strict=True) if power}
    return written(rate, [unit, time])
