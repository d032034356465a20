"""Receptor editing: solve for what a subtree should output, and look that up in the library.

An edit is a greedy sparse fit through one of the `links`. The node's old value may be dropped, and
may gain powers of the inputs. The parent's own constants are columns of the fit too, so a fragment
scores only for what no refit could do.
"""

import math

import numpy as np

from paratope.engine import functions, genes
from paratope.engine.antibody import subtree_start
from paratope.engine.chance import below, chance, log_uniform
from paratope.engine.machine import BLOCK
from paratope.engine.sweep import (
    FREE,
    GRAM,
    MAX_COLUMNS,
    TO_HALF,
    TO_WHOLE,
    TO_ZERO,
)
from paratope.kernel import Record, bare_kernel, layout
from paratope.linear_algebra import dot
from paratope.search.breeding import links
from paratope.search.breeding.edited_child import (
    INPUT_POWER,
    LOOKED_UP,
    OFFSET,
    OWN_CONSTANT,
    RESOLUTION,
    SCALE,
    write_child,
)
from paratope.search.breeding.inversion import take_secants
from paratope.search.breeding.library import FRAGMENT, LOGARITHM, PLAIN, Libraries, read_output
from paratope.search.breeding.links import FACTOR, GROWTH, INVERSE, POWER, PRODUCT, SUM
from paratope.search.breeding.lookup import HITS, REGRESSION, enter, prepare_scan, project, scan
from paratope.search.breeding.trace import ROWS, suspect_site
from paratope.search.screening import Sample

_MOST_FRAGMENTS = 6
_MOST_POWERS = 10
_COLLAPSE = 0.02  # A step that leaves so small a share has found the last large term.

EDITOR = layout(
    regression=REGRESSION,
    share=(float, ROWS),  # the node's weighted share of the result
    scratch=(float, (2, BLOCK)),
    solved=GRAM,
    roles=(int, MAX_COLUMNS),
    subjects=(int, MAX_COLUMNS),  # a position in the parent, or an input column
    kinds=(int, MAX_COLUMNS),
    centres=(float, MAX_COLUMNS),  # the mean logarithm of an input
    coefficients=(float, MAX_COLUMNS),
    fragments=(FRAGMENT, MAX_COLUMNS),
    link=links.LINK,
    site=int,
    takes_roots=bool,  # of factors whose sign changes
    keeps=bool,  # the old value
    placeholder=float,  # the number that takes the place of a value that is dropped
)


@bare_kernel
def edit(
    editor: Record,
    trace: Record,
    link: int,
    sample: Sample,
    libraries: Libraries,
    pressure: float,
    stream: np.ndarray,
) -> None:
    """Add to the brood the best few children at each step of one greedy fit."""
    links.draw(editor.link, link, stream)
    if link == INVERSE and not sample.rules.allowed[editor.link.function]:
        return
    entrants = 1 + below(stream, sample.mechanisms.suspects)
    editor.site = suspect_site(trace, link != SUM, entrants, stream)
    if chance(stream, sample.mechanisms.inversion):
        one_sign = sample.rules.is_robust and chance(stream, 0.5)
        take_secants(trace, editor.site, sample.few, editor.share[:], one_sign)
        trace.work += 5 * trace.rows
    editor.takes_roots = sample.rules.is_robust and chance(stream, 0.5)
    may_keep = link != INVERSE and trace.tree.length > 1
    editor.keeps = link == FACTOR or (may_keep and chance(stream, 0.65))
    _set_up(editor, trace, stream)
    odds_of_powers = 1.0 if link == PRODUCT else 0.7 if link == GROWTH else 0.3 * editor.keeps
    if chance(stream, odds_of_powers):
        _offer_powers(editor, sample, stream)
    if link == PRODUCT:
        write_child(editor, trace, pressure, stream)
    for index in range(editor.regression.size):
        project(editor.regression, index)

    if link != PRODUCT and chance(stream, sample.mechanisms.pairing * sample.mechanisms.pursuit):
        if _pursue(editor, libraries, stream):
            write_child(editor, trace, pressure, stream)
        return
    # Most edits look at the simplest fragments only, and few of the long scans take many steps.
    reach = int(log_uniform(stream, 30.0, 1.5 * len(libraries[0].fragments)))
    steps = int(log_uniform(stream, 1.0, _MOST_FRAGMENTS + 1.0))
    steps = 1 if reach > 3000 and chance(stream, 0.6) else steps
    pairs = chance(stream, sample.mechanisms.pairing)
    runner_up_odds = 0.7 if steps == 1 else 0.25
    for _ in range(min(steps, MAX_COLUMNS - 1 - editor.regression.size)):
        if not _step(editor, trace, libraries, reach, pairs, runner_up_odds, pressure, stream):
            break


@bare_kernel
def _pursue(editor: Record, libraries: Libraries, stream: np.ndarray) -> bool:
    """Add fragments until nothing is left, if that happens while half of the rows are spare.

    Greed takes many wrong ones on the way to a long sum, but an exact fit gives those no weight.
    """
    regression, reach = editor.regression, int(log_uniform(stream, 60.0, 2000.0))
    pressure, residual = log_uniform(stream, 0.02, 0.3), regression.basis[0]
    while regression.size < min(regression.rows // 2, MAX_COLUMNS - 1):
        prepare_scan(regression, pressure, False, stream)
        for source in range(2):
            scan(regression, libraries[source], source, PLAIN, reach, math.nan)
        if not regression.hits[0].score < math.inf:
            break
        _offer_fragment(editor, libraries, PLAIN, regression.hits[0].entry)
        project(regression, regression.size - 1)
        left = dot(residual, residual, regression.rows)
        if left < max(RESOLUTION * regression.gram[0, 0], _COLLAPSE * regression.remaining):
            return True
    return False


@bare_kernel
def _step(
    editor: Record,
    trace: Record,
    libraries: Libraries,
    reach: int,
    pairs: bool,
    runner_up_odds: float,
    pressure: float,
    stream: np.ndarray,
) -> bool:
    """Add one of the best fragments to the fit. Each of the others may get a child too."""
    regression, link, size = editor.regression, editor.link.kind, editor.regression.size
    residual = regression.basis[0]
    if not dot(residual, residual, trace.rows) > RESOLUTION * regression.gram[0, 0]:
        return False
    table = LOGARITHM if link == PRODUCT else PLAIN
    dimension = trace.inspection.dimensions[editor.site] if link == SUM else 0.0
    dimension = dimension if link != PRODUCT and editor.keeps else math.nan
    prepare_scan(regression, pressure * log_uniform(stream, 0.1, 1.0), pairs, stream)
    for source in range(2):
        scan(regression, libraries[source], source, table, reach, dimension)
    if regression.pairing.score < math.inf:
        _offer_fragment(editor, libraries, table, regression.pairing.first)
        _offer_fragment(editor, libraries, table, regression.pairing.second)
        write_child(editor, trace, pressure, stream)
        regression.size = size
    kept = 0 if chance(stream, 0.6) else below(stream, HITS)
    for turn in range(1, HITS + 1):  # The one that is kept comes last, and so stays in.
        hit = regression.hits[(kept + turn) % HITS]
        if hit.score < math.inf and (turn == HITS or chance(stream, runner_up_odds)):
            regression.size = size
            _offer_fragment(editor, libraries, table, hit.entry)
            write_child(editor, trace, pressure, stream)
    if regression.size > size:
        project(regression, size)
    return bool(regression.size > size)


@bare_kernel
def _offer(
    editor: Record, role: int, subject: int, kind: int, a: np.ndarray, b: np.ndarray
) -> None:
    """Add the column a × b to the fit."""
    regression, size = editor.regression, editor.regression.size
    for row in range(regression.rows):
        regression.columns[size, row] = a[row] * b[row]
    editor.roles[size], editor.subjects[size], editor.kinds[size] = role, subject, kind
    enter(regression)


@bare_kernel
def _set_up(editor: Record, trace: Record, stream: np.ndarray) -> None:
    """Set up the fit's target, its carrier, and the columns that need no library."""
    regression, link, rows = editor.regression, editor.link.kind, trace.rows
    values, adjoints = trace.values[editor.site], trace.adjoints[editor.site]
    share, carrier = editor.share[:], regression.carrier[:]
    # The basis is built later, so its rows are free. `link_weights` carry an adjoint over the link.
    target, emphasis, link_weights = regression.basis[0], regression.basis[1], regression.basis[2]
    agreement = magnitude = peak = 0.0
    for row in range(rows):
        share[row] = trace.residual[row] + adjoints[row] * values[row]
        agreement += share[row] * adjoints[row]
        peak = max(peak, abs(share[row] / adjoints[row]) if adjoints[row] else 0.0)
        magnitude += math.sqrt(abs(share[row]))
    editor.placeholder = 0.0 if link == SUM else math.copysign(1.0, agreement)
    is_bounded = link == INVERSE and editor.link.function in functions.WITHIN_ONE
    if is_bounded and (peak > 1.0 or chance(stream, 0.2)):
        editor.placeholder = peak * 1.0001
    # Where a few large rows would decide everything, relative errors show the law better.
    typical = (magnitude / rows) ** 2 * log_uniform(stream, 0.01, 1.0)
    typical *= chance(stream, 0.4)
    for row in range(rows):
        old = adjoints[row] * (values[row] if editor.keeps else editor.placeholder)
        carrier[row], target[row] = links.linearise(editor.link, adjoints[row], old, share[row])
        emphasis[row] = typical / (abs(share[row]) + typical) if typical else 1.0
        link_weights[row] = emphasis[row] * (share[row] / old if link >= GROWTH else 1.0)
        share[row] = old if link <= FACTOR else share[row]
        if not math.isfinite(carrier[row] + target[row] + link_weights[row]):
            emphasis[row] = link_weights[row] = carrier[row] = target[row] = share[row] = 0.0
    regression.rows, regression.size = rows, 0
    regression.work += 8 * rows + 1000
    _offer(editor, OFFSET, 0, FREE, target, emphasis)

    if link != SUM or chance(stream, 0.8):
        kind = FREE if link >= POWER and not editor.keeps else TO_ZERO
        _offer(editor, OFFSET, 0, kind, carrier, emphasis)
    # The constants of the node's own term could imitate a dropped node, or cancel a power's target.
    start, stop = _term_around(trace.tree, editor.site)
    for position in range(trace.tree.length):
        beside = start <= position <= stop
        may_move = not beside or (editor.keeps and link != POWER)
        if trace.tree.head[position] == genes.CONSTANT and may_move:
            weights = link_weights if beside else emphasis
            _offer(editor, OWN_CONSTANT, position, FREE, trace.adjoints[position], weights)
    if link == SUM and editor.keeps and chance(stream, 0.5):
        _offer(editor, SCALE, 0, TO_ZERO, share, emphasis)
    for row in range(rows):
        carrier[row] *= emphasis[row]
        share[row] *= emphasis[row]


@bare_kernel
def _term_around(tree: Record, site: int) -> tuple[int, int]:
    """The first and last position of the outermost term, or run of terms, that holds a node."""
    root = tree.length - 1
    while root != site and tree.head[root] == genes.ADD:
        boundary = subtree_start(tree, root - 1)
        if site >= boundary:
            return boundary, root - 1
        root = boundary - 1
    return 0, root


@bare_kernel
def _offer_powers(editor: Record, sample: Sample, stream: np.ndarray) -> None:
    """Let the node gain a power of each input, or of some of many."""
    regression, few, columns = editor.regression, sample.few, sample.columns
    magnitudes, logarithms, whole = editor.scratch[0], editor.scratch[1], regression.basis[1]
    first = below(stream, len(columns))
    for turn in range(min(len(columns), _MOST_POWERS)):
        column = (first + turn) % len(columns)
        for index in range(len(few)):
            for row in range(BLOCK):
                magnitudes[row] = abs(few[index, column, row])
            functions.logarithms(logarithms, magnitudes)
            for row in range(BLOCK):
                whole[index * BLOCK + row] = logarithms[row]
        regression.work += 100 * len(few)
        total = mass = 0.0
        for row in range(regression.rows):
            total += whole[row] * editor.share[row] ** 2
            mass += editor.share[row] ** 2
        if math.isfinite(total):
            # Centred, a power changes the node's shape and not its size.
            editor.centres[regression.size] = total / mass
            for row in range(regression.rows):
                whole[row] -= total / mass
            kind = TO_HALF if columns[column].low >= 0.0 or editor.takes_roots else TO_WHOLE
            _offer(editor, INPUT_POWER, column, kind, whole, editor.share[:])


@bare_kernel
def _offer_fragment(editor: Record, libraries: Libraries, table: int, entry: int) -> None:
    regression = editor.regression
    output = regression.basis[regression.size]
    fragment = read_output(output, libraries[entry % 2], table, entry // 2)
    editor.fragments[regression.size] = fragment
    changes_sign = fragment.low < 0.0 < fragment.high
    exponent = TO_WHOLE if changes_sign and not editor.takes_roots else TO_HALF
    kind = TO_ZERO if table == PLAIN else exponent
    _offer(editor, LOOKED_UP, 0, kind, output, regression.carrier[:])
