"""The suites of laws to recover, and their rows."""

import csv
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import sympy

from benchmarks.formulas.long_laws import long_laws

TRAINING_ROWS, FRESH_ROWS = 1000, 2000
PUBLIC = (
    "srsd",
    "livermore2",
    "livermore2-bounded",
    "phybench",
    "classic",
    "lsr_transform",
    "lsr_synth",
)
SUITES = (
    *PUBLIC,
    "feynman",
    "textbook",
    "strogatz",
    "random",
    "sciences",
    "needles",
    "waves",
    "cycles",
    "hard",
    "long",
)
# The named laws that took from 1.2 to 9 s on seed 41. Easy ones cannot tell mechanisms apart.
HARD = """I.15.3t I.29.16 I.41.16 II.35.18 II.35.21 III.4.32 test_2 test_3 test_11 test_13 test_14
test_20 two-decays signed-interaction oral-dose ergun resonance swamee-jain magnus projectile
planck"""
WAVES = """sin(3.1*x*y) z*cos(4.2*x*y) x+sin(2.5*x*y+z) sin(5.3*x*(y+1.2))*z cos(2.2*x**2*y)
x*sin(6.1*x/y)+y sin(7.7*x+4.3*y)*z exp(-z/2)*cos(3.3*x*y) sin(9*x**2)+y y*sin(2.1*x*y*z)
cos(3*exp(x)*y/4) x*y+cos(11*x-6*z) sin(4*x*y)**2 sin(4.4*x*sqrt(y)+y**2)"""
# A wave of many turns beside other effects, as a season is in a log.
CYCLES = """x*y+2*sin(0.52*t+1) x/y+y*cos(1.7*t) x**2+sin(0.9*t)*exp(-t/80) y*(3+sin(0.26*t+2))/x
x*y+cos(0.8*t-3.1*x) sqrt(x*y)*(2+cos(2.3*t)) x+y*sin(0.52*t)+cos(1.31*t) t/30+x*sin(0.7*t+y)
exp(0.6*sin(1.1*t))*x+y x/(2.5+cos(0.43*t))+y log(x)+cos(0.012*t**2)*y x*y-2*cos(0.61*t+4.7*y)"""


@dataclass(frozen=True)
class Law:
    name: str
    formula: str
    variables: str = ""  # "name:low:high", perhaps with ":log", ":int" or ":signed"
    table: Path | None = None  # where the rows are given, not drawn
    dimensions: np.ndarray | None = None
    is_redrawn: bool = False
    limit: float = float(np.finfo(np.float32).max)  # of a redrawn target's size

    @property
    def names(self) -> list[str]:
        return ["x", "y"] if self.table else [each.split(":")[0] for each in self.variables.split()]

    def symbols(self) -> list[sympy.Symbol]:
        return [sympy.Symbol(name) for name in self.names]

    def expression(self) -> sympy.Expr:
        return sympy.sympify(self.formula, dict(zip(self.names, self.symbols(), strict=True)))

    def ranges(self) -> list[tuple[float, float, bool]]:
        """Each variable's ends, and whether it is drawn on a log scale."""
        parts = (each.split(":") for each in self.variables.split())
        return [(float(low), float(high), "log" in rest) for _, low, high, *rest in parts]

    @cached_property
    def _function(self):
        return sympy.lambdify(self.symbols(), self.expression())

    def values(self, inputs: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self._function(*inputs.T) + np.zeros(len(inputs))

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        columns = []
        for variable, (low, high, is_log) in zip(
            self.variables.split(), self.ranges(), strict=True
        ):
            if ":int" in variable:
                values = rng.integers(int(low), int(high) + 1, rows).astype(float)
            else:
                ends = np.sort(np.log(np.abs([low, high]))) if is_log else (low, high)
                values = rng.uniform(*ends, rows)
                values = np.sign(low) * np.exp(values) if is_log else values
            columns.append(values * rng.choice([-1, 1], rows) if ":signed" in variable else values)
        return (inputs := np.column_stack(columns)), self.values(inputs)

    def _draw_defined(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A row whose target lies outside float32's normal range is drawn again."""
        inputs, target = self.draw(rows, rng)
        for _ in range(1000 * self.is_redrawn):
            sizes, tiny = np.abs(target), np.finfo(np.float32).tiny
            if not (bad := ~((sizes < self.limit) & ((sizes > tiny) | (sizes == 0)))).any():
                break
            inputs[bad], target[bad] = self.draw(bad.sum(), rng)
        return inputs, target

    def rows(self, seed: int, noise: float) -> tuple[np.ndarray, ...]:
        """Training inputs and noisy target, then fresh inputs and their exact target."""
        rng = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        if self.table:
            table = rng.permutation(np.loadtxt(self.table, delimiter=",", skiprows=1))
            inputs, target, cut = table[:, :-1], table[:, -1], 300
        else:
            (inputs, target), cut = (
                self._draw_defined(TRAINING_ROWS + FRESH_ROWS, rng),
                TRAINING_ROWS,
            )
        sigma = noise * np.sqrt(np.mean(target[:cut] ** 2))
        return inputs[:cut], target[:cut] + rng.normal(0, sigma, cut), inputs[cut:], target[cut:]


def suite(name: str, data: Path | None, seed: int) -> list[Law]:
    if name == "random":
        return random_laws(40, seed)
    if name == "long":
        laws = (Law(*each, is_redrawn=True) for each in long_laws(36, seed))
        with np.errstate(all="ignore"):
            return [law for law in laws if np.isfinite(law.rows(seed, 0.0)[1]).all()]
    if name == "cycles":
        return [Law(each, each, "t:0:100 x:1:4 y:1:4") for each in CYCLES.split()]
    if name == "waves":
        return [Law(text, text, "x:-3:3 y:0.5:4 z:0.5:4") for text in WAVES.split()]
    if name == "hard":
        named = (suite(each, data, seed) for each in ("feynman", "textbook", "sciences"))
        return [law for laws in named for law in laws if law.name in HARD.split()]
    if name == "needles":
        return [_among_decoys(law) for law in random_laws(60, seed) if len(law.names) == 3][:10]
    if name in ("textbook", "sciences"):
        return [Law(**row) for row in _read(Path(__file__).with_name(f"{name}.csv"))]
    if name == "livermore2-bounded":  # as in the published runs
        return [replace(law, limit=100.0) for law in suite("livermore2", data, seed)]
    if name in PUBLIC:
        rows = _read(data / f"{name}.csv")
        return [Law(r["name"], r["formula"], r["variables"], is_redrawn=True) for r in rows]
    if name == "strogatz":
        return [
            Law(r["name"], r["formula"], table=data / r["file"])
            for r in _read(data / "strogatz.csv")
        ]
    units = {r["variable"]: r for r in _read(data / "feynman_units.csv")}
    outputs = {r["name"]: r["output"] for r in _read(data / "feynman_outputs.csv")}
    laws = []
    for row in _read(data / "feynman.csv"):
        names = [*Law(**row).names, outputs[row["name"]]]
        exponents = [[float(units[n][base]) for base in ("m", "s", "kg", "T", "V")] for n in names]
        laws.append(Law(**row, dimensions=np.array(exponents)))
    return laws


def _read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _among_decoys(law: Law) -> Law:
    decoys = [f"d{index}:{'-3:3' if index % 2 else '0.5:4'}" for index in range(47)]
    for place, variable in zip((7, 22, 41), law.variables.split(), strict=True):
        decoys.insert(place, variable)
    return Law(law.name, law.formula, " ".join(decoys))


def random_laws(count: int, seed: int) -> list[Law]:
    """Trees of 9 to 20 nodes that use all of 2 to 4 variables, and stay finite and tame."""
    rng, laws = np.random.default_rng([seed, 1]), []
    while len(laws) < count:
        names = [f"x{index}" for index in range(rng.integers(2, 5))]
        variables = " ".join(f"{name}:{rng.choice(['-3:3', '0.5:4'])}" for name in names)
        law = Law(f"random-{len(laws)}", _random_text(rng, rng.integers(9, 21), names), variables)
        expression = law.expression()
        if expression.free_symbols != set(law.symbols()) or expression.has(
            sympy.zoo, sympy.nan, sympy.I
        ):
            continue
        with np.errstate(all="ignore"):
            target = np.concatenate(law.rows(seed, 0.0)[1::2])
            tame = np.abs(target - target.mean()).max() <= 12 * target.std() < np.inf
        if tame and target.std() > 0 and sympy.count_ops(expression) >= 5:
            laws.append(law)
    return laws


def _random_text(rng: np.random.Generator, size: int, names: list[str]) -> str:
    if size == 1:
        return str(rng.choice(names))
    kind = rng.random()
    if kind < 0.2 or size == 2:
        form = rng.choice(["sin({})", "cos({})", "exp({})", "log({})", "sqrt({})", "({})**2"])
        return form.format(_random_text(rng, size - 1, names))
    if kind < 0.38:
        constant, operator = rng.uniform(0.3, 4), rng.choice(["+", "*"])
        return f"({constant:.2f} {operator} {_random_text(rng, size - 2, names)})"
    left = int(rng.integers(1, size - 1))
    operands = _random_text(rng, left, names), _random_text(rng, size - 1 - left, names)
    return f"({operands[0]} {rng.choice(list('+-**/'))} {operands[1]})"
