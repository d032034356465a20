"""One self-contained page about a fitted formula, on which any row of its front can be picked."""

from collections.abc import Sequence
from typing import Any

from paratope.data.observations import Observations
from paratope.model.model import Model
from paratope.model.several import Classes, Outputs, by_output, models_of
from paratope.problem.arguments import as_texts
from paratope.report.answer_sections import Questions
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
    *,
    derive: str | Sequence[str] = (),
    invert: Any = None,
    solve_for: str | None = None,
    at: Any = None,
    level: float = 0.95,
) -> None:
    """Write one self-contained HTML page on a fitted formula.

    Parameters
    ----------
    path : str or path
        The file to write.
    model : SymbolicRegressor, SymbolicClassifier or Model
        A fitted estimator, or what `fit_formula` returned.
    X : array-like, data frame or dict of columns
        The inputs of the rows that were fitted.
    y : array-like
        Their target.
    sigma : float or array-like, optional
        Their error bars.
    held_out : (X, y), optional
        Rows that were not fitted. Without them, the page cross-validates the constants.
    derive : str or sequence of str
        Quantities to work out, as `Model.derive` takes them.
    invert : array-like, optional
        The readings of unknowns, as `Model.invert` takes them.
    solve_for : str, optional
        The input that the unknowns are, if the formula has several.
    at : dict, optional
        The other inputs' values, for both.
    level : float, default 0.95
        The level of their intervals, and of the constants'.

    Examples
    --------
    >>> from paratope import fit_formula
    >>> from paratope.report.formula_page import write_report
    >>> x, y = [1, 2, 3, 4, 5, 6], [3.1, 4.9, 7.2, 8.8, 11.1, 12.9]
    >>> write_report("line.html", fit_formula("a*x + b", x, y), x, y)
    """
    found = getattr(model, "model_", model)
    tests = _tables(found, *held_out) if held_out else None
    questions = Questions(as_texts(derive), invert, solve_for, at, level)
    write_page(path, summarise(found, _tables(found, X, y, sigma), tests, questions=questions))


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
