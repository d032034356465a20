"""What the prior believes about the world, in one table.

A price is in nats: minus the log of how often measured laws have that feature. A formula must fit
better by so much to be worth it. The operators' prices are in `formula/operators` (for differential
equations, in `dynamics/terms`), and those of exact numbers in `fitting/exact_numbers`.
"""

from typing import NamedTuple


class Belief(NamedTuple):
    feature: str
    nats: float
    meaning: str


# fmt: off
BELIEFS = (
    # Any formula
    Belief("relation", 2.5, "That the target depends on anything at all"),
    Belief("column", 0.7, "Each use of a column, beside the log of how many there are"),
    Belief("repeated column", 0.8, "Each use of a column after its first"),
    Belief("nested function", 2.0, "A function within a function"),
    Belief("compound angle", 2.0, "A wave whose angle is no column"),
    Belief("steep power", 4.0, "Each factor of e by which an exponent passes 3"),
    Belief("constant with units", 8.0, "With units given, each constant that must carry some"),
    Belief("explained singularity", 4.0, "A pole or an edge that the rows show or keep away from"),
    # A law is short, may hold anything, and leaves little unexplained.
    Belief("coincidence in a law", 2.0, "A constant that happens to be exact, as in exp(-t)"),
    Belief("unexplained law", 8.0, "A law that explains nothing; less, the more it explains"),
    # An empirical formula is a longer affair of tame parts, each less of a surprise.
    Belief("empirical formula", 5.0, "That it is one; its parts then cost up to 38% less"),
    Belief("empirical coincidence", 3.5, "Theory has coincidences, and measured quantities seldom"),
    # A regression costs little more than saying which columns it has.
    Belief("kind of regression", 0.7, "Linear, a power law or exponential"),
    Belief("coefficient", 0.5, "Each of a regression's"),
    Belief("interaction", 1.0, "A product of two columns, beside the log of the number of pairs"),
    Belief("repeated in an interaction", 1.5, "A column that stands in another term too"),
    Belief("ridge penalty", 1.5, "The choice of how far a ridge regression is shrunk"),
    # Measurements follow the named laws far more often than their sizes suggest.
    Belief("common law", 1.4, "Which law it is, of a dozen that are met every day"),
    Belief("known law", 2.8, "Of some thirty that are met often"),
    Belief("rare law", 4.4, "Of the rest"),
    Belief("unexplained rare law", 20.0, "One that explains nothing; most are of precise work"),
    Belief("baseline", 0.7, "That a law stands on a constant, or on another law"),
    Belief("further component", 2.0, "Each peak, decay, wave or break after the first"),
    Belief("reversed constant", 3.0, "A height that is negative"),
    Belief("unseen constant", 2.0, "Each factor of e by which one lies beyond what the rows show"),
    Belief("dilution series", -2.0, "A law of concentrations, where they rise by one factor"),
    Belief("familiar law", -0.015, "A common one, for each row up to 1,000; a known one, half"),
    Belief("product as argument", 0.7, "Whether a law's argument is one column or several"),
    Belief("unforeseen product", 3.5, "That it is several, where no template has named them"),
    # What the user knows
    Belief("coherent units", 2.0, "That a template's quantities need no factors, as in theory"),
    Belief("unused argument", 1.5, "An argument of an unknown function that does not matter"),
    Belief("interpolating constant", 10.0, "Each beyond those that the groups' points support"),
    Belief("long log-odds", 2.0, "Over 25 nodes, where a dozen inputs may each seem to help"),
    # The terms of differential equations
    Belief("term", 0.5, "Each term of a rate"),
    Belief("constant term", 0.7, "One that holds no column"),
    Belief("column in a term", 0.4, "Each use, and at its first the log of how many there are"),
    Belief("saturation", 0.5, "The division in x/(K + x), which is commoner than 1/(K + x)"),
    Belief("special coefficient", 3.0, "That it is ±1, or the same as in another equation"),
    Belief("shared term", 1.2, "One that another equation has: what one loses, another gains"),
    Belief("rate with units", 2.0, "A coefficient that must carry units, as most rates do"),
    Belief("nonlinear input", 2.5, "Each degree beyond the first: most inputs act in proportion"),
    Belief("overdrawn amount", 6.0, "A rate that is negative at 0, of a state that never is"),
    Belief("overdrawn share", 30.0, "The same, where the state is part of a conserved total"),
    Belief("leak", 4.0, "Each term that does not cancel in a total that the rows conserve"),
    Belief("drag", -2.2, "In an equation of motion, a force in the velocity or its square"),
    Belief("mixed force", 1.5, "One that mixes position with velocity"),
    Belief("ornate drag", 4.0, "A wave, an exponential or a divisor that holds a velocity"),
)
# fmt: on
PRICES = {belief.feature: belief.nats for belief in BELIEFS}
