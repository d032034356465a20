"""How often the true slope of a quantile line lies within its stated 90% interval.

python -m benchmarks.fitting.quantiles --seed 11
"""

import argparse
from itertools import product

import numpy as np
from scipy import stats

from paratope import fit_formula

NOISES = {  # the distribution, and how its size grows with x
    "Gaussian": (stats.norm, 1.0, 0.0),
    "Gaussian, growing": (stats.norm, 0.1, 1.0),
    "Student's t": (stats.t(3), 1.0, 0.0),
    "Skewed, growing": (stats.expon, 1.0, 0.5),
}
LOSSES = {
    "absolute": {"loss": "absolute"},
    "quantile 0.5": {"loss": "quantile", "quantile": 0.5},
    "quantile 0.9": {"loss": "quantile", "quantile": 0.9},
}


def coverage(noise, settings, rows, fits, random):
    distribution, floor, growth = noise
    slope = 2 + growth * distribution.ppf(settings.get("quantile", 0.5))
    reach, hits = stats.t.ppf(0.95, rows - 2), 0
    for _ in range(fits):
        x = random.uniform(0, 4, rows)
        y = 1 + 2 * x + (floor + growth * x) * distribution.rvs(size=rows, random_state=random)
        fit = fit_formula("a + b*x", x, y, start={"a": 1, "b": 2}, **settings)
        hits += abs(fit.constants["b"] - slope) < reach * fit.standard_errors["b"]
    return hits / fits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--fits", type=int, default=300)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    for (loss, settings), rows in product(LOSSES.items(), (40, 200)):
        shares = {
            name: coverage(noise, settings, rows, options.fits, random)
            for name, noise in NOISES.items()
        }
        cells = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
        print(f"{loss}, {rows} rows: {cells}; mean {np.mean([*shares.values()]):.1%}", flush=True)


if __name__ == "__main__":
    main()
