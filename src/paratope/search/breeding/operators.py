"""The operators that the automaton chooses among: each turns a parent into a brood."""

import numpy as np

from paratope.engine import genes
from paratope.engine.rules import inspect
from paratope.kernel import Record, bare_kernel, layout
from paratope.search import elite
from paratope.search.breeding import editing, mutations
from paratope.search.breeding.library import (
    DRAFTING,
    Libraries,
    add_fragment,
    clear,
    fragment_count,
)
from paratope.search.breeding.links import GROWTH, INVERSE, LINKS, POWER, PRODUCT, SUM
from paratope.search.breeding.periodogram import PERIODOGRAM, add_waves
from paratope.search.breeding.trace import TRACE, trace_parent
from paratope.search.screening import Sample

# The first operators are receptor editing through each of its links.
WAVE, CHANGE, ENCLOSE, GRAFT, CROSS, PRUNE, REGROUP, LOOSEN, FREE_POWERS, PERTURB = range(
    LINKS, LINKS + 10
)
OPERATORS = PERTURB + 1
FOUNDING = (*(SUM, INVERSE, POWER, GROWTH, PRODUCT, PRODUCT) * 2, WAVE)
_CLONES = 4  # the children that a cheap mutation makes from one trace
_STALLED = 40  # broods

BREEDER = layout(trace=TRACE, editor=editing.EDITOR, drafting=DRAFTING, periodogram=PERIODOGRAM)


@bare_kernel
def breed(
    breeder: Record,
    parent: Record,
    action: int,
    mates: Record,
    sample: Sample,
    libraries: Libraries,
    pressure: float,
    stream: np.ndarray,
) -> None:
    """Leave the children in `breeder.trace.brood`."""
    trace, drafting, rules = breeder.trace, breeder.drafting, sample.rules
    library, donations = libraries
    trace_parent(trace, parent, sample.few)
    inspect(trace.tree, rules, sample.columns, trace.inspection)
    for _ in range(sample.mechanisms.donations):
        if fragment_count(donations) == len(donations.fragments):
            clear(donations)
        mutations.draft_donation(drafting.draft, trace, library, rules, stream)
        add_fragment(donations, drafting, sample.few, rules, sample.columns)
        trace.work += 300 + 300 * len(sample.few)
    if action < LINKS and sample.mechanisms.edits:
        editing.edit(breeder.editor, trace, action, sample, libraries, pressure, stream)
        return
    if action == WAVE and rules.allowed[genes.COS] and sample.mechanisms.periodogram:
        has_stalled = parent.tries > _STALLED and sample.mechanisms.pairing > 0.0  # not for noise
        add_waves(breeder.periodogram, trace, library, has_stalled, stream)
        return
    block = sample.few[0]
    for _ in range(1 if action >= FREE_POWERS else _CLONES):
        if action == CHANGE:
            mutations.change_genes(trace, rules, stream)
        elif action == ENCLOSE:
            mutations.enclose(trace, block, rules, stream)
        elif action == CROSS:
            mate = elite.select(mates, pressure, stream) if mates.count else parent
            mutations.cross(trace, block, mate, drafting.draft, stream)
        elif action == PRUNE:
            mutations.prune(trace, block, stream)
        elif action == REGROUP:
            mutations.regroup(trace, stream)
        elif action == LOOSEN:
            mutations.loosen(trace, stream)
        elif action == FREE_POWERS:
            mutations.free_powers(trace, sample.columns, stream)
        elif action == PERTURB:
            mutations.perturb(trace, stream)
        else:
            mutations.graft(trace, block, library, stream)
