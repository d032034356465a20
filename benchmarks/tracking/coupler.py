"""A drifting fibre coupler with four knobs, whose source trips, beside a tuned dither lock."""

import argparse

import numpy as np

from benchmarks.tracking.common import print_row, save, seeds
from benchmarks.tracking.live import paratope
from benchmarks.tracking.live_peers import extremum_seeking
from benchmarks.tracking.valleys import EVALUATIONS
from paratope.tracking.landscapes.landscape import random_rotation

SIZE, WIDTH, NOISE, AT_START = 4, 0.05, 0.01, 0.6
TRIP = range(1500, 1700)
# How far the best setting swings, and how far it walks at each reading, in widths of the peak.
DRIFTS = {"slow": (0.5, 0.002), "fast": (1.5, 0.006)}
DITHERS, GAINS = np.geomspace(0.001, 0.016, 9), np.geomspace(1e-5, 3e-3, 11)
LOCKED = 0.8  # The mean signal of the last 200 trials.


class Coupler:
    """A Gaussian peak of height 1, twice as wide one way as another, in the unit cube."""

    def __init__(self, drift: str, seed: int) -> None:
        random, (swing, walk) = np.random.default_rng([seed, 3]), DRIFTS[drift]
        self.axes = random_rotation(SIZE, random) / (WIDTH * np.geomspace(0.7, 1.4, SIZE))
        turns = np.arange(EVALUATIONS)[:, None] / random.uniform(2000, 4000, SIZE)
        path = swing * np.sin(2 * np.pi * (turns + random.random(SIZE)))
        path += walk * random.standard_normal((EVALUATIONS, SIZE)).cumsum(axis=0)
        self.path = random.uniform(0.3, 0.7, SIZE) + WIDTH * path
        off = random.standard_normal(SIZE)
        self.start = self.path[0] + off * np.sqrt(-2 * np.log(AT_START)) / np.linalg.norm(
            off @ self.axes
        )
        self.source = np.ones(EVALUATIONS)
        self.source[TRIP] = 0.0
        self.errors = NOISE * random.standard_normal(EVALUATIONS)

    def loss(self, x: np.ndarray, time: int | np.ndarray) -> np.ndarray:
        """The signal, negated."""
        y = (x - self.path[time]) @ self.axes
        return -self.source[time] * np.exp(-0.5 * (y * y).sum(axis=-1))

    def signals(self, trials: np.ndarray) -> np.ndarray:
        """For each setting, the mean signal while the source is on, and that at the end."""
        signals = -self.loss(trials, np.arange(EVALUATIONS)[:, None])
        return np.array([signals[self.source > 0].mean(axis=0), signals[-200:].mean(axis=0)])


def dither_lock(couplers: list[Coupler], seed: int) -> np.ndarray:
    """With the one setting that gives the highest mean signal over these runs."""
    random = np.random.default_rng(seed)
    runs = np.array([c.signals(extremum_seeking(c, random, DITHERS, GAINS)[0]) for c in couplers])
    return runs[:, :, runs[:, 0].mean(axis=0).argmax()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    chosen, results = seeds(parser.parse_args().runs), {}
    print_row(["Drift", "Search", "Runs still locked", "Mean signal"], header=True)
    for drift in DRIFTS:
        couplers = [Coupler(drift, seed) for seed in chosen]
        contestants = {"dither lock": dither_lock(couplers, chosen[0])}
        for name, max_step in (("paratope", None), ("paratope, max_step 2%", 0.02)):
            runs = zip(couplers, chosen, strict=True)
            contestants[name] = np.array(
                [c.signals(paratope(c, s, max_step)[0])[:, 0] for c, s in runs]
            )
        for name, signals in contestants.items():
            results[f"{drift}, {name}"] = signals.tolist()
            locked = f"{(signals[:, 1] > LOCKED).sum()} of {len(signals)}"
            print_row([drift, name, locked, f"{signals[:, 0].mean():.4f}"])
    save("coupler", results)


if __name__ == "__main__":
    main()
