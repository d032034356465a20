"""A system to its file's schema, and back."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.estimate import Estimate
from paratope.dynamics.record import FitRecord
from paratope.dynamics.series import Names
from paratope.dynamics.system import System
from paratope.formula.expression import Expression, Parameter, UserFunction, Variable, with_inputs
from paratope.formula.flat import from_plain, to_plain
from paratope.formula.user_functions import define
from paratope.saving.dynamics import (
    SYSTEM_FILE,
    SavedContender,
    SavedEstimate,
    SavedNames,
    SavedRecord,
    SavedSystem,
)
from paratope.saving.files import FilePath


def save(system: System, path: FilePath) -> None:
    saved = SavedSystem(
        text=_text(system),
        names=SavedNames(**asdict(system.names)),
        functions=dict(system.functions),
        estimate=_saved_estimate(system.estimate),
        units=system.units,
        contenders=[
            SavedContender(weight=weight, estimate=_saved_estimate(estimate))
            for weight, estimate in system.contenders
        ],
        record=SavedRecord(**asdict(system.record)),
    )
    SYSTEM_FILE.save(path, saved)


def from_document(document: Any, path: FilePath) -> System:
    return SYSTEM_FILE.from_document(document, path, _system)


def _text(system: System) -> list[str]:
    """The equations with all their digits."""
    return "\n".join(system.lines(system.equations)).splitlines()


def _saved_estimate(estimate: Estimate) -> SavedEstimate:
    equations = estimate.equations
    return SavedEstimate(
        nodes=[*map(to_plain, equations.symbolic)],
        constants=equations.labels,
        per_run=tuple(sorted(equations.per_run)),
        bounds=dict(equations.bounds),
        values=estimate.values,
        covariances=estimate.covariances,
        is_determined=estimate.is_determined,
    )


def _system(saved: SavedSystem) -> System:
    names, record = Names(**dict(saved.names)), FitRecord(**dict(saved.record))
    functions, states = define(saved.functions), len(names.states)
    by_state = record.r2, record.rmse, record.noise_floors, record.noise_shares
    if (
        {*map(len, by_state)} != {states}
        or {len(record.lows), len(record.highs)} != {states + len(names.inputs)}
        or len(record.first_times) != len(names.runs)
    ):
        raise ValueError("its record does not match its names")
    system = System(
        names,
        _estimate(saved.estimate, names, functions),
        tuple((c.weight, _estimate(c.estimate, names, functions)) for c in saved.contenders),
        record,
        saved.units,
        saved.functions,
    )
    if _text(system) != saved.text:
        raise ValueError("its text does not match its equations")
    return system


def _estimate(saved: SavedEstimate, names: Names, functions: Sequence[UserFunction]) -> Estimate:
    width, count = len(names.columns), len(saved.constants)
    shape = len(names.runs), len(names.states) + count
    if (
        len(saved.nodes) != len(names.states)
        or {saved.values.shape, saved.is_determined.shape} != {shape}
        or saved.covariances.shape != (*shape, shape[1])
        or not np.isfinite(saved.values).all()
        or len({*saved.constants}) < count
    ):
        raise ValueError("its constants do not match its equations")
    leaves: list[Expression] = [*map(Variable, range(width)), *map(Parameter, saved.constants)]
    symbolic = (from_plain(nodes, width + count, functions) for nodes in saved.nodes)
    expressions = tuple(with_inputs(each, leaves) for each in symbolic)
    equations = Equations(
        expressions, width, saved.constants, frozenset(saved.per_run), saved.bounds
    )
    numbers = saved.values.astype(float), saved.covariances.astype(float)
    return Estimate(equations, *numbers, saved.is_determined.astype(bool))
