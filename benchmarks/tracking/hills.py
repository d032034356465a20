"""Several moving peaks whose readings never repeat, with and without the search for others."""

import argparse
import itertools
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.tracking.common import print_row, save, seeds
from paratope import Tracker
from paratope.tracking.landscapes.peaks import MovingPeaks

PERIOD, PERIODS = 2500, 8
SAMPLING = 10  # `best` is scored at every tenth evaluation.


class Case(NamedTuple):
    shape: str
    dimensions: int
    motion: str
    noise: float


CASES = [
    Case(shape, dimensions, *rest)
    for shape, dimensions in itertools.product(("cones", "bells"), (2, 5))
    for rest in (("steps", 0.1), ("steps", 2.0), ("glides", 0.0), ("glides", 0.5))
]


class Hills:
    """The ten peaks of Moving Peaks, which step or glide from each of its periods to the next."""

    def __init__(self, case: Case, seed: int) -> None:
        self.case = case
        peaks, periods = MovingPeaks(dimensions=case.dimensions, shift=2.0, seed=seed), []
        for _ in range(10 + PERIODS + 1):  # The first ten spread the heights, which start equal.
            peaks.change()
            periods.append(np.column_stack([peaks.heights, peaks.widths, peaks.centres]))
        self.periods = periods[10:]

    def read(self, x: np.ndarray, time: int) -> tuple[float, float]:
        """The true value at `x`, and the highest that there is."""
        period, elapsed = divmod(time, PERIOD)
        peaks = self.periods[period]
        if self.case.motion == "glides":
            peaks = peaks + (self.periods[period + 1] - peaks) * (elapsed / PERIOD)
        heights, widths = peaks[:, 0], peaks[:, 1]
        apart = np.sqrt(((peaks[:, 2:] - x) ** 2).sum(axis=1))
        if self.case.shape == "cones":
            values = heights - widths * apart
        else:  # Flat far from every peak.
            values = heights * np.exp(-2 * widths * (apart / (20 * x.size)) ** 2)
        return values.max(), heights.max()


def errors(case: Case, seed: int) -> tuple[float, float]:
    """How far below the highest peak `best` lies on average, and how far the trials do."""
    hills, random = Hills(case, seed), np.random.default_rng([seed, 2])
    tracker = Tracker([(0, 100)] * case.dimensions, maximize=True, seed=seed)
    at_best, of_trials = [], []
    for time in range(PERIOD * PERIODS):
        trial = tracker.ask()
        value, top = hills.read(trial.x, time)
        tracker.tell(trial, value + case.noise * random.standard_normal())
        of_trials.append(top - value)
        if time % SAMPLING == 0:
            at_best.append(top - hills.read(tracker.best.x, time)[0])
    return float(np.mean(at_best)), float(np.mean(of_trials))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs, results = parser.parse_args().runs, []
    columns = ["At best", "Of the trials", "At best, no search", "Of the trials, no search"]
    print_row([*Case._fields, *columns], header=True)
    for case in CASES:
        ours = [errors(case, seed) for seed in seeds(runs)]
        with patch(
            "paratope.tracking.immune.noisy.peak_search.PeakSearch._is_due", lambda _: False
        ):
            alone = [errors(case, seed) for seed in seeds(runs)]
        results.append(np.hstack([ours, alone]).tolist())
        print_row([*case, *np.mean(results[-1], axis=0)])
    print_row(["All", "", "", "", *np.mean(results, axis=(0, 1))])
    save("hills", results)


if __name__ == "__main__":
    main()
