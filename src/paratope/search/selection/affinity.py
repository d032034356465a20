"""What happens to each child: negative selection, a fit on a few rows, and perhaps one on all."""

import math
from typing import NamedTuple

import numpy as np

from paratope.formula import antibody as genes
from paratope.formula.antibody import ANTIBODY, append, copy, unfold
from paratope.kernel import Record, bare_kernel, layout
from paratope.search.evidence import FLOOR
from paratope.search.rules import (
    INSPECTION,
    MAX_CONSTANTS,
    constant_count,
    inspect,
    lacks,
    small_enough,
)
from paratope.search.selection import elite
from paratope.search.selection.canonical import POOL, canonicalise
from paratope.search.selection.fitting import FITTER, fit, trim
from paratope.search.selection.poles import HANDICAP, INTERVALS, may_be_undefined
from paratope.search.tactics import Tactics

ASSAY = layout(
    fitter=FITTER,
    pool=POOL,
    inspection=INSPECTION,
    intervals=INTERVALS,
    child=ANTIBODY,  # the outcome of `screen`
    finalist=ANTIBODY,
    variant=ANTIBODY,
    tree=ANTIBODY,
    evaluations=int,
    work=int,
)


class Sample(NamedTuple):
    """The problem, as the kernels see it."""

    few: np.ndarray  # the first blocks of `blocks`
    blocks: np.ndarray
    columns: np.ndarray
    rules: Record
    tactics: Tactics


@bare_kernel
def _express(assay: Record, antibody: Record, tree: Record, sample: Sample) -> bool:
    """Write a tree in canonical form, with the required inputs.

    False if it breaks a limit or the units: this search's negative selection.
    """
    assay.work += 300 + 40 * tree.length
    assay.pool.has_units = sample.rules.has_units
    if not canonicalise(antibody, tree, assay.pool):
        return False
    for column in range(len(sample.columns)):
        if sample.columns[column].required and lacks(antibody, column):
            append(antibody, genes.VARIABLE, column)
            append(antibody, genes.TERM, 1.0)
            if antibody.length > genes.MAX_GENES:
                return False
    if constant_count(antibody) > MAX_CONSTANTS:
        return False
    return inspect(antibody, sample.rules, sample.columns, assay.inspection)


@bare_kernel
def _score(antibody: Record, pressure: float) -> float:
    return elite.score(antibody.error, antibody.cost, pressure)


@bare_kernel
def _mature(
    assay: Record,
    antibody: Record,
    blocks: np.ndarray,
    sample: Sample,
    bar: float,
    pressure: float,
    force: bool,
) -> None:
    """Fit, and if the error is under `bar`, shed constants for as long as the score gains."""
    variant, rules = assay.variant, sample.rules
    copy(variant, antibody)
    antibody.error = math.inf
    for _ in range(4):
        assay.evaluations += 1
        variant.error = fit(assay.fitter, variant, blocks, 25, bar, 0.3 * rules.pressure)
        variant.error = max(variant.error, FLOOR)
        if variant.error < bar and may_be_undefined(variant, sample.columns, assay.intervals):
            variant.error *= HANDICAP if variant.error > FLOOR else 1.0
        gains = _score(variant, pressure) < _score(antibody, pressure)
        if not (gains or (force and variant.error < math.inf)):
            return
        copy(antibody, variant)
        if not (variant.error < bar and trim(assay.fitter, variant, pressure, FLOOR, force)):
            return
        unfold(assay.tree, variant)
        if not _express(assay, variant, assay.tree, sample):
            return


@bare_kernel
def screen(
    assay: Record,
    elitists: Record,
    tree: Record,
    parent: Record,
    sample: Sample,
    pressure: float,
    force: bool,
) -> bool:
    """Fit a tree on the few rows, as `assay.child`. False if it is not worth a second look."""
    child = assay.child
    if not _express(assay, child, tree, sample):
        return False
    bar = parent.glance * math.exp(pressure * max(parent.cost - child.cost, 0))
    bar = max(bar, elite.bar(elitists, child, sample.rules, True))
    if child.cost > sample.rules.max_cost and parent.glance < math.inf:
        bar = 0.01 * parent.glance
    _mature(assay, child, sample.few, sample, bar, pressure, force)
    child.glance = child.error
    return child.error < math.inf and small_enough(child, sample.rules)


@bare_kernel
def confirm(assay: Record, elitists: Record, sample: Sample) -> bool:
    """Offer the screened child to the elite, on all rows. True if it is admitted."""
    finalist, rules = assay.finalist, sample.rules
    if not assay.child.glance < 0.999 * elite.bar(elitists, assay.child, rules, True):
        return False
    copy(finalist, assay.child)
    if len(sample.few) < len(sample.blocks):
        bar = 1.1 * elite.bar(elitists, finalist, rules, False)
        _mature(assay, finalist, sample.blocks, sample, bar, rules.pressure, False)
        finalist.glance = assay.child.glance
    return elite.admit(elitists, finalist, rules)
