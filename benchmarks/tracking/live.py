"""Noisy valleys that never stop moving: the default tracker beside three peers tuned in hindsight.

For each case, each peer keeps the setting with the lowest true loss at its believed optimum.
"""

import argparse

import numpy as np

from benchmarks.tracking.common import FIRST_SEED, print_row, save
from benchmarks.tracking.live_peers import PEERS, Run
from benchmarks.tracking.valleys import CASES, EVALUATIONS, Case, Valley
from paratope import Tracker

WARM_UP = 400


def paratope(valley: Valley, seed: int, max_step: float | None = None) -> Run:
    tracker = Tracker(
        [(0, 1)] * valley.start.size, start=valley.start, max_step=max_step, seed=seed
    )
    trials, beliefs = np.empty((2, EVALUATIONS, 1, valley.start.size))
    for time in range(EVALUATIONS):
        best, trial = tracker.best, tracker.ask()
        trials[time], beliefs[time] = trial.x, best.x if best else valley.start
        tracker.tell(trial, float(valley.loss(trial.x, time) + valley.errors[time]))
    return trials, beliefs


def score(valley: Valley, run: Run) -> list[list[float]]:
    """The mean true loss at best and of the trials: after the warm-up, and over the whole run."""
    of_trials, at_best = (valley.loss(points, np.arange(EVALUATIONS)[:, None]) for points in run)
    scores = []
    for first in (WARM_UP, 0):
        setting = at_best[first:].mean(axis=0).argmin()
        scores.append([at_best[first:, setting].mean(), of_trials[first:, setting].mean()])
    return scores


def print_table(cases: list[Case], scores: np.ndarray) -> None:
    """`scores` is case × (ours, then the peers) × (at best, of trials). Means are geometric."""
    logs = np.log(np.maximum(scores, 1e-6))  # One exact hit must not carry a family.
    families = {"All": list(range(len(cases)))}
    for field in ("motion", "noise", "dimensions", "shape"):
        for index, case in enumerate(cases):
            families.setdefault(f"{field} {getattr(case, field)}", []).append(index)
    columns = [
        "Loss at best",
        "Best peer",
        "Ours/its",
        "Trials, ours/its",
        "Ours/best of each case",
    ]
    print_row(["Family", *columns], header=True)
    for family, members in families.items():
        means = logs[members].mean(axis=0)
        peer = means[1:, 0].argmin()
        ratios = np.exp(means[0] - means[1 + peer])
        strict = np.exp(means[0, 0] - logs[members, 1:, 0].min(axis=1).mean())
        print_row([family, np.exp(means[0, 0]), list(PEERS)[peer], *ratios, strict])


def measure(case: Case, seed: int) -> list[list[list[float]]]:
    valley, random = Valley(case, seed), np.random.default_rng(seed)
    peers = (score(valley, peer(valley, random)) for peer in PEERS.values())
    return [score(valley, paratope(valley, seed)), *peers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    parser.add_argument("--third", action="store_true", help="a balanced third of the cases")
    parser.add_argument("--without-pycma", action="store_true", help="it takes most of the time")
    options = parser.parse_args()
    if options.without_pycma:
        del PEERS["pycma"]
    # A Latin square: a case's digits in base 3 are the levels of its four factors.
    third = [c for i, c in enumerate(CASES) if sum(map(int, np.base_repr(i, 3))) % 3 == 0]
    cases = third if options.third else CASES
    scores = np.array([measure(case, options.seed) for case in cases])
    save("live", scores.tolist())
    for span, title in enumerate([f"After {WARM_UP} evaluations", "The whole run"]):
        print(f"\n{title}\n")
        print_table(cases, scores[:, :, span])


if __name__ == "__main__":
    main()
