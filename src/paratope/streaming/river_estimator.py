"""What river reads from a model, without importing river, which is no dependency."""

import copy
import pickle
from collections.abc import Iterator, Mapping
from typing import Any, Self

from sklearn.base import BaseEstimator

from paratope.errors import InputError


class RiverEstimator(BaseEstimator):
    """The members of `river.base.Estimator`, for a scikit-learn estimator with a `random_state`."""

    random_state: Any
    _supervised = True

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Self:
        """A model with the same parameters, and with its learning only on request."""
        params = self.get_params()
        twin = type(self)(**copy.deepcopy(params) | (new_params or {}))
        if include_attributes:
            for name in vars(self).keys() - params:
                setattr(twin, name, copy.deepcopy(getattr(self, name)))
        return twin

    def mutate(self, new_attrs: Mapping[str, Any]) -> None:
        """Change parameters in place, and keep what has been learned."""
        for name in new_attrs.keys() - self._mutable_attributes:
            raise InputError(f"{name!r} is not a mutable attribute of {type(self).__name__}.")
        self.set_params(**new_attrs)

    def __or__(self, other: Any) -> Any:
        from river.compose import Pipeline

        return other.__ror__(self) if isinstance(other, Pipeline) else Pipeline(self, other)

    def __ror__(self, other: Any) -> Any:
        """A pipeline, from a plain function or a list of transformers."""
        from river.compose import Pipeline

        return Pipeline(other, self)

    def _get_params(self) -> dict[str, Any]:
        return self.get_params()

    @property
    def _mutable_attributes(self) -> set[str]:
        return set()

    @property
    def _is_stochastic(self) -> bool:
        return self.random_state is None

    @property
    def _tags(self) -> set[str]:
        return set()

    @property
    def _raw_memory_usage(self) -> int:
        """In bytes. The state is nearly all arrays, which a pickle holds as memory does."""
        return len(pickle.dumps(vars(self)))

    @property
    def _memory_usage(self) -> str:
        return f"{self._raw_memory_usage / 1024:.2f} KiB"

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"random_state": 0}

    def _unit_test_skips(self) -> set[str]:
        return set()
