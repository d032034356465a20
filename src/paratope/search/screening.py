"""What happens to each child: negative selection, a fit on a few rows, and perhaps one on all."""

import math
from typing import NamedTuple

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import ANTIBODY, MAX_GENES, append, copy, unfold
from paratope.engine.canonical import POOL, canonicalise
from paratope.engine.fitter import FITTER, fit, trim
from paratope.engine.intervals import HANDICAP, INTERVALS, may_be_undefined
from paratope.engine.machine import BLOCK, WEIGHT
from paratope.engine.robust import SQUARES, reweigh
from paratope.engine.rules import (
    FLOOR,
    INSPECTION,
    MAX_CONSTANTS,
    constant_count,
    inspect,
    lacks,
    needs_positive,
    small_enough,
)
from paratope.kernel import Record, bare_kernel, layout
from paratope.search import elite
from paratope.search.mechanisms import Mechanisms

_REWEIGHTINGS = 4

SCREENER = layout(
    squares=SQUARES,
    weights=(float, BLOCK),  # the parent's, on a robust island
    fitter=FITTER,
    pool=POOL,
    inspection=INSPECTION,
    intervals=INTERVALS,
    child=ANTIBODY,  # the outcome of `screen`
    finalist=ANTIBODY,
    variant=ANTIBODY,
    tree=ANTIBODY,
    guarded=ANTIBODY,
    evaluations=int,
    work=int,
)


class Sample(NamedTuple):
    """The problem, as the kernels see it."""

    few: np.ndarray  # the first blocks of `blocks`
    blocks: np.ndarray
    scales: np.ndarray  # of the rows, block by block, before any robust weights
    columns: np.ndarray
    rules: Record
    mechanisms: Mechanisms


@bare_kernel
def _canonical_and_allowed(
    screener: Record, antibody: Record, tree: Record, sample: Sample
) -> bool:
    """Write a tree in canonical form, with the required inputs.

    False if it breaks a limit or the units: this search's negative selection.
    """
    screener.work += 300 + 40 * tree.length
    screener.pool.has_units = sample.rules.has_units
    if sample.rules.is_robust and sample.rules.allowed[genes.ABS] and tree.length <= MAX_GENES:
        tree = _guarded(screener.guarded, tree, sample.columns)
    if not canonicalise(antibody, tree, screener.pool):
        return False
    for column in range(len(sample.columns)):
        if sample.columns[column].required and lacks(antibody, column):
            append(antibody, genes.VARIABLE, column)
            append(antibody, genes.TERM, 1.0)
            if antibody.length > MAX_GENES:
                return False
    if constant_count(antibody) > MAX_CONSTANTS:
        return False
    return inspect(antibody, sample.rules, sample.columns, screener.inspection)


@bare_kernel
def _guarded(guarded: Record, tree: Record, columns: np.ndarray) -> Record:
    """With abs under roots and logarithms. The right operand is positive on every row, but those
    on the way to it seldom are."""
    guarded.length = 0
    for position in range(tree.length):
        gene, operand = tree.head[position], tree.tail[position]
        append(guarded, gene, operand)
        is_positive = gene == genes.VARIABLE and columns[int(operand)].low >= 0.0
        if gene != genes.ABS and not is_positive and needs_positive(tree, position):
            append(guarded, genes.ABS, 0.0)
    return guarded


@bare_kernel
def weigh_for(screener: Record, parent: Record, sample: Sample) -> None:
    """On a robust island, a parent's children are bred and first fitted under its weights."""
    if sample.rules.is_robust:
        if (
            reweigh(screener.squares[:], screener.fitter, parent, sample.few, sample.scales)
            < math.inf
        ):
            _copy_block(screener.weights[:], sample.few[0, WEIGHT])
        else:
            _copy_block(screener.weights[:], sample.scales[0])
            _copy_block(sample.few[0, WEIGHT], sample.scales[0])


@bare_kernel
def _copy_block(out: np.ndarray, source: np.ndarray) -> None:
    for row in range(BLOCK):
        out[row] = source[row]


@bare_kernel
def _fit(
    screener: Record, antibody: Record, blocks: np.ndarray, sample: Sample, bar: float
) -> float:
    screener.evaluations += 1
    fitter, rest, error = screener.fitter, 0.3 * sample.rules.pressure, math.inf
    if not sample.rules.is_robust:
        return fit(fitter, antibody, blocks, 25, bar, rest)
    for _ in range(_REWEIGHTINGS):
        last, error = error, fit(fitter, antibody, blocks, 12, 1.5 * bar, 0.05)
        if not error < 30.0 * bar:
            break
        error = reweigh(screener.squares[:], fitter, antibody, blocks, sample.scales)
        if not FLOOR < error < min(bar, 0.8 * last):
            break
    return error


@bare_kernel
def _score(antibody: Record, pressure: float) -> float:
    return elite.score(antibody.error, antibody.cost, pressure)


@bare_kernel
def _fit_and_trim(
    screener: Record,
    antibody: Record,
    blocks: np.ndarray,
    sample: Sample,
    bar: float,
    pressure: float,
    force: bool,
) -> None:
    """Fit, and if the error is under `bar`, shed constants for as long as the score gains."""
    variant, rules = screener.variant, sample.rules
    copy(variant, antibody)
    antibody.error = math.inf
    for _ in range(4):
        variant.error = max(_fit(screener, variant, blocks, sample, bar), FLOOR)
        if (
            variant.error < bar
            and not rules.is_robust
            and may_be_undefined(
                variant, sample.columns, screener.fitter.machine.definitions, screener.intervals
            )
        ):
            variant.error *= HANDICAP if variant.error > FLOOR else 1.0
        gains = _score(variant, pressure) < _score(antibody, pressure)
        if not (gains or (force and variant.error < math.inf)):
            return
        copy(antibody, variant)
        if not (variant.error < bar and trim(screener.fitter, variant, pressure, FLOOR, force)):
            return
        unfold(screener.tree, variant)
        if not _canonical_and_allowed(screener, variant, screener.tree, sample):
            return


@bare_kernel
def screen(
    screener: Record,
    elitists: Record,
    tree: Record,
    parent: Record,
    sample: Sample,
    pressure: float,
    force: bool,
) -> bool:
    """Fit a tree on the few rows, as `screener.child`. False if it is not worth a second look."""
    child = screener.child
    if not _canonical_and_allowed(screener, child, tree, sample):
        return False
    bar = parent.screening_error * math.exp(pressure * max(parent.cost - child.cost, 0))
    bar = max(bar, elite.bar(elitists, child, sample.rules, True))
    if child.cost > sample.rules.max_cost and parent.screening_error < math.inf:
        bar = 0.01 * parent.screening_error
    if sample.rules.is_robust:
        _copy_block(sample.few[0, WEIGHT], screener.weights[:])
    _fit_and_trim(screener, child, sample.few, sample, bar, pressure, force)
    child.screening_error = child.error
    return child.error < math.inf and small_enough(child, sample.rules)


@bare_kernel
def confirm(screener: Record, elitists: Record, sample: Sample) -> bool:
    """Offer the screened child to the elite, on all rows. True if it is admitted."""
    finalist, rules = screener.finalist, sample.rules
    if not screener.child.screening_error < 0.999 * elite.bar(
        elitists, screener.child, rules, True
    ):
        return False
    copy(finalist, screener.child)
    if len(sample.few) < len(sample.blocks):
        bar = 1.1 * elite.bar(elitists, finalist, rules, False)
        if rules.is_robust:
            error = reweigh(
                screener.squares[:], screener.fitter, finalist, sample.blocks, sample.scales
            )
            if not error < 4.0 * bar:
                return False
        _fit_and_trim(screener, finalist, sample.blocks, sample, bar, rules.pressure, False)
        finalist.screening_error = screener.child.screening_error
    return small_enough(finalist, rules) and elite.admit(elitists, finalist, rules)
