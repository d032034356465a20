"""The library: small expressions, each kept once for its output on a few rows.

The outputs are stored twice in float32, plain and as logarithms, for `lookup` to scan.
"""

import math
from typing import NamedTuple

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import ANTIBODY, append, apply, extend
from paratope.engine.chance import log_uniform, mix
from paratope.engine.functions import logarithms
from paratope.engine.genes import ARITY
from paratope.engine.machine import BLOCK, MACHINE, load, read, result_slot, run
from paratope.engine.rules import INSPECTION, inspect
from paratope.kernel import Record, bare_kernel, layout, records
from paratope.linear_algebra import dot
from paratope.search.breeding.wrapping import wrap

MAX_FEW = 1024  # rows
PLAIN, LOGARITHM = 0, 1
_MAX_LENGTH = 22

FRAGMENT = layout(
    cost=int,
    low=float,
    high=float,
    length=int,
    head=(np.int8, _MAX_LENGTH),
    tail=(float, _MAX_LENGTH),
)
DRAFTING = layout(machine=MACHINE, outputs=(float, MAX_FEW), draft=ANTIBODY, inspection=INSPECTION)

# Outputs lie side by side on tiles, so that a scan takes a vector of fragments at each step.
TILE_WIDTH = 256
_OUTPUTS = layout(rows=(np.float32, (BLOCK, TILE_WIDTH + 16)))  # padded against cache conflicts
_LABEL = layout(fragment=np.int32, cost=np.int32, dimension=float, size=np.float32)  # its RMS


class Library(NamedTuple):
    fragments: np.ndarray
    tiles: np.ndarray  # table × tile × block. A plain output is divided by its greatest size.
    labels: np.ndarray  # table × place
    counts: np.ndarray  # of places in each table, and then of fragments
    seen: np.ndarray  # fingerprints of outputs


Libraries = tuple[Library, Library]  # the enumerated one, and the parents' donations


class LibraryMemory:
    """Memory for one library after another. Fresh memory would cost as much as filling it."""

    def __init__(self, room: int) -> None:
        """`room` bounds a library's capacity times its blocks."""
        self._fragments, self._labels = records(room, FRAGMENT), records(2 * room, _LABEL)
        self._tiles = records(2 * (room // TILE_WIDTH + MAX_FEW // BLOCK), _OUTPUTS)

    def empty_library(self, capacity: int, blocks: int) -> Library:
        width = -(-capacity // TILE_WIDTH)
        return Library(
            fragments=self._fragments[:capacity],
            tiles=self._tiles[: 2 * width * blocks].reshape(2, width, blocks),
            labels=self._labels[: 2 * capacity].reshape(2, capacity),
            counts=np.zeros(3, int),
            seen=np.zeros(16 * capacity, np.uint32),
        )


@bare_kernel
def fragment_count(library: Library) -> int:
    return library.counts[-1]


@bare_kernel
def clear(library: Library) -> None:
    for index in range(len(library.counts)):
        library.counts[index] = 0
    for index in range(len(library.seen)):
        library.seen[index] = 0


@bare_kernel
def add_fragment(
    library: Library, drafting: Record, few: np.ndarray, rules: Record, columns: np.ndarray
) -> None:
    """Add `drafting.draft`, unless it is undefined, constant, or a multiple of a known output."""
    draft, machine, outputs = drafting.draft, drafting.machine, drafting.outputs
    if draft.length > _MAX_LENGTH or not inspect(draft, rules, columns, drafting.inspection):
        return
    load(machine, draft)
    low, high, total = math.inf, -math.inf, 0.0
    for index in range(len(few)):
        run(machine, draft, few[index])
        values = read(machine, few[index], result_slot(machine))
        if index == 0 and _is_known(library.seen, values):
            return
        for row in range(BLOCK):
            outputs[index * BLOCK + row] = values[row]
            low, high, total = min(low, values[row]), max(high, values[row]), total + values[row]
    peak = max(-low, high)
    if not (math.isfinite(total) and high - low > 1e-6 * peak and 1e-100 < peak < 1e100):
        return

    fragment, root = library.fragments[fragment_count(library)], draft.head[draft.length - 1]
    for position in range(draft.length):
        fragment.head[position] = draft.head[position]
        fragment.tail[position] = draft.tail[position]
    fragment.length = draft.length
    fragment.cost = draft.cost
    fragment.low = low
    fragment.high = high
    # Adding a constant changes nothing in a linear fit, nor multiplying in a logarithmic one.
    if not (root == genes.ADD and draft.head[draft.length - 2] == genes.CONSTANT):
        _store_output(library, PLAIN, drafting, 1.0 / peak)
    if root not in (genes.MUL, genes.DIV, genes.RAISE, genes.POW, genes.ABS, genes.EXP):
        _store_output(library, LOGARITHM, drafting, 1.0)
    library.counts[-1] += 1


@bare_kernel
def _store_output(library: Library, table: int, drafting: Record, scale: float) -> None:
    place = library.counts[table]
    library.counts[table] += 1
    label = library.labels[table, place]
    label.fragment, label.cost = fragment_count(library), drafting.draft.cost
    label.dimension = drafting.inspection.dimensions[drafting.draft.length - 1]
    magnitudes, values = drafting.machine.adjoints[0], drafting.machine.adjoints[1]
    for block in range(library.tiles.shape[2]):
        for row in range(BLOCK):
            values[row] = drafting.outputs[np.uint64(block * BLOCK + row)] * scale
            magnitudes[row] = abs(values[row])
        if table == LOGARITHM:
            logarithms(values, magnitudes)
        label.size = math.sqrt(dot(values, values, BLOCK) / BLOCK)
        tile = library.tiles[table, place // TILE_WIDTH, block].rows
        for row in range(BLOCK):
            # Smaller numbers would soon be subnormal, and those are slow.
            tile[row, place % TILE_WIDTH] = 0.0 if abs(values[row]) < 1e-9 else values[row]


@bare_kernel
def read_output(out: np.ndarray, library: Library, table: int, place: int) -> Record:
    """Copy what a table holds of a fragment, at its true size, and return that fragment."""
    fragment = library.fragments[library.labels[table, place].fragment]
    scale = max(-fragment.low, fragment.high) if table == PLAIN else 1.0
    for block in range(library.tiles.shape[2]):
        tile = library.tiles[table, place // TILE_WIDTH, block].rows
        for row in range(BLOCK):
            out[block * BLOCK + row] = tile[row, place % TILE_WIDTH] * scale
    return fragment


@bare_kernel
def _is_known(seen: np.ndarray, values: np.ndarray) -> bool:
    """Note a fingerprint that scale, sign and rounding error do not change."""
    a = b = 0.0
    for row in range(BLOCK):
        a += values[row] * (row + 0.5)
        b += values[row] * (row * 37 % BLOCK + math.pi)
    key = mix(np.float64(a / b).view(np.uint64) >> np.uint64(20), np.uint64(0))
    slot, mark = key % np.uint64(len(seen)), np.uint32(key >> np.uint64(32))
    known = seen[slot] == mark
    seen[slot] = mark
    return known


@bare_kernel
def pick(library: Library, stream: np.ndarray) -> Record:
    """A random fragment, each order of magnitude of rank as likely as the next."""
    return library.fragments[int(log_uniform(stream, 4.0, fragment_count(library) + 4.0)) - 4]


# A recipe joins two fragments, or puts a function around one. With the gene CONSTANT it adds
# `operand` to one, and with TERM it has `wrap` choose.
RECIPE = layout(gene=int, operand=float, left=int, right=int)


@bare_kernel
def follow_recipes(
    recipes: np.ndarray,
    library: Library,
    drafting: Record,
    few: np.ndarray,
    rules: Record,
    columns: np.ndarray,
    stream: np.ndarray,
) -> None:
    draft = drafting.draft
    for index in range(len(recipes)):
        if fragment_count(library) == len(library.fragments):
            return
        recipe = recipes[index]
        gene, draft.length = recipe.gene, 0
        left, right = library.fragments[recipe.left], library.fragments[recipe.right]
        if gene != genes.VARIABLE:
            extend(draft, left, 0, left.length)
        if ARITY[gene] == 2:
            extend(draft, right, 0, right.length)
        if gene == genes.CONSTANT:
            apply(draft, genes.ADD, recipe.operand)
        elif gene == genes.TERM:
            wrap(draft, left.low, left.high, rules, stream)
        else:
            append(draft, gene, recipe.operand)
        add_fragment(library, drafting, few, rules, columns)
