"""Time series that SciPy simulates."""

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp


def exact(rates, start, times):
    times = np.asarray(times, float)
    found = solve_ivp(rates, times[[0, -1]], start, "LSODA", times, rtol=1e-11, atol=1e-14)
    return found.y.T


def course(rates, start, times, names="x", noise=0.0, share=0.0, seed=0):
    """A table of the first states, one for each of the names."""
    random = np.random.default_rng(seed)
    values = exact(rates, start, times)[:, : len(names)]
    values = values + np.hypot(noise, share * values) * random.standard_normal(values.shape)
    return pd.DataFrame({"t": times} | dict(zip(names, values.T, strict=True)))


def predation(_, state):
    x, y = state
    return [1.3 * x - 0.7 * x * y, 0.45 * x * y - 0.9 * y]


def shape(system):
    """The equations, with c for each constant."""
    import re

    return [re.sub(r"\bc\d+", "c", str(formula)) for formula in system.template.values()]
