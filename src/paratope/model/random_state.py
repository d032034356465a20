"""scikit-learn's `random_state` as a seed. A plain number spares its slow import."""

from numbers import Integral
from typing import Any


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    from sklearn.utils import check_random_state

    return int(check_random_state(random_state).randint(2**31))
