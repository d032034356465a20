"""PySINDy in its weak form, with polynomials up to cubic, sines and cosines, as suits ODEBench.

It has no default threshold that suits every system, so six are tried on each of four libraries.
Each model is simulated from the smoothed first measurement, and the least BIC wins.
"""

import numpy as np
import pysindy as ps
from pysindy.feature_library import WeakPDELibrary

from benchmarks.dynamics.odebench import solution

THRESHOLDS = 0.001, 0.01, 0.03, 0.1, 0.3, 1.0
WINDOWS, HALF_WIDTH = 200, 0.03  # the latter as a share of the duration
MOST_CALLS = 20_000


def weak_sindy(times, values, seed):
    best, count = (np.inf, None, 0, "none"), values.shape[1]
    first = np.array([np.polyval(np.polyfit(times[:7], x[:7], 2), times[0]) for x in values.T])
    for degree, has_waves in (2, False), (3, False), (1, True), (3, True):
        np.random.seed(seed)  # PySINDy places its windows with the global generator.
        plain = ps.PolynomialLibrary(degree)
        terms = plain + ps.FourierLibrary(1) if has_waves else plain
        library = WeakPDELibrary(
            terms, spatiotemporal_grid=times, K=WINDOWS, H_xt=HALF_WIDTH * np.ptp(times)
        )
        rows = np.asarray(library.fit_transform(values))
        rates = np.asarray(library.convert_u_dot_integral(values))
        powers = ps.PolynomialLibrary(degree).fit(values).powers_
        nodes = np.r_[2 + 2 * (powers > 0).sum(1) + 2 * (powers > 1).sum(1), [5] * 2 * count]
        seen = set()
        for threshold in THRESHOLDS:
            weights = ps.STLSQ(threshold, alpha=1e-8).fit(rows, rates).coef_
            if (support := (weights != 0).tobytes()) in seen:
                continue
            seen.add(support)

            def rhs(_, x, weights=weights, powers=powers):
                waves = np.column_stack([np.sin(x), np.cos(x)]).ravel()
                return weights @ np.r_[(x**powers).prod(axis=1), waves][: weights.shape[1]]

            if (path := solution(rhs, first, times, 1e-6, MOST_CALLS)) is not None:
                bic = len(times) * np.log(((values - path) ** 2).mean(axis=0)).sum()
                bic += np.count_nonzero(weights) * np.log(values.size)
                size = ((weights != 0) @ nodes[: weights.shape[1]] - 1).clip(1).sum()
                text = f"{np.count_nonzero(weights)} terms, at a threshold of {threshold}"
                best = min(best, (bic, rhs, size, text), key=lambda each: each[0])
    return best[1:]
