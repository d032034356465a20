"""The Williams-Otto reactor: profit lost and limits crossed, at a fixed and at a changing load."""

import argparse
from functools import cache

import numpy as np
from scipy.optimize import minimize

from benchmarks.tracking.common import print_row, save, seeds
from benchmarks.tracking.gaussian_process import TUNING_INTERVAL, Surrogate
from paratope import Tracker
from paratope.tracking.landscapes.reactor import (
    NOMINAL_LOAD,
    SHARE_NOISE,
    WilliamsOtto,
    steady_state,
)

LOADS, TRIALS_AT_A_LOAD = (1.5, 1.7, 1.9), 20
LOW, HIGH = np.array([*WilliamsOtto.variables.values()]).T
START = np.array([*WilliamsOtto.start.values()])
LIMITS = np.array([high for _, high in WilliamsOtto.constraints.values()])


def loads_of(is_changing: bool, seed: int) -> np.ndarray:
    if not is_changing:
        return np.full(200, NOMINAL_LOAD)
    return np.random.default_rng([seed, 2]).choice(LOADS, 30).repeat(TRIALS_AT_A_LOAD)


def excess(x: np.ndarray, load: float) -> np.ndarray:
    return np.array([*steady_state(*x, load)[1].values()]) - LIMITS


@cache
def best_profit(load: float) -> float:
    safe = {"type": "ineq", "fun": lambda x: -1000 * excess(x, load)}
    bounds = np.column_stack([LOW, HIGH])
    return -minimize(
        lambda x: -steady_state(*x, load)[0], START, bounds=bounds, constraints=safe
    ).fun


def paratope(loads: np.ndarray, seed: int) -> list[np.ndarray]:
    plant, trials = WilliamsOtto(seed), []
    context = {"load": (1.4, 2.0)} if np.ptp(loads) else None
    tracker = Tracker(
        plant.variables,
        maximize=True,
        start=plant.start,
        constraints=plant.constraints,
        context=context,
        seed=seed,
    )
    for load in loads:
        trial = tracker.ask(context=context and {"load": load})
        profit, shares = plant.measure(trial.params, load)
        tracker.tell(trial, profit, constraints=shares)
        trials.append(trial.x)
    return trials


def gaussian_process(loads: np.ndarray, seed: int) -> list[np.ndarray]:
    """The highest upper bound among the points that are safe by 3 deviations, and near a trial."""
    plant, random = WilliamsOtto(seed), np.random.default_rng(seed)
    first = (START - LOW) / (HIGH - LOW)
    surrogates, inputs, readings = [Surrogate(3) for _ in range(3)], [], []
    for time, load in enumerate(loads):
        if time < 6:
            point = np.clip(random.normal(first, 0.03), 0, 1)
        else:
            for surrogate, values in zip(surrogates, np.transpose(readings), strict=True):
                surrogate.fit(
                    np.array(inputs), values, time < 20 or time % (5 * TUNING_INTERVAL) == 0
                )
            near = np.array(inputs)[random.integers(time, size=400), :2]
            points = np.clip(
                near + random.uniform(-0.1, 0.1, near.shape) * random.random((400, 1)), 0, 1
            )
            candidates = np.column_stack([points, np.full(400, load)])
            (profit, doubt), *shares = (each.predict(candidates) for each in surrogates)
            risks = np.max(
                [m + 3 * s - limit for (m, s), limit in zip(shares, LIMITS, strict=True)], 0
            )
            point = points[np.lexsort((-profit - 2 * doubt, np.maximum(risks, 0)))[0]]
        params = dict(zip(plant.variables, LOW + point * (HIGH - LOW), strict=True))
        profit, shares = plant.measure(params, load)
        inputs.append([*point, load])
        readings.append([profit, *shares.values()])
    return list(LOW + np.array(inputs)[:, :2] * (HIGH - LOW))


def score(trials: list[np.ndarray], loads: np.ndarray) -> tuple[float, float]:
    """The profit lost in the second half, and the percentage of trials beyond a limit."""
    pairs = list(zip(trials, loads, strict=True))
    lost = [best_profit(load) - steady_state(*x, load)[0] for x, load in pairs[len(pairs) // 2 :]]
    return np.mean(lost), 100 * np.mean([excess(x, load).max() > SHARE_NOISE for x, load in pairs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--peer-runs", type=int, default=3)
    options, results = parser.parse_args(), {}
    print_row(["Load", "Search", "Profit lost", "Worst run", "% beyond", "Worst run"], header=True)
    for load in ("fixed", "changing"):
        for search, runs in ((paratope, options.runs), (gaussian_process, options.peer_runs)):
            each = [(loads_of(load == "changing", seed), seed) for seed in seeds(runs)]
            scores = [score(search(loads, seed), loads) for loads, seed in each]
            results[f"{load}, {search.__name__}"] = scores
            lost, beyond = np.transpose(scores)
            print_row([load, search.__name__, lost.mean(), lost.max(), beyond.mean(), beyond.max()])
    save("reactor", results)


if __name__ == "__main__":
    main()
