"""The Lopt-aiNet paper's twelve cells, beside the paper's figures and pycma."""

import argparse
import itertools
import math

import numpy as np

from benchmarks.tracking.common import print_row, save, seeds
from paratope.papers.lopt_ainet import PUBLISHED
from paratope.tracking.landscapes.functions import DRIFTS, FUNCTIONS, MovingFunction


def follow_with_pycma(landscape: MovingFunction, periods: int, seed: int) -> None:
    """CMA-ES is told of each change and of its size, and keeps the shape that it has learned."""
    import cma

    low, high = np.array(landscape.start).T
    start = np.random.default_rng(seed).uniform(low, high)
    strategy = cma.CMAEvolutionStrategy(start, (high - low)[0] / 4, {"seed": seed, "verbose": -9})
    for _ in range(periods):
        generations, rest = divmod(landscape.period, strategy.popsize)
        for _ in range(generations):
            points = strategy.ask()
            strategy.tell(points, [landscape(point) for point in points])
        for _ in range(rest):
            landscape(strategy.mean)
        strategy.sigma *= max(1.0, landscape.severity / math.sqrt(np.mean(strategy.stds**2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--periods", type=int, default=160, help="the second half is scored")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--pycma-runs", type=int, default=1)
    parser.add_argument("--pycma-periods", type=int, default=50)
    parser.add_argument("--shifted", action="store_true")
    parser.add_argument("--rotated", action="store_true")
    options = parser.parse_args()
    periods, half, results = options.periods, options.periods // 2, {}
    variant = {"shifted": options.shifted, "rotated": options.rotated}
    print_row(["Function", "Drift", "Before change", "Offline", "The paper", "pycma"], header=True)
    for function, drift in itertools.product(FUNCTIONS, DRIFTS):
        final, offline, peer = [], [], []
        for seed in seeds(options.runs):
            landscape = MovingFunction(function, drift, seed=seed, **variant)
            landscape.follow(periods, seed=seed)
            final.append(landscape.best_before_change_error(half))
            offline.append(landscape.offline_error(half))
        for seed in seeds(options.pycma_runs):
            landscape = MovingFunction(function, drift, seed=seed, **variant)
            follow_with_pycma(landscape, options.pycma_periods, seed)
            peer.append(landscape.offline_error(options.pycma_periods // 2))
        paper = PUBLISHED[function]["Lopt-aiNet"][DRIFTS.index(drift)][0]
        means = np.mean(final), np.mean(offline), paper, np.mean(peer) if peer else ""
        print_row([function, drift, *means])
        results[f"{function} {drift}"] = {"before change": final, "offline": offline, "pycma": peer}
    save("-".join(["functions", *(name for name, on in variant.items() if on)]), results)


if __name__ == "__main__":
    main()
