"""The search as a scikit-learn regressor."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_X_y

from paratope.data import arrays
from paratope.data.observations import Observations
from paratope.estimator_base import SymbolicEstimator
from paratope.formula.names import default_names
from paratope.model.several import by_output
from paratope.model.several_searches import find_outputs
from paratope.problem.settings import Preset, Settings
from paratope.saving.files import FilePath


class SymbolicRegressor(RegressorMixin, SymbolicEstimator):
    """Finds a short, accurate formula for y, by immune genetic programming.

    Parameters
    ----------
    max_time : seconds to search for. With None, the search stops on its budget of work, and one
        `random_state` gives one formula. Either way it stops early on an exact fit.
    effort : the budget of work; 1 takes about 10 s.
    operators : what formulas are built from. Others, such as "erf" and "max", may be added.
    functions : your own, as in {"gate(z)": "1/(1 + exp(-z))"}.
    max_size : the most operators, variables and constants in a formula.
    max_nesting : the most functions within functions.
    loss : "auto" learns the noise. Or name one: "squared", "relative", "huber", "absolute",
        "poisson", "logistic" or "quantile". Or type one, in y and p: "abs(y - p)**1.5".
    quantile : the share of the rows that lie below the formula, for the loss "quantile".
    preset : "default", or "paper" for rs-IGP as published.
    guesses : formulas to start from, such as "a*exp(-k*t)".
    required : the names of columns that must appear.
    categorical : numbered columns that sort rows into groups. Text, truth values and pandas
        categories need no naming. The search decides which constants differ by level.
    template : what is known of the formula, with functions to be found: "R*T/V*(1 + f(T)/V)".
    bounds : the least and the greatest value of some of its constants, as {"R": (0, None)}.
    increasing, decreasing : columns in which the formula must never fall, or never rise.
    output_range : its least and greatest value, as (0, None).
    domain : ranges over which those three are proved, as {"T": (200, 600)}; else the fitted ones.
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
    level_constants_ : a DataFrame of the constants that differ by level, with standard errors.
    holes_ : the formula of each function of the template, by its name.
    model_ : all of this, free of scikit-learn.

    If y has several columns, each of these is a list with one item for each.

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
        quantile: float | None = None,
        preset: Preset = Settings.preset,
        guesses: Sequence[str] = (),
        required: Sequence[str] = (),
        categorical: Sequence[str | int] | None = None,
        template: str | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        increasing: Sequence[str] = (),
        decreasing: Sequence[str] = (),
        output_range: tuple[float | None, float | None] | None = None,
        domain: Mapping[str, tuple[float, float]] | None = None,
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
        self.quantile = quantile
        self.preset = preset
        self.guesses = guesses
        self.required = required
        self.categorical = categorical
        self.template = template
        self.bounds = bounds
        self.increasing = increasing
        self.decreasing = decreasing
        self.output_range = output_range
        self.domain = domain
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.random_state = random_state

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
        X, named, known = self._table(X)
        numbers = arrays.as_matrix(y) if arrays.named_columns(y) else y
        inputs, targets = check_X_y(
            X, numbers, dtype=np.float64, y_numeric=True, multi_output=True, estimator=self
        )
        names, targets = named or default_names(inputs.shape[1]), arrays.as_matrix(targets).T
        titles = arrays.target_names(y, names, len(targets))
        tables = []
        for target, title, bars in zip(targets, titles, by_output(sigma, len(titles)), strict=True):
            own = units
            if isinstance(units, Mapping):
                own = {n: unit for n, unit in units.items() if n == title or n not in titles}
            table = Observations(inputs, target.copy(), names, title, **known)
            tables.append(arrays.with_knowledge(table, sample_weight, bars, own))
        running = self._running(executor, checkpoint)
        return self._adopt_found(find_outputs(self._search(tables[0]), tables, running), named)

    def predict(self, X: Any) -> np.ndarray:
        """The formula's value for each row: NaN where it has none. Such rows, and those
        outside the fitted ranges, are named in a warning."""
        inputs = self._inputs(X)
        return self.model_.predict(inputs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
