"""What a fit gives: one or more formulas, of which one is chosen."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from paratope.data.arrays import matched_inputs, per_row
from paratope.errors import InputError
from paratope.formula.exports import excel
from paratope.formula.expression import columns
from paratope.formula.formula import Formula, Language
from paratope.model.domain import Domain
from paratope.model.entry import Entry
from paratope.model.run import Run
from paratope.model.saved import from_saved, to_saved
from paratope.saving.files import FilePath
from paratope.saving.format import read_document
from paratope.saving.model import MODEL_FILE
from paratope.task.settings import Loss
from paratope.wording import numbered


@dataclass(frozen=True, repr=False)
class Model:
    """Every property and method speaks of the chosen formula, except `front`."""

    domain: Domain
    loss: Loss
    entries: tuple[Entry, ...]
    chosen: int = 0
    run: Run | None = None  # None if the user gave the formula

    def __repr__(self) -> str:
        return f"{self.domain.target} = {self.formula}"

    def _repr_latex_(self) -> str:
        return self.formula._repr_latex_()

    @property
    def entry(self) -> Entry:
        return self.entries[self.chosen]

    @property
    def formula(self) -> Formula:
        return Formula(self.entry.template.expression, self.domain.names)

    @property
    def template(self) -> Formula:
        """The formula with the names of its constants in place of their values."""
        return self.entry.template.symbolic(self.domain.names)

    @property
    def constants(self) -> dict[str, float]:
        return self._by_label(self.entry.template.values.tolist())

    @property
    def standard_errors(self) -> dict[str, float]:
        """Infinite for a constant that the rows do not determine."""
        return self._by_label(self.entry.uncertainty.standard_errors.tolist())

    @property
    def covariance(self) -> np.ndarray:
        """Of the constants, in the order of `constants`."""
        spread, known = self.entry.uncertainty.spread, self.entry.uncertainty.determined
        return np.where(np.outer(known, known), spread @ spread.T, np.inf)

    @property
    def constant_units(self) -> dict[str, str]:
        """Empty unless the fit was given units."""
        return self._by_label(self.entry.units)

    @property
    def reduced_chi_squared(self) -> float | None:
        """Near 1 if the formula explains the rows within their error bars; None without those."""
        chi = self.entry.uncertainty.chi
        return None if chi is None else chi * chi

    def _by_label(self, values: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.entry.template.labels, values, strict=False))

    def front_rows(self) -> list[dict[str, Any]]:
        formulas = [Formula(e.template.expression, self.domain.names) for e in self.entries]
        return [
            {
                "size": formula.size,
                "error": entry.error,
                "r2": entry.r2,
                "formula": str(formula),
                "chosen": entry is self.entry,
            }
            for entry, formula in zip(self.entries, formulas, strict=True)
        ]

    @property
    def front(self) -> Any:
        """A DataFrame of the best formula of each size, its error, and which is chosen."""
        import pandas as pd

        return pd.DataFrame(self.front_rows())

    def select(self, row: int) -> "Model":
        """The same model with another row of the front chosen."""
        count = len(self.entries)
        if not (isinstance(row, Integral) and -count <= row < count):
            raise InputError(f"The front has the rows 0 to {count - 1}, and no row {row!r}.")
        return replace(self, chosen=int(row) % count)

    def inputs(self, X: Any, whole_front: bool = False) -> np.ndarray:
        """X as an array of the model's columns. Those that no formula needs may be missing."""
        entries, domain = self.entries if whole_front else [self.entry], self.domain
        needed = sorted({at for entry in entries for at in columns(entry.template.expression)})
        return matched_inputs(X, domain.names, needed, domain.origins, domain.units)

    def predict(self, X: Any) -> np.ndarray:
        """The formula's value for each row: NaN, with a warning, where it has none."""
        return _undefined_as_nan(self.formula(self.inputs(X)))

    def predict_interval(
        self, X: Any, level: float = 0.9, sigma: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Bounds that hold a new measurement with the odds `level`.

        They allow for the noise and for the errors of the constants, but not for a wrong formula.
        `sigma` gives the new rows' error bars, where they are known.
        """
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"The level must lie between 0 and 1, such as 0.9; not {level!r}.")
        predicted, slopes = self.entry.template.jacobian(self.inputs(X))
        predicted = _undefined_as_nan(predicted)
        bars = None if sigma is None else per_row(sigma, "sigma", len(predicted))
        reach = self.entry.uncertainty.half_widths(predicted, slopes, float(level), bars)
        return predicted - reach, predicted + reach

    def export(self, language: Language) -> str:
        """As `formula.export`, but with the spreadsheet's cells where the table had its columns."""
        formula, domain = self.formula, self.domain
        if language == "excel":
            return excel.source(formula.expression, domain.names, domain.places, domain.origins)
        return formula.export(language)

    def save(self, path: FilePath) -> None:
        """Write the whole front as JSON, for `paratope.load` and the command line."""
        MODEL_FILE.save(path, to_saved(self.domain, self.loss, self.entries, self.chosen, self.run))

    @classmethod
    def load(cls, path: FilePath) -> "Model":
        return cls.from_document(read_document(path), path)

    @classmethod
    def from_document(cls, document: Any, path: FilePath) -> "Model":
        return cls(*MODEL_FILE.from_document(document, path, from_saved))


def _undefined_as_nan(predicted: np.ndarray) -> np.ndarray:
    if (rows := np.flatnonzero(~np.isfinite(predicted))).size:
        predicted[rows] = np.nan
        warnings.warn(
            f"The formula has no value in {numbered('row', rows)}, counting from 0.",
            RuntimeWarning,
            stacklevel=3,
        )
    return predicted
