"""Small, noisy and real tables, each with what to measure of the formula that is chosen for it."""

import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import least_squares
from scipy.signal import lfilter, savgol_filter
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.formulas import problems
from benchmarks.formulas.scoring import recovered

NOISE_SHAPES = ((8, 1), (10, 2), (12, 5), (15, 8), (25, 3))
SERIES_CORRELATIONS = (0.0, 0.5, 0.7, 0.9)
LAB_ROWS, FRESH_ROWS = 30, 2000


class Case(NamedTuple):
    name: str
    inputs: pd.DataFrame
    target: np.ndarray
    measure: Callable  # of the fitted model, giving a dict


def _named(inputs, names=None):
    return pd.DataFrame(inputs, columns=names or [f"x{i}" for i in range(inputs.shape[1])])


def _has_wave(expression):
    return expression.has(sympy.sin, sympy.cos)


def _is_absurd(expression):
    powers = (each.exp for each in expression.atoms(sympy.Pow))
    return _has_wave(expression) or any(p.is_number and abs(p) > 6 for p in powers)


def noise(data, seed) -> Iterator[Case]:
    """Standard normal targets on uniform inputs."""
    rng = np.random.default_rng([seed, 1])
    for draw in range(100):
        rows, width = NOISE_SHAPES[draw % len(NOISE_SHAPES)]
        inputs, target = rng.uniform(0, 5, (rows, width)), rng.normal(size=rows)
        yield Case(
            f"{rows}x{width}:{draw}",
            _named(inputs),
            target,
            lambda model: {"false law": bool(model.formula.columns)},
        )


def series(data, seed) -> Iterator[Case]:
    """Noise on 500 ordered rows: white, or autocorrelated as each case's name says."""
    rng = np.random.default_rng([seed, 3])
    for draw in range(100):
        correlation = SERIES_CORRELATIONS[draw % len(SERIES_CORRELATIONS)]
        target = lfilter([1], [1, -correlation], rng.normal(size=700))[200:]
        yield Case(
            f"{correlation}:{draw}",
            pd.DataFrame({"t": np.arange(1.0, 501)}),
            target + 10 * (draw % 3),
            lambda model: {"false law": bool(model.formula.columns)},
        )


def tables(data: Path, seed) -> Iterator[Case]:
    """Real tables, split 75/25."""
    for path in sorted((data / "tables").glob("*.csv")):
        table = pd.read_csv(path).sample(frac=1, random_state=seed)
        train, test = table[: len(table) * 3 // 4], table[len(table) * 3 // 4 :]

        def measure(model, train=train, test=test):
            ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 13)))
            ridge.fit(train.iloc[:, :-1], train.iloc[:, -1])
            predicted = model.predict(test.iloc[:, :-1])
            r2 = r2_score(test.iloc[:, -1], predicted) if np.isfinite(predicted).all() else 0.0
            low, high = model.predict_interval(test.iloc[:, :-1])
            return {
                "r2": max(r2, 0.0),
                "ridge": max(ridge.score(test.iloc[:, :-1], test.iloc[:, -1]), 0.0),
                "absurd": _is_absurd(model.formula.sympy()),
                "size": model.formula.size,
                "covered": test.iloc[:, -1].between(low, high).mean(),
            }

        yield Case(path.stem, train.iloc[:, :-1], train.iloc[:, -1].to_numpy(), measure)


def powers(data, seed) -> Iterator[Case]:
    """y = k x**p on 24 rows over a 20-fold range, with 4% of noise."""
    rng = np.random.default_rng([seed, 2])
    for _ in range(20):
        factor, power, low = (
            10 ** rng.uniform(-1, 1),
            rng.uniform(0.3, 2.4),
            10 ** rng.uniform(-1, 2),
        )
        x = np.geomspace(low, 20 * low, 24)

        def measure(model, factor=factor, power=power, far=(low / 8, 120 * low)):
            ratios = model.predict({"x": far}) / (factor * np.array(far) ** power)
            result = {"extrapolates": bool((np.abs(ratios - 1) < 0.2).all())}
            first = next(iter(model.constants), "")
            is_power = str(model.template).startswith((f"{first}*x**", f"{first}*sqrt(x)"))
            if is_power and model.formula.size < 6:
                miss = abs(model.constants[first] - factor) / model.standard_errors[first]
                result["constants within 2 errors"] = [bool(miss <= 2)]
            return result

        target = factor * x**power * (1 + 0.04 * rng.normal(size=24))
        yield Case(f"{factor:.3g}*x**{power:.3f}", pd.DataFrame({"x": x}), target, measure)


def lab(data, seed, suite="textbook") -> Iterator[Case]:
    """30 rows of a law with 3% of noise. Every second law has its inputs on even levels."""
    for number, law in enumerate(problems.suite(suite, data, seed)):
        rng = np.random.default_rng([seed, zlib.crc32(law.name.encode())])
        inputs = law.draw(LAB_ROWS, rng)[0]
        for column, (low, high, is_log) in enumerate(law.ranges() if number % 2 else ()):
            levels = np.linspace(low, high, LAB_ROWS if len(law.names) == 1 else 6)
            if not is_log:
                inputs[:, column] = rng.permutation(np.resize(levels, LAB_ROWS))
        clean = law.values(inputs)
        sizes = clean * np.sign(clean[0])
        is_wide = 0 < 30 * sizes.min() < sizes.max()

        def sigma(values, is_wide=is_wide, spread=clean.std()):  # noqa: B008
            return 0.03 * (np.abs(values) if is_wide else np.full(len(values), spread))

        target = clean + sigma(clean) * rng.normal(size=LAB_ROWS)
        measure = _Lab(law, inputs, target, sigma, rng).measure
        yield Case(law.name, _named(inputs, law.names), target, measure)


def sciences(data, seed) -> Iterator[Case]:
    """The same for 30 other laws."""
    return lab(data, seed, "sciences")


class _Lab:
    def __init__(self, law, inputs, target, sigma, rng):
        self.law, self.inputs, self.target, self.sigma = law, inputs, target, sigma
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        is_log = np.array([each[2] for each in law.ranges()])
        shares = rng.uniform(size=(2, FRESH_ROWS, len(low)))
        # Beyond the range, one input of the law lies up to a quarter of its range above it.
        used = [at for at, each in enumerate(law.symbols()) if law.expression().has(each)]
        shares[1, np.arange(FRESH_ROWS), rng.choice(used, FRESH_ROWS)] = rng.uniform(
            1, 1.25, FRESH_ROWS
        )
        with np.errstate(all="ignore"):
            points = np.where(is_log, low * (high / low) ** shares, low + shares * (high - low))
        self.within, self.beyond = (each[np.isfinite(law.values(each))] for each in points)
        self.draws = rng.normal(size=FRESH_ROWS)

    def _noisy(self, inputs):
        clean = self.law.values(inputs)
        return clean + self.sigma(clean) * self.draws[: len(clean)]

    def _true_form(self):
        """The law with its decimal constants fitted, on the fresh rows."""
        floats = sorted(self.law.expression().atoms(sympy.Float))
        names = sympy.symbols(f"k_:{len(floats)}")
        form = self.law.expression().xreplace(dict(zip(floats, names, strict=True)))
        function, start = (
            sympy.lambdify([*self.law.symbols(), *names], form),
            np.array(floats, float),
        )
        scales = self.sigma(self.law.values(self.inputs))

        def misses(factors):
            return (function(*self.inputs.T, *(start * factors)) - self.target) / scales

        factors = least_squares(misses, np.ones(len(start))).x if floats else 1.0
        return function(*self.within.T, *(start * factors))

    def measure(self, model):
        law, clean, found = self.law, self.law.values(self.within), model.formula.sympy()
        fresh, sigma = self._noisy(self.within), self.sigma(clean)
        ours, best = (
            np.sqrt(np.mean(((each - fresh) / sigma) ** 2))
            for each in (model.predict(self.within), self._true_form())
        )
        tolerance = np.sqrt(np.mean(sigma**2))
        result = {
            "excess": float(np.nan_to_num(ours / best, nan=np.inf)),
            "invented wave": _has_wave(found) and not _has_wave(law.expression()),
            "law": recovered(found, law.expression(), law.symbols(), self.within, clean, tolerance),
        }
        for name, inputs in (("covered", self.within), ("covered beyond", self.beyond)):
            low, high = model.predict_interval(inputs)
            result[name] = np.mean((low <= self._noisy(inputs)) & (self._noisy(inputs) <= high))
        if result["law"] and model.constants:
            result["constants within 2 errors"] = self._covers_constants(model, clean, sigma)
        return result

    def _covers_constants(self, model, clean, sigma):
        template, start = model.chosen_fit.template, model.chosen_fit.template.values

        def misses(factors):
            return (template.with_values(start * factors).evaluate(self.within) - clean) / sigma

        true = start * least_squares(misses, np.ones(len(start))).x
        return (np.abs(true - start) <= 2 * np.array([*model.standard_errors.values()])).tolist()


def curves(data: Path, seed) -> Iterator[Case]:
    """Small real tables with an accepted form, and a pendulum's smoothed derivatives."""
    for name, inputs, target in (
        ("pressure", ["temperature"], "pressure"),
        ("mammals", ["body"], "brain"),
        ("orings", ["Temperature"], "Total"),
        ("loblolly", ["age"], "height"),
    ):
        table = pd.read_csv(data / "curves" / f"{name}.csv")
        yield Case(name, table[inputs], table[target].to_numpy(), lambda model: {})
    angle, speed, angles = 2.0, 0.0, []
    for _ in range(100_000):
        speed += 1e-4 * (-0.3 * speed - 9.8 * np.sin(angle))
        angles.append(angle := angle + 1e-4 * speed)
    seen = np.array(angles[::100]) + np.random.default_rng(seed).normal(0, 0.01, 1000)
    th, w, acceleration = (savgol_filter(seen, 41, 4, order, 0.01)[20:-20] for order in range(3))
    yield Case("pendulum", pd.DataFrame({"th": th, "w": w}), acceleration, lambda model: {})


SUITES = {each.__name__: each for each in (noise, series, tables, powers, lab, sciences, curves)}
