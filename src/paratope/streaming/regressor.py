"""The stream as a regressor for river and for scikit-learn."""

import math
import sys
import warnings
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from paratope.compilation import on_compiling
from paratope.data.arrays import named_columns
from paratope.discovery.loop import compile_kernels
from paratope.errors import InputError
from paratope.formula.formula import Formula
from paratope.formula.names import default_names
from paratope.model.random_state import as_seed
from paratope.saving.files import FilePath
from paratope.saving.stream import STREAM_FILE
from paratope.streaming import saved
from paratope.streaming.events import Event
from paratope.streaming.history import as_delay
from paratope.streaming.intervals import as_level
from paratope.streaming.river_estimator import RiverEstimator
from paratope.streaming.searches import DEFAULTS, Searches, changed
from paratope.streaming.stream import Stream
from paratope.wording import COMPILING, listed, numbered

_WITH_GAPS = {"dtype": np.float64, "ensure_all_finite": False}


class StreamingRegressor(RegressorMixin, RiverEstimator):
    """Keep a formula right while the process behind a stream drifts, switches and returns.

    It is a regressor for river and for scikit-learn.

    Parameters
    ----------
    effort : float, default 0.1
        The budget of work for one search. No row costs more than one search, and in the long run
        there is at most one for 200 rows.
    operators : sequence of str
        What formulas are built from, as for `SymbolicRegressor`.
    max_size : int, default 40
        The most operators, variables and constants in a formula that is searched for.
    delay : int, default 0
        By how many rows each target comes late. In ``learn_one(x, y)``, x is this row's, and y is
        that of `delay` rows ago, or None.
    random_state : int or numpy.random.RandomState, optional
        The seed.

    Examples
    --------
    >>> import numpy as np
    >>> from paratope import StreamingRegressor
    >>> model = StreamingRegressor(random_state=0)
    >>> for a, b in np.random.default_rng(0).uniform(1, 5, (200, 2)):
    ...     model.learn_one({"a": a, "b": b}, 2.5 * a / b)
    >>> model.formula_
    2.5*a/b
    """

    stream_: Stream

    def __init__(
        self,
        *,
        effort: float = DEFAULTS.effort,
        operators: Sequence[str] = DEFAULTS.operators,
        max_size: int = DEFAULTS.max_size,
        delay: int = 0,
        random_state: Any = None,
    ) -> None:
        self.effort = effort
        self.operators = operators
        self.max_size = max_size
        self.delay = delay
        self.random_state = random_state
        if river := sys.modules.get("river.base"):  # Its metrics accept only their own kind.
            river.MiniBatchRegressor.register(StreamingRegressor)

    @classmethod
    def from_document(cls, document: Any, path: FilePath) -> Self:
        stream = STREAM_FILE.from_document(document, path, saved.from_saved)
        settings = stream.searches.settings
        self = cls(
            effort=settings.effort,
            operators=settings.operators,
            max_size=settings.max_size,
            delay=stream.delay,
            random_state=stream.searches.seed,
        )
        self.stream_ = stream
        return self

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        """Learn one row. None, NaN, infinity or an absent feature is a missing value.

        Parameters
        ----------
        x : dict
            The row's inputs, by name.
        y : float or None
            The target.
        """
        features, target = _features(x), _number(y, "The target")
        if hasattr(self, "stream_") and (hint := _mistyped(self.stream_, features)):
            warnings.warn(f"This row teaches the formula nothing.{hint}", RuntimeWarning, 2)
        stream = self._with_columns(list(features))
        stream.learn(_row(stream, features), target)

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        """Predict one row.

        Where the formula lacks an input or has no value, a fallback comes with a warning.

        Parameters
        ----------
        x : dict
            The row's inputs, by name.

        Returns
        -------
        float
            The prediction: 0 until a row has been learned, as in river.
        """
        features = _features(x)
        if not hasattr(self, "stream_"):
            return 0.0
        row = _row(self.stream_, features)
        value, is_fallback = self.stream_.predict(row)
        if is_fallback and self.stream_.law:
            message = self.stream_.why_a_fallback(row) + _mistyped(self.stream_, features)
            warnings.warn(message, RuntimeWarning, 2)
        return value

    def predict_interval_one(self, x: Mapping[Any, Any], level: float = 0.9) -> tuple[float, float]:
        """Give bounds that hold one row's target.

        Parameters
        ----------
        x : dict
            The row's inputs, by name.
        level : float, default 0.9
            The probability that the bounds hold the target.

        Returns
        -------
        lower, upper : float
            The bounds, which are infinite for the first rows.
        """
        features, level = _features(x), as_level(level)
        if not hasattr(self, "stream_"):
            return -math.inf, math.inf
        return self.stream_.interval(_row(self.stream_, features), level)

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn rows in their order. How they are cut into batches makes no difference.

        Parameters
        ----------
        X : array-like or data frame
            The inputs. NaN is a missing value.
        y : array-like
            The targets, likewise.

        Returns
        -------
        self
            This estimator.
        """
        return self._learn_many(*self._table(X, getattr(self, "stream_", None)), y, afresh=False)

    def fit(self, X: Any, y: Any) -> Self:
        """Forget everything, and then learn rows in their order.

        Parameters
        ----------
        X : array-like or data frame
            The inputs. NaN is a missing value.
        y : array-like
            The targets, likewise.

        Returns
        -------
        self
            This estimator.
        """
        return self._learn_many(*self._table(X, None), y, afresh=True)

    def predict(self, X: Any) -> np.ndarray:
        """Give what `predict_one` gives for each row.

        If the formula has lags, the rows are taken to follow those learned, one after another.

        Parameters
        ----------
        X : array-like or data frame
            The inputs. Named columns are matched by name.

        Returns
        -------
        numpy.ndarray
            A prediction for each row.
        """
        stream, rows = self._fitted, self._rows(X)
        predictions = [each.predict(row) for each, row in stream.running_on(rows)]
        if fallbacks := [at for at, each in enumerate(predictions) if each.is_fallback]:
            cause = stream.why_a_fallback(rows[fallbacks[0]])
            places = numbered("row", np.array(fallbacks))
            warnings.warn(f"In {places}, counting from 0: {cause}", RuntimeWarning, 2)
        return np.array([each.value for each in predictions])

    def learn_many(self, X: pd.DataFrame, y: pd.Series) -> None:
        """Do as `partial_fit` does, for river's pipelines.

        Parameters
        ----------
        X : pandas.DataFrame
            The inputs.
        y : pandas.Series
            The targets.
        """
        self.partial_fit(X, y)

    def predict_many(self, X: pd.DataFrame) -> pd.Series:
        """Do as `predict` does, for river's pipelines.

        Parameters
        ----------
        X : pandas.DataFrame
            The inputs.

        Returns
        -------
        pandas.Series
            A prediction for each row: 0 until a row has been learned.
        """
        values = self.predict(X) if hasattr(self, "stream_") else np.zeros(len(X))
        return pd.Series(values, getattr(X, "index", None))

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Give what `predict_interval_one` gives for each row.

        Parameters
        ----------
        X : array-like or data frame
            The inputs. Named columns are matched by name.
        level : float, default 0.9
            The probability that the bounds hold the target.

        Returns
        -------
        lower, upper : numpy.ndarray
            A bound for each row.
        """
        stream, level = self._fitted, as_level(level)
        low, high = np.array(
            [each.interval(row, level) for each, row in stream.running_on(self._rows(X))]
        ).T
        return low, high

    def save(self, path: FilePath) -> None:
        """Write the whole state as JSON. What `load` returns goes on exactly.

        Parameters
        ----------
        path : str or path
            The file to write. One that exists is replaced.
        """
        saved.save(self._fitted, path)

    def _rows(self, X: Any) -> np.ndarray:
        stream = self._fitted
        names, inputs = self._table(X, stream)
        if absent := [name for name in stream.needed_inputs if name not in names]:
            raise InputError(f"X lacks {listed(absent)}, which the formula needs.")
        return _arranged(inputs, names, stream.names)

    def _learn_many(self, names: Sequence[str], inputs: np.ndarray, y: Any, afresh: bool) -> Self:
        if y is None:
            raise InputError("Learning requires y to be passed, but the target y is None.")
        target = check_array(y, ensure_2d=False, input_name="y", **_WITH_GAPS)
        target = column_or_1d(target, warn=True)
        check_consistent_length(inputs, target)
        if not np.isfinite(target).any() and (afresh or not hasattr(self, "stream_")):
            raise InputError("Input y holds only NaN or infinity.")
        stream = self._with_columns(names, afresh)
        for row, value in zip(_arranged(inputs, names, stream.names), target.tolist(), strict=True):
            stream.learn(row, value)
        return self

    def _table(self, X: Any, stream: Stream | None) -> tuple[Sequence[str], np.ndarray]:
        """Columns with names are matched by name, and others by place."""
        inputs = check_array(X, estimator=self, input_name="X", **_WITH_GAPS)
        if columns := named_columns(X):
            return list(columns), inputs
        names = stream.input_names if stream else default_names(inputs.shape[1])
        if inputs.shape[1] != len(names):
            raise InputError(
                f"X has {inputs.shape[1]} features, but StreamingRegressor is expecting "
                f"{len(names)} features as input."
            )
        return names, inputs

    def _with_columns(self, names: Sequence[str], afresh: bool = False) -> Stream:
        if afresh or not hasattr(self, "stream_"):
            settings = changed(
                DEFAULTS, effort=self.effort, operators=self.operators, max_size=self.max_size
            )
            stream = Stream(Searches(settings, as_seed(self.random_state)), as_delay(self.delay))
            with on_compiling(lambda: print(COMPILING, file=sys.stderr)):
                compile_kernels(settings.preset)
        else:
            stream = self.stream_
        if (stream.lags or names != stream.names) and not set(names) <= set(stream.input_names):
            stream.add_columns(names)
        self.stream_ = stream
        return stream

    @property
    def _fitted(self) -> Stream:
        if not hasattr(self, "stream_"):
            raise NotFittedError("This StreamingRegressor is not fitted: it has learned no row.")
        return self.stream_

    @property
    def formula_(self) -> Formula:
        """The present `Formula`, with the digits that the rows support."""
        return self._fitted.formula

    @property
    def events_(self) -> list[Event]:
        """A list of the last 1,000 events, each an `Event`."""
        return list(self._fitted.events)

    @property
    def noise_(self) -> float:
        """The size of the latest errors, outliers aside."""
        return law.noise if (law := self._fitted.law) else math.nan

    @property
    def span_(self) -> float:
        """The learned rate of forgetting, as the number of rows that the constants rest on."""
        return law.span if (law := self._fitted.law) else math.nan

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted.input_names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if tuple(names := self._fitted.input_names) == default_names(len(names)):
            raise AttributeError("The features have no names.")
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _features(x: Mapping[Hashable, Any]) -> dict[str, float]:
    """The key 0 is the feature x0, as the first column of an array is."""
    if not hasattr(x, "items"):
        raise InputError(f'A row must be a dict such as {{"a": 1.5}}, not {x!r:.40}.')
    return {
        _name(key): value if type(value) is float else _number(value, key)
        for key, value in x.items()
    }


def _row(stream: Stream, features: dict[str, float]) -> np.ndarray:
    return np.array([features.get(name, math.nan) for name in stream.names])


def _mistyped(stream: Stream, features: dict[str, float]) -> str:
    """A sentence if the row has a key never seen before, in place of one that the formula needs."""
    if not (unknown := features.keys() - stream.names):
        return ""
    absent = [name for name in stream.lacking(_row(stream, features)) if name not in features]
    return f" It has {listed(sorted(unknown))}, but not {listed(absent)}." if absent else ""


@lru_cache(maxsize=4096, typed=True)
def _name(key: Hashable) -> str:
    if isinstance(key, str):
        return key
    return f"x{key}" if isinstance(key, Integral) else str(key)


def _number(value: Any, owner: Hashable) -> float:
    try:
        return math.nan if value is None or value is pd.NA else float(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{owner} must be a number or None, not {value!r:.40}.") from error


def _arranged(inputs: np.ndarray, names: Sequence[str], order: Sequence[str]) -> np.ndarray:
    places = {name: place for place, name in enumerate(names)}
    padded = np.column_stack([inputs, np.full(len(inputs), np.nan)])
    return np.ascontiguousarray(padded[:, [places.get(name, -1) for name in order]])
