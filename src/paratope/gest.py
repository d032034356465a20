"""The tracker as a generator of the gest-api standard, for Xopt, libEnsemble and Optimas."""

import math
from numbers import Real
from typing import Any

import numpy as np

from paratope.errors import InputError
from paratope.tracking.tracker import Tracker

try:
    from gest_api import Generator
    from gest_api import vocs as gest
except ImportError as error:
    raise ImportError('paratope.gest needs the "gest" extra: pip install gest-api') from error


class TrackerGenerator(Generator):
    """A `Tracker` as a generator of the gest-api standard, for Xopt, libEnsemble and Optimas.

    It needs the ``gest`` extra.

    Parameters
    ----------
    vocs : gest_api.vocs.VOCS
        The variables and constraints, and exactly one objective.
    **settings
        Arguments of `Tracker`, such as ``max_step`` or ``seed``. Its ``constraints`` join those
        of the VOCS.

    Attributes
    ----------
    tracker : Tracker
        The tracker that chooses the points, and knows the best one.

    Examples
    --------
    >>> from gest_api.vocs import VOCS
    >>> from paratope.gest import TrackerGenerator
    >>> vocs = VOCS(variables={"tilt": [-5, 5]}, objectives={"power": "MAXIMIZE"})
    >>> generator = TrackerGenerator(vocs, seed=0)
    >>> for _ in range(60):
    ...     [point] = generator.suggest()
    ...     generator.ingest([point | {"power": -((point["tilt"] - 1) ** 2)}])
    >>> round(generator.tracker.best.params["tilt"], 1)
    1.0
    """

    returns_id = True

    def __init__(self, vocs: gest.VOCS, **settings: Any) -> None:
        super().__init__(vocs)
        self.vocs = vocs
        [(self._objective, goal)] = vocs.objectives.items()
        is_context = {k: isinstance(v, gest.ContextualVariable) for k, v in vocs.variables.items()}
        variables = {name: v for name, v in vocs.variables.items() if not is_context[name]}
        context = {name: v for name, v in vocs.variables.items() if is_context[name]}
        starts = {k: v.default_value for k, v in variables.items() if v.default_value is not None}
        settings.setdefault("start", starts)
        limits = {name: _limits(constraint) for name, constraint in vocs.constraints.items()}
        # Until a result has given the context, no trial depends on it.
        self._context = {name: v.default_value or 0.0 for name, v in context.items()}
        self.tracker = Tracker(
            {name: _bounds(name, variable) for name, variable in variables.items()},
            maximize=isinstance(goal, gest.MaximizeObjective),
            constraints=limits | dict(settings.pop("constraints", None) or {}),
            context={name: v.domain for name, v in context.items()},
            **settings,
        )

    def _validate_vocs(self, vocs: gest.VOCS) -> None:
        goals = list(vocs.objectives.values())
        if len(goals) != 1 or isinstance(goals[0], gest.ExploreObjective):
            raise InputError("The tracker needs exactly one objective, to MINIMIZE or MAXIMIZE.")

    def suggest(
        self, num_points: int | None = None, context: dict[str, float] | None = None
    ) -> list[dict[str, Any]]:
        """Ask for points to measure.

        Parameters
        ----------
        num_points : int, optional
            How many; by default one.
        context : dict of str to float, optional
            The present values of the contextual variables. By default, those of the last result.

        Returns
        -------
        list of dict
            Each point's variables, the constants of the VOCS, and an ``_id``.
        """
        now = self._context | (context or {})
        constants = {name: constant.value for name, constant in self.vocs.constants.items()}
        trials = (self.tracker.ask(now) for _ in range(1 if num_points is None else num_points))
        return [trial.params | constants | {"_id": trial.id} for trial in trials]

    def ingest(self, results: list[dict[str, Any]]) -> None:
        """Tell the tracker what was measured.

        Parameters
        ----------
        results : list of dict
            Points with their objective, constraints and context. One with no ``_id`` is an outside
            measurement, and one with no objective is a failure.
        """
        for result in results:
            value = _reading(result, self._objective)
            measured = {name: _reading(result, name) for name in self.tracker.measured}
            read = {name: _reading(result, name) for name in self._context}
            context = {name: each for name, each in read.items() if each == each}
            # On the way through a DataFrame, an id may turn into a float, and a missing one to NaN.
            trial_id = result.get("_id")
            if isinstance(trial_id, float) and trial_id.is_integer():
                trial_id = int(trial_id)
            if trial_id is None or (isinstance(trial_id, float) and math.isnan(trial_id)):
                position = {name: result.get(name) for name in self.tracker.variables}
                self.tracker.observe(position, value, measured, self._context | context)
            else:
                self.tracker.tell(trial_id, value, measured, context)
            self._context |= context


def _reading(result: dict[str, Any], name: str) -> Any:
    return math.nan if result.get(name) is None else result[name]


def _limits(constraint: gest.BaseConstraint) -> tuple[float | None, float | None]:
    if isinstance(constraint, gest.BoundsConstraint):
        return constraint.range[0], constraint.range[1]
    is_upper = isinstance(constraint, gest.LessThanConstraint)
    return (None, constraint.value) if is_upper else (constraint.value, None)


def _bounds(name: str, variable: gest.BaseVariable) -> tuple[Any, ...]:
    if isinstance(variable, gest.ContinuousVariable):
        try:
            dtype = np.dtype(variable.dtype)
        except TypeError as error:
            raise InputError(f"{name!r} has the unknown dtype {variable.dtype!r}.") from error
        if dtype.kind not in "iuf":
            raise InputError(f"{name!r} must be one number, not of dtype {variable.dtype!r}.")
        low, high = variable.domain
        return (low, high) if dtype.kind == "f" else (np.ceil(low), np.floor(high), "int")
    values = variable.values
    if all(isinstance(v, str) for v in values):
        return tuple(sorted(values))
    if all(isinstance(v, Real) and v % 1 == 0 for v in values) and (
        max(values) - min(values) == len(values) - 1
    ):
        return min(values), max(values), "int"
    raise InputError(f"The values of {name!r} must be texts, or consecutive whole numbers.")
