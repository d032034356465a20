"""What the regressor and the classifier share: reading X, and speaking of the fitted model."""

import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields
from functools import wraps
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from paratope.data import arrays
from paratope.data.observations import Observations
from paratope.discovery.outcome import Progress
from paratope.errors import InputError
from paratope.formula.levels import Category
from paratope.formula.names import default_names
from paratope.model.given_formula import marked_columns
from paratope.model.model import Model
from paratope.model.random_state import as_seed
from paratope.model.searching import Search
from paratope.model.several import Classes, Outputs, models_of
from paratope.model.several_searches import Running
from paratope.problem.arguments import as_laws, as_operators, as_texts
from paratope.problem.knowledge import Knowledge
from paratope.problem.settings import Settings
from paratope.saving.files import FilePath
from paratope.wording import COMPILING


class _Fitted:
    """An attribute of the fitted model. Several outputs give a list, and more than two classes a
    dict by class."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name.removesuffix("_")

    def __get__(self, estimator: "SymbolicEstimator | None", _: type) -> Any:
        if estimator is None:
            return self
        return estimator._of_each(lambda model: getattr(model, self._name))


def _asking(method: Callable[..., Any]) -> Callable[..., Any]:
    """A method of the fitted model, with its signature and its docstring."""

    @wraps(method)
    def ask(self: "SymbolicEstimator", *arguments: Any, **named: Any) -> Any:
        return self._of_each(lambda model: method(model, *arguments, **named))

    return ask


class SymbolicEstimator(BaseEstimator):
    model_: Any  # a Model, or Outputs

    formula_, front_, alternatives_, noise_ = _Fitted(), _Fitted(), _Fitted(), _Fitted()
    template_, constants_, standard_errors_ = _Fitted(), _Fitted(), _Fitted()
    constant_units_, level_constants_, holes_ = _Fitted(), _Fitted(), _Fitted()
    law_, components_, textbook_ = _Fitted(), _Fitted(), _Fitted()
    correlations_, checks_, outliers_ = _Fitted(), _Fitted(), _Fitted()

    derive, invert = _asking(Model.derive), _asking(Model.invert)
    confidence_intervals = _asking(Model.confidence_intervals)
    compare_groups = _asking(Model.compare_groups)

    @classmethod
    def from_model(cls, model: Model | Outputs) -> Self:
        """The fitted estimator that a saved search came from."""
        run, names = models_of(model)[0].run, model.domain.names
        if run is None:
            raise InputError("This model was not found by a search.")
        given = asdict(run.settings) | asdict(run.knowledge)
        given |= {"guesses": run.guesses, "required": run.required, "random_state": run.seed}
        given |= {
            "domain": given["domain"] or None,
            "bounds": given["bounds"] or None,
            "laws": given["laws"] or True,
            "categorical": [*model.domain.categories] or None,
        }
        self = cls(**{name: given[name] for name in cls._get_param_names() if name in given})
        return self._adopt(model, None if names == default_names(len(names)) else names)

    def _table(self, X: Any) -> tuple[Any, tuple[str, ...], dict[str, Any]]:
        """X in numbers, for scikit-learn to check; its names, if any; and what else is known."""
        given, earlier = self.get_params(), self._earlier
        origins = dict(earlier.domain.origins) if earlier else {}
        categories: dict[str, Category] = {}
        named = columns = arrays.named_columns(X)
        if named is None and (given["categorical"] is not None or "[" in str(given["template"])):
            columns = arrays.columns_by_place(X)
        if columns:
            names = [*columns]
            chosen = arrays.declared_columns(given["categorical"], names)
            chosen += marked_columns(given["template"], names, self._settings())
            if named and given.get("preset") != "paper":
                chosen += arrays.default_categories(named)
            X, categories = arrays.encoded(columns, chosen, origins)
        return X, tuple(named or ()), {"origins": origins, "categories": categories}

    @property
    def _earlier(self) -> Any:
        return getattr(self, "model_", None) if self.get_params()["warm_start"] else None

    def _settings(self) -> Settings:
        given = self.get_params()
        values = {
            field.name: given[field.name] for field in fields(Settings) if field.name in given
        }
        values["operators"] = as_operators(given["operators"])
        values["laws"] = as_laws(given.get("laws"))
        return Settings(**values)

    def _search(self, data: Observations) -> Search:
        given = self.get_params()
        return Search(
            data,
            self._settings(),
            as_seed(given["random_state"]),
            as_texts(given["guesses"]),
            as_texts(given["required"]),
            Knowledge.of(*(given.get(field.name) for field in fields(Knowledge))),
        )

    def _running(self, executor: Any, checkpoint: FilePath | None) -> Running:
        jobs = self.get_params()["n_jobs"]
        return Running(
            1 if jobs is None else jobs, executor, self._earlier, checkpoint, _say_if_compiling
        )

    def _adopt(self, model: Model | Outputs, names: Any) -> Self:
        """Only a fit that succeeds changes anything."""
        self.model_, self.n_features_in_ = model, len(model.domain.names)
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _adopt_found(self, model: Model | Outputs, names: Any) -> Self:
        """Within cross-validation or a grid search, nothing else would show a fit cut short."""
        self._adopt(model, names)
        if any(each.run and each.run.stopped_by == "interrupt" for each in models_of(model)):
            message = "The search was interrupted, and has kept the best formula so far."
            warnings.warn(message, UserWarning, stacklevel=3)
        return self

    def _inputs(self, X: Any) -> np.ndarray:
        """Columns with names are matched by name, in any order."""
        check_is_fitted(self, "model_")
        if arrays.named_columns(X) is not None or self.model_.domain.categories:
            return check_array(self.model_.inputs(X), estimator=self, input_name="X")
        return validate_data(self, X, dtype=np.float64, reset=False)

    def predict_interval(
        self, X: Any, level: float = 0.9, sigma: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give bounds that hold a new measurement or, for a classifier, each class's probability.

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
            A bound for each row, with a column for each of several targets or classes.
        """
        inputs = self._inputs(X)
        return self.model_.predict_interval(inputs, level, sigma)

    def suggest(self, count: int = 1, ranges: Mapping[str, Any] | None = None) -> Any:
        """Say where to measure next, to tell the ``alternatives_`` apart.

        Parameters
        ----------
        count : int, default 1
            The number of points, up to 100.
        ranges : dict of str to (float, float), optional
            Where the points may lie, as in ``{"T": (200, 600)}``. By default, the fitted ranges.

        Returns
        -------
        pandas.DataFrame
            A row for each point. Several targets give a list of them, and over two classes a dict.
        """
        return self._of_each(lambda model: model.suggest(count, ranges))

    def select(self, row: Any) -> Self:
        """Choose another formula of the front, or one of the best named laws, in place.

        Parameters
        ----------
        row : int, str or list of those
            Its row in ``front_``, or a ``law`` of ``textbook_``. Where there are several fronts,
            one for each.

        Returns
        -------
        self
            This estimator.
        """
        self.model_ = self._fitted.select(row)
        return self

    def add_levels(self, X: Any, y: Any) -> Self:
        """Fit the constants of levels that were not in the fit, in place. All others stay.

        Parameters
        ----------
        X : array-like, data frame or dict of columns
            A few rows of each new level.
        y : array-like
            Their target.

        Returns
        -------
        self
            This estimator.
        """
        self.model_ = self._fitted.add_levels(X, y)
        return self

    def export(self, language: Any) -> Any:
        """Write source text that computes the prediction, or each class's probability.

        Parameters
        ----------
        language : {"latex", "sympy", "numpy", "c", "excel"}
            The language to write in.

        Returns
        -------
        str or list of str
            The text; for several targets or for classes, one for each.
        """
        found = self._fitted
        return found.export(language) if isinstance(found, Model) else found.exports(language)

    def save(self, path: FilePath, rows: bool = True) -> None:
        """Write the whole front as JSON, for `load` and the command line.

        Parameters
        ----------
        path : str or path
            The file to write. One that exists is replaced.
        rows : bool, default True
            Whether the file holds the fitted rows too, as in `Model.save`.
        """
        self._fitted.save(path, rows)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.model_

    def _of_each(self, read: Callable[[Model], Any]) -> Any:
        values = [*map(read, models_of(found := self._fitted))]
        if len(values) == 1:
            return values[0]
        return (
            dict(zip(found.order, values, strict=False)) if isinstance(found, Classes) else values
        )

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook: the formula, its plot and its constants, above scikit-learn's diagram."""
        bundle = super()._repr_mimebundle_(**options)
        if self.__sklearn_is_fitted__():
            bundle["text/plain"] += f"\n{self.model_!r}"
            if "text/html" in bundle:
                bundle["text/html"] = self._repr_html_()
        return bundle

    def _repr_html_inner(self) -> str:
        models = models_of(self.model_) if self.__sklearn_is_fitted__() else ()
        return "".join(model._repr_html_() for model in models) + super()._repr_html_inner()


def _say_if_compiling(_: Observations, progress: Progress, __: object) -> None:
    if progress.so_far is None:
        print(COMPILING, file=sys.stderr)
