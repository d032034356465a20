"""Saying so where a search has found nothing that explains the rows."""

import numpy as np

from paratope.likelihood.dispersion import neighbourhood
from paratope.likelihood.summaries import robust_spread
from paratope.model.findings import Findings

_ROWS = 4096
_FAR_ABOVE = 3.0  # times the scatter between neighbours
_MUCH, _LITTLE = 0.05, 0.5  # of the variance: left, and explained
_WILD = 20.0  # times a typical miss


def misfit_in_words(model: Findings) -> str | None:
    """If the chosen formula leaves much, and that is far above the scatter that the rows show
    or lies in wild values; or if it is beyond a tolerance."""
    fit, likelihood = model.fits[model.chosen], model.likelihood
    if likelihood.has_tolerance:
        worst, allowed = map(likelihood.error_in_words, (fit.error, likelihood.tolerance))
        text = f"This formula misses a row by {worst}, and so is beyond the tolerance of {allowed}."
        return text if fit.error > likelihood.tolerance else None
    if not (model.run and model.data and likelihood.is_least_squares and fit.r2 < 1 - _MUCH):
        return None
    data = model.data.sample(_ROWS)
    residuals = likelihood.residuals(data, fit.template.evaluate(data.inputs))
    excess = neighbourhood(residuals, data.inputs).excess
    if not excess > _FAR_ABOVE:
        # Around a pole, neighbours differ as wildly as the misses, and so show no scatter.
        misses = data.target - fit.template.evaluate(data.inputs)
        if fit.r2 > _LITTLE or not np.abs(misses).max() > _WILD * robust_spread(misses) > 0:
            return None
        return (
            f"This formula explains little. It leaves {min(1 - fit.r2, 1):.0%} of the rows' "
            "variance, much of it in a few wild values. Those are faulty, or lie near the poles of "
            "a law that was not found."
        )
    times = f"{excess:.0f} times" if excess < 1000 else "far more than"
    return (
        f"This formula does not explain the rows. It leaves {min(1 - fit.r2, 1):.0%} of their "
        f"variance, and misses them by {times} the scatter between neighbouring rows. The rest is "
        "slow noise, or follows a law that was not found."
    )
