"""`fit_formula` with no starting values, on common laws at odd scales and offsets.

python -m benchmarks.fitting.scales --seed 1
"""

import argparse
import time
import warnings
from collections import Counter

import numpy as np

from paratope import InputError, fit_formula

# Each law on u from 0 to 1; the formula to type for x = offset + span*u; and the offsets, in spans,
# that this formula can follow within the range of a float.
NONE, YEARS, ANY = (0,), (0, 3, 100), (0, 3, 400, 1e7)
LAWS = [
    (lambda u, r: np.exp(2 * r * u), "a*exp(b*x)", YEARS),
    (lambda u, r: 2 + np.exp(-4 * r * u), "c + a*exp(-x*s/1.6e-16)", (0, 3)),
    (lambda u, r: np.exp(-3 * r * u), "exp(a + b*x)", ANY),
    (lambda u, r: 1.5 ** (3 * r * u), "a*2**(x/T)", YEARS),
    (lambda u, r: np.exp(-2 * u) + np.exp(-20 * r * u), "a*exp(-x/s) + b*exp(-x/t)", NONE),
    (lambda u, r: np.exp(-9 * r / (u + 3)), "a*exp(-E/(1.38e-23*x))", (3,)),
    (lambda u, r: 1 + np.sin(25 * r * u + 1), "c + a*sin(w*x + p)", ANY),
    (lambda u, r: np.cos(90 * r * u + 2), "a*cos(2*pi*(x - x0)/T)", ANY),
    (lambda u, r: np.exp(-2 * u) * np.cos(30 * r * u), "a*exp(-k*x)*cos(w*x + p)", (0, 3)),
    (lambda u, r: 1 + np.exp(-200 * (u - r / 2) ** 2), "c + a*exp(-(x - m)**2/(2*s**2))", ANY),
    (lambda u, r: 1 / ((u - r / 2) ** 2 + 0.003), "a/((x - m)**2 + g**2)", ANY),
    (lambda u, r: 1 / (1 + np.exp(-12 * (u - r / 2))), "a/(1 + exp(-k*(x - m)))", ANY),
    (lambda u, r: 1 / (1 + np.exp(5 * r - 11 * u)), "a/(1 + exp(b - k*x))", ANY),
    (lambda u, r: 2 + np.tanh(9 * (u - r / 2)), "c + a*tanh((x - m)/w)", ANY),
    (lambda u, r: u / (0.2 * r + u), "a*x/(K + x)", NONE),
    (lambda u, r: u**3 / ((0.4 * r) ** 3 + u**3), "a/(1 + (K/x)**n)", NONE),
    (lambda u, r: (u + 0.1) ** (1.7 * r), "a*(x - x0)**n", ANY),
    (lambda u, r: 4 + np.log(u + 0.05 * r), "c + a*log(x - x0)", ANY),
    (lambda u, r: np.sqrt(1 - (0.7 * r * u) ** 2), "a*sqrt(1 - (x/c)**2)", NONE),
    (lambda u, r: np.exp(-((3 * r * u) ** 0.6)), "a*exp(-(x/t)**b)", NONE),
]


def reaches_optimum(law, formula: str, offset: float, random: np.random.Generator) -> bool:
    """Whether the fit is as close as the truth on the rows, and follows it between them."""
    span, scale = 10.0 ** random.integers(-12, 13), 10.0 ** random.integers(-20, 21)
    u, shape = np.linspace(0.01, 1, 120), random.uniform(0.7, 1.3)
    truth, between = law(u, shape), u[1:] - 0.003
    noise = 0.01 * truth.std() * random.normal(size=len(u))
    try:
        fit = fit_formula(formula, span * (offset + u), scale * (truth + noise))
    except InputError:
        return False
    misses = fit.predict(span * (offset + between)) / scale - law(between, shape)
    return (
        fit.chosen_fit.rmse / scale <= 1.001 * np.sqrt(np.mean(noise**2))
        and misses.std() < noise.std()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    random = np.random.default_rng(parser.parse_args().seed)
    warnings.simplefilter("ignore")
    outcomes, began = Counter(), time.process_time()
    for law, formula, offsets in LAWS:
        for offset in offsets:
            outcomes[reached := reaches_optimum(law, formula, offset, random)] += 1
            if not reached:
                print(f"Missed {formula} at an offset of {offset:g} spans")
    seconds = (time.process_time() - began) / outcomes.total()
    print(f"{outcomes[True]} of {outcomes.total()} reach the optimum, in {seconds:.2f} s each")


if __name__ == "__main__":
    main()
