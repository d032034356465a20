"""One island's turn of work.

It depends only on what it is handed, so one core, threads and a cluster all give one answer.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from paratope.formula.expression import evaluate
from paratope.formula.machine import BLOCK
from paratope.kernel import aligned, records
from paratope.search.breeding.enumeration import fill
from paratope.search.breeding.library import MAX_FEW, Libraries, Storeroom
from paratope.search.evidence import Evidence
from paratope.search.islands.climate import LIBRARY_ROOM, Climate
from paratope.search.islands.island import BENCH, evolve
from paratope.search.rules import adapt
from paratope.search.selection.affinity import Sample
from paratope.search.tactics import Tactics

_DONATIONS = 256


class Turn(NamedTuple):
    place: int
    climate: Climate
    island: np.ndarray  # one record
    arrivals: np.ndarray
    budget: int


class _Workshop:
    """The memory of one place on the map, and what is built there for the present climate."""

    def __init__(self) -> None:
        self.bench = records(1, BENCH)[0]
        self._marrow = Storeroom(LIBRARY_ROOM)
        self._donations = Storeroom(_DONATIONS * MAX_FEW // BLOCK)
        self._seed = -1

    def suit(self, climate: Climate, habitat: "Habitat") -> tuple[Sample, Libraries]:
        if self._seed != climate.seed:
            self._sample = sample = habitat.sample(climate)
            self._library = self._marrow.empty_library(climate.capacity, climate.few)
            fill(self._library, sample.few, sample.rules, sample.columns, climate.seed)
            self._seed = climate.seed
        return self._sample, (self._library, self._donations.empty_library(_DONATIONS, climate.few))


class Habitat:
    """The problem. A cluster's workers each get it once, and keep their own workshops."""

    def __init__(self, evidence: Evidence, rules: np.ndarray, tactics: Tactics) -> None:
        self._problem = evidence, rules, tactics
        self.workshops: dict[int, _Workshop] = defaultdict(_Workshop)

    def __reduce__(self) -> tuple[Any, ...]:
        return Habitat, self._problem

    def sample(self, climate: Climate) -> Sample:
        evidence, rules, tactics = self._problem
        inputs = evidence.inputs[climate.rows]
        seen = replace(
            evidence,
            inputs=np.column_stack([evaluate(each, inputs) for each in climate.inputs]),
            target=evidence.target[climate.rows],
            scales=evidence.scales[climate.rows] * climate.emphasis,
        )
        blocks, columns = seen.blocks(), aligned(climate.box)
        if len(climate.beyond):  # A patch: poles elsewhere are no concern.
            columns["low"], columns["high"] = seen.inputs.min(axis=0), seen.inputs.max(axis=0)
        rules = adapt(aligned(rules)[0], seen.rows, len(columns), climate.max_cost)
        tactics = tactics._replace(pairing=tactics.pairing * climate.seeks_pairs)
        return Sample(blocks[: climate.few], blocks, columns, rules, tactics)


def take_turn(habitat: Habitat, turn: Turn) -> tuple[np.ndarray, int]:
    """The island afterward, and how many antibodies it fitted."""
    workshop, island = habitat.workshops[turn.place], aligned(turn.island)
    sample, libraries = workshop.suit(turn.climate, habitat)
    evolve(island[0], workshop.bench, sample, libraries, aligned(turn.arrivals), turn.budget)
    return island, int(workshop.bench["assay"]["evaluations"])
