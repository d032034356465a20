"""Reconstructions of the two baselines in Table III of the rs-IGP paper.

Their own papers were not at hand, so the gaps are filled to agree with that table. Both evolve
strings of the instructions A to F, run over a stack that holds each variable once, and a program
must leave exactly one value there.
"""

from typing import NamedTuple, Self

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import ANTIBODY, append, copy
from paratope.engine.chance import below, chance
from paratope.engine.variation import alphabet_of, cross, mutate
from paratope.kernel import Record, bare_kernel, records
from paratope.search.antigen import Antigen, affinity, assess
from paratope.search.published import tournament

REPLACEMENT, CLONING, HYPERMUTATION = 0.5, 0.1, 0.2  # Immune Programming
CROSSOVER, POINT_MUTATION = 0.9, 0.02  # Stack GP; the second is for each gene.

# For each of A to F: the operands that it needs, and what it adds to the depth of the stack.
_NEEDS = np.array([1, 2, 2, 0, 2, 2])
_GROWTH = np.array([1, 0, 1, 0, -1, -1])


class Programs(NamedTuple):
    current: np.ndarray
    offspring: np.ndarray
    runnable: Record  # A program as the register-stack machine runs it.
    alphabet: Record
    stream: np.ndarray
    skips: bool  # Whether an instruction that lacks operands is skipped, or spoils its program.

    @classmethod
    def random(cls, size: int, length: int, columns: int, stream: np.ndarray, skips: bool) -> Self:
        current, offspring = records(size, ANTIBODY), records(size, ANTIBODY)
        current["length"] = offspring["length"] = length
        alphabet = alphabet_of([list(range(len(_NEEDS)))], columns)
        for program in current:
            mutate(program, 1.0, alphabet, stream)
        runnable = records(1, ANTIBODY)[0]
        runnable["preloaded"] = columns
        return cls(current, offspring, runnable, alphabet, stream, skips)


@bare_kernel
def immune_programming(programs: Programs, antigen: Antigen, generations: int) -> int:
    """After Musilek and others. Returns the number of generations taken."""
    current, stream = programs.current, programs.stream
    for generation in range(1, generations + 1):
        if _assess_all(programs, antigen):
            return generation
        filled = considered = 0
        while filled < len(current):
            child = programs.offspring[filled]
            if chance(stream, REPLACEMENT):
                mutate(child, 1.0, programs.alphabet, stream)
            else:
                parent = current[considered % len(current)]
                considered += 1
                if not chance(stream, affinity(parent)):
                    continue
                copy(child, parent)
                if not chance(stream, CLONING):
                    mutate(child, HYPERMUTATION / affinity(parent), programs.alphabet, stream)
            filled += 1
        _turn_over(programs)
    return generations


@bare_kernel
def stack_gp(programs: Programs, antigen: Antigen, generations: int) -> int:
    """After Perkis. Returns the number of generations taken."""
    current, stream = programs.current, programs.stream
    for generation in range(1, generations + 1):
        if _assess_all(programs, antigen):
            return generation
        for index in range(len(current)):
            child, parent = programs.offspring[index], tournament(current, stream)
            cut = 1 + below(stream, parent.length - 1) if chance(stream, CROSSOVER) else 0
            cross(child, parent, cut, tournament(current, stream), cut)
            mutate(child, POINT_MUTATION, programs.alphabet, stream)
        _turn_over(programs)
    return generations


@bare_kernel
def translate(runnable: Record, program: Record, skips: bool) -> None:
    """A sound program ends by loading its one value into the register; any other has no result."""
    runnable.length, depth = 0, runnable.preloaded
    for position in range(program.length):
        gene = program.head[position]
        if depth >= _NEEDS[gene]:
            append(runnable, gene, 0.0)
            depth += _GROWTH[gene]
        elif not skips:
            return
    if depth == 1:
        append(runnable, genes.REGISTER_ADD, 0.0)
    for column in range(runnable.preloaded):
        runnable.tail[column] = column


@bare_kernel
def _assess_all(programs: Programs, antigen: Antigen) -> bool:
    for index in range(len(programs.current)):
        translate(programs.runnable, programs.current[index], programs.skips)
        assess(antigen, programs.runnable)
        programs.current[index].error = programs.runnable.error
    return antigen.tally.solved


@bare_kernel
def _turn_over(programs: Programs) -> None:
    for index in range(len(programs.current)):
        copy(programs.current[index], programs.offspring[index])
