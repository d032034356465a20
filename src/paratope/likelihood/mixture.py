"""An interval over several formulas, each with a weight and an interval of its own."""

import numpy as np

_HALVINGS = 24


def mixed_interval(
    weights: np.ndarray, predicted: np.ndarray, lows: np.ndarray, highs: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """The arrays are formulas × rows. The result always holds the first formula's prediction.

    Each side of each formula is taken for half a Gaussian that ends its interval at `level`.
    """
    from scipy.special import ndtr, ndtri

    usable = np.isfinite(lows) & np.isfinite(highs) & (lows < predicted) & (predicted < highs)
    shares = np.where(usable, weights[:, None], 0.0)
    centre, unit = predicted[0], (highs[0] - lows[0]) / 2
    with np.errstate(all="ignore"):
        shares /= shares.sum(axis=0)
        # In units of the first interval. Halving on their asinh copes with a wild formula.
        low, middle, high = (
            np.where(usable, (each - centre) / unit, side)
            for each, side in ((lows, -1.0), (predicted, 0.0), (highs, 1.0))
        )
        below, above = (gap / ndtri((1 + level) / 2) for gap in (middle - low, high - middle))

        def quantile(odds: float, ends: np.ndarray) -> np.ndarray:
            left, right = np.arcsinh(ends.min(axis=0)), np.arcsinh(ends.max(axis=0))
            for _ in range(_HALVINGS):
                half = (left + right) / 2
                gaps = np.sinh(half) - middle
                is_past = (shares * ndtr(gaps / np.where(gaps < 0, below, above))).sum(
                    axis=0
                ) > odds
                left, right = np.where(is_past, left, half), np.where(is_past, half, right)
            return centre + unit * np.sinh((left + right) / 2)

        first, last = quantile((1 - level) / 2, low), quantile((1 + level) / 2, high)
    return (
        np.where(usable[0], np.minimum(first, centre), lows[0]),
        np.where(usable[0], np.maximum(last, centre), highs[0]),
    )
