"""A lab's 30 rows of a law, with and without the law's true monotonicity and sign.

The domain reaches above each input's range by half of that range.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.choice.cases import lab
from benchmarks.formulas import problems
from paratope import SymbolicRegressor

POINTS, BEYOND = 1_000_000, 0.5


def _moves(function, points: np.ndarray, high: np.ndarray, column: int) -> np.ndarray:
    """Along one column, with those that rounding could cause taken as none."""
    moved = points.copy()
    moved[:, column] += 1e-3 * (high[column] - points[:, column])
    before, after = function(points), function(moved)
    return np.where(np.abs(after - before) <= 1e-12 * np.abs(before), 0.0, after - before)


def _true_shapes(law: problems.Law, points: np.ndarray, high: np.ndarray) -> dict:
    moves = {name: _moves(law.values, points, high, at) for at, name in enumerate(law.names)}
    values = law.values(points)
    return {
        "increasing": [name for name, m in moves.items() if m.min() >= 0 < m.max()],
        "decreasing": [name for name, m in moves.items() if m.max() <= 0 > m.min()],
        "output_range": (0, None)
        if values.min() >= 0
        else (None, 0)
        if values.max() <= 0
        else None,
    }


def _violates(formula, known: dict, points: np.ndarray, high: np.ndarray) -> bool:
    values = formula(points)
    sign = {(0, None): 1, (None, 0): -1, None: 0}[known["output_range"]]
    directions = dict.fromkeys(known["increasing"], 1) | dict.fromkeys(known["decreasing"], -1)
    return not (np.isfinite(values).all() and (sign * values >= 0).all()) or any(
        (way * _moves(formula, points, high, formula.names.index(name)) < 0).any()
        for name, way in directions.items()
    )


def shapes(data: Path, seed: int, settings: dict, only: str) -> Iterator[str]:
    results, rng = [], np.random.default_rng(seed)
    for law, (_, X, y, _) in zip(
        problems.suite("textbook", data, seed), lab(data, seed), strict=True
    ):
        low, seen = X.min().to_numpy(), X.max().to_numpy()
        high = seen + BEYOND * (seen - low)
        if not re.search(only, law.name):
            continue
        points = rng.uniform(low, high, (POINTS, len(low)))
        known = _true_shapes(law, points[:20_000], high)
        if not (np.isfinite(law.values(points)).all() and any(known.values())):
            continue
        domain = dict(zip(X, zip(low, high, strict=True), strict=True))
        beyond = points[(points > seen).any(axis=1)][:5000]
        truth, row = law.values(beyond), {}
        for kind, told in (("without", {}), ("with", known | {"domain": domain})):
            formula = SymbolicRegressor(**settings, **told).fit(X, y).formula_
            error = np.sqrt(np.mean((formula(beyond) - truth) ** 2) / np.mean(truth**2))
            row[kind], row[f"violates {kind}"] = (
                min(10.0, np.nan_to_num(error, nan=10.0)),
                _violates(formula, known, points, high),
            )
        results.append(row)
        yield f"{law.name}: error {row['without']:.3g} without, {row['with']:.3g} with: {formula}"
    table = pd.DataFrame(results)
    changes = table["with"] - table["without"]
    for kind in ("without", "with"):
        errors, count = table[kind], table[f"violates {kind}"].sum()
        yield f"{kind} the shapes: {count} of {len(table)} formulas violate them"
        yield f"  relative error beyond: mean {errors.mean():.3f}, median {errors.median():.3f}"
    yield f"lower in {(changes < 0).sum()}, higher in {(changes > 0).sum()}"
