"""A total of states that the measurements conserve, as reactions do mass and epidemics people."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from paratope.dynamics.skeleton import Skeleton
from paratope.dynamics.smoothed import Smoothed
from paratope.dynamics.terms import Filling, LibraryTerm

# The total's standard deviation is below these shares of its least member's range, and its largest.
_OF_THE_LEAST, _OF_THE_LARGEST = 0.3, 0.02
_CANCELS = 0.25  # of a term's largest coefficient, or of its other constants


def conserving_holes(skeleton: Skeleton, smoothed: Smoothed) -> tuple[int, ...]:
    """Those of the states whose sum stays most nearly constant within each run, if any does."""
    path, runs = smoothed.states, [*smoothed.series.runs]
    states = [at for at in skeleton.whole if smoothed.series.counts[at] and not skeleton.positions]
    ranges, best, least = np.ptp(path, axis=0), list[int](), _OF_THE_LARGEST
    for size in range(2, len(states) + 1):
        for members in map(list, combinations(states, size)):
            deviation = max(path[run][:, members].sum(axis=1).std() for run in runs)
            if deviation < min(
                _OF_THE_LEAST * ranges[members].min(), least * ranges[members].max()
            ):
                best, least = members, deviation / ranges[members].max()
    return tuple(skeleton.whole[at] for at in best)


def leaks(fillings: Sequence[Filling], holes: Sequence[int]) -> int:
    """How many terms do not cancel in the sum of these holes."""
    by_term: dict[LibraryTerm, list[np.ndarray]] = {}
    for term, values in (part for hole in holes for part in fillings[hole].parts):
        by_term.setdefault(term, []).append(values[0])
    count = 0
    for values in map(np.array, by_term.values()):
        left = np.r_[abs(values[:, 0].sum()), np.ptp(values[:, 1:], axis=0)]
        if (left > _CANCELS * np.abs(values).max(axis=0)).any():
            count += len(values)
    return count


def balanced(fillings: Sequence[Filling], holes: Sequence[int]) -> Iterator[list[Filling]]:
    """With each of the holes in turn losing just what the others gain."""
    for hole in holes:
        parts: dict[LibraryTerm, np.ndarray] = {}
        for term, values in (part for at in holes if at != hole for part in fillings[at].parts):
            parts.setdefault(term, values * (np.arange(term.count) > 0))[:, 0] -= values[:, 0]
        own = Filling.of(parts.items(), len(fillings[hole].values))
        yield [*fillings[:hole], own, *fillings[hole + 1 :]]
