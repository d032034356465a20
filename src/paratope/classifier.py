"""The search as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_X_y

from paratope.data import arrays
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.estimator_base import SymbolicEstimator
from paratope.formula.names import default_names
from paratope.model.several_searches import find_classes
from paratope.problem.settings import Settings
from paratope.saving.files import FilePath
from paratope.wording import numbered


class SymbolicClassifier(ClassifierMixin, SymbolicEstimator):
    """Find a short formula for the log-odds of a class, as a scikit-learn classifier.

    A template, a guess and a shape speak of the log-odds, and so the probability has the same
    shape. Shapes need a target of two classes.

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
    max_size : int, default 140
        The most operators, variables and constants in a formula. The default is also the limit.
    max_nesting : int, default 4
        The most functions within functions.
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
    classes_ : numpy.ndarray
        The labels, in the order of the columns of `predict_proba`.
    formula_ : Formula or dict
        The log-odds of ``classes_[1]``. With more than two classes it is a dict, in which each
        formula gives the log-odds of its class among the rows that are of no earlier one.

    Notes
    -----
    It has the other attributes of `SymbolicRegressor` too. With more than two classes they are
    dicts by class. ``model_.models`` holds a `Model` for each formula.

    Examples
    --------
    >>> import numpy as np
    >>> from paratope import SymbolicClassifier
    >>> X = np.random.default_rng(0).uniform(-2, 2, (100, 2))
    >>> model = SymbolicClassifier(effort=0.02, random_state=0).fit(X, X[:, 0] > X[:, 1])
    >>> model.predict([[1.5, 0.5], [0.5, 1.5]])
    array([ True, False])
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
        guesses: Sequence[str] = (),
        required: Sequence[str] = (),
        categorical: Sequence[str | int] | None = None,
        template: str | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        increasing: Sequence[str] = (),
        decreasing: Sequence[str] = (),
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
        self.guesses = guesses
        self.required = required
        self.categorical = categorical
        self.template = template
        self.bounds = bounds
        self.increasing = increasing
        self.decreasing = decreasing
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
        executor: Any = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Search for the formula. Ctrl-C keeps the best so far, with a warning.

        Parameters
        ----------
        X : array-like, data frame or dict of columns
            The inputs, a row for each measurement. An array's columns are called x0, x1, ...
        y : array-like
            The class of each row: a number, a truth value or a text.
        sample_weight : array-like, optional
            How many copies each row counts as.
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
        inputs, labels = check_X_y(X, y, dtype=np.float64, estimator=self)
        check_classification_targets(labels)
        classes, places = np.unique(labels, return_inverse=True)
        names = named or default_names(inputs.shape[1])
        data = Observations(
            inputs, places.astype(float), names, arrays.target_name(y, names), **known
        )
        levels = classes.tolist()
        if not all(isinstance(level, int | float | str) for level in levels):
            raise InputError(
                f"A class must be a number, a truth value or a text; not {levels[0]!r}."
            )
        search = self._search(arrays.with_knowledge(data, sample_weight, None, None))
        self._adopt_found(find_classes(search, levels, self._running(executor, checkpoint)), named)
        self.classes_ = classes  # with any whose rows all have the weight 0
        return self

    def _adopt(self, model: Any, names: Any) -> Self:
        self.classes_ = np.array(model.classes)
        return super()._adopt(model, names)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the probability of each class.

        Parameters
        ----------
        X : array-like, data frame or dict of columns
            The inputs. Named columns are matched by name, and only those that are used are needed.

        Returns
        -------
        numpy.ndarray
            A column for each of ``classes_``, with NaN in rows where a formula has no value.
        """
        inputs = self._inputs(X)
        chances = np.zeros((len(inputs), len(self.classes_)))
        chances[:, np.isin(self.classes_, self.model_.classes)] = self.model_.predict(inputs)
        return chances

    def predict(self, X: Any) -> np.ndarray:
        """Give the likeliest class.

        Parameters
        ----------
        X : array-like, data frame or dict of columns
            The inputs. Named columns are matched by name, and only those that are used are needed.

        Returns
        -------
        numpy.ndarray
            One of ``classes_`` for each row.

        Raises
        ------
        InputError
            If a row has a new level, or the formula has no value there. No label could say so.
        """
        chances = self.predict_proba(X)
        if (rows := np.flatnonzero(np.isnan(chances).any(axis=1))).size:
            raise InputError(
                f"There is no class for {numbered('row', rows)}, counting from 0: a level is new, "
                "or the formula has no value there. predict_proba gives NaN for such rows."
            )
        return self.classes_[chances.argmax(axis=1)]
