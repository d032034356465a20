"""How far the formula that default settings choose can be trusted. It prints every formula.

python -m benchmarks.choice noise tables powers lab sciences curves --data DIR --seed 701
"""

import argparse
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.choice.cases import SUITES
from paratope import SymbolicRegressor


def print_summary(results: list[tuple[str, dict]]) -> None:
    figures, by_table = defaultdict(list), defaultdict(list)
    for name, result in results:
        for key, value in result.items():
            figures[key] += value if isinstance(value, list) else [value]
        if "ridge" in result:
            by_table[name].append(result["r2"] - result["ridge"])
    for key, values in figures.items():
        if key == "excess":
            print(
                f"  excess: median {np.median(values):.3f}; above 3: {np.sum(np.array(values) > 3)}"
            )
        elif isinstance(values[0], bool | np.bool_):
            print(f"  {key}: {sum(values)} of {len(values)}")
        else:
            print(f"  {key}: mean {np.mean(values):.3f}")
    if by_table:
        behind = {n: round(float(np.mean(g)), 3) for n, g in by_table.items() if np.mean(g) < -0.05}
        print(f"  more than 0.05 below ridge: {behind or 'none'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=list(SUITES))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seed", nargs="+", type=int, default=[701])
    options = parser.parse_args()
    if options.data is None and {"tables", "curves"} & set(options.suites):
        parser.error("those suites need --data DIR")
    warnings.simplefilter("ignore", RuntimeWarning)
    for suite in options.suites:
        results = []
        for seed in options.seed:
            for case in SUITES[suite](options.data, seed):
                model = SymbolicRegressor(random_state=seed + 1000).fit(case.inputs, case.target)
                results.append((case.name, result := case.measure(model.model_)))
                figures = (f"{k} {v:.3g}" for k, v in result.items() if not isinstance(v, list))
                print(case.name, model.formula_, model.noise_, *figures, sep=" | ", flush=True)
        print(suite)
        print_summary(results)


if __name__ == "__main__":
    main()
