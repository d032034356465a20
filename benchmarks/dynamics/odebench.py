"""ODEBench: each system is measured from its first start, and judged from both of its starts.

python -m benchmarks.dynamics.odebench --data DIR --half other --seed 7 [--peer]

Without --data, it runs further.json: textbook systems of other forms, scales and sizes.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

from paratope import fit_dynamics
from paratope.formula.expression import size, value_at
from paratope.formula.parse import parse

CONDITIONS = {"clean": (0.0, 1.0), "noisy": (0.05, 1.0), "sparse": (0.05, 0.5)}  # noise, rows kept
HALVES = {"tuning": slice(0, None, 2), "other": slice(1, None, 2), "all": slice(None)}
MOST_CALLS = 150_000  # of a right-hand side, after which a solution counts as failed


def solution(rhs, start, times, tolerance=1e-9, most_calls=MOST_CALLS):
    """By SciPy, which neither contestant uses to fit. None if it fails."""
    calls = iter(range(most_calls))

    def counted(t, state):
        if next(calls, None) is None or not np.abs(state).max() < 1e8:
            raise FloatingPointError
        return rhs(t, state)

    try:
        with np.errstate(all="ignore"):
            found = solve_ivp(
                counted, times[[0, -1]], start, "LSODA", times, rtol=tolerance, atol=tolerance / 100
            )
    except FloatingPointError:
        return None
    return found.y.T if found.success and np.isfinite(found.y).all() else None


def r2(truth, found):
    """Weighted by each state's variance."""
    if found is None:
        return -np.inf
    return 1 - ((truth - found) ** 2).sum() / ((truth - truth.mean(axis=0)) ** 2).sum()


def paratope(times, values, seed):
    table = {"t": times} | {f"x{at}": column for at, column in enumerate(values.T)}
    system = fit_dynamics(table, time="t", random_state=seed)
    program = {}
    exec(system.export("scipy"), program)
    nodes = sum(formula.size for formula in system.equations.values())
    rhs = program["rhs"] if len(system.states) == values.shape[1] else None
    return rhs, nodes, "; ".join(map(str, system.equations.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--half", choices=list(HALVES), default="all")
    parser.add_argument("--conditions", nargs="+", choices=list(CONDITIONS), default=[*CONDITIONS])
    parser.add_argument("--systems", nargs="+", type=int, help="only these, by their numbers")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--peer", action="store_true", help="run PySINDy instead")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    contestant = paratope
    if options.peer:
        from benchmarks.dynamics.sindy import weak_sindy as contestant
    file = (
        options.data / "odebench.json" if options.data else Path(__file__).with_name("further.json")
    )
    systems = json.loads(file.read_text())[HALVES[options.half]]
    results = {condition: [] for condition in options.conditions}
    for system in systems:
        if options.systems and system["id"] not in options.systems:
            continue
        names = [f"x{at}" for at in range(len(system["rhs"]))]
        sides = [parse(text.replace("cot(", "1/tan("), names) for text in system["rhs"]]
        times = np.linspace(*system["t_span"], system["points"])
        truths = [
            solution(lambda _, x, sides=sides: [value_at(s, x) for s in sides], start, times, 1e-11)
            for start in system["initial"]
        ]
        for condition in options.conditions:
            noise, share = CONDITIONS[condition]
            random = np.random.default_rng([options.seed, system["id"], int(100 * share)])
            values = truths[0] * (1 + noise * random.standard_normal(truths[0].shape))
            rows = np.sort(random.permutation(len(times))[: round(share * len(times))])
            began = time.process_time()
            rhs, nodes, text = contestant(times[rows], values[rows], options.seed + 1000)
            seconds = time.process_time() - began
            scores = [
                r2(truth, rhs and solution(rhs, start, times, 1e-9 if noise else 1e-11))
                for truth, start in zip(truths, system["initial"], strict=True)
            ]
            results[condition].append(
                (*np.greater(scores, 0.9), seconds, nodes / sum(map(size, sides)))
            )
            shown = " ".join(f"{max(score, -1):5.2f}" for score in scores)
            print(f"{system['id']:2} {condition:6} {shown} {seconds:4.1f} s  {text}", flush=True)
    for condition, rows in results.items():
        same, second, seconds, sizes = np.array(rows).T
        print(
            f"{condition}: same start {same.sum():.0f}, second start {second.sum():.0f}, of "
            f"{len(rows)}; median {np.median(seconds):.1f} s, {np.median(sizes):.2f} × true size"
        )


if __name__ == "__main__":
    main()
