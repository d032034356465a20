"""Systems next to the leader that a regression for one hole at a time would not propose."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, product

import numpy as np

from paratope.dynamics.library import Family, families
from paratope.dynamics.linearisation import Linearisation
from paratope.dynamics.shooting import ShootingFit
from paratope.dynamics.terms import Filling, LibraryTerm

_ALIKE = 0.97  # the cosine between two terms along the path, above which one may do for the other
_PLAINER = 2.0  # nats
_LOOKALIKES = 2


def with_one_less(filling: Filling) -> list[Filling]:
    parts, rows = filling.parts, len(filling.values)
    return [Filling.of(parts[:at] + parts[at + 1 :], rows) for at in range(len(parts))]


def crossed(ranked: Sequence[ShootingFit], count: int) -> list[list[Filling]]:
    """The first, with two holes changed at once to what the runners-up have there."""
    leader, changes = ranked[0].fillings, []
    others: list[dict[tuple[LibraryTerm, ...], Filling]] = [{} for _ in leader]
    for fit in ranked:
        for known, filling in zip(others, fit.fillings, strict=True):
            known.setdefault(filling.terms, filling)
    for first, second in combinations(range(len(leader)), 2):
        ones, twos = ([*enumerate(others[hole].values())][1:] for hole in (first, second))
        for (i, one), (j, two) in product(ones, twos):
            system = list(leader)
            system[first], system[second] = one, two
            changes.append((i + j, system))
    return [system for _, system in sorted(changes, key=lambda change: change[0])[:count]]


def with_plainer_shared_terms(
    around: Linearisation, searched: Collection[str]
) -> Iterator[list[Filling]]:
    """A term that several holes share, replaced in all by a cheaper one that looks alike."""
    skeleton, fillings, seen = around.skeleton, around.fillings, set()
    for hole, filling in enumerate(fillings):
        alike = [
            h for h in range(len(fillings)) if skeleton.arguments(h) == skeleton.arguments(hole)
        ]
        arguments = around.arguments[skeleton.holes[hole][0]]
        for term, values in filling.parts:
            sharers = [other for other in alike if term in fillings[other].terms]
            if len(sharers) < 2 or term in seen or not np.isfinite(arguments).all():
                continue
            seen.add(term)
            own = Family(term, values[:1, 1:]).values(arguments)[:, 0]
            for other, factor in _lookalikes(term, own, arguments, searched):
                yield [
                    _replaced(each, term, other, factor) if at in sharers else each
                    for at, each in enumerate(fillings)
                ]


def _lookalikes(
    term: LibraryTerm, values: np.ndarray, arguments: np.ndarray, searched: Collection[str]
) -> list[tuple[LibraryTerm, float]]:
    """The cheapest, each with the factor that makes it most like the term's values."""
    found = []
    for family in families(arguments, searched):
        if family.term.count == 1 and family.term.nats < term.nats - _PLAINER:
            other = family.values(arguments)[:, 0]
            with np.errstate(all="ignore"):
                if (other @ values) ** 2 > _ALIKE**2 * (other @ other) * (values @ values):
                    found.append((family.term, other @ values / (other @ other)))
    return sorted(found, key=lambda pair: pair[0].nats)[:_LOOKALIKES]


def _replaced(filling: Filling, old: LibraryTerm, new: LibraryTerm, factor: float) -> Filling:
    parts = dict(filling.parts)
    parts[new] = parts.pop(old)[:, :1] * factor + parts.get(new, 0.0)
    return Filling.of(parts.items(), len(filling.values))
