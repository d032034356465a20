"""The loss with each mechanism of the default tracker taken out in turn, over that with all.

Each local model has the problems that it is for. A cell is a geometric mean over a problem's runs.
"""

import argparse
import math
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean

from benchmarks.tracking import coupler, few_trials, hills, live, reactor, solar, valleys
from benchmarks.tracking.common import FIRST_SEED, print_row, save
from benchmarks.tracking.peaks import offline_error
from paratope.tracking.landscapes.functions import MovingFunction


def nothing(*arguments: object) -> None:
    """Stands in for a mechanism."""


def circling_rastrigin(seed: int) -> float:
    landscape = MovingFunction("rastrigin", "circular", seed=seed)
    landscape.follow(30, seed=seed)
    return max(landscape.offline_error(skip=20), 1e-3)


def valley(seed: int) -> float:
    """Steps of 7 go through all of the cases, and change every factor."""
    ground = valleys.Valley(valleys.CASES[7 * seed % len(valleys.CASES)], seed)
    return live.score(ground, live.paratope(ground, seed))[1][1]


def drifting_coupler(seed: int) -> float:
    fibre = coupler.Coupler([*coupler.DRIFTS][seed % 2], seed)
    return 1 - fibre.signals(live.paratope(fibre, seed)[0])[0, 0]


def reactor_under(is_changing: bool, seed: int) -> float:
    loads = reactor.loads_of(is_changing, seed)
    return reactor.score(reactor.paratope(loads, seed), loads)[0]


def first_trials(seed: int) -> float:
    function, noise = [*few_trials.FUNCTIONS][seed % 4], few_trials.NOISES[seed // 4 % 2]
    return few_trials.paratope(few_trials.Problem(function, noise, seed), seed)


sunny_day = cache(solar.Day)
# Each problem gives a seed's loss, and has this many runs.
PROBLEMS = {
    "Moving Peaks": (lambda seed: offline_error("MPB", seed, periods=8), 4),
    "GMPB F8": (lambda seed: offline_error("F8", seed, periods=40), 4),
    "Rastrigin": (circling_rastrigin, 1),
    "Valleys": (valley, 10),
    "Coupler": (drifting_coupler, 2),
    "Solar": (lambda seed: 1 - solar.paratope(sunny_day(seed), seed), 2),
    "Hills": (lambda seed: hills.errors(hills.CASES[5 * seed % 16], seed)[1], 4),
    "Reactor": (lambda seed: reactor_under(False, seed), 8),
    "With context": (lambda seed: reactor_under(True, seed), 2),
    "Few trials": (first_trials, 24),
}
# For some problems, what each ablation replaces in paratope.tracking.immune.
ABLATIONS = {
    ("Moving Peaks", "GMPB F8", "Rastrigin"): {
        "The automata": {"exact.network.reward": nothing, "exact.explorer.reward": nothing},
        "Descent": {"exact.network.FIRST_ODDS": (1.0, 0.0)},
        "Cloning": {"exact.network.FIRST_ODDS": (0.0, 1.0), "exact.network.reward": nothing},
        "Scans": {"exact.explorer.Explorer.wants_scan": nothing},
        "The archive": {"archive.CAPACITY": 1},
        "Negative selection": {"exact.explorer.most_foreign": lambda _, loss, __: loss.argmin()},
        "Forecasts": {"forecast.MUST_BEAT": 0.0},
        "The schedule of changes": {"exact.changes.pairwise": lambda changes: []},
        "A newborn's faster learning": {"exact.network.NEWBORN_RATE": 0.1},
        "Thorough upkeep": {"exact.network.EXHAUSTED": math.inf},
        "Growing surveys": {"exact.explorer.MAX_SURVEY": 1},
    },
    ("Valleys", "Coupler", "Solar"): {
        "Jumps of the level only": {"noisy.jumps.LEVEL_ONLY": 0.0},
        "The anchor": {"noisy.steering.PULL": 0.0},
        "Wider probes with no start": {"noisy.follower.SEARCHING_COST": 0.0},
        "Probes that keep up": {"noisy.probes.KEEP_UP": 0.0},
        "Hasty widening": {"noisy.follower.FAINT": 0.0},
        "Jumps too small for outliers": {"noisy.quadratic.JUMP_EVIDENCE": math.inf},
    },
    ("Coupler", "Solar", "Hills"): {
        "The search for other peaks": {"noisy.peak_search.PeakSearch._is_due": nothing},
        "Less search around a needle": {"noisy.peak_search.FLAT": 0.0},
        "More search after news": {"noisy.peak_search.NEWS": math.inf},
        "Retesting twins": {"noisy.peak_search.TWIN": 0.0},
    },
    ("Reactor", "With context", "Few trials"): {
        "Bold probes": {"surrogate.model.BOLD_OPTIMISM": 2.0},
        "Distant probes": {"surrogate.choice.distant_probe": nothing},
        "Probes along a limit": {"surrogate.choice.FORGIVEN": 0.0},
        "Shrinking an unused radius": {"surrogate.model.DISUSE": 1.0},
        "Careful growth": {"surrogate.model.CAREFUL_GROWTH": 2.0},
        "Keeping rare readings": {"surrogate.window.CROWD": 0},
    },
}


def losses(problem: str, replacements: dict[str, object], first: int, rounds: int) -> np.ndarray:
    loss, runs = PROBLEMS[problem]
    with ExitStack() as stack:
        for target, replacement in replacements.items():
            stack.enter_context(patch(f"paratope.tracking.immune.{target}", replacement))
        return np.array([loss(seed) for seed in range(first, first + rounds * runs)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mechanisms", nargs="*", help="default: all")
    parser.add_argument("--rounds", type=int, default=1, help="of each problem's runs")
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    options, results = parser.parse_args(), {}
    intact = cache(lambda problem: losses(problem, {}, options.seed, options.rounds))
    for problems, ablations in ABLATIONS.items():
        print()
        print_row(["Taken out", *problems], header=True)
        for name in ablations:
            if name in (options.mechanisms or ablations):
                results[name] = [
                    gmean(losses(p, ablations[name], options.seed, options.rounds) / intact(p))
                    for p in problems
                ]
                print_row([name, *results[name]])
    save("ablation", results)


if __name__ == "__main__":
    main()
