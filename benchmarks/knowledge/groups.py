"""One form for all groups: laws whose constants differ by group, and three real tables."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import curve_fit, least_squares

from benchmarks.formulas.scoring import node_count
from paratope import SymbolicRegressor

GROUPS, ROWS, FRESH_ROWS, NOISE = 10, 20, 60, 0.01
HELD_OUT = 0.25  # of each group's rows, the last ones


def _ranges(text: str) -> dict[str, tuple[float, float]]:
    parts = (each.split(":") for each in text.split())
    return {name: (float(low), float(high)) for name, low, high in parts}


def _parsed(text: str) -> sympy.Expr:
    """The text is this benchmark's own, or a formula over its columns."""
    names = set(re.findall(r"[A-Za-z]\w*(?![\w(])", text)) - {"pi", "e"}
    return sympy.sympify(text, {name: sympy.Symbol(name) for name in names})


def _rows(law, own: pd.DataFrame, count: int, rng) -> tuple[pd.DataFrame, np.ndarray]:
    X = pd.DataFrame(
        {n: rng.uniform(*e, GROUPS * count) for n, e in _ranges(law.variables).items()}
    )
    X["group"] = np.repeat(np.arange(GROUPS), count)
    table = X.join(own, on="group")
    return X, sympy.lambdify(list(table), _parsed(law.formula))(*table.to_numpy().T)


def families(data: Path, seed: int, settings: dict, only: str) -> Iterator[str]:
    results = []
    for law in pd.read_csv(data / "families.csv").itertuples():
        if not re.search(only, law.name):
            continue
        rng = np.random.default_rng([seed, zlib.crc32(law.name.encode())])
        own = pd.DataFrame({n: rng.uniform(*e, GROUPS) for n, e in _ranges(law.per_view).items()})
        X, clean = _rows(law, own, ROWS, rng)
        y = clean + NOISE * np.sqrt(np.mean(clean**2)) * rng.normal(size=len(clean))
        model = SymbolicRegressor(categorical=["group"], **settings).fit(X, y)
        has_form = _has_the_form(model, _parsed(law.formula), *_rows(law, own, FRESH_ROWS, rng))
        is_right = model.level_constants_.constant.nunique() == own.shape[1]
        results.append(has_form and is_right)
        yield f"{law.name}: form {has_form}, constants {is_right}: {model.formula_}"
    yield f"recovered, with only the right constants varying: {sum(results)} of {len(results)}"


def _has_the_form(model, truth: sympy.Expr, X: pd.DataFrame, y: np.ndarray) -> bool:
    """Small, and exact once SciPy has fitted its constants to fresh rows without noise."""
    found, table = _parsed(str(model.template_).replace("[group]", "")), model.level_constants_
    shared, varying = list(model.constants_), list(table.constant.unique())
    function = sympy.lambdify([*X, *shared, *varying], found)
    start = np.array([*model.constants_.values(), *table.value])

    def errors(values):
        own = values[len(shared) :].reshape(-1, GROUPS)[:, X.group]
        return (function(*X.to_numpy().T, *values[: len(shared)], *own) - y) / y.std()

    if node_count(found) > 2 * node_count(truth) + 2 or not np.isfinite(errors(start)).all():
        return False
    tight = dict.fromkeys(("xtol", "ftol", "gtol"), 1e-15)
    end = least_squares(errors, start, x_scale="jac", max_nfev=60, **tight)
    return bool(np.sqrt(np.mean(end.fun**2)) < 1e-9)


def _logistic(age, top, middle, scale):
    return top / (1 + np.exp((middle - age) / scale))


def _michaelis_menten(concentration, top, half):
    return top * concentration / (half + concentration)


def _oral_dose(hours, size, elimination, absorption):
    return size * (np.exp(-elimination * hours) - np.exp(-absorption * hours))


# The group, the input, the target, and the accepted model with its start.
CURVES = {
    "orange": ("Tree", "age", "circumference", _logistic, (190, 700, 350)),
    "puromycin": ("state", "conc", "rate", _michaelis_menten, (200, 0.06)),
    "theoph": ("Subject", "Time", "conc", _oral_dose, (10, 0.08, 1.5)),
}


def curves(data: Path, seed: int, settings: dict, only: str) -> Iterator[str]:
    for name, (group, along, target, accepted, start) in CURVES.items():
        if not re.search(only, name):
            continue
        table = pd.read_csv(data / "curves" / f"{name}.csv")
        rows = table.groupby(group)[along]
        is_last = rows.cumcount(ascending=False) < (HELD_OUT * rows.transform("size")).round()
        seen, unseen, expected = table[~is_last], table[is_last], []
        for level, own in seen.groupby(group):
            constants = curve_fit(accepted, own[along], own[target], start, maxfev=20_000)[0]
            expected.append(accepted(unseen[along][unseen[group] == level], *constants))
        model = SymbolicRegressor(categorical=[group], **settings)
        model.fit(seen.drop(columns=target), seen[target])
        ours, theirs = (
            np.sqrt(np.mean((unseen[target] - each) ** 2))
            for each in (model.predict(unseen), pd.concat(expected))
        )
        figures = f"RMSE {ours:.3g}, accepted {theirs:.3g}, ratio {ours / theirs:.2f}"
        yield f"{name}: {figures}: {model.formula_}"
