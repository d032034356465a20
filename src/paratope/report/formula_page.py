"""One self-contained page about a fitted formula, on which any row of its front can be picked."""

from typing import Any

from paratope.data.observations import Observations
from paratope.model.model import Model
from paratope.model.several import Classes, Outputs, by_output, models_of
from paratope.report.formula_plots import as_fitted
from paratope.report.formula_summary import summarise
from paratope.report.page import write_page
from paratope.saving.files import FilePath


def write_report(
    path: FilePath,
    model: Any,
    X: Any,
    y: Any,
    sigma: Any = None,
    held_out: tuple[Any, Any] | None = None,
) -> None:
    """X and y are the rows that were fitted, and `held_out` is an X and y that were not.

    Without `held_out`, the page cross-validates the constants.
    """
    found = getattr(model, "model_", model)
    tests = _tables(found, *held_out) if held_out else None
    write_page(path, summarise(found, _tables(found, X, y, sigma), tests))


def _tables(found: Model | Outputs, X: Any, y: Any, sigma: Any = None) -> list[Observations]:
    """The rows of each formula."""
    models = models_of(found)
    if not isinstance(found, Classes):
        each = zip(models, by_output(y, len(models)), by_output(sigma, len(models)), strict=True)
        return [as_fitted(model, X, target, bars)[1] for model, target, bars in each]
    places = found.places(y)
    return [
        as_fitted(model, X, places == at)[1].take(places >= at) for at, model in enumerate(models)
    ]
