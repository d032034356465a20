"""A run of the tracker, evaluation by evaluation, for plotting."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from paratope.tracking.landscapes.landscape import Landscape
from paratope.tracking.tracker import Tracker


@dataclass(frozen=True)
class Trace:
    """Each array has a row for each evaluation, with NaN for a failure or for no best yet."""

    names: list[str]
    trials: np.ndarray
    values: np.ndarray
    best: np.ndarray
    best_values: np.ndarray
    optimum: np.ndarray | None = None  # These two are known only on a landscape.
    errors: np.ndarray | None = None
    choices: dict[str, tuple[str, ...]] = field(default_factory=dict)  # The texts that some count.


def record(tracker: Tracker, function: Callable[[np.ndarray], float], evaluations: int) -> Trace:
    """Do as `Tracker.run` does, and keep what happened.

    Parameters
    ----------
    tracker : Tracker
        The tracker to run.
    function : callable
        It takes a trial's ``x``, and returns its value. A `Landscape` adds the true optimum.
    evaluations : int
        How many times to call it.

    Returns
    -------
    Trace
        The history, for `plot_history`. Its arrays ``trials``, ``values``, ``best`` and
        ``best_values`` have a row for each evaluation.

    Examples
    --------
    >>> from paratope import Tracker
    >>> from paratope.tracking.history import record
    >>> history = record(Tracker([(0, 10)], seed=0), lambda x: (x[0] - 3) ** 2, 50)
    >>> history.trials.shape
    (50, 1)
    """
    names = list(tracker.variables)
    landscape = function if isinstance(function, Landscape) else None
    trials, values, positions, best_values, optimum, errors = [], [], [], [], [], []
    for _ in range(evaluations):
        trial = tracker.ask()
        trials.append(trial.x.copy())
        if landscape:
            optimum.append(landscape.optimum)
        values.append(function(trial.x))
        tracker.tell(trial, values[-1])
        if landscape:
            errors.append(landscape.error)
        best = tracker.best
        positions.append(best.x if best else np.full(len(names), np.nan))
        best_values.append(best.value if best else np.nan)
    return Trace(
        names,
        np.array(trials, float),
        np.array(values, float),
        np.array(positions, float),
        np.array(best_values, float),
        np.array(optimum, float) if landscape else None,
        np.array(errors, float) if landscape else None,
        {name: v.choices for name, v in tracker.variables.items() if v.choices},
    )
