"""Typed fits beside lmfit, which is given starting values; and the command beside its imports.

python -m benchmarks.fitting.speed small large wells command

Each figure is the median of its trials, which take turns with the peer's.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import lmfit
import numpy as np
import pandas as pd

from paratope import fit_formula

WELLS = 384


def hill(x, bottom, top, ec50, slope):
    return bottom + (top - bottom) / (1 + (ec50 / x) ** slope)


def peak(x, base, height, centre, sigma):
    return base + height * np.exp(-((x - centre) ** 2) / (2 * sigma**2))


def decays(x, a, k, b, m):
    return a * np.exp(-k * x) + b * np.exp(-m * x)


# The function, its text, its call by name, its inputs, and its constants.
CURVES = [
    (hill, "bottom + (top - bottom)/(1 + (ec50/x)**slope)", "hill(x)",
     lambda n: np.geomspace(0.01, 100, n), {"bottom": 5, "top": 95, "ec50": 1.3, "slope": 1.2}),
    (peak, "base + height*exp(-(x - centre)**2/(2*sigma**2))", "constant(x) + gaussian(x)",
     lambda n: np.linspace(0, 10, n), {"base": 8, "height": 90, "centre": 4.2, "sigma": 0.9}),
    (decays, "a*exp(-k*x) + b*exp(-m*x)", "exponential_decay(x) + exponential_decay(x)",
     lambda n: np.linspace(0, 10, n), {"a": 60, "k": 2.0, "b": 40, "m": 0.2}),
]  # fmt: skip


def seconds(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def one_curve(rows, trials, random):
    for function, text, name, inputs, truth in CURVES:
        peer, x, times, missed = lmfit.Model(function), inputs(rows), [], 0
        for _ in range(trials):
            y = function(x, **truth) + random.normal(0, 1.5, rows)
            start = {key: value * random.lognormal(0, 0.15) for key, value in truth.items()}
            theirs, reference = seconds(lambda: peer.fit(y, x=x, **start))  # noqa: B023
            calls = (text, start), (name, None), (text, None)
            ours = [seconds(lambda: fit_formula(f, x, y, start=s)) for f, s in calls]  # noqa: B023
            missed += sum(rows * m.chosen_fit.rmse**2 > 1.0001 * reference.chisqr for _, m in ours)
            times.append([theirs, *(each for each, _ in ours)])
        theirs, *ours = np.median(times, axis=0)
        ratios = "; ".join(f"{each / theirs:.2f}" for each in ours)
        print(
            f"{function.__name__}, {rows:,} rows: lmfit {1000 * theirs:.1f} ms. Over that, with "
            f"starts, by name and with none: {ratios}. Above its minimum: {missed}."
        )


def wells(random):
    """The first well is flat."""
    dose, peer = np.geomspace(0.003, 300, 10), lmfit.Model(hill)
    truth = np.array([5, 95, 1.3, 1.2]) * random.lognormal(0, [0.3, 0.1, 1.2, 0.2], (WELLS, 4))
    truth[0, 1] = truth[0, 0]
    readings = np.array([hill(dose, *own) + random.normal(0, 2, 10) for own in truth])
    table = {"x": np.tile(dose, WELLS), "well": np.repeat([f"W{n}" for n in range(WELLS)], 10)}
    start = {"bottom": 5, "top": 95, "ec50": 1.3, "slope": 1.2}
    peer.set_param_hint("ec50", min=0)  # Or else some of its fits end with an error.
    theirs, fits = seconds(lambda: [peer.fit(y, x=dose, **start) for y in readings])
    by_well = ", ".join(f"{key}={key}[well]" for key in start)
    typed = "bottom[well] + (top[well] - bottom)/(1 + (ec50[well]/x)**slope[well])"
    for text in (f"hill(x, {by_well})", typed):
        ours, model = seconds(lambda: fit_formula(text, table, readings.ravel()))  # noqa: B023
        squares = ((model.predict(table).reshape(WELLS, -1) - readings) ** 2).sum(axis=1)[1:]
        missed = np.sum(squares > 1.001 * np.array([fit.chisqr for fit in fits[1:]]))
        print(
            f"{text}: {ours / theirs:.2f} of lmfit's {theirs:.2f} s. Above its minimum: {missed}."
        )


def command(random):
    x = np.geomspace(0.01, 100, 30)
    table = pd.DataFrame({"x": x, "y": hill(x, 5, 95, 1.3, 1.2) + random.normal(0, 1.5, 30)})
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "assay.csv"), index=False)
        fit = [Path(sys.executable).with_name("paratope"), "fit", path, "--formula"]
        imports = [sys.executable, "-c", "import numpy, scipy.optimize, pandas"]
        lines = imports, [*fit, CURVES[0][1]], [*fit, "hill(x)"]
        times = [
            [seconds(lambda: subprocess.run(c, check=True, capture_output=True))[0] for c in lines]  # noqa: B023
            for _ in range(7)
        ]
    theirs, typed, named = np.median(times, axis=0)
    print(f"The imports take {theirs:.2f} s. Over that, typed and by name: ", end="")
    print(f"{typed / theirs:.2f}; {named / theirs:.2f}.")


JOBS = {
    "small": lambda random: one_curve(30, 60, random),
    "large": lambda random: one_curve(100_000, 3, random),
    "wells": wells,
    "command": command,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=list(JOBS))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for job in options.jobs:
        JOBS[job](np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
