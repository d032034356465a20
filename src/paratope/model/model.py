"""What a fit gives: one or more formulas, of which one is chosen."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from paratope.data.arrays import matched_inputs, per_row
from paratope.errors import ExtrapolationWarning, InputError
from paratope.fitting.exact_numbers import Gaussian, rounded
from paratope.fitting.fit import Fit
from paratope.formula.components import label_of
from paratope.formula.exports import excel, numpy
from paratope.formula.exports.comments import with_comment
from paratope.formula.expression import columns
from paratope.formula.formula import Formula, Language
from paratope.inference.derived import probability
from paratope.model.answers import Answers, frame
from paratope.model.bands import as_level, prediction_band
from paratope.model.components import TEXTBOOK_COLUMNS, component_rows, textbook_rows
from paratope.model.levels import (
    LEVEL_COLUMNS,
    columns_of,
    fillings_of,
    level_rows,
    value_names,
    with_levels_of,
)
from paratope.model.misfit import misfit_in_words
from paratope.model.saved import from_saved, to_saved
from paratope.model.suggestion import most_telling
from paratope.saving.files import FilePath
from paratope.saving.format import read_document
from paratope.saving.model import MODEL_FILE, SavedModel
from paratope.wording import fitted_without, listed, numbered

MOST_SUGGESTIONS = 100
_BOUNDS_NAMED = 5
_ROUNDING_ERRORS = 10  # standard errors, which understate those of float64
_MOST_DIGITS = 12  # of a constant that is printed for a person


@dataclass(frozen=True, repr=False)
class Model(Answers):
    """A fitted formula, with its constants, their errors, and its rivals.

    `fit_formula` returns one, and a fitted `SymbolicRegressor` holds one as ``model_``. It never
    changes: `select` and `add_levels` return a new one. Every member speaks of the chosen
    formula, but `front` and `alternatives`.

    Examples
    --------
    >>> from paratope import fit_formula
    >>> model = fit_formula("a*x + b", [1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9])
    >>> model
    y = 1.96*x + 1.1
    >>> model.template
    a*x + b
    >>> lower, upper = model.predict_interval([2.5], level=0.9)
    >>> lower.round(1), upper.round(1)
    (array([5.6]), array([6.4]))
    """

    def __repr__(self) -> str:
        return f"{self.subject} = {self.rounded_formula}"

    @property
    def subject(self) -> str:
        """What the formula gives."""
        target = self.domain.target
        return f"log-odds({target})" if self.likelihood.is_log_odds else target

    def _repr_latex_(self) -> str:
        return self.rounded_formula._repr_latex_()

    def _repr_html_(self) -> str:
        from paratope.report.notebook import model_html

        return model_html(self)

    @property
    def chosen_fit(self) -> Fit:
        """The record of the chosen formula's fit.

        Its ``rmse`` and ``r2`` say how well it fits, and its ``proposer`` where the formula came
        from. Its ``score`` is the description length in nats: a named tuple of parts, with their
        ``total``.
        """
        return self.fits[self.chosen]

    @property
    def law(self) -> str | None:
        """The name of the formula, such as ``"hill"`` or ``"line + 6 gaussian"``, if it has one."""
        return self.chosen_fit.law

    @property
    def components(self) -> Any:
        """A DataFrame with a row for each peak, decay, wave or other law in the formula.

        Its columns are ``law``, any category by which that differs, its constants, and what follows
        from them, such as ``area`` or ``half_life``. Each has its standard error beside it, as
        ``area_error``.
        """
        return frame(component_rows(self))

    @property
    def textbook(self) -> Any:
        """A DataFrame of the best named laws that a search found, and the chosen formula.

        Its columns are ``law``, the number of ``constants``, ``error``, ``r2``, ``nats`` (how far
        its score lies above the chosen formula's), ``formula`` and ``chosen``.
        """
        return frame(textbook_rows(self), TEXTBOOK_COLUMNS)

    @property
    def misfit(self) -> str | None:
        """A warning in words, if a search's formula lies far above the scatter of the rows,
        or a formula is beyond its tolerance."""
        return misfit_in_words(self)

    @property
    def formula(self) -> Formula:
        """The chosen `Formula`, with every digit of its constants."""
        return self.formula_of(self.chosen_fit)

    def formula_of(self, fit: Fit) -> Formula:
        return Formula(fit.with_numbers, self.domain.names)

    @property
    def rounded_formula(self) -> Formula:
        """The `Formula` as it is printed, with the digits that the rows support.

        A formula that a search found is rounded already, and so this is the same as `formula`.
        """
        template, covariance = self.chosen_fit.template, self.chosen_fit.own_covariance
        if self.run or not template.labels or self.likelihood.has_tolerance:
            return self.formula
        values = np.array([float(f"{value:.{_MOST_DIGITS}g}") for value in template.values])
        if self.chosen_fit.r2 == 1:  # What is left of a term that should be 0 is rounding error.
            errors = np.where(covariance.determined, covariance.standard_errors, 0.0)
            values[np.abs(values) < _ROUNDING_ERRORS * errors] = 0.0
        if self.chosen_fit.scatter.freedom > 0:
            values = rounded(Gaussian(values, covariance.root), 0.1, len(template.labels))
            values = np.array([float(f"{value:.{_MOST_DIGITS}g}") for value in values])
        short = template.with_values(values.clip(*template.bounds))
        return self.formula_of(replace(self.chosen_fit, template=short))

    @property
    def template(self) -> Formula:
        """The `Formula` with the names of its constants in place of their values."""
        return self.chosen_fit.template.symbolic(self.domain.names)

    @property
    def constants(self) -> dict[str, float]:
        """A dict of the constants' values by name, less those in `level_constants`."""
        return self._by_label(self.chosen_fit.template.values.tolist())

    @property
    def standard_errors(self) -> dict[str, float]:
        """A dict like `constants`. An error is infinite if the rows do not determine it."""
        return self._by_label(self.chosen_fit.own_covariance.standard_errors.tolist())

    def level_rows(self) -> list[dict[str, Any]]:
        return level_rows(self.chosen_fit, self.domain)

    @property
    def level_constants(self) -> Any:
        """A DataFrame of the constants that differ by level.

        Its columns are ``constant``, ``category``, ``level``, ``value`` and ``standard_error``.
        """
        return frame(self.level_rows(), LEVEL_COLUMNS)

    @property
    def holes(self) -> dict[str, Formula]:
        """A dict of the `Formula` found for each unknown function of the template, by name."""
        return fillings_of(self)

    def add_levels(self, X: Any, y: Any) -> "Model":
        """Fit the constants of levels that were not in the fit. All others stay as they are.

        Parameters
        ----------
        X : array-like, data frame or dict of columns
            A few rows of each new level.
        y : array-like
            Their target.

        Returns
        -------
        Model
            A model that knows the new levels too.
        """
        model = Model(**vars(with_levels_of(self, X, y, columns_of([self]))))
        model.warn_of_bounds(but=self.at_bounds)
        return model

    @property
    def covariance(self) -> np.ndarray:
        """The covariance matrix of the `constants`, in their order; infinite where undetermined."""
        shared = self.chosen_fit.own_covariance.take([*range(len(self.chosen_fit.template.labels))])
        known = shared.determined
        return np.where(np.outer(known, known), shared.root @ shared.root.T, np.inf)

    @property
    def constant_units(self) -> dict[str, str]:
        """A dict of the constants' units by name. It is empty unless the fit was given units."""
        return dict(zip(self.chosen_fit.template.parameters, self.chosen_fit.units, strict=False))

    @property
    def at_bounds(self) -> list[str]:
        """A list of the constants that have reached a bound; one level's is named ``a[north]``."""
        return [*self._at_bounds]

    @property
    def _at_bounds(self) -> dict[str, float]:
        template = self.chosen_fit.template
        found = zip(value_names(template), template.values.tolist(), template.bounds.T, strict=True)
        return {name: value for name, value, bounds in found if value in bounds}

    def warn_of_bounds(self, but: Collection[str] = (), stacklevel: int = 4) -> None:
        reached = [(name, value) for name, value in self._at_bounds.items() if name not in but]
        for name, value in reached[:_BOUNDS_NAMED]:
            message = f"{name!r} has reached its bound, {value:g}, and is held there."
            warnings.warn(message, UserWarning, stacklevel)
        if (more := len(reached) - _BOUNDS_NAMED) > 0:
            warnings.warn(f"So have {more} more, which at_bounds lists.", UserWarning, stacklevel)

    @property
    def reduced_chi_squared(self) -> float | None:
        """Near 1 if the formula explains the rows within their error bars; None without those."""
        chi = self.chosen_fit.scatter.chi
        return None if chi is None else chi * chi

    @property
    def noise(self) -> str:
        """What was found, or assumed, of the noise, in one line of text."""
        fit = self.chosen_fit
        return self.likelihood.in_words(fit.scatter, fit.rmse, fit.r2, self.domain.rows)

    def _by_label(self, values: Sequence[Any] | np.ndarray) -> dict[str, Any]:
        return dict(zip(self.chosen_fit.template.labels, values, strict=False))

    def _row(self, fit: Fit) -> dict[str, Any]:
        formula = self.formula_of(fit)
        return {"size": formula.size, "error": fit.error, "r2": fit.r2, "formula": str(formula)}

    def front_rows(self) -> list[dict[str, Any]]:
        return [self._row(fit) | {"chosen": fit is self.chosen_fit} for fit in self.fits]

    @property
    def front(self) -> Any:
        """A DataFrame of the best formula of each size.

        Its columns are ``size``, ``error`` (under the loss), ``r2``, ``formula`` and ``chosen``.
        """
        return frame(self.front_rows())

    def alternative_rows(self) -> list[dict[str, Any]]:
        return [{"weight": weight} | self._row(fit) for fit, weight in self._weighted]

    @property
    def alternatives(self) -> Any:
        """A DataFrame of the formulas that the rows cannot tell apart, the chosen one first.

        Its columns are ``weight``, ``size``, ``error``, ``r2`` and ``formula``.
        """
        return frame(self.alternative_rows())

    @property
    def _weighted(self) -> tuple[tuple[Fit, float], ...]:
        return self.contenders or ((self.chosen_fit, 1.0),)

    def select(self, row: int | str) -> "Model":
        """Choose another formula of the front, or one of the best named laws.

        Parameters
        ----------
        row : int or str
            Its row in `front`, or a ``law`` of `textbook`, which then joins the front.

        Returns
        -------
        Model
            The same model with that formula chosen.
        """
        if isinstance(row, str):
            return self._with_law(row)
        count = len(self.fits)
        if not (isinstance(row, Integral) and -count <= row < count):
            raise InputError(f"The front has the rows 0 to {count - 1}, and no row {row!r}.")
        return replace(self, chosen=int(row) % count)

    def _with_law(self, name: str) -> "Model":
        laws = {label_of(fit.components): fit for fit in self.laws}
        if (law := laws.get(" ".join(name.casefold().split()))) is None:
            known = f"It has {listed([*laws])}." if laws else "It has none."
            raise InputError(f"{name!r:.60} is none of this model's best named laws. {known}")
        others = [fit for fit in self.fits if fit.template != law.template]
        size = self.formula_of(law).size
        row = sum(self.formula_of(fit).size <= size for fit in others)
        return replace(self, fits=(*others[:row], law, *others[row:]), chosen=row)

    def inputs(self, X: Any, whole_front: bool = False) -> np.ndarray:
        """X as an array of the model's columns. Those that no formula needs may be missing."""
        fits, domain = self.fits if whole_front else [self.chosen_fit], self.domain
        needed = sorted({at for fit in fits for at in columns(fit.expression)})
        return matched_inputs(
            X, domain.names, needed, domain.origins, domain.units, domain.categories
        )

    def predict(self, X: Any) -> np.ndarray:
        """Evaluate the chosen formula; under the logistic loss, the probability that it gives.

        Rows where it has no value, or that lie outside the fitted ranges, are named in a warning.

        Parameters
        ----------
        X : array-like, data frame or dict of columns
            The inputs. Named columns are matched by name, and only those that are used are needed.

        Returns
        -------
        numpy.ndarray
            A value for each row, NaN where there is none.
        """
        return self.likelihood.expected(self._predicted(self.inputs(X)))

    def predict_interval(
        self, X: Any, level: float = 0.9, sigma: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give bounds that hold a new measurement.

        They allow for the noise, for the errors of the constants, and for the `alternatives`.

        Parameters
        ----------
        X : array-like, data frame or dict of columns
            The inputs. Named columns are matched by name, and only those that are used are needed.
        level : float, default 0.9
            The probability that an interval holds a new measurement.
        sigma : float or array-like, optional
            The error bars of the new rows, where they are known.

        Returns
        -------
        lower, upper : numpy.ndarray
            A bound for each row. They are infinite where the prediction depends on a constant that
            the fitted rows do not determine.
        """
        level, inputs = as_level(level), self.inputs(X)
        self._predicted(inputs)  # for its warnings
        bars = None if sigma is None else per_row(sigma, "sigma", len(inputs))
        # New rows need hold only the chosen formula's columns.
        return prediction_band(self, inputs, self.formula.columns, level, bars)

    def suggest(self, count: int = 1, ranges: Mapping[str, Any] | None = None) -> Any:
        """Say where to measure next, to tell the `alternatives` apart.

        Where one formula stands alone, these are the points that best settle its constants.

        Parameters
        ----------
        count : int, default 1
            The number of points, up to 100.
        ranges : dict of str to (float, float), optional
            Where the points may lie, as in ``{"T": (200, 600)}``. By default, the fitted ranges.

        Returns
        -------
        pandas.DataFrame
            A row for each point. The points lie apart, and are whole in a column of whole numbers.
        """
        return frame(self.suggested_rows(count, ranges))

    def suggested_rows(
        self, count: int, ranges: Mapping[str, Any] | None = None
    ) -> list[dict[str, Any]]:
        if not (isinstance(count, Integral) and 1 <= count <= MOST_SUGGESTIONS):
            raise InputError(f"Ask for 1 to {MOST_SUGGESTIONS} points; not {count!r}.")
        domain = self.domain
        ends = domain.with_ranges(ranges or {})
        points = most_telling(self._weighted, ends, int(count), domain)
        rows = [dict(zip(domain.names, point, strict=True)) for point in points.tolist()]
        for name, category in domain.categories.items():
            for row in rows:
                row[name] = category.levels[category.places(row[name])]
        return rows

    def _predicted(self, inputs: np.ndarray) -> np.ndarray:
        predicted = self.formula(inputs)
        outside = [
            f"{self.domain.beyond_range(column)}, in {numbered('row', rows)}"
            for column in self.formula.columns
            if (rows := self.domain.outside(inputs, column)).size
        ]
        if outside:
            named = [*outside[:3], "and so on"] if len(outside) > 3 else outside
            message = f"{'; '.join(named)}, counting from 0."
            warnings.warn(message, ExtrapolationWarning, stacklevel=3)
        if (rows := np.flatnonzero(~np.isfinite(predicted))).size:
            predicted[rows] = np.nan
            message = f"The formula has no value in {numbered('row', rows)}, counting from 0."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return predicted

    def export(self, language: Language) -> str:
        """Write source text that computes `predict`.

        Parameters
        ----------
        language : {"latex", "sympy", "numpy", "c", "excel"}
            The language to write in.

        Returns
        -------
        str
            The text. Excel's refers to row 2, with the columns where the fitted table had them.
        """
        return self.exported(self.prediction, language)

    @property
    def prediction(self) -> Formula:
        """The formula or, if that gives log-odds, the probability."""
        expression = self.formula.expression
        if self.likelihood.is_log_odds:
            expression = probability(expression)
        return Formula(expression, self.domain.names)

    def exported(self, formula: Formula, language: Language) -> str:
        domain = self.domain
        if language == "excel":
            text = excel.source(formula.expression, domain.names, domain.places, domain.origins)
        elif language == "numpy":
            text = numpy.source(formula.expression, domain.names, domain.origins)
        else:
            text = formula.export(language)
        return with_comment(text, language, fitted_without(domain.excluded))

    def save(self, path: FilePath, rows: bool = True) -> None:
        """Write the whole front as JSON, for `load` and the command line.

        Parameters
        ----------
        path : str or path
            The file to write. One that exists is replaced.
        rows : bool, default True
            Whether the file holds the fitted rows too, up to 250,000 numbers. Checks, comparisons
            and profile intervals need them.
        """
        MODEL_FILE.save(path, to_saved(self, rows))

    @classmethod
    def load(cls, path: FilePath) -> "Model":
        return cls.from_document(read_document(path), path)

    @classmethod
    def from_document(cls, document: Any, path: FilePath) -> "Model":
        def build(saved: SavedModel) -> "Model":
            if saved.further or saved.classes:
                raise ValueError("it holds classes or several outputs, and not one formula")
            return cls(**vars(from_saved(saved)))

        return MODEL_FILE.from_document(document, path, build)
