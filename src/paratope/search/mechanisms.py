"""How much the default search leans on each of its mechanisms.

These are no settings for users: one set serves every problem. The benchmarks turn each off to
measure what it is worth.
"""

from typing import NamedTuple


class Mechanisms(NamedTuple):
    evolves: bool = True  # Without it, every child is a sparse fit of the library to the target.
    edits: bool = True  # receptor editing
    pairing: float = 0.3  # the share of edits that also look for a pair, where there is no noise
    pursuit: float = 0.15  # the odds, beside those, of an edit that goes on to a long, exact sum
    inversion: float = 0.7  # the share of edits that solve for their node exactly
    suspects: int = 5  # the most nodes that vie to be edited
    periodogram: bool = True
    donations: int = 2  # fragments that each parent adds to the library
    elite_share: float = 0.4  # of the parents; the others are of the common population
    learning_rate: float = 0.02  # of the automaton
    explores: bool = True  # Without it, there are only home islands.
    robust: float = 0.85  # the share of explorers with robust errors, where those are needed most
    parts: float = 0.5  # the share of those on few rows that get recurring parts as inputs
    relations: float = 1.5  # a home's work on polynomial relations, over that on breeding
    angles: float = 0.5  # the share of a home's turns that look for the long angle of a wave


MECHANISMS = Mechanisms()
