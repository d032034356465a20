"""The parameters of both regressors, as Python callers give them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from paratope.errors import InputError
from paratope.formula.parse import operators_in
from paratope.laws.catalogue import NO_LAWS
from paratope.problem.settings import DEFAULT_OPERATORS


def as_texts(given: Any) -> tuple[str, ...]:
    """A list of texts, from that, from one text, or from None."""
    if given is None:
        return ()
    texts = (given,) if isinstance(given, str) or not np.iterable(given) else tuple(given)
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"Expected a list of texts, not {given!r}.")
    return texts


def as_operators(given: Any) -> tuple[str, ...]:
    return DEFAULT_OPERATORS if given is None else operators_in(as_texts(given))


def as_range(given: Any, what: str) -> tuple[float, float]:
    """A lower and an upper end, either of which may be None."""
    try:
        low, high = given
        ends = float(-math.inf if low is None else low), float(math.inf if high is None else high)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what} must be two numbers or None, as (0, None); not {given!r}."
        ) from error
    if not ends[0] < ends[1]:
        raise InputError(f"{what} must start below its end; not {given!r}.")
    return ends


def as_laws(given: Any) -> tuple[str, ...]:
    """True or None is the whole catalogue, and False no law at all."""
    if given is False:
        return (NO_LAWS,)
    return () if given is True else as_texts(given)


def as_bounds(given: Any) -> dict[str, tuple[float, float]]:
    """The ranges of constants by name, from those or from None."""
    if not isinstance(given or {}, Mapping):
        raise InputError('bounds must be a dict of ranges, such as {"k": (0, None)}.')
    return {name: as_range(ends, f"The bounds of {name!r}") for name, ends in (given or {}).items()}
