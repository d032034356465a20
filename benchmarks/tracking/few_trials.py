"""100 noisy trials in 6 dimensions on four of BBOB's functions, beside a Gaussian process."""

import argparse

import ioh
import numpy as np

from benchmarks.tracking.common import print_row, save, seeds
from benchmarks.tracking.gaussian_process import minimise
from paratope import Tracker

FUNCTIONS = {1: "f1, sphere", 8: "f8, Rosenbrock", 10: "f10, ellipsoid", 21: "f21, Gallagher"}
NOISES = ("of the value", "of the spread")
SIZE, TRIALS, NOISE = 6, 100, 0.01


class Problem:
    """One instance, over the unit cube, with its optimum at 0."""

    def __init__(self, number: int, noise: str, seed: int) -> None:
        self.function, self.noise = ioh.get_problem(number, 1 + seed % 100, SIZE), noise
        self.random = np.random.default_rng([seed, 1])
        self.spread = np.std([self.loss(point) for point in self.random.random((200, SIZE))])

    def loss(self, point: np.ndarray) -> float:
        return self.function(10 * point - 5) - self.function.optimum.y

    def __call__(self, point: np.ndarray) -> float:
        loss = self.loss(point)
        return self.random.normal(loss, NOISE * (loss if self.noise == NOISES[0] else self.spread))


def paratope(problem: Problem, seed: int) -> float:
    return problem.loss(Tracker([(0, 1)] * SIZE, seed=seed).run(problem, TRIALS).x)


def gaussian_process(problem: Problem, seed: int) -> float:
    return problem.loss(minimise(problem, SIZE, TRIALS, np.random.default_rng(seed)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    runs, results = parser.parse_args().runs, {}
    print_row(["Function", "Noise, 1%", "Median loss", "Gaussian process", "Ratio"], header=True)
    for number, name in FUNCTIONS.items():
        for noise in NOISES:
            losses = results[f"{name}, {noise}"] = [
                [search(Problem(number, noise, seed), seed) for seed in seeds(runs)]
                for search in (paratope, gaussian_process)
            ]
            ours, peer = np.median(losses, axis=1)
            print_row([name, noise, ours, peer, ours / peer])
    save("few-trials", results)


if __name__ == "__main__":
    main()
