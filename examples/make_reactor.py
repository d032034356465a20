"""Writes reactor.csv: three simulated runs of an autocatalytic reaction in a stirred tank.

A is fed and washed out; A + B makes more B, which decays. The noise is 3%, and a few samples were
lost.
"""

from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp


def rates(_, state):
    a, b = state
    return [0.62 - 0.15 * a - 0.85 * a * b, 0.85 * a * b - 0.74 * b]


random = np.random.default_rng(1920)
lines = ["run,t (min),A (mol/L),B (mol/L)"]
for run, start in enumerate([(2.5, 0.1), (0.2, 1.6), (1.2, 0.02)], 1):
    times = np.r_[0, np.cumsum(random.uniform(0.2, 0.5, 59))].round(2)
    values = solve_ivp(rates, times[[0, -1]], start, t_eval=times, rtol=1e-9, atol=1e-12).y.T
    values *= 1 + 0.03 * random.standard_normal(values.shape)
    for time, row in zip(times, values, strict=True):
        cells = ["" if random.random() < 0.03 else f"{value:.4f}" for value in row]
        lines.append(",".join([str(run), f"{time:.2f}", *cells]))
Path(__file__).with_name("reactor.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
