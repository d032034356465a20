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
    """Find a short, accurate formula for a target, as a scikit-learn regressor.

    Parameters
    ----------
    max_time : float, optional
        Seconds to search for, in place of ``effort``. Compilation does not count. The result then
        depends on the machine's speed.
    effort : float, default 1
        The budget of work. One ``random_state`` gives one formula, on any number of threads.
        The search stops early on an exact fit.
    operators : sequence of str
        What formulas are built from. By default ``+ - * / **``, ``sqrt``, ``exp``, ``log``,
        ``sin``, ``cos``, ``tanh``, ``abs``, ``arcsin``, ``arccos`` and ``arctan``. You may add
        ``min``, ``max``, ``sign``, ``step``, ``erf``, ``gamma``, ``lgamma``, ``atan2`` and
        ``where``.
    functions : dict of str to str, optional
        Functions of your own, as in ``{"gate(z)": "1/(1 + exp(-z))"}``.
    laws : bool or sequence of str, default True
        The named laws that the search tries, and that a template may call: all, or with False
        none. Names of laws or of fields keep it to those, as ``["hill", "growth"]`` does. A
        definition adds one of your own: ``["bend(x) = a*x/(b + x**2)"]``.
    max_size : int, default 140
        The most operators, variables and constants in a formula. The default is also the limit.
    max_nesting : int, default 4
        The most functions within functions.
    loss : str, default "auto"
        ``"auto"`` learns the noise, unless there are error bars. Or name one of ``"squared"``,
        ``"relative"``, ``"huber"``, ``"absolute"``, ``"poisson"``, ``"logistic"`` and
        ``"quantile"``. Or type a formula in the measured y and the predicted p, such as
        ``"abs(y - p)**1.5"``.
    quantile : float, optional
        For the loss ``"quantile"``, the share of the rows that lie below the formula. By default
        a half.
    tolerance : float or str, optional
        Choose the shortest formula that is within this on every row, as a surrogate must be: a
        number in the target's unit, or a share such as ``"0.5%"``. It takes the place of a loss.
    preset : {"default", "paper"}
        ``"paper"`` is rs-IGP as published.
    guesses : sequence of str
        Formulas to start from, such as ``"a*exp(-k*t)"``.
    required : sequence of str
        The names of columns that must appear.
    categorical : sequence of str or int, optional
        Numbered columns that sort the rows into groups. Text, truth values and categoricals need
        no naming. The search decides which constants differ by level.
    template : str, optional
        What is known of the formula, with functions to be found: ``"R*T/V*(1 + f(T)/V)"``.
    bounds : dict of str to (float or None, float or None), optional
        The least and the greatest value of constants of the template, as in ``{"R": (0, None)}``.
    increasing, decreasing : sequence of str
        Columns in which the formula must never fall, or never rise.
    output_range : (float or None, float or None), optional
        The least and the greatest value of the formula, as in ``(0, None)``.
    domain : dict of str to (float, float), optional
        The ranges over which those shapes are proved, as in ``{"T": (200, 600)}``. By default,
        the ranges of the rows.
    n_jobs : int, default 1
        The number of threads; -1 for one on each core.
    warm_start : bool, default False
        Whether `fit` goes on from the last fit, or from the one that was loaded.
    random_state : int or numpy.random.RandomState, optional
        The seed.

    Attributes
    ----------
    formula_ : Formula
        The chosen formula.
    law_ : str or None
        Its name, such as ``"hill"`` or ``"line + 6 gaussian"``, if it has one.
    components_ : pandas.DataFrame
        A row for each of its peaks, decays or waves, as in `Model.components`.
    textbook_ : pandas.DataFrame
        The best named laws beside the chosen formula, as in `Model.textbook`.
    front_ : pandas.DataFrame
        The best formula of each size, as in `Model.front`.
    alternatives_ : pandas.DataFrame
        The formulas that the rows cannot tell apart, as in `Model.alternatives`.
    noise_ : str
        What was found of the noise, in one line.
    template_ : Formula
        The formula with names for its constants: a law's, your own, or c1, c2, ...
    constants_, standard_errors_, constant_units_ : dict
        Each constant's value, standard error and unit, by its name in ``template_``.
    level_constants_ : pandas.DataFrame
        The constants that differ by level, as in `Model.level_constants`.
    holes_ : dict of str to Formula
        What was found for each unknown function of the template.
    correlations_, checks_, outliers_ : pandas.DataFrame
        As in `Model.correlations`, `Model.checks` and `Model.outliers`.
    model_ : Model
        All of this and more, free of scikit-learn.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : numpy.ndarray
        Their names, if they had any.

    See Also
    --------
    fit_formula : Fit the constants of a formula that you know.

    Notes
    -----
    If y has several columns, ``formula_`` to ``outliers_`` are lists with an item for each, and
    ``model_.models`` holds a `Model` for each.

    Examples
    --------
    >>> import numpy as np
    >>> from paratope import SymbolicRegressor
    >>> X = np.random.default_rng(0).uniform(1, 5, (100, 2))
    >>> model = SymbolicRegressor(effort=0.05, random_state=0).fit(X, X[:, 0] / X[:, 1])
    >>> model.formula_
    x0/x1
    >>> model.predict([[3.0, 2.0]])
    array([1.5])
    """

    def __init__(
        self,
        *,
        max_time: float | None = Settings.max_time,
        effort: float = Settings.effort,
        operators: Sequence[str] = Settings.operators,
        functions: Mapping[str, str] | None = None,
        laws: bool | Sequence[str] = True,
        max_size: int = Settings.max_size,
        max_nesting: int = Settings.max_nesting,
        loss: str = Settings.loss,
        quantile: float | None = None,
        tolerance: float | str | None = None,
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
        self.laws = laws
        self.max_size = max_size
        self.max_nesting = max_nesting
        self.loss = loss
        self.quantile = quantile
        self.tolerance = tolerance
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
        input_sigma: Any = None,
        input_correlation: Any = None,
        units: arrays.Units = None,
        executor: Any = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Search for the formula. Ctrl-C keeps the best so far, with a warning.

        Parameters
        ----------
        X : array-like, data frame or dict of columns
            The inputs, a row for each measurement. An array's columns are called x0, x1, ...
        y : array-like or data frame
            The target, or a column for each of several targets.
        sample_weight : array-like, optional
            The relative weight of each row. Under the Poisson loss, a count of copies of it.
        sigma : float or array-like, optional
            The error bar of each row, or of all: one standard deviation.
        input_sigma : dict of str to float or array-like, optional
            The error bars of some inputs, as in ``{"x": dx}``. They need ``sigma`` too.
        input_correlation : dict of str to float or array-like, optional
            The correlation of such an input's error with the target's.
        units : dict of str to str, or "headers", optional
            A unit for each column and for the target, by name. An unnamed target is ``y``.
            ``"headers"`` takes them from names such as ``F (N)``.
        executor : dask.distributed.Client or concurrent.futures.Executor, optional
            Where to run the search, in place of threads.
        checkpoint : str or path, optional
            A file to save to every few seconds, which `load` opens.

        Returns
        -------
        self
            This estimator.
        """
        X, named, known = self._table(X)
        numbers = arrays.as_matrix(y, "y") if arrays.named_columns(y) else y
        inputs, targets = check_X_y(
            X, numbers, dtype=np.float64, y_numeric=True, multi_output=True, estimator=self
        )
        names, targets = named or default_names(inputs.shape[1]), arrays.as_matrix(targets, "y").T
        titles = arrays.target_names(y, names, len(targets))
        tables = []
        for target, title, bars in zip(targets, titles, by_output(sigma, len(titles)), strict=True):
            own = units
            if isinstance(units, Mapping):
                own = {n: unit for n, unit in units.items() if n == title or n not in titles}
            table = Observations(inputs, target.copy(), names, title, **known)
            tables.append(
                arrays.with_knowledge(
                    table, sample_weight, bars, own, input_sigma, input_correlation
                )
            )
        running = self._running(executor, checkpoint)
        return self._adopt_found(find_outputs(self._search(tables[0]), tables, running), named)

    def predict(self, X: Any) -> np.ndarray:
        """Evaluate the chosen formula.

        Rows where it has no value, or that lie outside the fitted ranges, are named in a warning.

        Parameters
        ----------
        X : array-like, data frame or dict of columns
            The inputs. Named columns are matched by name, and only those that are used are needed.

        Returns
        -------
        numpy.ndarray
            A value for each row, NaN where there is none. Several targets have a column each.
        """
        inputs = self._inputs(X)
        return self.model_.predict(inputs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
