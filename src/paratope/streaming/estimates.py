"""Estimates in place of missing or wild readings, so that a formula that lags them can run on."""

import math

import numpy as np

from paratope.streaming.history import ERROR_BAR, FILLED, PREDICTION, READING
from paratope.streaming.law import Law
from paratope.streaming.state import State

_SPIKE, WILD = 8.0, 4.0  # standard deviations


def estimate_reading(state: State, law: Law, inputs: np.ndarray, number: int) -> None:
    """The prediction for that row, improved by the error of the row before if it came late."""
    history, targets = state.history, state.window.target[state.window.places(0)]
    record = history.row(number)
    value = record[PREDICTION]
    if state.delay:
        value += history.persistence() * history.error(number - 1)
    low, high = targets.min(), targets.max()
    record[FILLED] = min(max(value, 2 * low - high), 2 * high - low)
    error = math.hypot(law.noise, imputation_error(state, law, inputs, number))
    record[ERROR_BAR] = min(error, targets.std())


def screen_reading(state: State, law: Law, inputs: np.ndarray, number: int) -> None:
    """A lone wild reading must not spoil the rows that lag it. A second shows it to be true."""
    history = state.history
    if state.identification or abs(history.error(number)) <= _SPIKE * law.noise:
        return
    before = history.row(max(number - 1, history.first))
    if abs(before[READING] - before[PREDICTION]) > WILD * law.noise:
        before[FILLED], before[ERROR_BAR] = before[READING], math.nan
    else:
        estimate_reading(state, law, inputs, number)


def imputation_error(state: State, law: Law, inputs: np.ndarray, number: int) -> float:
    """The standard error that such estimates add to the prediction for a row."""
    if not state.lags:
        return 0.0
    history, shifted = state.history, inputs.copy()
    for column, lag in state.lags.items():
        if lag.source is None and number - lag.rows >= history.first:
            shifted[column] += np.nan_to_num(history.row(number - lag.rows)[ERROR_BAR])
    change = abs(law.predict(shifted) - law.predict(inputs))
    return change if math.isfinite(change) else 0.0
