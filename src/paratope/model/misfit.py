"""Saying so where a search has found nothing that explains the rows."""

from paratope.likelihood.dispersion import neighbourhood
from paratope.model.findings import Findings

_ROWS = 4096
_FAR_ABOVE = 3.0  # times the scatter between neighbours
_MUCH = 0.05  # of the variance


def misfit_in_words(model: Findings) -> str | None:
    """If the chosen formula leaves much, and that is far above the scatter that the rows show;
    or if it is beyond a tolerance."""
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
        return None
    times = f"{excess:.0f} times" if excess < 1000 else "far more than"
    return (
        f"This formula does not explain the rows. It leaves {min(1 - fit.r2, 1):.0%} of their "
        f"variance, and misses them by {times} the scatter between neighbouring rows. The rest is "
        "slow noise, or follows a law that was not found."
    )
