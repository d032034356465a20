"""A model's figures as text, the same in the terminal and on the page."""

import math
from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.model.entry import Entry
from paratope.model.model import Model
from paratope.stats.least_squares import refit
from paratope.stats.summaries import r_squared, root_mean_square

FOLDS = 5
# Only rows that neither the search nor the fit has seen are called held out.
HELD_OUT, CROSS_VALIDATED = "held-out", "cross-validated"
_ROWS_TO_CROSS_VALIDATE = 2000


class Scores(NamedTuple):
    error: float  # under the loss
    rmse: float
    r2: float


def scores(model: Model, entry: Entry, data: Observations) -> Scores:
    return _scores(model, data, entry.template.evaluate(data.inputs))


def cross_validated(model: Model, entry: Entry, data: Observations) -> Scores:
    """For rows left out in turn while the constants are fitted again to the others."""
    data = data.sample(_ROWS_TO_CROSS_VALIDATE)
    fold = np.random.default_rng(0).permutation(len(data.target)) % FOLDS
    predicted = np.full(len(fold), math.nan)
    for left_out in (fold == number for number in range(FOLDS)):
        if (~left_out).sum() >= max(len(entry.template.labels), 1):
            template = refit(entry.template, data.take(~left_out), model.family, evaluations=15)
            predicted[left_out] = template.evaluate(data.inputs[left_out])
    return _scores(model, data, predicted)


def _scores(model: Model, data: Observations, predicted: np.ndarray) -> Scores:
    rmse, r2 = root_mean_square(data.target - predicted), r_squared(data.target, predicted)
    return Scores(model.family.error(data, predicted), rmse, r2)


def error_name(model: Model) -> str:
    return model.family.error_name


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


def alternative_name(place: int) -> str:
    """A letter, since the rows of the front have the numbers."""
    turn, letter = divmod(place, len(ascii_uppercase))
    return ascii_uppercase[letter] + "′" * turn


def front_table(
    model: Model, tested: Sequence[Scores] = (), kind: str = HELD_OUT
) -> list[list[str]]:
    """A header, and a row for each formula. `tested` has their scores of another `kind`."""
    table = [["row", "size", error_name(model), "R²", *[f"{kind} R²"] * bool(tested), "formula"]]
    for at, (row, entry) in enumerate(zip(model.front_rows(), model.entries, strict=True)):
        figures = str(at), str(row["size"]), f"{entry.error:.4g}", _r2(entry.r2)
        table.append([*figures, *([_r2(tested[at].r2)] if tested else []), row["formula"]])
    return table


def quality(model: Model, held_out: Observations | None) -> list[tuple[str, str]]:
    facts = [("RMSE", f"{model.entry.rmse:.4g}"), ("R²", _r2(model.entry.r2))]
    if model.reduced_chi_squared is not None:
        facts.append(("reduced χ²", f"{model.reduced_chi_squared:.3g}"))
    return facts + (tested_quality(scores(model, model.entry, held_out)) if held_out else [])


def tested_quality(tested: Scores, kind: str = HELD_OUT) -> list[tuple[str, str]]:
    return [(f"{kind} RMSE", f"{tested.rmse:.4g}"), (f"{kind} R²", _r2(tested.r2))]


def _r2(value: float) -> str:
    return f"{value:z.6f}" if value > -10 else f"{value:.3g}"
