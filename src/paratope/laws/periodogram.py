"""The periods that stand out in rows that need not be evenly spaced."""

import numpy as np

_MOST_CYCLES = 2**17
_CLOSE_ROWS = 0.1  # The shortest period is twice this quantile of the spacings.
_OVERSAMPLING = 4  # frequencies for each independent one, and bins for each shortest period


def shortest_period(along: np.ndarray) -> float:
    """Nyquist's, for even rows. Where some lie closer, shorter ones differ from their aliases."""
    spacings = np.diff(np.unique(along))
    return max(2 * float(np.quantile(spacings, _CLOSE_ROWS)), np.ptp(along) / _MOST_CYCLES)


def strongest_periods(
    along: np.ndarray, values: np.ndarray, scales: np.ndarray, count: int
) -> tuple[float, ...]:
    """At the highest peaks of Schuster's periodogram of what a line leaves of the values."""
    span, weights = float(np.ptp(along)), (scales / scales.max()) ** 2
    shares = (along - along.min()) / span
    line = np.polynomial.polynomial.polyfit(shares, values, 1, w=np.sqrt(weights))
    weighted = weights * (values - line[0] - line[1] * shares)
    highest = int(np.ceil(_OVERSAMPLING * span / shortest_period(along)))
    # The rows are moved to a fine grid, so that one FFT does all frequencies.
    length = 1 << (_OVERSAMPLING * highest - 1).bit_length()
    bins = np.rint(shares * length / _OVERSAMPLING).astype(int)
    power = np.abs(np.fft.rfft(np.bincount(bins, weighted), length)[: highest + 2])
    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    best = peaks[np.argsort(-power[peaks], kind="stable")[:count]]
    return tuple((_OVERSAMPLING * span / best).tolist()) or (span,)
