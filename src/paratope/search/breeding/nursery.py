"""The operators that the automaton chooses among: each turns a parent into a brood."""

import numpy as np

from paratope.kernel import Record, bare_kernel, layout
from paratope.search.breeding import editing, mutations
from paratope.search.breeding.library import MARROW, Libraries, clear, stock, stocked
from paratope.search.breeding.links import GROWTH, INVERSE, LINKS, POWER, PRODUCT, SUM
from paratope.search.breeding.study import STUDY, examine
from paratope.search.rules import inspect
from paratope.search.selection import elite
from paratope.search.selection.affinity import Sample

# The first operators are receptor editing through each of its links.
CHANGE, ENCLOSE, GRAFT, CROSS, PRUNE, REGROUP, LOOSEN, FREE_POWERS, JOLT = range(LINKS, LINKS + 9)
OPERATORS = JOLT + 1
FOUNDING = (SUM, INVERSE, POWER, GROWTH, PRODUCT, PRODUCT)
_CLONES = 4  # the children that a cheap mutation makes from one study

NURSERY = layout(study=STUDY, editor=editing.EDITOR, marrow=MARROW)


@bare_kernel
def breed(
    nursery: Record,
    parent: Record,
    action: int,
    mates: Record,
    sample: Sample,
    libraries: Libraries,
    pressure: float,
    stream: np.ndarray,
) -> None:
    """Leave the children in `nursery.study.brood`."""
    study, marrow, rules = nursery.study, nursery.marrow, sample.rules
    library, donations = libraries
    examine(study, parent, sample.few)
    inspect(study.tree, rules, sample.columns, study.inspection)
    for _ in range(sample.tactics.donations):
        if stocked(donations) == len(donations.fragments):
            clear(donations)
        mutations.draft_donation(marrow.draft, study, library, rules, stream)
        stock(donations, marrow, sample.few, rules, sample.columns)
        study.work += 300 + 300 * len(sample.few)
    if action < LINKS and sample.tactics.edits:
        editing.edit(nursery.editor, study, action, sample, libraries, pressure, stream)
        return
    block = sample.few[0]
    for _ in range(1 if action >= FREE_POWERS else _CLONES):
        if action == CHANGE:
            mutations.change_genes(study, rules, stream)
        elif action == ENCLOSE:
            mutations.enclose(study, block, rules, stream)
        elif action == CROSS:
            mate = elite.select(mates, pressure, stream) if mates.count else parent
            mutations.cross(study, block, mate, marrow.draft, stream)
        elif action == PRUNE:
            mutations.prune(study, block, stream)
        elif action == REGROUP:
            mutations.regroup(study, stream)
        elif action == LOOSEN:
            mutations.loosen(study, stream)
        elif action == FREE_POWERS:
            mutations.free_powers(study, sample.columns, stream)
        elif action == JOLT:
            mutations.jolt(study, stream)
        else:
            mutations.graft(study, block, library, stream)
