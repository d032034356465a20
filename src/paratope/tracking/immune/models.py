"""Which local model suits the readings, and how each hands over to the next.

    exact ── readings do not repeat ──▶ surrogate ── enough readings ──▶ noisy
      ▲                                                                    │
      └──────────────────────── readings repeat ◀──────────────────────────┘

Under measured constraints or context, the surrogate does it all. So it does with a choice among
texts, whose order the other two would take for real, unless every setting can be counted through.
"""

import math

import numpy as np

from paratope.tracking.immune.cube import distance
from paratope.tracking.immune.delay.finder import Restart
from paratope.tracking.immune.exact.model import ExactModel
from paratope.tracking.immune.local_model import LocalModel, Lock, Shared
from paratope.tracking.immune.noisy.follower import Follower
from paratope.tracking.immune.noisy.model import NoisyModel
from paratope.tracking.immune.surrogate.choice import MAX_COUPLED
from paratope.tracking.immune.surrogate.fits import MOST_ROWS
from paratope.tracking.immune.surrogate.model import FIRST_RADIUS, SurrogateModel
from paratope.tracking.strategy import Peak

OPENING, OPENING_PER_VARIABLE = 20, 16  # The readings that the surrogate has, up to its window.
# With many variables it only sizes the probes from a start. With none, this is their radius.
SIZING, SEARCH_RADIUS = 12, 0.09
FIRST_COST = 3.0  # Times the noise: the least that the follower's first probes cost.


def first(shared: Shared, known: Peak | None = None) -> LocalModel:
    """The model to begin with: at the start, or at the best point of an earlier run."""
    cube = shared.cube
    is_countable = cube.is_lattice and cube.may_roam and not len(cube.box.context)
    if is_countable or not _needs_surrogate(shared):
        return ExactModel.at(shared, known)
    if known is not None:
        return SurrogateModel.at(shared, known[0], shared.readings(), is_live=True)
    centre = cube.snap(np.mean(cube.start, axis=0))
    return SurrogateModel.at(shared, centre, [], is_live=cube.start_point is not None)


def successor(model: LocalModel, shared: Shared) -> LocalModel | None:
    """Another model, if one suits the readings better by now."""
    match model:
        case ExactModel() if model.is_unfit or shared.is_coarse:
            return _from_exact(model, shared)
        case SurrogateModel() if not _needs_surrogate(shared) and model.centre.size > MAX_COUPLED:
            is_sized = model.told >= SIZING or not model.is_live
            return _from_sizing(model, shared) if is_sized else None
        case SurrogateModel() if not _needs_surrogate(shared) and shared.history.has_responded:
            opening = min(OPENING + OPENING_PER_VARIABLE * model.centre.size, MOST_ROWS)
            return _from_surrogate(model, shared) if model.told >= opening else None
        case NoisyModel() if model.is_unfit:
            return ExactModel.at(shared, model.best())
    return None


def anew(shared: Shared, model: LocalModel, restart: Restart) -> LocalModel:
    """A fresh surrogate in place of a model that a delay has misled."""
    rows, start = shared.readings(), shared.cube.start_point
    if restart.centre is not None:
        radius = max(restart.radius, FIRST_RADIUS)
        return SurrogateModel.at(shared, restart.centre, rows, is_live=True, radius=radius)
    if isinstance(model, ExactModel) and (best := model.best()):
        shared.archive.take_near(best[0])
    if start is None or all(distance(row.point, start) > 1e-12 for row in shared.history.rows):
        start = min(rows, key=lambda row: (not shared.is_safe(row), row.loss)).point
    return SurrogateModel.at(shared, shared.cube.snap(start), rows, is_live=True)


def searching_from(lock: Lock, shared: Shared) -> LocalModel:
    """A fresh surrogate that knows nothing but where to begin."""
    return SurrogateModel.at(shared, lock.point, [], is_live=True)


def _needs_surrogate(shared: Shared) -> bool:
    box = shared.cube.box
    return bool(len(box.measured) or len(box.context) or shared.cube.has_choices)


def _from_exact(model: ExactModel, shared: Shared) -> LocalModel | None:
    if (best := model.best()) is None:
        return None
    shared.archive.take_near(best[0])
    rows = shared.readings()[model.calm_until - shared.history.time :]
    start = shared.cube.start_point
    at_start = [row for row in rows if start is not None and distance(row.point, start) < 1e-12]
    if not model.calm_until and any(row.loss < math.inf for row in at_start):
        return SurrogateModel.at(shared, at_start[0].point, rows, is_live=True)
    return SurrogateModel.at(shared, best[0], rows, is_live=model.calm_until > 0)


def _from_sizing(model: SurrogateModel, shared: Shared) -> LocalModel | None:
    if (lock := model.lock()) is None:
        return None
    radius = min(model.radius, SEARCH_RADIUS * math.sqrt(lock.point.size))
    follower = Follower.at(shared, lock, radius * np.eye(lock.point.size))
    return NoisyModel.around(shared, follower)


def _from_surrogate(model: SurrogateModel, shared: Shared) -> LocalModel | None:
    if (lock := model.lock()) is None:
        return None
    lock.cost = max(lock.cost, FIRST_COST * lock.noise)
    return NoisyModel.around(
        shared, Follower.taking_over(shared, lock, model.probe_frame(lock.cost))
    )
