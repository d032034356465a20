"""The front of size against error, and the one formula chosen from it."""

from collections.abc import Iterable

from paratope.errors import InputError
from paratope.formula.expression import size
from paratope.search.task import Candidate

_SIMPLE = 25.0  # nats; a shorter formula has too little front before it to show a slope
_CORNER = 6.0  # At a corner, the last third of a formula saves this many times its length.
_LENIENCE = 0.45
_ROWS_FOR_LENIENCE = 100


def choose(candidates: Iterable[Candidate | None], rows: int) -> Candidate:
    """The shortest description, if the front has a corner there, as it does at a law.

    Where error only slopes down with size, no law is in reach. Each further part is then more
    likely to be real than its length suggests, and so length counts for less.
    """
    found = list(filter(None, candidates))
    best = _shortest(found, 0.0)
    simpler = [each for each in found if each.form_length <= 0.65 * best.form_length]
    if best.exact or not simpler or best.form_length < _SIMPLE or rows < _ROWS_FOR_LENIENCE:
        return best
    rival = _shortest(simpler, 0.0)
    saving = rival.description_length - best.description_length
    is_corner = saving > _CORNER * (best.form_length - rival.form_length)
    return best if is_corner else _shortest(found, _LENIENCE)


def _shortest(found: list[Candidate], lenience: float) -> Candidate:
    if found:
        return min(found, key=lambda each: each.description_length - lenience * each.form_length)
    raise InputError(
        "No formula was found that keeps to the limits. Allow a larger size or more operators, "
        "or require fewer variables."
    )


def front_through(chosen: Candidate, others: Iterable[Candidate | None]) -> tuple[Candidate, ...]:
    """By rising size and falling error. Any that would hide the chosen one is left out."""
    front: list[Candidate] = []
    length = size(chosen.expression)
    for each in sorted(
        dict.fromkeys([chosen, *filter(None, others)]),
        key=lambda c: (size(c.expression), c.description_length),
    ):
        own = size(each.expression)
        hides = own == length or (own < length and each.error <= chosen.error)
        gains = not front or (
            own > size(front[-1].expression) and each.error < 0.9999 * front[-1].error
        )
        is_rounding = own > length and chosen.exact
        if each is chosen or (gains and not hides and not is_rounding):
            front.append(each)
    return tuple(front)
