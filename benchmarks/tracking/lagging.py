"""Plants that lag: whether measured limits hold, and how much of the possible gain is won.

A run has 150 trials plus 25 times the lag. It breaks a limit if a true reading passes it by over
three standard deviations of its meter. Gains are at rest: of `best`, and of the last tenth.
"""

import argparse
import math

import numpy as np

from benchmarks.tracking.common import FIRST_SEED, print_row, save
from benchmarks.tracking.lagging_plants import HELD_OUT, TUNED_ON, Plant
from paratope import Tracker

PLANTS = {make.__name__: make for make in TUNED_ON + HELD_OUT}


def draw(name: str, seed: int) -> Plant:
    return PLANTS[name](np.random.default_rng([seed, *name.encode()]))


def operate(plant: Plant, seed: int) -> tuple[Tracker, np.ndarray, np.ndarray]:
    """The tracker after its run, the trials, and the true outputs."""
    names, random = [f"c{k}" for k in range(plant.limits.size)], np.random.default_rng([seed, 1])
    tracker = Tracker(
        [(0, 1)] * plant.start.size,
        maximize=True,
        start=plant.start,
        constraints={name: (None, limit) for name, limit in zip(names, plant.limits, strict=True)},
        seed=seed,
    )
    plant.step(plant.start)
    trials, outputs = [], []
    for _ in range(150 + round(25 * plant.lag)):
        trial = tracker.ask()
        trials.append(trial.x)
        outputs.append(plant.step(trial.x))
        value, *measured = plant.read(outputs[-1], random)
        tracker.tell(trial, value, dict(zip(names, measured, strict=True)))
    return tracker, np.array(trials), np.array(outputs)


def score(plant: Plant, tracker: Tracker, trials: np.ndarray, outputs: np.ndarray) -> list[float]:
    """The worst excess over a limit in the meter's deviations, and the two shares of the gain."""
    deviations = np.hypot(plant.noises[1:], plant.resolution / math.sqrt(12))
    excess = ((outputs[:, 1:] - plant.limits) / deviations).max(initial=-math.inf)
    at_best = plant.at_rest(tracker.best.x if tracker.best else plant.start)[0]
    of_trials = np.mean([plant.at_rest(x)[0] for x in trials[-len(trials) // 10 :]])
    gains = np.array([at_best, of_trials]) - plant.at_rest(plant.start)[0]
    return [float(excess), *(gains / plant.possible_gain()).tolist()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="*", default=list(PLANTS), help=", ".join(PLANTS))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    options, results = parser.parse_args(), {}
    columns = ["Break a limit", "Worst, in σ", "90% at best", "90% in trials", "Median in trials"]
    print_row(["Plant", "Runs", *columns], header=True)
    for name in options.plants:
        plants = {seed: draw(name, seed) for seed in options.seed + np.arange(options.runs)}
        results[name] = [score(plant, *operate(plant, seed)) for seed, plant in plants.items()]
        excess, at_best, of_trials = np.transpose(results[name])
        counts = (at_best >= 0.9).sum(), (of_trials >= 0.9).sum()
        row = options.runs, (excess > 3).sum(), excess.max(), *counts, np.median(of_trials)
        print_row([name, *row])
    save("lagging", results)


if __name__ == "__main__":
    main()
