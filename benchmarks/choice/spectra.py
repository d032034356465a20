"""Made-up spectra, whose peaks are known: are the plain ones found, and are any invented?

python -m benchmarks.choice.spectra --seed 1 --count 12

Half have a shape that no law of the catalogue has, as real peaks do.
"""

import argparse
import time
import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import voigt_profile

from paratope import SymbolicRegressor

PLAIN = 8.0  # A peak is plain if its height is so many times the noise beside it.


class Spectrum(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    centres: np.ndarray
    widths: np.ndarray
    is_plain: np.ndarray
    noise: np.ndarray


def spectrum(random: np.random.Generator) -> Spectrum:
    count = int(random.choice([2, 3, 5, 8, 12, 20, 30]))
    rows = int(max(random.choice([200, 500, 1000]), 50 * count))
    x = random.uniform(0, 3000) + random.uniform(10, 1000) * np.linspace(0, 1, rows)
    width = np.ptp(x) / count / random.uniform(12, 30)
    spacings = 3.0 * width + random.dirichlet(np.ones(count + 1)) * (
        np.ptp(x) - 3 * width * (count + 1)
    )
    centres, widths = x[0] + np.cumsum(spacings)[:-1], width * random.lognormal(0, 0.2, count)
    heights, z = 10 ** random.uniform(2, 4, count), (x[:, None] - centres) / widths
    lorentzian, skew = random.choice([0, 0.3, 1]), random.choice([0, 0.06])
    z = z * (1 - skew * np.tanh(z))
    shapes = voigt_profile(z, 1.01 - lorentzian, lorentzian) / voigt_profile(
        0, 1.01 - lorentzian, lorentzian
    )
    baseline = random.uniform(50, 300) * (1 + random.uniform(-0.5, 0.5) * np.linspace(-1, 1, rows))
    mean = baseline + shapes @ heights
    noise = np.sqrt(mean) if random.random() < 0.5 else np.full(rows, 10.0)
    beside = np.interp(centres, x, mean) - heights
    is_plain = (heights > PLAIN * np.interp(centres, x, noise)) & (
        heights > 2 * (beside - np.interp(centres, x, baseline))
    )
    return Spectrum(x, mean + noise * random.normal(size=rows), centres, widths, is_plain, noise)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--effort", type=float, default=1.0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    totals = np.zeros(4, int)
    for number in range(options.count):
        true, started = spectrum(np.random.default_rng([options.seed, number])), time.process_time()
        search = SymbolicRegressor(effort=options.effort, random_state=number + 1000)
        model = search.fit(true.x[:, None], true.y).model_
        places = np.array([v for k, v in model.constants.items() if k.startswith("centre")])
        is_near = np.abs(places[:, None] - true.centres) < true.widths
        found = is_near.any(axis=0)
        counts = true.is_plain.sum(), (true.is_plain & ~found).sum(), len(places) - found.sum()
        totals += (*counts, not (counts[1] or counts[2]))
        error = np.std((true.y - model.predict(true.x[:, None])) / true.noise)
        print(
            f"{number}: {len(true.x)} rows, {len(found)} peaks, {counts[0]} plain | {model.law} | "
            f"{counts[1]} missed, {counts[2]} invented | {error:.2f} times the noise | "
            f"{time.process_time() - started:.1f} s",
            flush=True,
        )
    print(
        "Of {} plain peaks, {} were missed. {} were invented. {} spectra are right.".format(*totals)
    )


if __name__ == "__main__":
    main()
