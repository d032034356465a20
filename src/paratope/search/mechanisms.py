"""How much the default search leans on each of its mechanisms.

These are no settings for users: one set serves every problem. The benchmarks turn each off to
measure what it is worth.
"""

from typing import NamedTuple


class Mechanisms(NamedTuple):
    evolves: bool = True  # Without it, every child is a sparse fit of the library to the target.
    edits: bool = True  # receptor editing
    pairing: float = 0.3  # the share of edits that also look for a pair, where there is no noise
    donations: int = 2  # fragments that each parent adds to the library
    elite_share: float = 0.4  # of the parents; the others are of the common population
    learning_rate: float = 0.02  # of the automaton
    explores: bool = True
    robust: float = 0.85  # the share of explorers with robust errors
    inherit: float = 0.5
    subproblems: float = 0.25  # the share of those that seek one part of a good formula
    patience: int = 2
    suspects: int = 5
    inversion: float = 0.7
    pursuit: float = 0.15
    a: float = 0.6
    b: float = 1.25
    c: float = 0.0
    patches: float = 0.65  # the share of explorers that look for a patch of rows
    parts: float = 0.5  # the share of those on few rows that get recurring parts as inputs


MECHANISMS = Mechanisms()
