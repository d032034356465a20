"""What `fit_dynamics` returns."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from paratope.data.arrays import per_row
from paratope.dynamics import exports
from paratope.dynamics.bands import band_of, ensemble
from paratope.dynamics.columns import FrameColumns, finite_numbers, label_of, read_times
from paratope.dynamics.equations import Equations, of_runs
from paratope.dynamics.printing import as_printed, formulas_of, template_of, with_numbers, written
from paratope.dynamics.record import FitRecord, FittedRuns
from paratope.dynamics.response import StepResponse, step_response
from paratope.dynamics.series import Names
from paratope.dynamics.simulation import (
    InitialValueProblem,
    Schedule,
    Solution,
    Start,
    solved,
    start_of,
)
from paratope.errors import ExtrapolationWarning, InputError
from paratope.fitting.fit import Fit
from paratope.formula.exports.comments import with_comment
from paratope.formula.formula import Formula
from paratope.formula.names import find_column
from paratope.formula.typeset import NOTEBOOK
from paratope.saving.files import FilePath
from paratope.wording import fitted_without, listed

_POOR_R2, _FAIR_R2 = 0.5, 0.9
_SMOOTH = 3.0  # rows for each draw, above which the residuals are no noise
_WORSE = 1.5  # times the best linear system's validation error
_MARGIN = 0.2  # of a column's range, beyond which a simulation extrapolates


@dataclass(frozen=True, repr=False, eq=False)
class System:
    """Differential equations of first order, with their constants and each run's start.

    `fit_dynamics` returns one. A state ``x`` of second order has its velocity as a further state,
    ``x_dot``. Where constants differ between runs, the equations show their medians, and `for_run`
    gives one run's system.

    Examples
    --------
    >>> from paratope import fit_dynamics
    >>> table = {"t": [0, 1, 2, 3, 4], "x": [8.0, 4.1, 1.9, 1.0, 0.5]}
    >>> system = fit_dynamics(table, equations="dx/dt = -k*x", random_state=0)
    >>> system.template
    {'x': -k*x}
    >>> system.simulate({"x": 4.0}, [0, 1, 2])["x"].round(1).tolist()
    [4.0, 2.0, 1.0]
    """

    names: Names
    fit: Fit  # of the tree that `Equations` makes
    # Those that the measurements cannot tell apart, by weight. The first is this one, left inexact.
    weighted_fits: tuple[tuple[Fit, float], ...]
    record: FitRecord
    functions: Mapping[str, str] = field(default_factory=dict)
    trace: FittedRuns | None = None

    def __repr__(self) -> str:
        return "\n".join(self.lines(self.rounded_equations))

    def _repr_latex_(self) -> str:
        return f"$${exports.latex(with_numbers(as_printed(self.fit)), self.names, NOTEBOOK)}$$"

    def _repr_html_(self) -> str:
        from paratope.report.notebook import system_html

        return system_html(self)

    def lines(self, formulas: Mapping[str, Formula]) -> list[str]:
        return written(formulas, self.names)

    @cached_property
    def parts(self) -> Equations:
        return Equations.of(self.fit.expression)

    @property
    def values(self) -> np.ndarray:
        """Runs × (starts, then constants)."""
        return self.fit.template.values[self.parts.places]

    @property
    def errors(self) -> np.ndarray:
        return self.fit.covariance.standard_errors[self.parts.places]

    @property
    def states(self) -> list[str]:
        """A list of the states' names, with velocities and states that were not measured."""
        return list(self.names.states)

    @property
    def outputs(self) -> list[str]:
        """A list of the columns that measurement equations give from the states."""
        return list(self.names.outputs)

    @property
    def equations(self) -> dict[str, Formula]:
        """A dict of each state's derivative, and then of each output, as a `Formula` of the states,
        the inputs, the time and any delayed inputs."""
        return formulas_of(self.fit.expression, self.names)

    @property
    def rounded_equations(self) -> dict[str, Formula]:
        """The `equations` as they are printed, with the digits that the measurements support."""
        return formulas_of(as_printed(self.fit), self.names)

    @property
    def template(self) -> dict[str, Formula]:
        """The `equations` with the names of their constants in place of the values."""
        return template_of(self.fit.expression, self.names)

    @property
    def constants(self) -> dict[str, Any]:
        """A dict of the constants by name. One that differs between the runs is a dict by run."""
        return self._by_label(self.values)

    @property
    def standard_errors(self) -> dict[str, Any]:
        """A dict like `constants`. An error is infinite if the measurements do not determine it."""
        return self._by_label(self.errors)

    @property
    def constant_units(self) -> dict[str, str]:
        """A dict of the constants' units by name. It is empty unless the fit was given units."""
        return dict(zip(self.parts.labels, self.fit.units, strict=False))

    @property
    def starts(self) -> Any:
        """A DataFrame of each state's fitted value at each run's start."""
        return self._by_run(self.values)

    @property
    def start_errors(self) -> Any:
        """A DataFrame of the standard errors of the `starts`."""
        return self._by_run(self.errors)

    @property
    def r2(self) -> dict[str, float]:
        """A dict of the fitted solution's R² for each measured state or output."""
        return {
            s: r2 for s, r2 in zip(self.names.variables, self.record.r2, strict=True) if r2 == r2
        }

    @property
    def validation(self) -> Any:
        """A DataFrame of each measured column's ``error`` in free runs of stretches that were left
        out of the fit, beside the best ``linear`` model's. Only a driven search has any rows."""
        import pandas as pd

        rows = self.record.validation
        return pd.DataFrame([*rows.values()], [*rows], ["error", "linear"])

    def alternative_rows(self, rounded: bool = False) -> list[dict[str, Any]]:
        """Each one's weight and equations. This system is the first, `rounded` as it is printed."""
        shown = [self.rounded_equations if rounded else self.equations]
        shown += [formulas_of(fit.expression, self.names, 4) for fit, _ in self.weighted_fits[1:]]
        return [
            {"weight": weight} | {state: str(formula) for state, formula in formulas.items()}
            for (_, weight), formulas in zip(self.weighted_fits, shown, strict=True)
        ]

    @property
    def alternatives(self) -> Any:
        """A DataFrame of the systems that the measurements cannot tell apart, with weights."""
        import pandas as pd

        return pd.DataFrame(self.alternative_rows())

    @property
    def doubts(self) -> list[str]:
        """A list of what the fit warned of, such as a constant that is not determined."""
        doubts = []
        if poor := [state for state, r2 in self.r2.items() if r2 < _POOR_R2]:
            doubts.append(f"The equations explain less than half of how {listed(poor)} varies.")
        elif min(self.r2.values()) < _FAIR_R2 and self.record.dispersion > _SMOOTH:
            doubts.append("The solution strays from the measurements by more than their noise.")
        if worse := [
            n for n, (own, linear) in self.record.validation.items() if own > _WORSE * linear
        ]:
            doubts.append(f"On unseen stretches, a linear system predicts {listed(worse)} better.")
        if not self.record.is_unbroken:
            doubts.append(
                "No one solution follows the measurements from start to end, so the equations "
                "were fitted to short stretches. A state or an input may be missing."
            )
        if loose := self._named(~self.fit.covariance.determined):
            doubts.append(f"The measurements do not determine {listed(loose)}.")
        if not self.fit.has_converged:
            doubts.append("The constants did not settle. Try other starting values.")
        if held := self._named((self.fit.template.values == self.fit.template.bounds).any(axis=0)):
            doubts.append(f"A bound holds {listed(held)}.")
        return doubts

    def _named(self, is_meant: np.ndarray) -> list[str]:
        """The starts and constants in a mask of the fit's vector. One run's is as `k[run]`."""
        equations, found = self.parts, []
        names = [*(each.name for each in equations.starts), *equations.labels]
        for name, by_run in zip(names, is_meant[equations.places].T, strict=True):
            if name in equations.per_run and not by_run.all():
                found += [f"{name}[{self.names.runs[at]}]" for at in np.flatnonzero(by_run)]
            elif by_run.any():
                found.append(name)
        return found

    def _by_label(self, table: np.ndarray) -> dict[str, Any]:
        equations, runs = self.parts, self.names.runs
        pairs = zip(equations.labels, table[:, len(self.states) :].T.tolist(), strict=True)
        return {
            label: dict(zip(runs, own, strict=True)) if label in equations.per_run else own[0]
            for label, own in pairs
        }

    def _by_run(self, table: np.ndarray) -> Any:
        import pandas as pd

        index = pd.Index(self.names.runs, name=self.names.run_column)
        return pd.DataFrame(table[:, : len(self.states)], index, self.states)

    def for_run(self, run: Any) -> "System":
        """Single out one run.

        Parameters
        ----------
        run : str or number
            Its name in the column ``runs``.

        Returns
        -------
        System
            The system with this run's constants and start.
        """
        if label_of(run) not in self.names.runs:
            known = f"The runs are {listed(self.names.runs)}." if self.names.run_column else ""
            raise InputError(f"There is no run {run!r}. {known or 'The fit had no `runs`.'}")
        at, runs = self.names.runs.index(label_of(run)), (label_of(run),)
        own = partial(of_runs, places=[at], runs=runs, shares=True)
        return replace(
            self,
            names=replace(self.names, runs=runs),
            fit=own(self.fit),
            weighted_fits=tuple((own(fit), weight) for fit, weight in self.weighted_fits),
            record=replace(self.record, first_times=(self.record.first_times[at],)),
            trace=None,
        )

    def simulate(
        self,
        start: Any,
        times: Any,
        inputs: Any = None,
        band: float | None = None,
        readings: int | Sequence[int] = 0,
    ) -> Any:
        """Solve the equations from a start.

        Where the solution explodes, a warning says when, and the later rows are NaN.

        Parameters
        ----------
        start : dict of str to float, sequence of float, or None
            The states at the first of the times, by name or in the order of `states`. None is the
            fitted start of the one run, at its own time.
        times : array-like
            Numbers in order, or dates or clock times if the fit had those.
        inputs : dict, optional
            By name, each a number, a value for each time, or a function of the time.
        band : float, optional
            A probability, such as 0.9. The columns ``x low`` and ``x high`` then hold a new
            measurement of ``x``, given the noise, the constants' errors and the `alternatives`.
        readings : int or sequence of int, default 0
            How many measurements the start is the mean of, for all states or for each. The band
            then allows for their noise. With 0, the start is exact.

        Returns
        -------
        pandas.DataFrame
            A column for each state and output, with the times as its index.
        """
        import pandas as pd

        names = self.names
        if np.ndim(times) != 1 or not len(times):
            raise InputError("The times must be a list of at least one time.")
        moments, origin = read_times(names.time, times, names.origin)
        if origin != names.origin:
            raise InputError("The times are dates or clock times, but were numbers in the fit.")
        if not (np.isfinite(moments).all() and (np.diff(moments) >= 0).all()):
            raise InputError("The times must rise, with none missing.")
        counts = per_row(readings, "readings", len(self.states))
        if not (counts >= 0).all() or (start is None and counts.any()):
            raise InputError("readings must count the measurements behind a given start.")
        exact = np.empty((len(counts), 0))
        first = None if start is None else Start(start_of(start, names.states), counts, exact)
        return pd.DataFrame(
            self.solution(first, moments, inputs, band), pd.Index(times, name=names.time)
        )

    def solution(
        self,
        start: Start | None,
        times: np.ndarray,
        inputs: Any,
        band: float | None,
        is_log: bool = False,
    ) -> dict[str, np.ndarray]:
        """The columns of `simulate`, for times that have been read."""
        if band is not None and not (isinstance(band, Real) and 0 < band < 1):
            raise InputError(f"The band must lie between 0 and 1, such as 0.9; not {band!r}.")
        lead = self._lead(start, times)
        schedule = self.schedule(np.r_[lead, times], inputs, is_log)
        solution = solved(
            InitialValueProblem.of(self.fit, start), schedule, self.record.sizes, False
        )
        self._warn(solution, schedule)
        table = dict(zip(self.names.variables, solution.values.T, strict=True))
        if band is not None:
            lows, highs = self._band(solution, start, schedule, band)
            for name, low, high in zip(self.names.variables, lows.T, highs.T, strict=True):
                table |= {f"{name} low": low, f"{name} high": high}
        return {name: column[len(lead) :] for name, column in table.items()}

    def schedule(self, times: np.ndarray, inputs: Any, is_log: bool) -> Schedule:
        held = self.record.held if is_log else ()
        return Schedule.of(times, self.names, self._needed(self.fit), inputs, held)

    def predict(self, table: Any, warm_up: int | None = None, band: float | None = None) -> Any:
        """Run the system freely under the inputs of a table.

        Parameters
        ----------
        table : data frame or dict of columns
            The time, the inputs, and any measurements. Each run in it is solved on its own. With no
            measurements, a run sets out from its fitted start.
        warm_up : int, optional
            How many first rows of each run set its state, hidden states too. No later measurement
            is read. By default the first time's, if they hold every state, and otherwise 20 rows.
        band : float, optional
            A probability, as for `simulate`.

        Returns
        -------
        pandas.DataFrame
            A column for each measured state or output, and a row for each of the table's.
        """
        import pandas as pd

        from paratope.dynamics.prediction import predicted

        found = predicted(self, FrameColumns(table), warm_up, band)
        ends = ("",) if band is None else ("", " low", " high")
        index = table.index if isinstance(table, pd.DataFrame) else None
        return pd.DataFrame(
            {name + end: found[name + end] for end in ends for name in self.r2}, index
        )

    def response(
        self, input: str, output: str, at: Mapping[str, float] | None = None
    ) -> StepResponse:
        """Find the gain, time constants and dead time from an input to an output, at rest.

        Parameters
        ----------
        input : str
            The input that makes a small step.
        output : str
            The state or output that answers.
        at : dict of str to float, optional
            The operating point, as values of inputs. Any other is at its mean in the fit.

        Returns
        -------
        StepResponse
            The figures, with their standard errors.
        """
        names = self.names
        if not names.inputs:
            raise InputError("The system has no inputs.")
        inputs = np.array(self.record.means[len(names.states) :])
        for name, value in finite_numbers({} if at is None else at, "at").items():
            inputs[find_column(name, names.inputs)] = value
        ends = find_column(str(input), names.inputs), find_column(str(output), names.variables)
        return step_response(InitialValueProblem.of(self.fit, None), self.record, inputs, *ends)

    def _lead(self, start: Any, times: np.ndarray) -> list[float]:
        """The time of the fitted start, if a simulation must set out from there."""
        if start is not None:
            return []
        if len(self.names.runs) > 1:
            raise InputError("Each run has a start of its own. Give one, or choose with `for_run`.")
        first = self.record.first_times[0]
        if times[0] < first or (times[0] > first and self._needed(self.fit)):
            raise InputError(f"The fitted start is at {self.names.time} = {first:g}: begin there.")
        return [first] if times[0] > first else []

    def _needed(self, fit: Fit) -> list[int]:
        """The inputs that its equations use."""
        used = Equations.of(fit.expression).columns
        return [at for at in range(len(self.names.inputs)) if len(self.states) + at in used]

    def _band(
        self, solution: Solution, start: Start | None, schedule: Schedule, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        given, weights, solutions = set(self._needed(self.fit)), [], []
        for rival, weight in self.weighted_fits:
            if given >= set(self._needed(rival)):
                members = ensemble(rival, self.record.scatters, start)
                weights += [weight / len(members)] * len(members)
                solutions += [solved(each, schedule, self.record.sizes, True) for each in members]
        deviations = solutions[0].deviations
        if not self.fit.covariance.determined.all():  # The first may then lie far from this system.
            deviations = np.hypot(deviations, solutions[0].values - solution.values)
        solutions[0] = replace(solution, deviations=deviations)
        return band_of(np.array(weights), solutions, self.record.scatters, level)

    def _warn(self, solution: Solution, schedule: Schedule) -> None:
        names, record = self.names, self.record
        if own := sorted(self.parts.per_run):
            message = (
                f"Each run has its own {listed(own)}, and this simulation is of none that was "
                f"fitted ({listed(names.runs)}). It takes their median."
            )
            warnings.warn(message, ExtrapolationWarning, stacklevel=4)
        if solution.failure:
            when = f"{names.time} = {solution.last_time:.6g}"
            message = f"The simulation {solution.failure} {when}. Its later rows are NaN."
            warnings.warn(message, RuntimeWarning, stacklevel=4)
            return
        used = self.parts.columns
        values = np.hstack(
            [solution.values[:, : len(self.states)], schedule.drive[schedule.asked, :, 0]]
        )
        outside = [
            f"{names.columns[at]!r} leaves the fitted range, {low:.4g} to {high:.4g}"
            for at, (low, high) in enumerate(zip(record.lows, record.highs, strict=True))
            if at in used
            and np.abs(values[:, at] - (low + high) / 2).max() > (0.5 + _MARGIN) * (high - low)
        ]
        if outside:
            warnings.warn(f"{'; '.join(outside[:3])}.", ExtrapolationWarning, stacklevel=4)

    def export(self, language: str) -> str:
        """Write the equations as source text.

        Parameters
        ----------
        language : {"scipy", "sympy", "c", "latex"}
            The language to write in. SciPy's defines ``rhs``, for ``solve_ivp``.

        Returns
        -------
        str
            The text.
        """
        text = exports.source(language, with_numbers(self.fit.expression), self.names)
        return with_comment(text, language, fitted_without(self.record.excluded))

    def save(self, path: FilePath) -> None:
        """Write the system as JSON, without the measurements, for `load` and the command line.

        Parameters
        ----------
        path : str or path
            The file to write. One that exists is replaced.
        """
        from paratope.dynamics.saved import save

        save(self, path)
