"""From scored formulas to the chosen one, the front through it, and its alternatives."""

import math
from collections.abc import Iterable
from itertools import repeat

import numpy as np

from paratope.choice.between_rows import probes
from paratope.choice.candidate import Candidate, Choice
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import Expression, evaluate, size, with_constants
from paratope.stats.noise import Noise

_MOST_ALTERNATIVES = 10
# The prior is rough, and the search has missed most rivals, so the odds are taken at their root.
_TEMPERATURE = 2.0
_FAR = 0.4  # of a range: formulas that agree within the noise so far beyond it count as one
_LEAST_WEIGHT = 0.01  # beside the chosen formula's
RIVAL_NATS = -_TEMPERATURE * math.log(_LEAST_WEIGHT)


def by_score(candidates: Iterable[Candidate | None]) -> list[Candidate]:
    """The best first, and each form once."""
    forms: dict[Expression, Candidate] = {}
    for each in sorted(filter(None, candidates), key=lambda each: each.description_length):
        forms.setdefault(with_constants(each.expression, repeat(1.0)), each)
    return list(forms.values())


def choose(candidates: Iterable[Candidate | None], noise: Noise, inputs: np.ndarray) -> Choice:
    found = by_score(candidates)
    if not found:
        raise InputError(
            "No formula was found that keeps to the limits. Allow a larger size or more "
            "operators, or require fewer variables."
        )
    return Choice(
        found[0], _front_through(found[0], found), _alternatives(found, noise, inputs), noise
    )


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
    found: list[Candidate], noise: Noise, inputs: np.ndarray
) -> tuple[tuple[Candidate, float], ...]:
    """Those that the rows cannot tell from the first, but that a further row could."""
    points, kept = probes(inputs, _FAR), [(found[0], 1.0)]
    known = [evaluate(found[0].expression, points)]
    for each in found[1:]:
        weight = math.exp((found[0].description_length - each.description_length) / _TEMPERATURE)
        if weight < _LEAST_WEIGHT or len(kept) == _MOST_ALTERNATIVES:
            break
        values = evaluate(each.expression, points)
        if all(_gap(values, other, noise) > found[0].error for other in known):
            kept.append((each, weight))
            known.append(values)
    total = sum(weight for _, weight in kept)
    return tuple((each, weight / total) for each, weight in kept)


def _gap(values: np.ndarray, other: np.ndarray, noise: Noise) -> float:
    """The widest, in the units of the front's error, but for rounding."""
    usable = (
        np.isfinite(values)
        & np.isfinite(other)
        & ~np.isclose(values, other, 1e-9, 0)
        & (other != 0)
    )
    if not usable.any():
        return 0.0
    table = Observations(np.empty((usable.sum(), 0)), other[usable])
    with np.errstate(all="ignore"):
        return float(np.abs(noise.residuals(table, values[usable])).max())
