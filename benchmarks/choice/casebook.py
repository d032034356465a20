"""Real measurements, each beside the model that its field accepts. It prints every formula.

python -m benchmarks.choice.casebook --data DIR --seed 901 --half report

An answer *fits* if its residual standard deviation is at most 1.2 times the accepted model's, on
the values or on their logarithms; it has at most 1.25 k + 2 fitted numbers where that has k; and it
has no wave unless the set is periodic. It is *known* if it fits and is a sum of named laws.
"""

import argparse
import json
import re
import time
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from paratope import SymbolicRegressor
from paratope.formula.expression import operators, value_at
from paratope.formula.parse import parse
from paratope.model.model import Model

NO_VALUE = 1e12  # in place of such a residual
HALVES = {"tune": slice(0, None, 2), "report": slice(1, None, 2), "all": slice(None)}


class Verdict(NamedTuple):
    fits: bool
    ratio: float  # of the residual standard deviations, on the kinder scale
    count: int  # of its fitted numbers
    accepted: int


def cases(data: Path, half: str, only: str) -> list[tuple[dict, pd.DataFrame]]:
    entries = json.loads((data / "casebook" / "cases.json").read_text())[HALVES[half]]
    chosen = (each for each in entries if re.search(only, each["name"]))
    return [(each, pd.read_csv(data / "casebook" / f"{each['name']}.csv")) for each in chosen]


def inputs_of(case: dict) -> list[str]:
    return [*case["inputs"], *filter(None, [case["group"]])]


def accepted_deviation(case: dict, table: pd.DataFrame, scale) -> tuple[float, int]:
    """Refitted by SciPy on that scale (NaN if it has no value there), and its count of numbers."""
    formula = parse(case["model"], [*case["inputs"], *case["constants"]])
    start, places = [], []
    for value in case["constants"].values():
        by_level = isinstance(value, dict)
        own = table[case["group"]].astype(str).map([*value].index).to_numpy() if by_level else 0
        places.append(len(start) + own)
        start += value.values() if by_level else [value]
    columns, target = table[case["inputs"]].to_numpy(float).T, table[case["target"]].to_numpy(float)

    def residuals(values: np.ndarray) -> np.ndarray:
        predicted = value_at(formula, [*columns, *(values[at] for at in places)])
        misses = scale(target) - scale(predicted)
        return np.where(np.isfinite(misses), misses, NO_VALUE)

    found = least_squares(residuals, start, x_scale="jac")
    if np.abs(found.fun).max() == NO_VALUE:
        return np.nan, len(start)
    return np.sqrt(2 * found.cost / (len(target) - len(start))), len(start)


def judged(case: dict, table: pd.DataFrame, model: Model) -> Verdict:
    target, predicted = table[case["target"]].to_numpy(float), model.predict(table)
    count, ratios = len(model.constants) + len(model.level_constants), []
    for scale in (np.positive, np.log) if target.min() > 0 else (np.positive,):
        with np.errstate(all="ignore"):
            deviation, accepted = accepted_deviation(case, table, scale)
            squares = np.sum((scale(target) - scale(predicted)) ** 2)
            ratios.append(np.sqrt(squares / (len(target) - count)) / deviation)
    ratio = float(np.nanmin(ratios))
    has_wave = bool(operators(model.formula.expression) & {"sin", "cos"})
    is_plain = count <= 1.25 * accepted + 2 and (case["kind"] == "periodic" or not has_wave)
    return Verdict(is_plain and ratio <= 1.2, ratio, count, accepted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=901)
    parser.add_argument("--half", choices=list(HALVES), default="all")
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    SymbolicRegressor(effort=0.01).fit(np.arange(9.0)[:, None], np.arange(9.0))  # to compile
    totals, winners, seconds = Counter(), Counter(), []
    for case, table in cases(options.data, options.half, options.only):
        groups = [case["group"]] if case["group"] else None
        started = time.process_time()
        search = SymbolicRegressor(random_state=options.seed, categorical=groups)
        model = search.fit(table[inputs_of(case)], table[case["target"]]).model_
        seconds.append(time.process_time() - started)
        verdict = judged(case, table, model)
        totals.update(fit=int(verdict.fits), known=int(verdict.fits and model.law is not None))
        winners[model.chosen_fit.proposer] += 1
        figures = f"ratio {verdict.ratio:.2f}, {verdict.count} numbers for {verdict.accepted}"
        mark = "fits" if verdict.fits else "MISSES"
        line = (case["name"], f"{seconds[-1]:.1f} s", mark, figures, model.law, model.formula)
        print(*line, sep=" | ", flush=True)
    print(f"Of {len(seconds)}: {totals['fit']} fit, {totals['known']} known")
    print(f"Median CPU time {np.median(seconds):.1f} s. Winners: {dict(winners.most_common())}")


if __name__ == "__main__":
    main()
