"""A model's noise, in one line."""

import math

from paratope.model.entry import Entry
from paratope.stats.noise import Learned, Noise


def describe_noise(noise: Noise, entry: Entry, rows: int) -> str:
    known = entry.uncertainty
    if known.chi is not None:
        return "as the error bars say"
    if not isinstance(noise, Learned):
        return f"taken to suit the {noise.loss} loss"
    if entry.r2 == 1 and known.share < 1e-10:
        return "none beyond rounding"
    if noise.knee == math.inf:
        parts = [f"about {known.floor:.2g}, whatever the value"]
    elif known.share > 0.3:
        parts = [f"a factor of about {math.exp(min(known.share, 99)):.2g}"]
    else:
        parts = [f"about {100 * known.share:.2g}% of the value"]
    if not noise.is_proportional and noise.knee < math.inf:
        parts.append(f"but at least {known.floor:.2g}")
    if noise.has_heavy_tails:
        parts.append("with outliers, which count for less")
    text = ", ".join(parts)
    if noise.rows_per_draw > 1.2:
        draws = round(rows / noise.rows_per_draw)
        text += f"; neighbouring errors are alike, so the {rows:,} rows count as {draws:,}"
    return text
