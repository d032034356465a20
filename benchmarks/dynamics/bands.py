"""How many new measurements a 90% band holds, from an exact start and from a measured one.

python -m benchmarks.dynamics.bands --seed 7
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

from paratope import fit_dynamics

SYSTEMS = {  # the equations, their constants and rates, and the start
    "decay": ("x' = -k*x", {"k": 0.4}, lambda x: [-0.4 * x], [5.0]),
    "logistic": (
        "x' = r*x*(1 - x/K)",
        {"r": 0.8, "K": 8},
        lambda x: [0.8 * x * (1 - x / 8)],
        [0.5],
    ),
    "chain": (
        "x' = -a*x; y' = a*x - b*y",
        {"a": 0.9, "b": 0.25},
        lambda x, y: [-0.9 * x, 0.9 * x - 0.25 * y],
        [2.0, 0.2],
    ),
    "predation": (
        "x' = a*x - b*x*y; y' = c*x*y - d*y",
        {"a": 1.3, "b": 0.7, "c": 0.45, "d": 0.9},
        lambda x, y: [1.3 * x - 0.7 * x * y, 0.45 * x * y - 0.9 * y],
        [2.0, 1.0],
    ),
    "pendulum": (
        "x' = y; y' = -w*sin(x) - c*y",
        {"w": 2, "c": 0.2},
        lambda x, y: [y, -2 * np.sin(x) - 0.2 * y],
        [2.0, 0.0],
    ),
}
# As shares of each state's spread, and of its value.
NOISES = {"1%": (0.01, 0), "5%": (0.05, 0), "10%": (0.1, 0), "5% of value": (0.002, 0.05)}
STARTS = {"exact": 0, "one reading": 1, "three readings": 3}
TIMES = np.linspace(0, 10, 30)


def coverage(name, noise, random, fits, runs):
    """For each kind of start, the share of later measurements in the band. NaN is a miss."""
    equations, constants, rates, start = SYSTEMS[name]
    truth = solve_ivp(lambda _, s: rates(*s), (0, 10), start, t_eval=TIMES, rtol=1e-10).y.T
    sizes = np.hypot(noise[0] * truth.std(axis=0), noise[1] * truth)
    states, hits = list("xy"[: len(start)]), {kind: [] for kind in STARTS}

    def measured():
        return truth + sizes * random.standard_normal(truth.shape)

    for _ in range(fits):
        tables = [pd.DataFrame(measured(), columns=states).assign(t=TIMES, run=n) for n in "ab"]
        system = fit_dynamics(pd.concat(tables), runs="run", equations=equations, start=constants)
        for kind, count in [*STARTS.items()] * runs:
            first = np.mean([measured()[0] for _ in range(count)], axis=0) if count else start
            band = system.simulate(first, TIMES, band=0.9, readings=count).to_numpy()
            lows, highs = band[:, len(start) :: 2], band[:, len(start) + 1 :: 2]
            new = measured()
            hits[kind].append(((lows < new) & (new < highs))[1:])
    return {kind: np.mean(each) for kind, each in hits.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--fits", type=int, default=40)
    parser.add_argument("--runs", type=int, default=5, help="new ones for each fit")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    random = np.random.default_rng(options.seed)
    for name in SYSTEMS:
        for label, noise in NOISES.items():
            shares = coverage(name, noise, random, options.fits, options.runs)
            shown = ", ".join(f"{kind} {share:.1%}" for kind, share in shares.items())
            print(f"{name:10} {label:12} {shown}", flush=True)


if __name__ == "__main__":
    main()
