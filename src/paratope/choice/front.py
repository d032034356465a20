"""The front of size against error, and the one formula chosen from it."""

from collections.abc import Iterable

from paratope.errors import InputError
from paratope.formula.expression import size
from paratope.task.task import Candidate

_CORNER = 4.0  # At a corner, the last third of a formula saves this many times its length.
_LENIENCE = 0.42
_CLEAR_GAIN = 2.0  # nats


def choose(candidates: Iterable[Candidate | None]) -> Candidate:
    """The shortest description, if the front has a corner there, as it does at a law.

    Where error only slopes down with size, no law is in reach. Each further part is then more
    likely to be real than its length suggests, and so length counts for less.
    """
    found = list(filter(None, candidates))
    if not found:
        raise InputError(
            "No formula was found that keeps to the limits. Allow a larger size or more "
            "operators, or require fewer variables."
        )
    best, longer = min(found, key=_length), min(found, key=_lenient_length)
    if best.exact or _is_corner(best, found):
        return best
    return longer if _lenient_length(longer) < _lenient_length(best) - _CLEAR_GAIN else best


def _length(candidate: Candidate) -> float:
    return candidate.description_length


def _lenient_length(candidate: Candidate) -> float:
    return candidate.description_length - _LENIENCE * candidate.form_length


def _is_corner(best: Candidate, found: list[Candidate]) -> bool:
    simpler = (each for each in found if each.form_length <= 0.65 * best.form_length)
    rival = min(simpler, key=_length, default=best)
    return _length(rival) - _length(best) > _CORNER * (best.form_length - rival.form_length)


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
