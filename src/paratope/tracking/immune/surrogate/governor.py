"""A command governor: under a lag, it keeps the limits on the way to a point safe at rest."""

import math

import numpy as np

from paratope.tracking.immune.delay.response import series
from paratope.tracking.immune.surrogate.fits import Fits
from paratope.tracking.immune.surrogate.process import Process
from paratope.tracking.lags import IMMEDIATE, Delay, Paths, felt, slowest
from paratope.tracking.polytope import nearest_within

LEAD = 0.2  # Of the range: how far a trial may lie from the setting that a constraint has felt.
APPROACH = 0.55  # The share of its present margin that a trial may take, once it is at rest.
MISTIMING = 1.3  # The factor by which a rise may come sooner than expected, and a fall later.
MARGIN = 1.0  # Standard deviations of the forecast, on the way.
SURE = 2.0  # Times the noise: a bias of the readings that is no chance.
HORIZON, CHECKS = 4.0, 14  # The length of the forecast in delays, and the times checked in it.
PRESUMED: Paths = (Delay.of(0, 15.0, 0.0, True),)  # Where none has shown yet.


def govern(fits: Fits, wanted: np.ndarray) -> np.ndarray:
    """The trial nearest to `wanted` that may follow the earlier ones. Integers stay as wanted."""
    shared, cube = fits.shared, fits.shared.cube
    response, is_free = shared.response, ~cube.box.integer
    lagging = [
        (index, process, PRESUMED if paths == IMMEDIATE else paths)
        for index, (process, paths) in enumerate(zip(fits.processes, response.paths, strict=True))
        if index and process and (paths != IMMEDIATE or index in response.unknown)
    ]
    if not lagging or not is_free.any():
        return wanted
    length = max(response.length, PRESUMED[0].length)
    if not (trials := response.remembered(shared.history.rows, length)):
        return wanted
    (places, readings, _), point = series(trials), wanted
    for _, _, paths in lagging:
        lead = np.where(is_free, point - felt(paths, places)[-1, : point.size], 0.0)
        if (apart := math.hypot(*lead)) > LEAD:
            point = point - lead * (1 - LEAD / apart)
    limits = [cube.limits_at(point), (np.eye(point.size), 1 - point), (-np.eye(point.size), point)]
    for index, process, paths in lagging:
        bias = _bias(fits, process, felt(response.paths[index], places), readings[:, index])
        for sign, limit in zip((-1.0, 1.0), cube.box.measured[index - 1].tolist(), strict=True):
            if math.isfinite(limit):
                level = limit - bias if sign * bias > 0 else limit
                limits.append(_limits_on_the_way(fits, process, paths, places, point, sign, level))
    normals, room = map(np.concatenate, zip(*limits, strict=True))
    binds = np.abs(normals[:, is_free]).any(axis=1)
    step = nearest_within(np.zeros(is_free.sum()), normals[binds][:, is_free], room[binds])
    if step is not None and step.any():
        point = point.copy()
        point[is_free] += step
    return point if point is wanted else cube.snap(point)


def _bias(fits: Fits, process: Process, places: np.ndarray, readings: np.ndarray) -> float:
    """By how much the last readings surely lie above the fit, which doubts those in transit."""
    size, dwell = fits.window.size, fits.shared.response.dwell
    inputs = fits.inputs_at(places[-dwell:, :size], places[-dwell:, size:])
    residuals = readings[-dwell:] - process.forecast(inputs).mean
    if not np.isfinite(residuals).any():
        return 0.0
    mean = float(np.nanmean(residuals))
    return math.copysign(max(abs(mean) - SURE * process.noise, 0.0), mean)


def _limits_on_the_way(
    fits: Fits,
    process: Process,
    paths: Paths,
    places: np.ndarray,
    point: np.ndarray,
    sign: float,
    limit: float,
) -> tuple[np.ndarray, np.ndarray]:
    """One side of a constraint, as normals·step ≤ room for a step from `point`.

    But for keeping the limit at rest, no row asks for more than staying at the last trial gives.
    """
    size, goal, now = point.size, np.append(point, fits.context), felt(paths, places)[-1]
    gradient = sign * process.scale * process.gradient(fits.inputs_at(point[None])[0], size)
    is_rising = gradient * (point - now[:size]) > 0
    worst = tuple(
        delay.stretched(1 / MISTIMING if rises else MISTIMING)
        for delay, rises in zip(paths * (size // len(paths)), is_rising, strict=True)
    )
    horizon = math.ceil(HORIZON * slowest(worst).length) + 1
    times = np.unique(np.geomspace(1, horizon, CHECKS).astype(int))
    way = felt(worst, np.vstack([places, np.tile(goal, (horizon, 1))]))[len(places) - 1 :]
    earlier = felt(PRESUMED, places)[-1]  # A quick path may hide a slow one.
    way = np.vstack([now, earlier, now + way[times] - way[0], goal])
    shares = felt(worst, np.vstack([np.zeros(size), np.ones((horizon, size))]))[times]
    normals = np.vstack([shares, np.ones(size)]) * gradient
    mean, deviation, _ = process.forecast(fits.inputs_at(way[:, :size], way[:, size:]))
    violations = sign * (mean - limit)
    room = -violations[2:] - MARGIN * deviation[2:]
    room[-1] = (1 - APPROACH) * min(*violations[:2], 0.0) - violations[-1]
    room = np.maximum(room, normals @ (places[-1, :size] - point))
    room[-1] = min(room[-1], -violations[-1])
    return normals, room
