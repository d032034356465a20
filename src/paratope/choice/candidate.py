"""A finished formula with its score, and a choice among such."""

from dataclasses import dataclass

from paratope.formula.expression import Expression
from paratope.stats.noise import Noise


@dataclass(frozen=True)
class Candidate:
    expression: Expression
    error: float  # under the noise
    description_length: float  # in nats; the shortest is chosen
    exact: bool = False  # whether all of its error could be rounding


@dataclass(frozen=True)
class Choice:
    chosen: Candidate
    front: tuple[Candidate, ...]  # by rising size and falling error; it holds the chosen one
    alternatives: tuple[tuple[Candidate, float], ...]  # with their weights; the chosen one first
    noise: Noise
