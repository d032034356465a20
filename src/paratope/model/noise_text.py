"""A model's noise, in one line."""

import math

from paratope.model.entry import Entry
from paratope.stats.deviance import Logistic, Poisson
from paratope.stats.noise import Learned, Noise

_WIDE = 0.3  # Beyond this share of the value, noise is told as a factor.


def describe_noise(noise: Noise, entry: Entry, rows: int) -> str:
    known = entry.uncertainty
    if known.chi is not None:
        return "as the error bars say"
    if isinstance(noise, Poisson):
        times = noise.rows_per_draw
        return "that of counts" + f", but with {times:.2g} times Poisson's variance" * (times > 1)
    if isinstance(noise, Logistic):
        return "that of a yes or no, whose log-odds the formula gives"
    if not isinstance(noise, Learned):
        return f"taken to suit the {noise.loss} loss"
    if entry.r2 == 1 and known.share < 1e-10:
        return "none beyond rounding"
    if not known.share:
        parts = [f"about {_short(known.floor)}, whatever the value"]
    elif known.share > _WIDE and noise.knee < math.inf:
        parts = [f"a factor of about {_short(math.exp(min(known.share, 99)))}"]
    else:
        parts = [f"about {_short(100 * known.share)}% of the value"]
    has_floor = (
        known.floor > 0.02 * entry.rmse if noise.knee == math.inf else not noise.is_proportional
    )
    if known.share and has_floor:
        parts.append(f"but at least {_short(known.floor)}")
    if known.share and noise.knee == math.inf:
        parts.append("though all rows count alike")
    if noise.has_heavy_tails:
        parts.append("with outliers, which count for less")
    text = ", ".join(parts)
    if noise.rows_per_draw > 1.2:
        draws = round(rows / noise.rows_per_draw)
        text += f"; neighbouring errors are alike, so the {rows:,} rows count as {draws:,}"
    return text


def _short(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"
