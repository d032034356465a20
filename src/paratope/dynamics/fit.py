"""`fit_dynamics`."""

from collections.abc import Mapping, Sequence
from typing import Any

from paratope.data.arrays import Units
from paratope.dynamics.columns import FrameColumns
from paratope.dynamics.discovery import Discovery
from paratope.dynamics.problem import Request
from paratope.dynamics.system import System
from paratope.model.random_state import as_seed
from paratope.problem.arguments import as_operators
from paratope.problem.settings import Settings


def fit_dynamics(
    table: Any,
    time: str = "t",
    *,
    states: Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    runs: str | None = None,
    order: int | Mapping[str, int] | None = None,
    equations: Mapping[str, str] | Sequence[str] | str | None = None,
    template: Mapping[str, str] | Sequence[str] | str | None = None,
    per_run: bool | None = None,
    start: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    initial: Mapping[str, Any] | None = None,
    units: Units = None,
    operators: Sequence[str] | None = None,
    functions: Mapping[str, str] | None = None,
    effort: float = 1.0,
    max_time: float | None = None,
    random_state: Any = None,
) -> System:
    """Find the differential equations behind a time series, or fit the constants of your own.

    Parameters
    ----------
    table : a DataFrame or a dict of columns. A state may be NaN where it was not measured. Rows
        at one time of a run are replicates.
    time : the column of numbers, dates, clock times or durations.
    states : the columns to explain. By default, those that have `equations`, or else all others.
    inputs : columns that drive the states. Name the time here if the equations may depend on it.
    runs : the column that says which run a row is of. Each run has its own start.
    order : 1 or 2, or a dict by state. By default 1, or 2 if that fits far better.
    equations : such as {"x": "-k*x"} or "x'' = -k*x - c[run]*x'". Unknown names are constants;
        `c[run]` has a value for each run. A state need not be a column.
    template : equations with unknown functions to search for, as "dx/dt = r*x - loss(x)*y".
    per_run : whether any constant may differ between runs, if the measurements show that it does.
        By default, those of a search may if that fits far better.
    start, bounds : starting values and limits of typed constants, by name.
    initial : states whose value at the start of every run is known, with the time of that start,
        as {"t": 0, "B": 0}. The time "first" is each run's first row. Where that is plain, as when
        all runs begin at 0, the time may be left out.
    units : a unit for each column, by name; or "headers", for names like "x (m)".
    operators, functions : what equations are built from, as for `SymbolicRegressor`.
    effort : the budget of work. max_time : the most seconds to search for.
    random_state : one seed gives one system.

    Examples
    --------
    >>> table = {"t": [0, 1, 2, 3, 4], "x": [8.0, 4.1, 1.9, 1.0, 0.5]}
    >>> round(fit_dynamics(table, equations="dx/dt = -k*x").constants["k"], 2)
    0.7
    """
    settings = Settings(max_time, effort, as_operators(operators), functions=functions)
    request = Request(
        time, states, inputs, runs, order, equations, per_run,
        start or {}, bounds or {}, initial or {}, units,
    ).with_template(template)  # fmt: skip
    return Discovery(FrameColumns(table), request, settings, as_seed(random_state)).run()
