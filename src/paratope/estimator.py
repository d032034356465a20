"""The search as a scikit-learn regressor."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from html import escape
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

from paratope.data import arrays
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.formula import Formula
from paratope.formula.names import default_names
from paratope.formula.typeset import MATHML, typeset
from paratope.model.discovery import Discovery
from paratope.model.model import Model
from paratope.saving.files import FilePath
from paratope.search.outcome import Progress
from paratope.task.parameters import as_operators, as_seed, as_texts
from paratope.task.settings import Preset, Settings
from paratope.wording import COMPILING


class SymbolicRegressor(RegressorMixin, BaseEstimator):
    """Finds a short, accurate formula for y, by immune genetic programming.

    Parameters
    ----------
    max_time : seconds to search for. With None, the search stops on its budget of work, and one
        `random_state` gives one formula. Either way it stops early on an exact fit.
    effort : the budget of work; 1 takes about 10 s.
    operators : what formulas are built from. Others, such as "arcsin" and "max", may be added.
    functions : your own, as in {"gate(z)": "1/(1 + exp(-z))"}.
    max_size : the most operators, variables and constants in a formula.
    max_nesting : the most functions within functions.
    loss : "auto" learns the noise. Or name one: "squared", "relative", "huber" or "absolute".
    preset : "default", or "paper" for rs-IGP as published.
    guesses : formulas to start from, such as "a*exp(-k*t)".
    required : the names of columns that must appear.
    n_jobs : threads; -1 for one on each core.
    warm_start : whether `fit` goes on from the last fit, or from the loaded one.
    random_state : the seed.

    Attributes
    ----------
    formula_ : the chosen formula, with `str()`, `.sympy()`, `.latex()`, `.export()` and `.size`.
    front_ : a DataFrame of the best formula of each size, its error, and which was chosen.
    alternatives_ : a DataFrame of the formulas that the rows cannot tell apart, with weights.
    noise_ : what was found of the noise, in one line.
    constants_, standard_errors_, constant_units_ : dicts by the names in `template_`.
    template_ : the formula with names for its constants.
    model_ : all of this, free of scikit-learn.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(1, 5, (100, 2))
    >>> SymbolicRegressor(random_state=0).fit(X, X[:, 0] / X[:, 1]).formula_
    x0/x1
    """

    def __init__(
        self,
        *,
        max_time: float | None = Settings.max_time,
        effort: float = Settings.effort,
        operators: Sequence[str] = Settings.operators,
        functions: Mapping[str, str] | None = None,
        max_size: int = Settings.max_size,
        max_nesting: int = Settings.max_nesting,
        loss: str = Settings.loss,
        preset: Preset = Settings.preset,
        guesses: Sequence[str] = (),
        required: Sequence[str] = (),
        n_jobs: int | None = 1,
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        self.max_time = max_time
        self.effort = effort
        self.operators = operators
        self.functions = functions
        self.max_size = max_size
        self.max_nesting = max_nesting
        self.loss = loss
        self.preset = preset
        self.guesses = guesses
        self.required = required
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.random_state = random_state

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """The fitted regressor that a saved search came from."""
        if model.run is None:
            raise InputError("This model was not found by a search.")
        run, names = model.run, model.domain.names
        self = cls(
            **asdict(run.settings),
            guesses=run.guesses,
            required=run.required,
            random_state=run.seed,
        )
        return self._adopt(model, None if names == default_names(len(names)) else names)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sigma: Any = None,
        units: arrays.Units = None,
        executor: Any = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Search for the formula. Ctrl-C keeps the best so far.

        sigma : the error bar of each row, or of all.
        units : a unit for each column and for y, by name; or "headers", for names like "F (N)".
        executor : a Dask `Client` or a `concurrent.futures` executor to run the islands on.
        checkpoint : a file to save to every few seconds, which `load` opens.
        """
        earlier = getattr(self, "model_", None) if self.warm_start else None
        table = self._observations(X, y, earlier)
        data = arrays.with_knowledge(table, sample_weight, sigma, units)
        knowledge = as_texts(self.guesses), as_texts(self.required)
        search = Discovery(data, self._settings(), as_seed(self.random_state), *knowledge)
        jobs = 1 if self.n_jobs is None else self.n_jobs
        model = search.run(jobs, executor, earlier, checkpoint, _say_if_compiling)
        return self._adopt(model, arrays.named_columns(X) and table.names)

    def _observations(self, X: Any, y: Any, earlier: Model | None) -> Observations:
        origins = dict(earlier.domain.origins) if earlier else {}
        if columns := arrays.named_columns(X):
            X = arrays.stacked([arrays.as_numbers(*column, origins) for column in columns.items()])
        inputs, target = check_X_y(X, y, dtype=np.float64, y_numeric=True, estimator=self)
        names = tuple(columns or default_names(inputs.shape[1]))
        name = arrays.target_name(y, names)
        return Observations(inputs, target.astype(float), names, name, origins=origins)

    def _adopt(self, model: Model, names: Any) -> Self:
        """Only a fit that succeeds changes anything."""
        self.model_, self.n_features_in_ = model, len(model.domain.names)
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _settings(self) -> Settings:
        values = {field.name: getattr(self, field.name) for field in fields(Settings)}
        values["operators"] = as_operators(self.operators)
        return Settings(**values)

    def predict(self, X: Any) -> np.ndarray:
        """The formula's value for each row: NaN where it has none. Such rows, and those
        outside the fitted ranges, are named in a warning."""
        inputs = self._inputs(X)
        return self.model_.predict(inputs)

    def predict_interval(
        self, X: Any, level: float = 0.9, sigma: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds that hold a new measurement with the odds `level`."""
        inputs = self._inputs(X)
        return self.model_.predict_interval(inputs, level, sigma)

    def _inputs(self, X: Any) -> np.ndarray:
        """Columns with names are matched by name, in any order."""
        check_is_fitted(self, "model_")
        if arrays.named_columns(X) is not None:
            return check_array(self.model_.inputs(X), estimator=self, input_name="X")
        return validate_data(self, X, dtype=np.float64, reset=False)

    def suggest(self, count: int = 1, ranges: Mapping[str, Any] | None = None) -> Any:
        """A DataFrame of where to measure next, to tell the `alternatives_` apart.

        The points lie within the fitted ranges, or within `ranges` such as {"T": (200, 600)}.
        """
        return self._fitted.suggest(count, ranges)

    def select(self, row: int) -> Self:
        """Choose another formula, by its row in `front_`."""
        self.model_ = self._fitted.select(row)
        return self

    def save(self, path: FilePath) -> None:
        """Write the whole front as JSON, for `paratope.load` and the command line."""
        self._fitted.save(path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_

    @property
    def formula_(self) -> Formula:
        return self._fitted.formula

    @property
    def front_(self) -> Any:
        return self._fitted.front

    @property
    def alternatives_(self) -> Any:
        return self._fitted.alternatives

    @property
    def noise_(self) -> str:
        return self._fitted.noise

    @property
    def template_(self) -> Formula:
        return self._fitted.template

    @property
    def constants_(self) -> dict[str, float]:
        return self._fitted.constants

    @property
    def standard_errors_(self) -> dict[str, float]:
        return self._fitted.standard_errors

    @property
    def constant_units_(self) -> dict[str, str]:
        return self._fitted.constant_units

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook: the formula, above scikit-learn's usual diagram."""
        bundle = super()._repr_mimebundle_(**options)
        if self.__sklearn_is_fitted__():
            bundle["text/plain"] += f"\n{self.model_!r}"
            if "text/html" in bundle:
                bundle["text/html"] = self._repr_html_()
        return bundle

    def _repr_html_inner(self) -> str:
        diagram = super()._repr_html_inner()
        if not self.__sklearn_is_fitted__():
            return diagram
        formula = self.formula_
        math = typeset(formula.expression, formula.names, MATHML)
        return f'<math display="block" alttext="{escape(str(formula))}">{math}</math>{diagram}'


def _say_if_compiling(progress: Progress) -> None:
    if progress.so_far is None:
        print(COMPILING, file=sys.stderr)
