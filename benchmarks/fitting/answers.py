"""How often the intervals of derived values and unknowns hold the truth, and the F test's level.

python -m benchmarks.fitting.answers coverage [--search EFFORT] [--assays N] [--seed N]
python -m benchmarks.fitting.answers groups [--assays N] [--seed N]

Each assay has 8 to 50 rows of one of five laws, with random constants and noise of 2 to 8% of its
range. The formula is the true one, or with --search whatever the search finds. The truth is worked
out with SciPy. An interval that is missing counts as a miss.
"""

import argparse
import re
import time
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import integrate, optimize

from paratope import InputError, SymbolicRegressor, compare, fit_formula

LEVEL = 0.9


class Law(NamedTuple):
    formula: str
    function: Callable
    constants: dict[str, tuple[float, float]]  # the range that each is drawn from
    inputs: Callable[[int], np.ndarray]
    unknowns: tuple[float, float]  # where they lie
    derived: str  # a formula of the constants
    truth: Callable


LAWS = {
    "hill": Law(
        "bottom + (top - bottom)/(1 + (ec50/x)**n)",
        lambda x, bottom, top, ec50, n: bottom + (top - bottom) / (1 + (ec50 / x) ** n),
        {"bottom": (0, 20), "top": (80, 120), "ec50": (1, 6), "n": (0.8, 2)},
        lambda count: np.geomspace(0.05, 100, count),
        (1, 6),
        "ec50*9**(1/n)",
        lambda bottom, top, ec50, n: ec50 * 9 ** (1 / n),
    ),
    "enzyme": Law(
        "vmax*x/(km + x)",
        lambda x, vmax, km: vmax * x / (km + x),
        {"vmax": (50, 200), "km": (2, 10)},
        lambda count: np.geomspace(0.5, 50, count),
        (1, 10),
        "vmax/km",
        lambda vmax, km: vmax / km,
    ),
    "decay": Law(
        "base + a*exp(-k*x)",
        lambda x, base, a, k: base + a * np.exp(-k * x),
        {"base": (0, 2), "a": (5, 15), "k": (0.2, 0.6)},
        lambda count: np.linspace(0, 12, count),
        (0.5, 4),
        "log(2)/k",
        lambda base, a, k: np.log(2) / k,
    ),
    "line": Law(
        "a + b*x",
        lambda x, a, b: a + b * x,
        {"a": (0.5, 2), "b": (0.5, 2)},
        lambda count: np.linspace(0, 10, count),
        (1, 9),
        "a/b",
        lambda a, b: a / b,
    ),
    "uptake": Law(
        "a*x*exp(-x/tau)",
        lambda x, a, tau: a * x * np.exp(-x / tau),
        {"a": (5, 15), "tau": (1.5, 3)},
        lambda count: np.linspace(0.25, 12, count),
        (4.5, 8),
        "a*tau**2",
        lambda a, tau: a * tau**2,
    ),
}


class Assay(NamedTuple):
    name: str
    constants: dict[str, float]
    x: np.ndarray
    noise: float

    def curve(self, x):
        return LAWS[self.name].function(x, **self.constants)

    def measured(self, x: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return self.curve(x) + self.noise * random.normal(size=len(x))


def draw_assay(number: int, random: np.random.Generator) -> Assay:
    name = [*LAWS][number % len(LAWS)]
    law, rows = LAWS[name], round(np.exp(random.uniform(np.log(8), np.log(50))))
    copies = int(random.integers(1, min(rows // 8, 3) + 1))
    constants = {key: random.uniform(*ends) for key, ends in law.constants.items()}
    x = np.repeat(law.inputs(rows // copies), copies)
    return Assay(
        name, constants, x, random.uniform(0.02, 0.08) * np.ptp(law.function(x, **constants))
    )


def true_quantities(assay: Assay, is_typed: bool) -> Iterator[tuple[str, str, float]]:
    """The kind of each, its text and its value."""
    law, curve, low, high = LAWS[assay.name], assay.curve, assay.x[0], assay.x[-1]
    if is_typed:
        yield "constants", law.derived, law.truth(**assay.constants)
    yield "area", "area(x)", integrate.quad(curve, low, high)[0]
    at = float(np.mean(law.unknowns))
    yield "slope", f"slope(x, {at})", (curve(at + 1e-5) - curve(at - 1e-5)) / 2e-5
    if assay.name == "uptake":
        yield "peak", "peak(x)", curve(assay.constants["tau"])
        yield "peak", "peak_at(x)", assay.constants["tau"]
    elif assay.name != "line":  # which is halfway in the middle, whatever its constants
        middle = (curve(low) + curve(high)) / 2
        yield "halfway", "halfway(x)", optimize.brentq(lambda x: curve(x) - middle, low, high)


def coverage(number: int, effort: float | None, random: np.random.Generator) -> Iterator[dict]:
    assay = draw_assay(number, random)
    law, X, y = LAWS[assay.name], {"x": assay.x}, assay.measured(assay.x, random)
    if effort:
        model = SymbolicRegressor(effort=effort, random_state=number).fit(X, y)
    else:
        model = fit_formula(law.formula, X, y)
    rows = "8-12" if len(y) <= 12 else "13-24" if len(y) <= 24 else "25-50"

    def judged(kind: str, truth: float, answer: Callable) -> dict:
        start = time.process_time()
        try:
            found = answer()
            covered = found.low <= truth <= found.high
        except InputError:  # The formula that was found is a mere number.
            covered = False
        figures = {"covered": 100.0 * covered, "ms": 1e3 * (time.process_time() - start)}
        return {"law": assay.name, "rows": rows, "kind": kind, **figures}

    for kind, text, truth in true_quantities(assay, not effort):
        yield judged(kind, truth, lambda text=text: model.derive(text, LEVEL))
    at = {"x": (assay.constants["tau"], None)} if assay.name == "uptake" else None
    for count in (1, 3):
        truth = random.uniform(*law.unknowns)
        readings = [assay.measured(np.full(count, truth), random)]
        yield judged(
            f"unknown of {count}", truth, lambda r=readings: model.invert(r, LEVEL, at=at).iloc[0]
        )
    if not effort:
        name = [*law.constants][-1]
        yield judged(
            "profile", assay.constants[name], lambda: model.confidence_intervals(LEVEL).loc[name]
        )


def false_alarms(number: int, random: np.random.Generator) -> dict:
    """Two groups that are alike in the last constant, and differ in the first.

    The fits start from the truth, which only saves time.
    """
    assay = draw_assay(number, random)
    law, (first, *_, last) = LAWS[assay.name], assay.constants
    other = assay._replace(constants=assay.constants | {first: 1.2 * assay.constants[first]})
    X = {"x": np.tile(assay.x, 2), "group": np.repeat(["A", "B"], len(assay.x))}
    y = np.concatenate([each.measured(assay.x, random) for each in (assay, other)])

    def fitted(*varying: str):
        marked = (rf"\b{name}\b" for name in varying)
        formula = re.sub("|".join(marked), r"\g<0>[group]", law.formula)
        return fit_formula(formula, X, y, start=assay.constants)

    shared, separate = fitted(first), fitted(first, last)
    table = compare([shared, separate])
    return {
        "law": assay.name,
        "compare": 100.0 * (table.p[1] < 0.05),
        "compare_groups": 100.0 * (separate.compare_groups(last).p[last] < 0.05),
        "no p": 100.0 * np.isnan(table.p[1]),
        "weight over half": 100.0 * (table.weight[1] > 0.5),
        "a check fails": 100.0 * (not shared.checks.passed.all()),
        "an outlier": 100.0 * (not shared.outliers.empty),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["coverage", "groups"])
    parser.add_argument("--search", type=float, metavar="EFFORT")
    parser.add_argument("--assays", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    randoms = enumerate(np.random.default_rng(options.seed).spawn(options.assays))
    if options.suite == "groups":
        results = pd.DataFrame(false_alarms(*each) for each in randoms)
        print("Percent of the assays, where the groups do not differ in the tested constant:")
        table = results.groupby("law").mean()
        table.loc["All"] = results.mean(numeric_only=True)
        print(table.round(1).to_string())
        return
    results = pd.DataFrame(
        row for number, random in randoms for row in coverage(number, options.search, random)
    )
    for columns in ("rows", "law"):
        table = results.pivot_table("covered", "kind", columns, margins=True)
        print(table.round(1).to_string(), end="\n\n")
    print("Median CPU milliseconds:", results.groupby("kind").ms.median().round(1).to_dict())


if __name__ == "__main__":
    main()
