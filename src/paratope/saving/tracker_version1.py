"""What a tracker of version 1 knew. Its file was the private fields of that release's classes."""

import math
from typing import Any

import numpy as np

from paratope.saving.fields import to_array

Data = dict[str, Any]
Reading = tuple[np.ndarray, float]


def document(content: Data) -> Data:
    """Its `to_data` gave the content alone."""
    return {"paratope": "tracker", "version": 1, "content": content}


def migrate(old: Data) -> Data:
    strategy, ledger = old["strategy"], old["ledger"]
    is_default = "network" in strategy
    box = strategy["network"]["cube"]["box"] if is_default else strategy["box"]
    box = {key: to_array(array) for key, array in box.items()}
    span, variables = box["high"] - box["low"], [bounds for _, bounds in old["variables"]]
    low, high, integer, log = (
        np.array([bounds[key] for bounds in variables]) for key in ("low", "high", "integer", "log")
    )

    def to_x(point: np.ndarray) -> np.ndarray:
        x = low.astype(float)
        x[low < high] = point
        x = np.exp(x, out=x, where=log & (low < high))
        return np.clip(np.where(integer, np.rint(x), x), low, high)

    if is_default:
        best, peaks, history = _of_default(strategy)
        known = [(box["low"] + span * point, loss) for point, loss in [*best, *peaks]]
    else:
        known, history = _of_published(strategy), []
        best = known[:1]
    saved = [{"x": to_x(point), "loss": loss} for point, loss in known]
    starts = zip(to_x(box["start_low"]).tolist(), to_x(box["start_high"]).tolist(), strict=True)
    settings = zip(old["variables"], starts, old["max_step"], strict=True)
    none = np.zeros((len(history), 0))
    return {
        "variables": [
            bounds | {"name": name, "start": start, "max_step": step}
            for (name, bounds), start, step in settings
        ],
        **{key: old[key] for key in ("maximize", "preset")},
        **{key: ledger[key] for key in ("asked", "told")},
        **{"constraints": [], "context": [], "present_context": None, "work": None},
        "position": ledger["last"] if any(step != "inf" for step in old["max_step"]) else None,
        "pending": [
            {"id": int(id_), "x": x, "context": np.zeros(0)}
            for id_, (_, x, _) in ledger["pending"].items()
        ],
        "best": saved[0] if best else None,
        "peaks": saved[len(best) :],
        "history": {
            "points": np.reshape([point for point, _ in history], (-1, span.size)),
            "losses": np.array([loss for _, loss in history], float),
            "measured": none,
            "contexts": none,
            "is_trial": np.zeros(len(history), bool),  # Other trials came between them.
        },
    }


def _readings(pairs: list[Any]) -> list[Reading]:
    return [(to_array(point), float(loss)) for point, loss in filter(None, pairs)]


def _of_published(old: Data) -> list[Reading]:
    """Its best reading, and then its other cells."""

    def read(points: Data, losses: Data) -> list[Reading]:
        pairs = zip(to_array(points), to_array(losses).tolist(), strict=True)
        return [(point, loss) for point, loss in pairs if loss < math.inf]

    cells, batch = read(old["cells"], old["losses"]), old["batch"]
    readings = [*cells, *read(batch["points"], batch["losses"]), *_readings([old["visitor"]])]
    best = sorted(readings, key=lambda reading: reading[1])[:1]
    return best + [cell for cell in cells if cell is not best[0]]


def _of_default(old: Data) -> tuple[list[Reading], list[Reading], list[Reading]]:
    """Its best point if it had one, its other peaks, and its history, all in the unit cube."""
    network, history = old["network"], _readings(old["observed"])
    if (patrol := old["patrol"]) is None:
        best = _readings([network["queue"]["best"]]) or sorted(history, key=lambda r: r[1])[:1]
        peaks = _readings([(c["point"], c["loss"]) for c in network["memory"]["cells"].values()])
        if best and peaks:  # One of the cells is on the best point's peak.
            del peaks[int(np.argmin([math.dist(point, best[0][0]) for point, _ in peaks]))]
        return best, peaks, history
    follower = patrol["follower"]
    level = float(follower["last_level"])
    peaks = [(r["cell"]["centre"], level + float(r["gap"])) for r in patrol["rivals"].values()]
    history += _readings(follower["earlier"] + follower["recent"])
    return [_followers_best(follower)], _readings(peaks), history


def _followers_best(old: Data) -> Reading:
    """It was never stored, but worked out from the quadratic, with that release's constants."""
    recent, centre, time = _readings(old["recent"]), to_array(old["centre"]), old["time"]
    losses = [loss for _, loss in recent if loss < math.inf]
    if old["bowl"] is None or not losses:
        return centre, float(old["last_level"])
    theta, here = to_array(old["bowl"]["theta"]), centre + time * to_array(old["velocity"])
    level = old["offset"] + old["unit"] * (theta[0] + theta[1] * time)
    goal = _lowest_in_cube(*_local_quadratic(old, here), here)
    if (pace := 0.4 * float(old["cube"]["reach"]) * max(time, 1)) < math.inf:
        goal = here + (goal - here) / max(1.0, math.dist(goal, here) / pace)
    points, failed = np.array([p for p, _ in recent]), np.isinf([loss for _, loss in recent])
    if min(failed.sum(), len(losses)) >= 3:  # It kept to the safe side of a region that fails.
        z = (points - centre) @ to_array(old["probes"]["inverse"])
        normal = z[failed].mean(axis=0) - z[~failed].mean(axis=0)
        by_chance = z.var(axis=0).sum() * (1 / failed.sum() + 1 / len(losses))
        if normal @ normal > by_chance * (1 + 5 * math.sqrt(2 / goal.size)):
            nearest = np.argsort(((points[~failed] - goal) ** 2).sum(axis=1))[: goal.size + 1]
            goal = points[~failed][nearest].mean(axis=0)
    return goal, min(max(level, min(losses)), max(losses))


def _local_quadratic(old: Data, here: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The curvature and the slope by which it steered."""
    bowl, size, inverse = old["bowl"], here.size, to_array(old["probes"]["inverse"])
    terms, covariance = to_array(bowl["terms"]), to_array(bowl["covariance"])
    matrix = np.zeros((size + 2, size + 2))
    matrix[terms[:, 0], terms[:, 1]] = to_array(bowl["theta"])
    matrix += matrix.T
    doubt = abs(covariance.diagonal()[3 + 2 * size :].sum()) * 2 / size
    raw, axes = np.linalg.eigh(matrix[2:, 2:])
    bends = raw.mean() + (raw - raw.mean()) * max(0.0, 1 - 0.35 * doubt / (raw.var() + 1e-300))
    firm = np.maximum(np.maximum(bends, raw), 0.005 * abs(raw.mean()) + 0.18 * doubt**0.5 + 1e-30)
    slope = (
        matrix[0, 2:] + old["time"] * matrix[1, 2:] - _skew(old["skew"], old["probes"]["spread"])
    )
    slopes = (slope + matrix[2:, 2:] @ inverse @ (here - to_array(old["centre"]))) @ axes
    doubts, duals = (
        np.abs(np.diag(axes.T @ covariance[2 : 2 + size, 2 : 2 + size] @ axes)),
        inverse @ axes,
    )
    tether = 25 * doubts / firm / (duals * duals).sum(axis=0)
    damping = np.abs(slopes) * math.hypot(*slopes) / 3 / (np.abs(slopes).max() + 1e-300)
    pull = tether * ((here - to_array(old["anchor"])) @ duals)
    return duals * (np.maximum(firm, damping) + tether) @ duals.T, duals @ (slopes + pull)


def _skew(old: Data, spread: float) -> np.ndarray:
    moment = to_array(old["moment"])
    by_chance = old["chance"] * (1 + 1.5 * math.sqrt(2 / moment.size))
    if moment @ moment <= by_chance:
        return 0 * moment
    narrowed = min(1.0, spread * old["information"] / old["spreads"]) ** 3
    trust = (1 - by_chance / (moment @ moment)) * narrowed
    return moment * (trust * 1.24 * moment.size / old["information"])


def _lowest_in_cube(curvature: np.ndarray, slope: np.ndarray, start: np.ndarray) -> np.ndarray:
    point = start.copy()
    for _ in range(2000):
        before = point.copy()
        for axis, row in enumerate(curvature):
            point[axis] = np.clip(
                point[axis] - (slope[axis] + row @ (point - start)) / row[axis], 0, 1
            )
        if np.abs(point - before).sum() <= 1e-4 * np.abs(point - start).sum():
            break
    return point
