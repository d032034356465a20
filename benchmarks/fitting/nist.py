"""`fit_formula` against NIST's certified constants and standard errors.

python -m benchmarks.fitting.nist --data DIR
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd

from paratope import InputError, fit_formula

RESULTS = Path(__file__).parents[1] / "results"


def digits(found: dict[str, float], certified: dict[str, float]) -> float:
    """The fewest correct digits of any constant. NIST certifies 11."""
    worst = max(abs(found[name] / value - 1) for name, value in certified.items())
    return float(-np.log10(np.clip(worst, 1e-11, 1)))


def measure(name: str, problem: dict, table: pd.DataFrame, start: str) -> dict:
    row = {"problem": name, "start": start}
    began = time.process_time()
    try:
        fit = fit_formula(problem["formula"], table, table["target"], start=problem.get(start))
    except InputError:
        return row | {"constants": 0.0, "errors": 0.0, "minimum": False}
    squares = fit.chosen_fit.rmse**2 * len(table)
    return row | {
        "constants": digits(fit.constants, problem["certified"]),
        "errors": digits(fit.standard_errors, problem["standard_error"]),
        "minimum": squares <= problem["rss"] * (1 + 1e-6) + 1e-24,
        "seconds": time.process_time() - began,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds nist.json and nist/")
    folder = parser.parse_args().data
    rows = []
    for name, problem in json.loads((folder / "nist.json").read_text()).items():
        table = pd.read_csv(folder / "nist" / f"{name}.csv", dtype=str).astype(float)
        rows += [measure(name, problem, table, start) for start in ("start1", "start2", "none")]
    results = pd.DataFrame(rows)
    RESULTS.mkdir(exist_ok=True)
    results.to_csv(RESULTS / "nist.csv", index=False)

    # Lanczos1's residuals are at the rounding error of float64, and so are its standard errors.
    results.loc[results.problem == "Lanczos1", "errors"] = np.nan
    results["passed"] = (results.constants >= 6) & ~(results.errors < 3)
    summary = results.groupby("start").agg(
        passed=("passed", "sum"),
        at_minimum=("minimum", "sum"),
        least_digits=("constants", "min"),
        median_digits=("constants", "median"),
        least_error_digits=("errors", "min"),
        median_seconds=("seconds", "median"),
    )
    print(summary.round(3).to_string(), "\n\nNot passed:")
    print(results[~results.passed].round(2).to_string(index=False))


if __name__ == "__main__":
    main()
