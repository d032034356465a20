"""One island's two populations, and the loop that breeds them.

Each antibody of the common population is a lineage that climbs on its own, under its own pressure
against cost, and is replaced when it stalls. The elite keeps what any of them finds, and breeds
too. A learning automaton chooses the operator.
"""

import math

import numpy as np

from paratope.automaton import choose, reward
from paratope.formula import antibody as genes
from paratope.formula.antibody import ANTIBODY, append, copy, extend, unfold
from paratope.kernel import Record, bare_kernel, layout, records
from paratope.search.breeding import pairing
from paratope.search.breeding.library import Libraries, pick, stocked
from paratope.search.breeding.nursery import FOUNDING, FREE_POWERS, NURSERY, OPERATORS, breed
from paratope.search.chance import below, chance, log_uniform, one_of, stream_from, uniform
from paratope.search.selection import elite
from paratope.search.selection.affinity import ASSAY, Sample, confirm, screen

_COMMON_SIZE = 8
_LEAST_ODDS = 0.3 / OPERATORS
_CHEAP_TURN = 2e4  # the work, for each block, of a turn that earns the whole reward

ISLAND = layout(
    elite=elite.ELITE,
    common=(ANTIBODY, _COMMON_SIZE),
    pressures=(float, _COMMON_SIZE),
    odds=(float, OPERATORS),
    stream=(np.uint64, 1),
)
BENCH = layout(nursery=NURSERY, assay=ASSAY, blank=ANTIBODY)  # scratch


def new_island(seed: int) -> np.ndarray:
    """An array of one record."""
    island = records(1, ISLAND)
    island["stream"] = stream_from(seed)
    island["odds"] = 1 / OPERATORS
    island["elite"]["leaders"] = island["elite"]["champion"] = -1
    return island


@bare_kernel
def evolve(
    island: Record,
    bench: Record,
    sample: Sample,
    libraries: Libraries,
    arrivals: np.ndarray,
    budget: int,
) -> None:
    """Take in `arrivals`, and breed until `budget` units of work are spent."""
    assay, study, blank = bench.assay, bench.nursery.study, bench.blank
    assay.work = assay.fitter.work = study.work = bench.nursery.editor.regression.work = 0
    assay.evaluations = blank.length = 0
    pairing.forget(bench.nursery.editor.regression.pairing)
    append(blank, genes.EXACT, 1.0)
    append(blank, genes.TERM, 1.0)
    blank.glance = math.inf
    for index in range(-1, len(arrivals)):  # A constant arrives first, so the elite is never empty.
        unfold(study.brood[0], arrivals[index] if index >= 0 else blank)
        if screen(assay, island.elite, study.brood[0], blank, sample, sample.rules.pressure, False):
            confirm(assay, island.elite, sample)
    while stocked(libraries[0]) and _work(bench) < budget:  # It is empty if no input varies.
        _generation(island, bench, sample, libraries)


@bare_kernel
def _generation(island: Record, bench: Record, sample: Sample, libraries: Libraries) -> None:
    """One parent, one operator, and its brood."""
    stream, tactics, least = island.stream[:], sample.tactics, sample.rules.pressure
    is_common = not (island.elite.count and chance(stream, tactics.elite_share))
    if is_common:
        lineage = below(stream, _COMMON_SIZE)
        parent = island.common[lineage]
        if not (tactics.evolves and parent.length) or parent.tries > 12 + 0.6 * parent.cost:
            island.pressures[lineage] = log_uniform(stream, max(0.03, least), max(0.4, least))
            _restart(island, lineage, bench.blank, sample, libraries)
        pressure = island.pressures[lineage]
    else:
        pressure = log_uniform(stream, least, max(0.3, least))
        parent = elite.select(island.elite, pressure, stream)
    parent.tries += 1

    action = choose(island.odds, uniform(stream))
    if parent.head[0] == genes.EXACT:  # A constant has nothing to mutate.
        action = one_of(stream, FOUNDING)
    spent, paid, study = _work(bench), False, bench.nursery.study
    breed(bench.nursery, parent, action, island.elite, sample, libraries, pressure, stream)
    for index in range(study.brood_size):
        rounds_powers = action == FREE_POWERS and chance(stream, 0.5)
        tree = study.brood[index]
        if screen(bench.assay, island.elite, tree, parent, sample, pressure, rounds_powers):
            child = bench.assay.child
            to_beat = elite.score(parent.glance, parent.cost, pressure) - 0.3 * pressure
            if is_common and elite.score(child.glance, child.cost, pressure) < to_beat:
                copy(parent, child)
                paid = True
            paid |= confirm(bench.assay, island.elite, sample)
    if paid:
        # An operator earns by what it finds for its work, not by what it finds for a turn.
        thrift = min(1.0, _CHEAP_TURN * len(sample.few) / (_work(bench) - spent))
        reward(island.odds, action, tactics.learning_rate * thrift, _LEAST_ODDS)


@bare_kernel
def _restart(
    island: Record, lineage: int, blank: Record, sample: Sample, libraries: Libraries
) -> None:
    """From a clone of the elite, a fragment or nothing. Its first child takes over, good or bad."""
    cell, stream = island.common[lineage], island.stream[:]
    copy(cell, blank)
    if sample.tactics.evolves and island.elite.count and chance(stream, 0.3):
        copy(cell, elite.select(island.elite, island.pressures[lineage], stream))
    elif sample.tactics.evolves and chance(stream, 0.3):
        fragment, cell.length = pick(libraries[0], stream), 0
        extend(cell, fragment, 0, fragment.length)
        append(cell, genes.TERM, 1e-9)
    cell.glance = math.inf


@bare_kernel
def _work(bench: Record) -> int:
    assay, nursery = bench.assay, bench.nursery
    return assay.work + assay.fitter.work + nursery.study.work + nursery.editor.regression.work
