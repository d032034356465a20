"""Measured plants: fit a training log with default settings, and run a test log freely.

python -m benchmarks.dynamics.logs --data DIR --half other

The figure is the test run's RMSE over that of the better baseline, an ARX or a polynomial NARX. It
is at most 10, and a geometric mean over the outputs and then over the logs.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from paratope import fit_dynamics

HALVES = {"tuning": slice(0, None, 2), "other": slice(1, None, 2), "all": slice(None)}
WORST = 10.0


def judged(case, folder, seed):
    """The ratio, the share of the test run within the 90% band, the seconds, and the system."""
    train, test = (pd.read_csv(folder / f"{case['name']}_{p}.csv") for p in ("train", "test"))
    began = time.process_time()
    system = fit_dynamics(train, "t", inputs=case["inputs"], random_state=seed)
    seconds = time.process_time() - began
    outputs, warm_up = case["outputs"], case["warm_up"]
    seen = test.copy()
    seen.loc[warm_up:, outputs] = np.nan
    predicted, test = system.predict(seen, warm_up, band=0.9)[warm_up:], test[warm_up:]
    errors = np.sqrt(np.mean((predicted[outputs] - test[outputs]).to_numpy() ** 2, axis=0))
    ratio = gmean(np.fmin(errors / np.minimum(case["linear"], case["narx"]), WORST))
    within = [test[y].between(predicted[f"{y} low"], predicted[f"{y} high"]) for y in outputs]
    return ratio, np.mean(within), seconds, system


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--half", choices=list(HALVES), default="all")
    parser.add_argument("--logs", nargs="+", help="only these, by their names")
    parser.add_argument("--seed", type=int, default=7)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    folder, rows = options.data / "logs", []
    for case in json.loads((folder / "cases.json").read_text())[HALVES[options.half]]:
        if not options.logs or case["name"] in options.logs:
            ratio, within, seconds, system = judged(case, folder, options.seed)
            rows.append((ratio, within, seconds))
            print(f"{case['name']}: {ratio:.2f}, {within:.0%} within the band, {seconds:.0f} s")
            print(f"{system}\n{system.validation}\n", flush=True)
    ratios, within, seconds = np.array(rows).T
    print(
        f"Ratio {gmean(ratios):.2f}; {(ratios > 1.5).sum()} of {len(rows)} above 1.5; "
        f"in the median {np.median(within):.0%} within the band, and {np.median(seconds):.0f} s"
    )


if __name__ == "__main__":
    main()
