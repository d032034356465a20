"""The paper's operators on genes (section III.E), which the default search uses too."""

from collections.abc import Iterable

import numpy as np

from paratope.engine.antibody import extend
from paratope.engine.chance import below, chance
from paratope.engine.genes import INSTRUCTIONS, VARIABLE
from paratope.kernel import Record, bare_kernel, layout, records

# What each gene may turn into.
ALPHABET = layout(
    kin=(np.int8, (INSTRUCTIONS, INSTRUCTIONS)), kin_count=(int, INSTRUCTIONS), columns=int
)


def alphabet_of(families: Iterable[list[int]], columns: int) -> Record:
    """Instructions mutate within their family, and operands among the columns."""
    alphabet = records(1, ALPHABET)[0]
    alphabet["columns"] = columns
    for family in families:
        alphabet["kin"][family, : len(family)] = family
        alphabet["kin_count"][family] = len(family)
    return alphabet


@bare_kernel
def mutate(antibody: Record, rate: float, alphabet: Record, stream: np.ndarray) -> None:
    """Redraw each gene with probability `rate`, from the genes of its own type."""
    for position in range(max(antibody.length, antibody.preloaded)):
        gene = antibody.head[position]
        if position < antibody.length and alphabet.kin_count[gene] and chance(stream, rate):
            antibody.head[position] = alphabet.kin[gene, below(stream, alphabet.kin_count[gene])]
        if (position < antibody.preloaded or gene == VARIABLE) and chance(stream, rate):
            antibody.tail[position] = below(stream, alphabet.columns)


@bare_kernel
def cross(child: Record, first: Record, first_cut: int, second: Record, second_cut: int) -> None:
    """One-point crossover: `first` up to its cut, then `second` from its cut on.

    A preloaded tail counts as following the head. Such parents must be of one length, and be cut
    at one place.
    """
    child.length, child.preloaded = 0, first.preloaded
    extend(child, first, 0, min(first_cut, first.length))
    extend(child, second, second_cut, second.length)
    for position in range(first.preloaded):
        parent = first if first.length + position < first_cut else second
        child.tail[position] = parent.tail[position]
