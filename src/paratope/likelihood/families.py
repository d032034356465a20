"""The likelihood that a user's `loss` stands for."""

from numbers import Real

from paratope.errors import InputError
from paratope.likelihood.base import Likelihood, Relative
from paratope.likelihood.deviance import Logistic, Poisson
from paratope.likelihood.learned import Learned
from paratope.likelihood.robust import Absolute, Huber
from paratope.likelihood.tolerance import Worst, WorstRelative
from paratope.likelihood.typed_loss import Quantile, TypedLoss, loss_formula

_NAMED: dict[str, type[Likelihood]] = {
    family.loss: family
    for family in (Learned, Likelihood, Relative, Absolute, Huber, Poisson, Logistic, Quantile)
}
FAMILIES = _NAMED | {family.loss: family for family in (TypedLoss, Worst, WorstRelative)}


def likelihood_for(loss: str, quantile: float | None = None) -> Likelihood:
    """That of a name, or of a formula in y and p. For "auto", it is where learning starts."""
    if quantile is not None and loss != Quantile.loss:
        raise InputError(f'A quantile is for the loss "quantile", and the loss is {loss!r}.')
    if loss == Quantile.loss:
        quantile = 0.5 if quantile is None else quantile
        if not (isinstance(quantile, Real) and 0 < quantile < 1):
            raise InputError(f"The quantile must lie between 0 and 1, as 0.9; not {quantile!r}.")
        return Quantile.at(float(quantile))
    if not isinstance(loss, str) or (loss.isidentifier() and loss not in _NAMED) or not loss:
        raise InputError(
            f"loss must be one of {', '.join(_NAMED)}, or a formula in y and p; not {loss!r}."
        )
    if loss in _NAMED:
        return _NAMED[loss]()
    loss_formula(loss)
    return TypedLoss(formula=loss)
