"""The peer for costly trials: scikit-learn's Gaussian process, with expected improvement."""

import warnings

import numpy as np
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

TUNING_INTERVAL = 10  # Trials between fits of the kernel.


class Surrogate:
    """A Matérn 5/2 process with a length for each input, over the unit cube."""

    def __init__(self, size: int) -> None:
        shape = ConstantKernel(1.0, (1e-2, 1e4)) * Matern(np.ones(size), (1e-2, 1e2), nu=2.5)
        self.kernel = shape + WhiteKernel(1e-4, (1e-9, 1.0))

    def fit(self, inputs: np.ndarray, values: np.ndarray, tunes: bool) -> None:
        optimizer = "fmin_l_bfgs_b" if tunes else None
        self.model = GaussianProcessRegressor(self.kernel, optimizer=optimizer, normalize_y=True)
        with warnings.catch_warnings(action="ignore"):
            self.kernel = self.model.fit(inputs, values).kernel_
        self.noise = self.kernel.k2.noise_level * np.var(values)

    def predict(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and the deviation of the true value."""
        with warnings.catch_warnings(action="ignore"):
            mean, deviation = self.model.predict(inputs, return_std=True)
        return mean, np.sqrt(np.maximum(deviation**2 - self.noise, 1e-30))


def minimise(function, size: int, trials: int, random: np.random.Generator) -> np.ndarray:
    """The lowest point of the mean, after a random design and so many trials in all."""
    points = list(random.random((2 * size + 1, size)))
    values, surrogate = [function(point) for point in points], Surrogate(size)
    while True:
        tunes = (len(points) - 2 * size - 1) % TUNING_INTERVAL == 0 or len(points) == trials
        surrogate.fit(np.array(points), np.array(values), tunes)
        means = surrogate.predict(np.array(points))[0]
        best = points[means.argmin()]
        if len(points) == trials:
            return _lowest(lambda x: surrogate.predict(x)[0], best[None], random)

        def regret(x: np.ndarray, lowest: float = means.min()) -> np.ndarray:
            mean, deviation = surrogate.predict(x)
            z = (lowest - mean) / deviation
            return -deviation * (z * norm.cdf(z) + norm.pdf(z))

        points.append(_lowest(regret, np.vstack([best, random.random((500, size))]), random))
        values.append(function(points[-1]))


def _lowest(score, starts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Random search in shrinking clouds, around the first start and the best so far."""
    best = starts[score(starts).argmin()]
    for width in (0.1, 0.03, 0.01, 0.003):
        centres = np.repeat([best, starts[0]], (140, 60), axis=0)
        cloud = np.vstack([best, np.clip(random.normal(centres, width), 0, 1)])
        best = cloud[score(cloud).argmin()]
    return best
