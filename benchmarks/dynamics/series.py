"""Three measured series, each beside the textbook's model as SciPy fits it.

python -m benchmarks.dynamics.series lynx balls tanks --data DIR
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import odeint
from scipy.optimize import least_squares
from scipy.signal import lsim

from paratope import fit_dynamics


def rms(misses):
    return float(np.sqrt(np.mean(np.square(misses))))


def found(table, seed, **arguments):
    began = time.process_time()
    system = fit_dynamics(table, time="t", random_state=seed, **arguments)
    print(f"{'; '.join(repr(system).splitlines())}  ({time.process_time() - began:.1f} s)")
    return system


def lynx(folder, seed):
    table = pd.read_csv(folder / "lynx_hare.csv")
    measured = table[["lynx", "hare"]].to_numpy()
    misses = found(table, seed).simulate(None, table["t"])[["lynx", "hare"]] - measured

    def lotka_volterra(p):
        def rates(state, _):
            return state * [p[0] * state[1] - p[1], p[2] - p[3] * state[0]]

        return (odeint(rates, p[4:], table["t"]) - measured).ravel()

    best = least_squares(lotka_volterra, [0.03, 0.8, 0.5, 0.03, 4, 30], x_scale="jac")
    print(f"  RMSE {rms(misses.to_numpy()):.2f}; Lotka-Volterra {rms(best.fun):.2f}")


def balls(folder, seed):
    table = pd.read_csv(folder / "ball_drops.csv")
    print("All drops, with no settings:")
    found(table, seed, runs="run")
    print("All drops, with constants for each:")
    system = found(table, seed, runs="run", order=2, per_run=True)
    for name, values in system.constants.items():
        if isinstance(values, dict):
            print(f"  {name} runs from {min(values.values()):.3g} to {max(values.values()):.3g}")
    for ball, drops in table.groupby(table["run"].str[:-2], sort=False):
        print(f"{ball}:", end=" ")
        found(drops, seed, runs="run", order=2)


def tanks(folder, seed):
    table = pd.read_csv(folder / "cascaded_tanks.csv")
    train, test = (table[table["run"] == run].drop(columns="run") for run in ("train", "test"))
    system = found(train, seed, inputs=["u"])
    # Both models set out at rest, from the test run's first reading.
    start = {"level": test["level"].iloc[0], "level_dot": 0.0}
    misses = system.simulate(start, test["t"], test)["level"].to_numpy() - test["level"]

    def linear(p, run, start):
        matrices = [[0, 1], [-p[0], -p[1]]], [[0, 0], [p[2], p[3]]], [[1, 0]], [[0, 0]]
        drive = np.column_stack([run["u"], np.ones(len(run))])
        return lsim(matrices, drive, run["t"].to_numpy(float), start)[1] - run["level"]

    guess = [1e-4, 0.02, 2e-4, 1e-5, 5, 0.001]
    best = least_squares(lambda p: linear(p, train, p[4:]), guess, x_scale=guess).x
    baseline = rms(linear(best, test, list(start.values())))
    print(f"  test RMSE {rms(misses):.3f}; linear second order {baseline:.3f}")


def main():
    cases = {case.__name__: case for case in (lynx, balls, tanks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=list(cases))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=7)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for case in options.cases:
        cases[case](options.data / "series", options.seed)


if __name__ == "__main__":
    main()
