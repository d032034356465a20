"""A valley in 6 dimensions that walks slowly, with little noise, where a tenth of the trials fail.

The figure is the true loss of the trials, over that of CMA-ES with the floor on its step that suits
each run best in hindsight. Both are scored over the second half of a run.
"""

import argparse
from itertools import product

import numpy as np
from scipy.stats import gmean

from benchmarks.tracking.common import FIRST_SEED, print_row
from benchmarks.tracking.live import paratope
from benchmarks.tracking.live_peers import Run, pycma
from benchmarks.tracking.valleys import EVALUATIONS, SHAPES, Case, Valley

WALKS, NOISES = (1e-4, 5e-4), (1e-6, 1e-5, 1e-4)
FLOORS = tuple((floor, 1) for floor in (0.0005, 0.001, 0.002, 0.004, 0.008, 0.016))


def trials_loss(valley: Valley, run: Run) -> float:
    losses = valley.loss(run[0], np.arange(EVALUATIONS)[:, None])
    return float(losses[EVALUATIONS // 2 :].mean(axis=0).min())


def ratio(case: Case, seed: int) -> float:
    valley = Valley(case, seed)
    peer = pycma(valley, np.random.default_rng(seed), FLOORS)
    return trials_loss(valley, paratope(valley, seed)) / trials_loss(valley, peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    first, ratios = parser.parse_args().seed, []
    print_row(["A step", "Noise", *SHAPES], header=True)
    for seed, (walk, noise) in enumerate(product(WALKS, NOISES), first):
        ratios.append([ratio(Case(shape, "walk", 6, noise, walk), seed) for shape in SHAPES])
        print_row([walk, noise, *ratios[-1]])
    print(f"Geometric mean: {gmean(ratios, axis=None):.2f}")


if __name__ == "__main__":
    main()
