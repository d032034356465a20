"""A system to its file's schema, and back."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from paratope.dynamics.delays import DELAYED
from paratope.dynamics.equations import Equations
from paratope.dynamics.record import FitRecord
from paratope.dynamics.series import Names
from paratope.dynamics.system import System
from paratope.fitting.fit import Fit, Score
from paratope.formula.expression import (
    UNBOUNDED,
    Constant,
    Expression,
    Parameter,
    UserFunction,
    Variable,
    call,
    with_inputs,
)
from paratope.formula.flat import from_plain, to_plain
from paratope.formula.template import Template
from paratope.formula.user_functions import define
from paratope.likelihood.scatter import LEVELS, Scatter
from paratope.saving.dynamics import (
    SYSTEM_FILE,
    SavedNames,
    SavedRecord,
    SavedSystem,
    SavedSystemFit,
    SavedWeightedFit,
)
from paratope.saving.files import FilePath


def save(system: System, path: FilePath) -> None:
    SYSTEM_FILE.save(path, to_saved(system))


def to_saved(system: System) -> SavedSystem:
    weighted = system.weighted_fits
    return SavedSystem(
        text=_text(system),
        names=SavedNames(**asdict(system.names)),
        functions=dict(system.functions),
        fit=_saved_fit(system.fit),
        alternatives=[SavedWeightedFit(weight=w, fit=_saved_fit(fit)) for fit, w in weighted],
        record=SavedRecord(**asdict(system.record)),
    )


def from_document(document: Any, path: FilePath) -> System:
    return SYSTEM_FILE.from_document(document, path, _system)


def _text(system: System) -> list[str]:
    """The equations with all their digits."""
    return "\n".join(system.lines(system.equations)).splitlines()


def _saved_fit(fit: Fit) -> SavedSystemFit:
    equations = Equations.of(fit.expression)
    return SavedSystemFit(
        nodes=[*map(to_plain, (*equations.symbolic.sides, *equations.symbolic.initial))],
        delays=[
            (at, lag.name if isinstance(lag, Parameter) else lag.value)
            for at, lag in equations.delays
        ],
        constants=tuple(equations.labels),
        per_run=tuple(equations.per_run),
        bounds={
            n: each.bounds for n, each in equations.parameters.items() if each.bounds != UNBOUNDED
        },
        units=fit.units,
        values=fit.template.values[equations.places],
        root=fit.covariance.root[equations.places],
        is_determined=fit.covariance.determined[equations.places],
        error=fit.error,
        score=fit.score._asdict(),
        proposer=fit.proposer,
        freedom=round(fit.freedom),
        has_converged=fit.has_converged,
    )


def _system(saved: SavedSystem) -> System:
    names, functions = Names(**dict(saved.names)), define(saved.functions)
    scatters = tuple(
        replace(Scatter(**dict(each)), quantiles=np.array(each.quantiles[: len(LEVELS)]))
        for each in saved.record.scatters
    )
    record, states = replace(FitRecord(**dict(saved.record)), scatters=scatters), len(names.states)
    if (
        {len(record.r2), len(record.rmse), len(scatters)} != {len(names.variables)}
        or {len(record.lows), len(record.highs), len(record.means)} != {states + len(names.inputs)}
        or record.state_root.shape[:-1] != (states,)
        or len(record.held) not in (0, len(names.inputs))
        or len(record.first_times) != len(names.runs)
    ):
        raise ValueError("its record does not match its names")
    weighted = tuple((_fit(each.fit, names, functions), each.weight) for each in saved.alternatives)
    system = System(names, _fit(saved.fit, names, functions), weighted, record, saved.functions)
    if _text(system) != saved.text:
        raise ValueError("its text does not match its equations")
    return system


def _fit(saved: SavedSystemFit, names: Names, functions: Sequence[UserFunction]) -> Fit:
    width, states, labels = len(names.columns), len(names.states), saved.constants
    shape = len(names.runs), states + len(labels)
    if (
        len(saved.nodes) - len(names.variables) not in (0, states)
        or not all(states <= column < width - 1 for column, _ in saved.delays)
        or {saved.values.shape, saved.is_determined.shape, saved.root.shape[:-1]} != {shape}
        or not np.isfinite(saved.values).all()
        or len({*labels}) < len(labels)
    ):
        raise ValueError("its constants do not match its equations")
    constants = (
        Parameter(
            n, bounds=saved.bounds.get(n, UNBOUNDED), column=width if n in saved.per_run else None
        )
        for n in labels
    )
    leaves: list[Expression] = [*map(Variable, range(width)), *constants]
    for column, lag in saved.delays:
        time = leaves[width + labels.index(lag)] if isinstance(lag, str) else Constant(lag, False)
        leaves.append(call(DELAYED, Variable(column), time))
    formulas = [with_inputs(from_plain(n, len(leaves), functions), leaves) for n in saved.nodes]
    count = len(names.variables)
    equations = Equations.over(names, formulas[:states], formulas[states:count], formulas[count:])
    listed = [labels.index(label) for label in equations.labels]  # The file may have another order.
    order = [*range(states), *(states + at for at in listed)]
    equations = equations.with_values(names.runs, saved.values[:, order].astype(float))
    covariance = equations.covariance(saved.root[:, order], saved.is_determined[:, order] == 0)
    score = Score(**saved.score | {"violations": 0})  # type: ignore[arg-type]
    fit = Fit(
        Template(equations.expression),
        saved.error,
        covariance,
        score,
        saved.proposer,
        saved.freedom,
    )
    units = tuple(saved.units[at] for at in listed) if saved.units else ()
    return replace(fit, has_converged=saved.has_converged, units=units)
