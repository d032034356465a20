"""Which laws are added up, and on what."""

from typing import NamedTuple

from paratope.formula.components import Components

POLYNOMIALS = ("constant", "line", "quadratic", "cubic")


class SumFamily(NamedTuple):
    shapes: tuple[str, ...]  # A sum repeats one of these laws,
    baselines: tuple[str, ...]  # on one of these sums, of which neighbours are alike.
    most: int
    starts: tuple[str, ...] = ()  # the sums that every search tries, beside the single laws


PEAKS = SumFamily(
    (
        "gaussian",
        "lorentzian",
        "pseudo_voigt",
        "split_gaussian",
        "split_pseudo_voigt",
        "exponential_gaussian",
        "voigt",
    ),
    ("", *POLYNOMIALS, "constant + exponential_decay"),
    most=30,
)
WAVES = SumFamily(("sine",), ("", *POLYNOMIALS), most=12, starts=("line + sine",))
FAMILIES = (
    PEAKS,
    WAVES,
    SumFamily(("damped_sine",), ("", "constant", "line"), most=4),
    SumFamily(
        ("exponential_decay",),
        ("", "constant"),
        most=5,
        starts=("2 exponential_decay", "constant + 2 exponential_decay"),
    ),
    SumFamily(("exponential_rise",), ("", "constant"), most=4, starts=("2 exponential_rise",)),
    SumFamily(("hinge",), ("", "constant", "line"), most=6, starts=("line + 2 hinge",)),
    SumFamily(
        ("jump",), ("", "constant", "line"), most=8, starts=("constant + jump", "line + jump")
    ),
)


def split(components: Components) -> tuple[Components, Components]:
    """Into the baseline, and the run of one law that stands on it."""
    last = components[-1].law.name
    count = sum(each.law.name == last for each in components)
    return components[:-count], components[-count:]


def family_of(components: Components) -> SumFamily | None:
    return next((each for each in FAMILIES if components[-1].law.name in each.shapes), None)
