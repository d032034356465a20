"""One island's two populations, and the loop that breeds them.

Each antibody of the common population is a lineage that climbs on its own, under its own pressure
against cost, and is replaced when it stalls. The elite keeps what any of them finds, and breeds
too. A learning automaton chooses the operator.
"""

import math
from typing import NamedTuple

import numpy as np

from paratope.automaton import choose, reward
from paratope.compilation import Linked, call
from paratope.engine import genes
from paratope.engine.antibody import ANTIBODY, append, copy, extend, unfold
from paratope.engine.chance import below, chance, log_uniform, one_of, stream_from, uniform
from paratope.kernel import Record, bare_kernel, layout, records
from paratope.search import elite
from paratope.search.breeding.library import Libraries, fragment_count, pick
from paratope.search.breeding.operators import BREEDER, FOUNDING, FREE_POWERS, OPERATORS
from paratope.search.islands.fronts import Niches
from paratope.search.screening import SCREENER, Sample, confirm, screen, weigh_for

_COMMON_SIZE = 8
_LEAST_ODDS = 0.3 / OPERATORS
_CHEAP_TURN = 2e4  # the work, for each block, of a turn that earns the whole reward

ISLAND = layout(
    common=(ANTIBODY, _COMMON_SIZE),
    pressures=(float, _COMMON_SIZE),
    odds=(float, OPERATORS),
    stream=(np.uint64, 1),
    elite=elite.ELITE,  # last, and its niches last within it
)
_BEFORE_NICHES = ISLAND.itemsize - elite.ELITE["niches"].itemsize
SCRATCH = layout(breeder=BREEDER, screener=SCREENER, blank=ANTIBODY)


def new_island(seed: int) -> np.ndarray:
    """An array of one record."""
    island = records(1, ISLAND)
    island["stream"] = stream_from(seed)
    island["odds"] = 1 / OPERATORS
    island["elite"]["leaders"] = island["elite"]["champion"] = -1
    return island


class PackedIsland(NamedTuple):
    """An island between turns, without its empty niches."""

    rest: bytes
    niches: Niches


def packed(island: np.ndarray) -> PackedIsland:
    niches = island[0]["elite"]["niches"]
    places = np.flatnonzero(niches["length"])
    rest = island.view(np.uint8)[:_BEFORE_NICHES].tobytes()
    return PackedIsland(rest, Niches(places, niches[places]))


def unpacked(populations: PackedIsland) -> np.ndarray:
    island = records(1, ISLAND)
    island.view(np.uint8)[:_BEFORE_NICHES] = np.frombuffer(populations.rest, np.uint8)
    island[0]["elite"]["niches"][populations.niches.places] = populations.niches.antibodies
    return island


@bare_kernel
def evolve(
    island: Record,
    scratch: Record,
    sample: Sample,
    libraries: Libraries,
    arrivals: np.ndarray,
    budget: int,
    breed: Linked,
) -> None:
    """Take in `arrivals`, and `breed` until `budget` units of work are spent."""
    screener, trace, blank = scratch.screener, scratch.breeder.trace, scratch.blank
    screener.work = screener.fitter.work = trace.work = scratch.breeder.editor.regression.work = 0
    screener.evaluations = blank.length = 0
    append(blank, genes.EXACT, 1.0)
    append(blank, genes.TERM, 1.0)
    blank.screening_error = math.inf
    for index in range(-1, len(arrivals)):  # A constant arrives first, so the elite is never empty.
        unfold(trace.brood[0], arrivals[index] if index >= 0 else blank)
        weigh_for(screener, trace.brood[0], sample)
        if screen(
            screener, island.elite, trace.brood[0], blank, sample, sample.rules.pressure, False
        ):
            confirm(screener, island.elite, sample)
    # The library is empty if no input varies.
    while fragment_count(libraries[0]) and _work(scratch) < budget:
        _generation(island, scratch, sample, libraries, breed)


@bare_kernel
def _generation(
    island: Record, scratch: Record, sample: Sample, libraries: Libraries, breed: Linked
) -> None:
    """One parent, one operator, and its brood."""
    stream, mechanisms, least = island.stream[:], sample.mechanisms, sample.rules.pressure
    is_common = not (island.elite.count and chance(stream, mechanisms.elite_share))
    if is_common:
        lineage = below(stream, _COMMON_SIZE)
        parent = island.common[lineage]
        if not (mechanisms.evolves and parent.length) or parent.tries > 12 + 0.6 * parent.cost:
            island.pressures[lineage] = log_uniform(stream, max(0.03, least), max(0.4, least))
            _restart(island, lineage, scratch.blank, sample, libraries)
        pressure = island.pressures[lineage]
    else:
        pressure = log_uniform(stream, least, max(0.3, least))
        parent = elite.select(island.elite, pressure, stream)
    parent.tries += 1

    action = choose(island.odds, uniform(stream))
    if parent.head[0] == genes.EXACT:  # A constant has nothing to mutate.
        action = one_of(stream, FOUNDING)
    spent, paid, trace = _work(scratch), False, scratch.breeder.trace
    weigh_for(scratch.screener, parent, sample)
    mates = island.elite
    call(breed, (scratch.breeder, parent, action, mates, sample, libraries, pressure, stream))
    for index in range(trace.brood_size):
        rounds_powers = action == FREE_POWERS and chance(stream, 0.5)
        tree = trace.brood[index]
        if screen(scratch.screener, island.elite, tree, parent, sample, pressure, rounds_powers):
            child = scratch.screener.child
            to_beat = elite.score(parent.screening_error, parent.cost, pressure) - 0.3 * pressure
            if is_common and elite.score(child.screening_error, child.cost, pressure) < to_beat:
                copy(parent, child)
                paid = True
            paid |= confirm(scratch.screener, island.elite, sample)
    if paid:
        # An operator earns by what it finds for its work, not by what it finds for a turn.
        efficiency = min(1.0, _CHEAP_TURN * len(sample.few) / (_work(scratch) - spent))
        reward(island.odds, action, mechanisms.learning_rate * efficiency, _LEAST_ODDS)


@bare_kernel
def _restart(
    island: Record, lineage: int, blank: Record, sample: Sample, libraries: Libraries
) -> None:
    """From a clone of the elite, a fragment or nothing. Its first child takes over, good or bad."""
    cell, stream = island.common[lineage], island.stream[:]
    copy(cell, blank)
    if sample.mechanisms.evolves and island.elite.count and chance(stream, 0.3):
        copy(cell, elite.select(island.elite, island.pressures[lineage], stream))
    elif sample.mechanisms.evolves and chance(stream, 0.3):
        fragment, cell.length = pick(libraries[0], stream), 0
        extend(cell, fragment, 0, fragment.length)
        append(cell, genes.TERM, 1e-9)
    cell.screening_error = math.inf


@bare_kernel
def _work(scratch: Record) -> int:
    screener, breeder = scratch.screener, scratch.breeder
    return (
        screener.work + screener.fitter.work + breeder.trace.work + breeder.editor.regression.work
    )
