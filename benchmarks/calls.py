"""Every public call and command, on a small input and on one ten times as large, beside its peer.

python -m benchmarks.calls [--only WORD]

The searches have benchmarks of their own, and here get a small budget. A peer of None means that
no library does the job.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import cma
import lmfit
import numpy as np
import pandas as pd
import sympy
from river import linear_model, preprocessing
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import paratope

COMMAND = Path(sys.executable).with_name("paratope")
TEXT, START = "a*exp(-k*t)*t**n + c", {"a": 2.0, "k": 0.5, "n": 1.0, "c": 0.1}
EQUATIONS = ["x' = -k*x*y + s", "y' = k*x*y - g*y"]
SCRIPT = """
import sys, numpy as np, pandas as pd
rows = pd.read_csv(sys.argv[1])
"""
PEER_FIT = """
import lmfit
model = lmfit.Model(lambda t, a, k, n, c: a*np.exp(-k*t)*t**n + c)
print(model.fit(rows.y.values, t=rows.t.values, a=2, k=0.5, n=1, c=0.1).fit_report())
"""
PEER_PREDICT = "rows['y'] = 3*np.exp(-0.7*rows.t)*rows.t**1.4 + 0.2; rows.to_csv(sys.stdout)"


def curve(t, a, k, n, c):
    return a * np.exp(-k * t) * t**n + c


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    t, batch = rng.uniform(0.1, 8, rows), rng.integers(4, size=rows)
    y = curve(t, 3, 0.7, 1.4, 0.2) + rng.normal(0, 0.03, rows)
    return pd.DataFrame({"t": t, "batch": np.array([*"ABCD"])[batch], "y": y})


def fits(scale, folder):
    rows, new = table(200 * scale), table(10_000 * scale, 1)
    fit = partial(paratope.fit_formula, TEXT, rows[["t"]], rows.y, start=START)
    peer = partial(lmfit.Model(curve).fit, rows.y.values, t=rows.t.values, **START)
    model, result, t = fit(), peer(), new.t.values
    yield "fit_formula", fit, peer
    yield "predict", lambda: model.predict(new), lambda: result.eval(t=t)
    yield (
        "predict_interval",
        lambda: model.predict_interval(new),
        lambda: result.eval_uncertainty(t=t),
    )
    yield (
        "confidence_intervals",
        model.confidence_intervals,
        lambda: result.conf_interval(sigmas=[2]),
    )
    yield "derive", lambda: model.derive("n/k"), None
    falling = table(200 * scale).query("t > 3")
    tail = paratope.fit_formula("a*exp(-k*t) + c", falling[["t"]], falling.y)
    yield "invert", lambda: tail.invert(np.linspace(0.7, 1.5, 10 * scale)), None
    yield "checks and outliers", lambda: (model.checks, model.outliers), None
    yield "suggest", lambda: model.suggest(scale), None
    yield "compare", lambda: paratope.compare([model, fit()]), None
    grouped = paratope.fit_formula("a[batch]*exp(-k*t)*t**n + c", rows[["t", "batch"]], rows.y)
    yield "compare_groups", grouped.compare_groups, None
    later = rows.assign(batch=rows.batch.str.lower())
    yield "add_levels", lambda: grouped.add_levels(later[["t", "batch"]], later.y), None
    symbolic = sympy.sympify("3*exp(-0.7*t)*t**1.4 + 0.2")
    yield "export", lambda: model.export("c"), lambda: sympy.ccode(symbolic)
    ours, theirs = folder / "model.json", str(folder / "lmfit.json")
    yield "save", lambda: model.save(ours), lambda: lmfit.model.save_modelresult(result, theirs)
    yield (
        "load",
        lambda: paratope.load(ours),
        lambda: lmfit.model.load_modelresult(theirs, {"curve": curve}),
    )
    new.to_csv(path := folder / "new.csv", index=False)
    yield "read_table", lambda: paratope.read_table(path), lambda: pd.read_csv(path)
    rows.to_csv(small := folder / "rows.csv", index=False)
    typed = ("fit", small, "--target", "y", "--formula", TEXT)
    yield "paratope fit --formula", command(*typed), script(PEER_FIT, small)
    yield "paratope predict", command("predict", ours, path), script(PEER_PREDICT, path)
    yield "paratope show", command("show", ours), None
    yield "paratope export", command("export", ours, "--to", "c"), None
    rival = paratope.fit_formula("a*exp(-k*t)*t", rows[["t"]], rows.y)
    rival.save(other := folder / "rival.json")
    yield "paratope compare", command("compare", ours, other), None
    yield "paratope laws", command("laws"), None


def searches(scale, folder):
    rows = table(200 * scale)
    regressor = paratope.SymbolicRegressor(effort=0.1, random_state=0)
    yield "SymbolicRegressor.fit", lambda: regressor.fit(rows[["t"]], rows.y), None
    classifier = paratope.SymbolicClassifier(effort=0.1, random_state=0)
    yield "SymbolicClassifier.fit", lambda: classifier.fit(rows[["t"]], rows.y > 1.2), None
    rows.to_csv(path := folder / "rows.csv", index=False)
    yield "paratope fit", command("fit", path, "--target", "y", "--effort", "0.1"), None


def dynamics(scale, folder):
    def solution(times, k, s, g, x=5.0, y=0.5):
        def rates(_, v):
            return -k * v[0] * v[1] + s, k * v[0] * v[1] - g * v[1]

        return solve_ivp(rates, times[[0, -1]], [x, y], "LSODA", times, rtol=1e-8, atol=1e-10).y

    times, noise = np.linspace(0, 20, 100 * scale), np.random.default_rng(0).normal
    states = solution(times, 0.4, 0.6, 0.7) + noise(0, 0.02, (2, len(times)))
    rows = pd.DataFrame({"t": times, "x": states[0], "y": states[1]})
    fit = partial(paratope.fit_dynamics, rows, "t", equations=EQUATIONS)
    start = [0.3, 0.5, 0.5, 5, 0.5]
    yield (
        "fit_dynamics, typed",
        fit,
        lambda: least_squares(lambda p: (solution(times, *p) - states).ravel(), start),
    )
    system = fit()
    yield (
        "simulate",
        lambda: system.simulate([5, 0.5], times),
        lambda: solution(times, 0.4, 0.6, 0.7),
    )
    yield "simulate, with a band", lambda: system.simulate([5, 0.5], times, band=0.9), None
    yield "System.predict", lambda: system.predict(rows, warm_up=20), None
    yield "fit_dynamics", lambda: paratope.fit_dynamics(rows, "t", effort=0.1, random_state=0), None
    rows.to_csv(path := folder / "series.csv", index=False)
    typed = [word for each in EQUATIONS for word in ("--equation", each)]
    yield "paratope dynamics, typed", command("dynamics", path, "--time", "t", *typed), None


def streams(scale, folder):
    rows, count = table(2000 * scale)[["t", "y"]], 1000 * scale
    pairs = [({"t": t}, y) for t, y in rows.values]

    def follow(model):
        for x, y in pairs:
            model.predict_one(x)
            model.learn_one(x, y)

    yield (
        "a stream's predict_one and learn_one",
        lambda: follow(paratope.StreamingRegressor(random_state=0)),
        lambda: follow(preprocessing.StandardScaler() | linear_model.BayesianLinearRegression()),
    )
    rows.to_csv(path := folder / "stream.csv", index=False)
    yield "paratope watch", command("watch", path, "--target", "y"), None

    def track():
        tracker = paratope.Tracker(dict.fromkeys("abcd", (-5, 5)), seed=0)
        for step in range(count):
            trial = tracker.ask()
            tracker.tell(trial, sum((v - step // 500) ** 2 for v in trial.params.values()))

    def peer():
        never = dict.fromkeys(("tolfun", "tolx", "tolfunhist"), 0)
        search = cma.CMAEvolutionStrategy([0] * 4, 2, {"verbose": -9, "minstd": 1e-3} | never)
        for step in range(0, count, search.popsize):
            points = search.ask()
            search.tell(points, [float(((x - step // 500) ** 2).sum()) for x in points])

    yield "Tracker's ask and tell", track, peer


def command(*arguments):
    return partial(subprocess.run, [COMMAND, *arguments], check=True, capture_output=True)


def script(text, path):
    words = [sys.executable, "-c", SCRIPT + text, path]
    return partial(subprocess.run, words, check=True, capture_output=True)


def seconds(job):
    """The least of several runs, after one that may load or compile."""
    times = []
    while len(times) < 2 or (len(times) < 30 and sum(times[1:]) < 0.5):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="the calls that hold these words")
    words = parser.parse_args().only
    warnings.simplefilter("ignore")
    print(f"{'Milliseconds, and over the peer':38}{'small':>18}{'ten times':>18}")
    for group in (fits, searches, dynamics, streams):
        cells = {}
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                for name, ours, peer in group(scale, Path(folder)):
                    if any(word in name for word in words) or name == "save":
                        took = seconds(ours)
                        ratio = f"{took / seconds(peer):.2f}" if peer else ""
                        cells[name] = cells.get(name, "") + f"{1000 * took:11.1f}{ratio:>7}"
        for name, text in cells.items():
            print(f"{name:38}{text}", flush=True)


if __name__ == "__main__":
    main()
