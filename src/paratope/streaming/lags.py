"""Earlier values of a column, as further columns that a formula may use."""

import math
from dataclasses import dataclass

import numpy as np

from paratope.kernel import kernel

MAX_DEAD_TIME, MAX_TIME_CONSTANT = 64, 64.0  # rows
_SETTLING = 9  # time constants, after which a filter has forgotten how it began
_BRIDGED = 8  # missing values in a row, over which the last known one holds
REACH = MAX_DEAD_TIME + _BRIDGED + round(_SETTLING * MAX_TIME_CONSTANT)


@dataclass(frozen=True)
class Lag:
    """A column as it was some `rows` ago, after a first-order filter if there is one."""

    source: int | None  # None for the target
    rows: int
    time_constant: float = 0.0

    def name(self, source_name: str) -> str:
        if self.time_constant:
            source_name = f"smooth({source_name}, {self.time_constant:g})"
        return f"{source_name}[t-{self.rows}]" if self.rows else f"{source_name}[t]"

    @property
    def memory(self) -> int:
        """On how many rows before its own the filter's value depends."""
        return _BRIDGED + math.ceil(_SETTLING * self.time_constant)


@kernel
def filtered(
    table: np.ndarray, column: int, start: int, stop: int, time_constant: float
) -> np.ndarray:
    """Some rows of a column after a first-order filter, which starts at rest.

    A short gap is bridged by the last known value. In a longer one, the result is NaN.
    """
    decay = math.exp(-1 / time_constant) if time_constant > 0 else 0.0
    out = np.empty(stop - start)
    held, state, missing = math.nan, math.nan, 0
    for row in range(start, stop):
        if math.isfinite(table[row, column]):
            held, missing = table[row, column], 0
        else:
            missing += 1
        state = held + decay * (state - held) if math.isfinite(state) else held
        out[row - start] = state if missing <= _BRIDGED else math.nan
    return out
