"""A model's figures as text, the same in the terminal and on the page."""

import math
from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.fit import Fit
from paratope.fitting.samples import comparison_sample, relevelled
from paratope.fitting.solver import Solver
from paratope.formula.expression import evaluate
from paratope.likelihood.summaries import r_squared, root_mean_square
from paratope.model.model import Model

FOLDS = 5
# Only rows that neither the search nor the fit has seen are called held out.
HELD_OUT, CROSS_VALIDATED = "held-out", "cross-validated"
_ROWS_TO_CROSS_VALIDATE = 2000


class Scores(NamedTuple):
    error: float  # under the loss
    rmse: float
    r2: float


def scores(model: Model, fit: Fit, data: Observations) -> Scores:
    return _scores(model, data, fit.template.evaluate(data.inputs))


def cross_validated(model: Model, fit: Fit, data: Observations) -> Scores:
    """For rows left out in turn while the constants are fitted again to the others."""
    if model.domain.categories:  # Some whole levels, since each needs rows of its own.
        data = comparison_sample(data.take(np.random.default_rng(0).permutation(len(data.target))))
    data = data.sample(_ROWS_TO_CROSS_VALIDATE)
    fold = np.random.default_rng(0).permutation(len(data.target)) % FOLDS
    predicted = np.full(len(fold), math.nan)
    formula = relevelled(fit.expression, data.categories_by_column)
    for left_out in (fold == number for number in range(FOLDS)):
        solver = Solver(data.take(~left_out), model.likelihood, pools=bool(model.run))
        if (~left_out).sum() >= max(len(fit.template.labels), 1) and (
            refitted := solver.minimise(formula)
        ):
            predicted[left_out] = evaluate(refitted, data.inputs[left_out])
    return _scores(model, data, predicted)


def _scores(model: Model, data: Observations, predicted: np.ndarray) -> Scores:
    expected = model.likelihood.expected(predicted)
    rmse, r2 = root_mean_square(data.target - expected), r_squared(data.target, expected)
    return Scores(model.likelihood.error(data, predicted), rmse, r2)


def error_name(model: Model) -> str:
    return model.likelihood.error_name


def constant_rows(model: Model) -> list[list[str]]:
    """Each constant's name, value, standard error and unit."""
    errors, units = model.standard_errors, model.constant_units
    return [
        [
            name,
            to_error(value, errors[name]),
            f"{errors[name]:#.2g}".rstrip(".") if errors[name] < math.inf else "undetermined",
            "" if units.get(name, "1") == "1" else units[name],
        ]
        for name, value in model.constants.items()
    ]


def to_error(value: float, error: float) -> str:
    """A value down to the second digit of its error."""
    if not (value and 0 < error < math.inf):
        return f"{value:.10g}"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
    return f"{value:#.{max(digits, 2)}g}".rstrip(".") if digits < 15 else f"{value:.15g}"


def level_tables(model: Model) -> list[list[list[str]]]:
    """For each category: a header, and a row of constants and errors for each level."""
    tables: dict[str, dict[str, list[str]]] = {}
    headers, units = dict[str, dict[str, None]](), model.constant_units
    for row in model.level_rows():
        name, error = row["constant"], row["standard_error"]
        title = name if units.get(name, "1") == "1" else f"{name} ({units[name]})"
        headers.setdefault(row["category"], {})[title] = None
        doubt = f"± {error:#.2g}".rstrip(".") if error < math.inf else "(undetermined)"
        cells = tables.setdefault(row["category"], {}).setdefault(str(row["level"]), [])
        cells.append(f"{to_error(row['value'], error)} {doubt}")
    return [
        [[category, *headers[category]], *([level, *cells] for level, cells in rows.items())]
        for category, rows in tables.items()
    ]


def plainly(value: object) -> str:
    """A number or a level."""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def alternative_name(place: int) -> str:
    """A letter, since the rows of the front have the numbers."""
    turn, letter = divmod(place, len(ascii_uppercase))
    return ascii_uppercase[letter] + "′" * turn


def front_table(
    model: Model, tested: Sequence[Scores] = (), kind: str = HELD_OUT
) -> list[list[str]]:
    """A header, and a row for each formula. `tested` has their scores of another `kind`."""
    table = [["row", "size", error_name(model), "R²", *[f"{kind} R²"] * bool(tested), "formula"]]
    for at, (row, fit) in enumerate(zip(model.front_rows(), model.fits, strict=True)):
        figures = str(at), str(row["size"]), f"{fit.error:.4g}", _r2(fit.r2)
        table.append([*figures, *([_r2(tested[at].r2)] if tested else []), row["formula"]])
    return table


def quality(model: Model, held_out: Observations | None) -> list[tuple[str, str]]:
    facts = [("RMSE", f"{model.chosen_fit.rmse:.4g}"), ("R²", _r2(model.chosen_fit.r2))]
    if not model.likelihood.is_least_squares:
        facts.insert(0, (error_name(model), f"{model.chosen_fit.error:.4g}"))
    if model.reduced_chi_squared is not None:
        facts.append(("reduced χ²", f"{model.reduced_chi_squared:.3g}"))
    return facts + (tested_quality(scores(model, model.chosen_fit, held_out)) if held_out else [])


def tested_quality(tested: Scores, kind: str = HELD_OUT) -> list[tuple[str, str]]:
    return [(f"{kind} RMSE", f"{tested.rmse:.4g}"), (f"{kind} R²", _r2(tested.r2))]


def _r2(value: float) -> str:
    return f"{value:z.6f}" if value > -10 else f"{value:.3g}"
