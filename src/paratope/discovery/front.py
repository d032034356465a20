"""From scored formulas to the chosen one, the front through it, and its alternatives."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.fillings import form_of
from paratope.discovery.outcome import Selection
from paratope.fitting.fit import Fit
from paratope.formula.components import label_of
from paratope.formula.expression import Expression, evaluate, size
from paratope.formula.holes import closed
from paratope.likelihood.base import Likelihood
from paratope.scoring.between_rows import probes
from paratope.scoring.priors import is_tame

TEXTBOOK = 5  # named laws that are shown beside the chosen formula
_NEAR_TIE = 8.0  # nats
_MOST_ALTERNATIVES = 10
# The prior is rough, and the search has missed most rivals, so the odds are taken at their root.
_TEMPERATURE = 2.0
_FAR = 0.4  # of a range: formulas that agree within the noise so far beyond it count as one
_LEAST_WEIGHT = 0.01  # beside the chosen formula's
RIVAL_NATS = -_TEMPERATURE * math.log(_LEAST_WEIGHT)

AnyFit = TypeVar("AnyFit", bound=Fit)


def by_score(fits: Iterable[Fit | None]) -> list[Fit]:
    """The best first, and each form once under each name."""
    forms: dict[tuple[Expression, str], Fit] = {}
    for fit in sorted(filter(None, fits), key=lambda fit: fit.score.total):
        forms.setdefault((form_of(fit.expression), _label(fit)), fit)
    return list(forms.values())


def _label(fit: Fit) -> str:
    return label_of(fit.components or fit.template.components)


def size_of(fit: Fit) -> int:
    return size(closed(fit.expression))


def keeping_saved(ranked: list[Fit], saved: Iterable[Fit]) -> list[Fit]:
    """A saved formula gives way to none that is as long and fits worse, on a near tie."""
    for old in saved:
        ranked = [
            replace(old, score=new.score)
            if size_of(old) <= size_of(new)
            and old.error < new.error
            and 0 <= old.score.total - new.score.total < _NEAR_TIE
            else new
            for new in ranked
        ]
    return ranked


def choose(fits: Iterable[Fit], likelihood: Likelihood, data: Observations) -> Selection:
    found = by_score(fits)
    if likelihood.has_tolerance:
        chosen = _shortest_within(likelihood.tolerance, found)
        front = _front_through(chosen, sorted(found, key=lambda fit: fit.error))
        return Selection(chosen, front, ((chosen, 1.0),), likelihood)
    alternatives = _alternatives(found, likelihood, data)
    front, textbook = _front_through(found[0], found), tuple(best_of_each_law(found)[:TEXTBOOK])
    return Selection(found[0], front, alternatives, likelihood, textbook)


def _shortest_within(tolerance: float, fits: list[Fit]) -> Fit:
    """Or else the closest."""
    within = [fit for fit in fits if fit.error <= tolerance]
    if not within:
        return min(fits, key=lambda fit: fit.error)
    return min(within, key=lambda fit: (size_of(fit), len(fit.template.values), fit.error))


def best_of_each_law(ranked: Iterable[Fit]) -> list[Fit]:
    by_label: dict[str, Fit] = {}
    for fit in ranked:
        if label := _label(fit):
            by_label.setdefault(label, fit)
    return [*by_label.values()]


def _front_through(chosen: Fit, found: list[Fit]) -> tuple[Fit, ...]:
    """By rising size and falling error. Any that would hide the chosen one is left out."""
    front: list[Fit] = []
    length = size_of(chosen)
    for each in sorted(found, key=size_of):
        own = size_of(each)
        hides = own == length or (own < length and each.error <= chosen.error)
        gains = not front or (own > size_of(front[-1]) and each.error < 0.9999 * front[-1].error)
        is_rounding = own > length and chosen.is_exact
        if each is chosen or (
            gains and not (hides or is_rounding or _is_far_fetched(each, chosen))
        ):
            front.append(each)
    return tuple(front)


def _is_far_fetched(fit: Fit, chosen: Fit) -> bool:
    """No reader would choose a wave or a steep power that the score has ruled out, such as one of
    the number of the run."""
    is_ruled_out = fit.score.total > chosen.score.total + RIVAL_NATS
    return is_ruled_out and not is_tame(fit.with_numbers) and is_tame(chosen.with_numbers)


def weighted_alternatives(
    ranked: Sequence[AnyFit],
    values_of: Callable[[AnyFit], np.ndarray],
    differ: Callable[[np.ndarray, np.ndarray], bool],
) -> tuple[tuple[AnyFit, float], ...]:
    """The first, and those that the rows cannot tell from it, with weights that add up to 1.

    Fits count as one unless their values somewhere `differ`, so that a further row could tell.
    """
    kept, known = [(ranked[0], 1.0)], [values_of(ranked[0])]
    for each in ranked[1:]:
        weight = math.exp((ranked[0].score.total - each.score.total) / _TEMPERATURE)
        if weight < _LEAST_WEIGHT or len(kept) == _MOST_ALTERNATIVES:
            break
        values = values_of(each)
        if all(differ(values, other) for other in known):
            kept.append((each, weight))
            known.append(values)
    total = sum(weight for _, weight in kept)
    return tuple((each, weight / total) for each, weight in kept)


def _alternatives(
    found: list[Fit], likelihood: Likelihood, data: Observations
) -> tuple[tuple[Fit, float], ...]:
    likelihood = likelihood if likelihood.is_least_squares else Likelihood()
    points = probes(data, _FAR)
    return weighted_alternatives(
        found,
        lambda fit: evaluate(fit.expression, points),
        lambda values, other: _widest_difference(values, other, likelihood) > found[0].error,
    )


def _widest_difference(values: np.ndarray, other: np.ndarray, likelihood: Likelihood) -> float:
    """In the units of the front's error, but for rounding."""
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
        return float(np.abs(likelihood.residuals(table, values[usable])).max())
