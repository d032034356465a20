"""Offline error with each mechanism of the default tracker taken out in turn."""

import argparse
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from benchmarks.tracking.common import print_row, save, seeds
from benchmarks.tracking.peaks import offline_error
from paratope.tracking.landscapes.functions import MovingFunction


def nothing(*arguments: object) -> None:
    """Stands in for a mechanism."""


FROZEN = {"exact.network.reward": nothing, "exact.explorer.reward": nothing}
# Each replaces names in paratope.tracking.immune.
ABLATIONS = {
    "Nothing": {},
    "The automata (odds stay as they start)": FROZEN,
    "Descent": {"exact.network.FIRST_ODDS": (1.0, 0.0)},
    "Cloning": {"exact.network.FIRST_ODDS": (0.0, 1.0), "exact.network.reward": nothing},
    "Scans": {"exact.explorer.Explorer.wants_scan": nothing, "exact.network.EXTRA_SCANS": 0.0},
    "The archive (one cell)": {"archive.CAPACITY": 1},
    "Negative selection": {
        "exact.explorer.most_foreign": lambda points, losses, _: losses.argmin()
    },
    "Forecasts": {"forecast.MUST_BEAT": 0.0},
    "The schedule of changes": {"exact.changes.pairwise": lambda changes: []},
}


def circling_rastrigin(seed: int) -> float:
    landscape = MovingFunction("rastrigin", "circular", seed=seed)
    landscape.follow(60, seed=seed)
    return landscape.offline_error(skip=40)


PROBLEMS = {
    "Moving Peaks, 15 periods": lambda seed: offline_error("MPB", seed, periods=15),
    "GMPB F8": lambda seed: offline_error("F8", seed),
    "Rastrigin, circular, periods 41 to 60": circling_rastrigin,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs, results = parser.parse_args().runs, {}
    print_row(["Taken out", *PROBLEMS], header=True)
    for name, replacements in ABLATIONS.items():
        with ExitStack() as stack:
            for target, replacement in replacements.items():
                stack.enter_context(patch(f"paratope.tracking.immune.{target}", replacement))
            results[name] = [
                [problem(seed) for seed in seeds(runs)] for problem in PROBLEMS.values()
            ]
        print_row([name, *np.median(results[name], axis=1)])
    save("ablation", results)


if __name__ == "__main__":
    main()
