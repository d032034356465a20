"""The search against what a user of Origin or CurveExpert does: fit every law, take the least AICc.

python -m benchmarks.choice.least_aicc --data DIR --seed 901 --half report

Both are judged by their cross-validated root mean square error on the casebook. The peer fits each
law by least squares, alone and on a constant, to all groups at once and to each apart.
"""

import argparse
import warnings
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from benchmarks.choice.casebook import HALVES, cases, inputs_of
from paratope import SymbolicRegressor
from paratope.data.observations import Observations
from paratope.fitting.law_starts import LawScan
from paratope.formula.components import label_of
from paratope.formula.expression import Variable
from paratope.formula.levels import Category
from paratope.laws.catalogue import catalogue, searched_laws
from paratope.laws.kinds import Extents

FOLDS, STEPS = 4, 60


def fits_of_every_law(table: Observations, width: int, group: Category | None) -> Iterator[LawScan]:
    extents = Extents(table)
    for law in searched_laws((), ()):
        for arguments in permutations(map(Variable, range(width)), len(law.inputs)):
            if extents.suits(law, arguments):
                for laws in [(law,), (catalogue()["constant"], law)][: 1 + law.baseline]:
                    scan = LawScan(extents.sum_of(laws, arguments), table).descend(STEPS)
                    if np.isfinite(scan.cost):
                        yield scan
                        if group:
                            yield scan.by_level(width, group).descend(STEPS)


def aicc(scan: LawScan, table: Observations) -> float:
    rows, count = len(table.target), scan.count + 1
    squares = np.sum((table.target - scan.template.evaluate(table.inputs)) ** 2)
    if count >= rows - 1 or not np.isfinite(squares):
        return np.inf
    return rows * np.log(squares / rows) + 2 * count * rows / (rows - count - 1)


def by_least_aicc(case: dict, table: pd.DataFrame, train, test) -> tuple[np.ndarray, str]:
    inputs, group = table[inputs_of(case)].copy(), None
    if case["group"]:
        inputs[case["group"]], levels = pd.factorize(inputs[case["group"]].astype(str), sort=True)
        group = Category(tuple(levels))
    every = Observations(inputs.to_numpy(float), table[case["target"]].to_numpy(float))
    rows = every.take(np.random.default_rng(0).permutation(train))
    best = min(fits_of_every_law(rows, len(case["inputs"]), group), key=lambda s: aicc(s, rows))
    return best.template.evaluate(every.inputs[test]), label_of(best.components)


def by_search(case: dict, table: pd.DataFrame, train, test, seed: int) -> np.ndarray:
    groups = [case["group"]] if case["group"] else None
    inputs, target = table[inputs_of(case)], table[case["target"]]
    search = SymbolicRegressor(random_state=seed, categorical=groups)
    return search.fit(inputs.iloc[train], target.iloc[train]).predict(inputs.iloc[test])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=901)
    parser.add_argument("--half", choices=list(HALVES), default="all")
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    ratios = []
    for case, table in cases(options.data, options.half, options.only):
        target, (ours, theirs) = table[case["target"]].to_numpy(float), np.zeros((2, len(table)))
        for train, test in KFold(FOLDS, shuffle=True, random_state=options.seed).split(table):
            ours[test] = by_search(case, table, train, test, options.seed)
            theirs[test], law = by_least_aicc(case, table, train, test)
        # A row without a prediction gets the mean, which is what its user would fall back on.
        errors = (np.where(np.isfinite(p), p, target.mean()) - target for p in (ours, theirs))
        ratios.append(np.divide(*map(np.linalg.norm, errors)))
        print(
            case["name"], f"{ratios[-1]:.2f}", f"the peer's last law: {law}", sep=" | ", flush=True
        )
    better, worse = np.sum(np.array(ratios) <= 0.8), np.sum(np.array(ratios) >= 1.25)
    print(f"Our error over the peer's: median {np.median(ratios):.3f} of {len(ratios)}")
    print(f"Ours is lower by a fifth on {better}, and the peer's on {worse}")


if __name__ == "__main__":
    main()
