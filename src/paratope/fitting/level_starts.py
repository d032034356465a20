"""Starting values for level constants: each level is fitted alone, from many starts at once."""

from collections.abc import Sequence

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.separate_fits import SeparateFits
from paratope.formula.expression import Expression
from paratope.formula.template import Template

_ROWS_OF_A_LEVEL = 64
_ITERATIONS = 10
_STARTS = 12
# How far a start lies from the given values, as the standard deviation of a factor's logarithm.
_SCATTERS = np.array([0.0, 0.3, 0.3, 0.3, 0.6, 0.6, 0.6, 0.6, 1.0, 1.0, 1.0, 2.0])


def started(
    expression: Expression, keys: Sequence[str], table: Observations, passes: int = 2
) -> Expression:
    """With good values of these level constants, of one category, for each level in the table."""
    template = Template(expression)
    fits, random = SeparateFits(template, keys, table, _ROWS_OF_A_LEVEL), np.random.default_rng(0)
    best = given = template.values[fits.places]
    levels, count = best.shape
    for turn in range(passes):
        starts = best * np.exp(
            _SCATTERS[:, None, None] * random.normal(size=(_STARTS, *best.shape))
        )
        if turn:  # What suits one level is a good start for another, whole or in part.
            borrowed = best[random.integers(levels, size=(_STARTS, levels))]
            is_kept = random.random((_STARTS, levels, count)) < 0.3
            starts[1::3], starts[2::3] = borrowed[1::3], np.where(is_kept, best, borrowed)[2::3]
            starts[3::3] = np.where(is_kept, starts, given)[3::3]
        ends, costs = fits.descend(starts, _ITERATIONS)
        # Among equal minima, as of a wave, the nearest keeps the levels' values comparable.
        with np.errstate(all="ignore"):
            typical = np.median(costs.min(axis=0) / fits.rows) + 1e-24
            distances = np.log1p(((ends - given) / (np.abs(given) + 1e-300)) ** 2).sum(axis=2)
            scores = fits.rows * np.log(costs / fits.rows + typical) + distances
        best = ends[np.nan_to_num(scores, nan=np.inf).argmin(axis=0), np.arange(levels)]
    values = template.values
    values[fits.places] = best
    return template.with_values(values).expression
