"""From scored formulas to the chosen one, the front through it, and its alternatives."""

import math
from collections.abc import Iterable

import numpy as np

from paratope.choice.candidate import Candidate, Choice
from paratope.errors import InputError
from paratope.formula.expression import evaluate, size
from paratope.stats.noise import Noise

_MOST_ALTERNATIVES = 10
# The prior is rough, and the search has missed most rivals, so the odds are taken at their root.
_TEMPERATURE = 2.0
_LEAST_WEIGHT = 0.01  # beside the chosen formula's


def choose(candidates: Iterable[Candidate | None], noise: Noise, inputs: np.ndarray) -> Choice:
    found = sorted(
        dict.fromkeys(filter(None, candidates)), key=lambda each: each.description_length
    )
    if not found:
        raise InputError(
            "No formula was found that keeps to the limits. Allow a larger size or more "
            "operators, or require fewer variables."
        )
    return Choice(found[0], _front_through(found[0], found), _alternatives(found, inputs), noise)


def _front_through(chosen: Candidate, found: list[Candidate]) -> tuple[Candidate, ...]:
    """By rising size and falling error. Any that would hide the chosen one is left out."""
    front: list[Candidate] = []
    length = size(chosen.expression)
    for each in sorted(found, key=lambda each: size(each.expression)):
        own = size(each.expression)
        hides = own == length or (own < length and each.error <= chosen.error)
        gains = not front or (
            own > size(front[-1].expression) and each.error < 0.9999 * front[-1].error
        )
        is_rounding = own > length and chosen.exact
        if each is chosen or (gains and not hides and not is_rounding):
            front.append(each)
    return tuple(front)


def _alternatives(
    found: list[Candidate], inputs: np.ndarray
) -> tuple[tuple[Candidate, float], ...]:
    """Those that the rows cannot tell from the first. Two spellings of one formula count once."""
    kept: list[tuple[Candidate, float, np.ndarray]] = []
    sample = inputs[:256]
    for each in found:
        weight = math.exp((found[0].description_length - each.description_length) / _TEMPERATURE)
        if weight < _LEAST_WEIGHT or len(kept) == _MOST_ALTERNATIVES:
            break
        values = evaluate(each.expression, sample)
        if not any(np.allclose(values, other, rtol=1e-9, atol=0) for *_, other in kept):
            kept.append((each, weight, values))
    total = sum(weight for _, weight, _ in kept)
    return tuple((each, weight / total) for each, weight, _ in kept)
