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
    """Finds a short formula for the log-odds of a class, by maximum likelihood.

    Its parameters are those of SymbolicRegressor. A template, a guess and a shape speak of the
    log-odds, and so the probability has the same shape.

    Attributes
    ----------
    classes_ : the labels, in the order of the columns of `predict_proba`.
    formula_ : the log-odds of `classes_[1]`. With more classes it is a dict, in which each formula
        gives the log-odds of its class among the rows that are of no earlier one.
    front_, constants_, level_constants_ and the rest : as in the regressor, or dicts of those.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-2, 2, (300, 2))
    >>> model = SymbolicClassifier(effort=0.05, random_state=0).fit(X, X[:, 0] > X[:, 1] ** 2)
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
        """Search for the formula. A row's weight counts as so many copies of it."""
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
        """The probability of each of `classes_`: NaN where a formula has no value."""
        inputs = self._inputs(X)
        chances = np.zeros((len(inputs), len(self.classes_)))
        chances[:, np.isin(self.classes_, self.model_.classes)] = self.model_.predict(inputs)
        return chances

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class. No label can say that there is none, so such a row is an error."""
        chances = self.predict_proba(X)
        if (rows := np.flatnonzero(np.isnan(chances).any(axis=1))).size:
            raise InputError(
                f"There is no class for {numbered('row', rows)}, counting from 0: a level is new, "
                "or the formula has no value there. predict_proba gives NaN for such rows."
            )
        return self.classes_[chances.argmax(axis=1)]
