"""Blind changes to a studied parent. Each adds a child to the brood, for fitting to finish."""

import numpy as np

from paratope.engine import genes, variation
from paratope.engine.antibody import MAX_GENES, append, apply, extend, subtree_start, unfold
from paratope.engine.chance import below, chance, log_uniform, one_of, sign, uniform
from paratope.engine.genes import ARITY
from paratope.engine.machine import BLOCK, load, read, run
from paratope.kernel import Record, bare_kernel
from paratope.search.breeding.library import Library, fragment_count, pick
from paratope.search.breeding.trace import begin_child, choose_site, end_child, extent
from paratope.search.breeding.wrapping import wrap, wrap_bare

_JOINTS = (genes.ADD, genes.SUB, genes.MUL, genes.DIV)
_DONATION_JOINTS = (*_JOINTS, genes.MUL)


@bare_kernel
def change_genes(trace: Record, rules: Record, stream: np.ndarray) -> None:
    """The paper's mutation, at a rate that changes about one gene."""
    child = begin_child(trace, trace.tree.length - 1, True)
    variation.mutate(child, 1.5 / child.length, rules.alphabet, stream)


@bare_kernel
def enclose(trace: Record, block: np.ndarray, rules: Record, stream: np.ndarray) -> None:
    """Put a function around a node, or in place of the one that it is."""
    site = choose_site(trace, stream)
    inner = site - 1 if ARITY[trace.tree.head[site]] == 1 and chance(stream, 0.5) else site
    if trace.tree.head[site] == genes.POW and chance(stream, 0.5):
        inner = subtree_start(trace.tree, site - 1) - 1
    child = begin_child(trace, inner, True)
    low, _, high = extent(trace, inner)
    if chance(stream, 0.5):
        wrap_bare(child, rules, stream)
    else:
        wrap(child, low, high, rules, stream)
    if chance(stream, 0.6):
        _match(child, trace, site, block, stream)
    end_child(trace, child, site)


@bare_kernel
def graft(trace: Record, block: np.ndarray, library: Library, stream: np.ndarray) -> None:
    """Put a fragment in place of a node, or join it to the node."""
    fragment = pick(library, stream)
    _splice(trace, block, fragment, 0, fragment.length, stream)


@bare_kernel
def _splice(
    trace: Record, block: np.ndarray, donor: Record, start: int, stop: int, stream: np.ndarray
) -> None:
    site, keep = choose_site(trace, stream), chance(stream, 0.65)
    child = begin_child(trace, site, keep)
    extend(child, donor, start, stop)
    if chance(stream, 0.25):
        apply(child, genes.MUL, sign(stream) * log_uniform(stream, 0.2, 3.0))
    if keep:
        append(child, one_of(stream, _JOINTS), 0.0)
    if chance(stream, 0.4):
        _match(child, trace, site, block, stream)
    end_child(trace, child, site)


@bare_kernel
def cross(
    trace: Record, block: np.ndarray, mate: Record, spare: Record, stream: np.ndarray
) -> None:
    """Take a subtree of the mate or, as in the paper, all of its genes past one cut."""
    unfold(spare, mate)
    if chance(stream, 0.7):
        root = below(stream, spare.length)
        _splice(trace, block, spare, subtree_start(spare, root), root + 1, stream)
        return
    # Both cuts fall between terms, so that every gene keeps its meaning.
    own_cut, cut = _last_of_a_term(trace.tree, stream) + 1, _last_of_a_term(spare, stream) + 1
    child = begin_child(trace, 0, False)
    variation.cross(child, trace.tree, own_cut, spare, cut % spare.length)
    if cut == spare.length:
        append(child, genes.ADD, 0.0)


@bare_kernel
def _last_of_a_term(tree: Record, stream: np.ndarray) -> int:
    root = tree.length - 1
    while tree.head[root] == genes.ADD and chance(stream, 0.6):
        root = subtree_start(tree, root - 1) - 1
    return root


@bare_kernel
def prune(trace: Record, block: np.ndarray, stream: np.ndarray) -> None:
    """Put its mean in place of a node, or else one of its own subtrees."""
    site = below(stream, trace.tree.length)
    start, mean = subtree_start(trace.tree, site), extent(trace, site)[1]
    child = begin_child(trace, site, False)
    if start == site or chance(stream, 0.3):
        append(child, genes.CONSTANT, mean)
    else:
        inner = site - 1
        if chance(stream, 0.3):
            inner = start + below(stream, site - start)
        elif ARITY[trace.tree.head[site]] > 1 and chance(stream, 0.5):
            inner = subtree_start(trace.tree, inner) - 1
        extend(child, trace.tree, subtree_start(trace.tree, inner), inner + 1)
        if chance(stream, 0.4):
            _match(child, trace, site, block, stream)
    end_child(trace, child, site)


@bare_kernel
def _match(child: Record, trace: Record, site: int, block: np.ndarray, stream: np.ndarray) -> None:
    """Scale the top of the stack, and perhaps shift it, to resemble the node that it replaces."""
    if child.length > MAX_GENES:
        return
    machine = trace.machine
    load(machine, child)
    run(machine, child, block)
    new, old, adjoints = read(machine, block, machine.top), trace.values[site], trace.adjoints[site]
    mass = new_sum = old_sum = cross_sum = square_sum = 0.0
    for row in range(BLOCK):
        weight = adjoints[row] ** 2
        mass += weight
        new_sum += weight * new[row]
        old_sum += weight * old[row]
        cross_sum += weight * new[row] * old[row]
        square_sum += weight * new[row] ** 2
    trace.work += 500 + machine.effort
    if chance(stream, 0.4):
        apply(child, genes.MUL, cross_sum / square_sum)
    else:
        scale = (mass * cross_sum - new_sum * old_sum) / (mass * square_sum - new_sum**2)
        apply(child, genes.MUL, scale)
        apply(child, genes.ADD, (old_sum - scale * new_sum) / mass)


@bare_kernel
def regroup(trace: Record, stream: np.ndarray) -> None:
    """Move a factor into or out of a sum. The value stays, but other edits come within reach."""
    tree, site = trace.tree, below(stream, trace.tree.length)
    while site < tree.length and tree.head[site] not in (genes.ADD, genes.SUB):
        site += 1
    if site == tree.length:
        return
    factor = below(stream, tree.length)
    if chance(stream, 0.6):  # One of the sum's own, to take out.
        factor = site - 1 - below(stream, site - subtree_start(tree, site))
    is_inside = subtree_start(tree, site) <= factor < site
    inward = genes.DIV if is_inside and chance(stream, 0.8) else genes.MUL
    if tree.head[factor] in (genes.CONSTANT, genes.MUL, genes.DIV):
        return
    child, start = begin_child(trace, site, False), subtree_start(tree, factor)
    append(child, genes.CONSTANT, 0.0)
    rest = site
    while rest >= 0:
        is_sum = tree.head[rest] in (genes.ADD, genes.SUB)
        term = rest - 1 if is_sum else rest
        extend(child, tree, subtree_start(tree, term), term + 1)
        extend(child, tree, start, factor + 1)
        append(child, inward, 0.0)
        append(child, tree.head[rest] if is_sum else genes.ADD, 0.0)
        rest = subtree_start(tree, term) - 1 if is_sum else -1
    extend(child, tree, start, factor + 1)
    append(child, genes.MUL if inward == genes.DIV else genes.DIV, 0.0)
    end_child(trace, child, site)


@bare_kernel
def loosen(trace: Record, stream: np.ndarray) -> None:
    """Give some nodes a free factor, offset or exponent. Trimming takes back those of no use."""
    tree, child = trace.tree, begin_child(trace, 0, False)
    rate = log_uniform(stream, 1.0, 6.0) / tree.length
    for position in range(tree.length):
        gene = tree.head[position]
        if not chance(stream, rate) or gene == genes.CONSTANT:
            append(child, gene, tree.tail[position])
        elif gene == genes.RAISE and extent(trace, position - 1)[0] >= 0.0:
            apply(child, genes.POW, tree.tail[position] * 1.01)
        else:
            append(child, gene, tree.tail[position])
            low, _, high = extent(trace, position)
            freedom = (genes.ADD, genes.MUL, genes.POW)[below(stream, 3 if low >= 0.0 else 2)]
            nudge = sign(stream) * 0.01 * min(high - low, abs(low) or high)
            apply(child, freedom, nudge if freedom == genes.ADD else 1.01)


@bare_kernel
def free_powers(trace: Record, columns: np.ndarray, stream: np.ndarray) -> None:
    """Let a few constants become products of free powers of the inputs, perhaps in a new term."""
    tree, child = trace.tree, begin_child(trace, 0, False)
    count = 0
    for position in range(tree.length):
        if tree.head[position] == genes.CONSTANT:
            count += 1
    rate = (1.0 + uniform(stream)) / count
    for position in range(tree.length):
        append(child, tree.head[position], tree.tail[position])
        is_exponent = position + 1 < tree.length and tree.head[position + 1] == genes.POW
        if tree.head[position] == genes.CONSTANT and not is_exponent and chance(stream, rate):
            _append_powers(child, columns, 0.01, stream)
    if chance(stream, 0.3):
        append(child, genes.CONSTANT, 0.5)
        _append_powers(child, columns, 1.0, stream)
        append(child, genes.ADD, 0.0)


@bare_kernel
def _append_powers(child: Record, columns: np.ndarray, limit: float, stream: np.ndarray) -> None:
    for column in range(len(columns)):
        if columns[column].low > 0.0 and chance(stream, 10.0 / len(columns)):
            append(child, genes.VARIABLE, column)
            apply(child, genes.POW, limit * (2.0 * uniform(stream) - 1.0))
            append(child, genes.MUL, 0.0)


@bare_kernel
def perturb(trace: Record, stream: np.ndarray) -> None:
    """Throw some constants far enough that fitting may settle in another valley."""
    child = begin_child(trace, trace.tree.length - 1, True)
    for position in range(child.length):
        if child.head[position] == genes.CONSTANT and chance(stream, 0.4):
            flip = -1.0 if chance(stream, 0.2) else 1.0
            child.tail[position] *= flip * log_uniform(stream, 0.3, 3.0)


@bare_kernel
def draft_donation(
    draft: Record, trace: Record, library: Library, rules: Record, stream: np.ndarray
) -> None:
    """A subtree of the parent, as it is or one step further, for the library of donations."""
    root = below(stream, trace.tree.length)
    draft.length = 0
    extend(draft, trace.tree, subtree_start(trace.tree, root), root + 1)
    kind = below(stream, 8)
    if kind == 0:
        low, _, high = extent(trace, root)
        wrap(draft, low, high, rules, stream)
    elif kind <= 2:
        wrap_bare(draft, rules, stream)
    elif kind <= 6:
        fragment = pick(library, stream)
        if chance(stream, 0.5):
            inputs = min(
                rules.alphabet.columns, fragment_count(library)
            )  # They are the first fragments.
            fragment = library.fragments[below(stream, inputs)]
        extend(draft, fragment, 0, fragment.length)
        append(draft, one_of(stream, _DONATION_JOINTS), 0.0)
        if chance(stream, 0.3):
            wrap_bare(draft, rules, stream)
