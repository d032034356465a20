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
from paratope.saving.files import FilePath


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
    loss: str = "auto",
    quantile: float | None = None,
    sigma: Any = None,
    operators: Sequence[str] | None = None,
    functions: Mapping[str, str] | None = None,
    effort: float = 1.0,
    max_time: float | None = None,
    checkpoint: FilePath | None = None,
    random_state: Any = None,
) -> System:
    """Find the differential equations behind a time series, or fit the constants of your own.

    Parameters
    ----------
    table : data frame or dict of columns
        The measurements. A state may be NaN where it was not measured. Rows at one time of a run
        are replicates.
    time : str, default "t"
        The column, or the index, of numbers, dates, clock times or durations.
    states : sequence of str, optional
        The columns to explain. By default those that have ``equations``, or else all others.
    inputs : sequence of str, optional
        Columns that drive the states. Name the time here if the search may use it.
    runs : str, optional
        The column that says which run a row is of. Each run has its own start.
    order : int or dict of str to int, optional
        1 or 2, for all states or for each. By default 1, or 2 if that fits far better.
    equations : str, sequence of str or dict of str to str, optional
        Such as ``{"x": "-k*x"}`` or ``"x'' = -k*x - c[run]*x'"``. Unknown names are constants,
        and ``c[run]`` has a value for each run. A state need not be a column. ``"y = x + c"`` is
        a measurement equation, and ``u(t - delay)`` a delayed input.
    template : str, sequence of str or dict of str to str, optional
        Equations with unknown functions to search for, as in ``"dx/dt = r*x - loss(x)*y"``.
    per_run : bool, optional
        Whether any constant may differ between runs, if the measurements show that it does. By
        default, those of a search may if that fits far better.
    start : dict of str to float, optional
        Starting values of typed constants.
    bounds : dict of str to (float or None, float or None), optional
        The least and the greatest value of typed constants.
    initial : dict, optional
        States whose value at the start of every run is known, with the time of that start, as in
        ``{"t": 0, "B": 0}``. The time ``"first"`` is each run's first row. Where that is plain, as
        when all runs begin at 0, the time may be left out. A value may be a formula, as text.
    units : dict of str to str, or "headers", optional
        A unit for each column, by name. ``"headers"`` takes them from names such as ``x (m)``.
    loss : str, default "auto"
        As for `SymbolicRegressor`, but for ``"logistic"``. ``"auto"`` learns each state's noise.
    quantile : float, optional
        For the loss ``"quantile"``, the share of the measurements that lie below the solution.
    sigma : str, float, array-like, or dict of those by state, optional
        Error bars: the name of their column, one number, or one for each row.
    operators : sequence of str, optional
        What equations are built from, as for `SymbolicRegressor`.
    functions : dict of str to str, optional
        Functions of your own, as in ``{"gate(z)": "1/(1 + exp(-z))"}``.
    effort : float, default 1
        The budget of work.
    max_time : float, optional
        The most seconds to search for. Ctrl-C also stops it, and keeps the best system so far.
    checkpoint : str or path, optional
        A file that holds the best system so far, every few seconds and at the end.
    random_state : int or numpy.random.RandomState, optional
        The seed. One seed gives one system.

    Returns
    -------
    System
        The equations, with their constants and each run's start.

    Examples
    --------
    >>> from paratope import fit_dynamics
    >>> table = {"t": [0, 1, 2, 3, 4], "x": [8.0, 4.1, 1.9, 1.0, 0.5]}
    >>> system = fit_dynamics(table, equations="dx/dt = -k*x", random_state=0)
    >>> round(system.constants["k"], 1)
    0.7
    """
    settings = Settings(
        max_time, effort, as_operators(operators), loss=loss, functions=functions, quantile=quantile
    )
    request = Request(
        time, states, inputs, runs, order, equations, per_run,
        start or {}, bounds or {}, initial or {}, units, sigma=sigma,
    ).with_template(template)  # fmt: skip
    seed = as_seed(random_state)
    return Discovery(FrameColumns(table), request, settings, seed, checkpoint=checkpoint).run()
