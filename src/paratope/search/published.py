"""rs-IGP as Zhang, Luo and Wang published it: the preset "paper". Steps are those of III.B."""

from typing import NamedTuple, Self

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import ANTIBODY, copy, decode
from paratope.engine.chance import below, chance, stream_from, uniform
from paratope.engine.variation import alphabet_of, cross, mutate
from paratope.errors import InputError
from paratope.formula.expression import Expression
from paratope.kernel import Record, bare_kernel, layout, records
from paratope.problem.problem import Problem
from paratope.search.antigen import Antigen, affinity, assess

# Section IV, with the paper's symbols.
HYPERMUTATION_TRIES = 10  # HyperNum
HYPERMUTATION_RATE = 0.03  # P_ghm
MUTATION_RATE = 0.06  # P_gm
RECOMBINATION, CLONE, MUTATION = 0.3, 0.1, 0.4  # P_r, P_c and P_m; crossover has the rest, P_o.
ELITE_AFFINITY = 0.7  # η_e
SELF_AFFINITY = 0.3  # η_s
MATCHING_DEGREE = 0.7  # η_m
COMMON_SIZE = 20  # N
HEAD_LENGTH = 14  # H, which the paper varies from 4 to 18.

NEGATIVE_SELECTION_TRIES = 20  # The paper sets no bound, but self can cover a small space.
TABLE_I = tuple(range(genes.REGISTER_MUL + 1))  # The instructions A to H.
_INSTRUCTIONS_OF = {"+": (genes.ADD, genes.REGISTER_ADD), "*": (genes.MUL, genes.REGISTER_MUL)}
_ROUND_EFFORT = 50_000_000  # About 50 ms.
_COUNTS = layout(generation=int, elites=int, selves=int)  # The last two: how many ever entered.


class Populations(NamedTuple):
    common: np.ndarray
    elite: np.ndarray  # These two are rings, which makes them first in, first out.
    self_set: np.ndarray
    offspring: np.ndarray
    counts: Record
    alphabet: Record
    stream: np.ndarray

    @classmethod
    def random(
        cls,
        size: int,
        head: int,
        columns: int,
        stream: np.ndarray,
        instructions: tuple[int, ...] = TABLE_I,
    ) -> Self:
        """Step 1."""
        groups = [records(count, ANTIBODY) for count in (size, size // 2, size, size)]
        for group in groups:
            group["length"], group["preloaded"] = head, head + 1
        common, elite, self_set, offspring = groups
        counts, alphabet = records(1, _COUNTS)[0], alphabet_of([list(instructions)], columns)
        for antibody in common:
            mutate(antibody, 1.0, alphabet, stream)
        return cls(common, elite, self_set, offspring, counts, alphabet, stream)


@bare_kernel
def evolve(populations: Populations, antigen: Antigen, generations: int, effort: int) -> None:
    """Steps 2 to 8, until a solution, or until `generations` or `effort` is reached in all."""
    counts, tally = populations.counts, antigen.tally
    while not tally.solved and counts.generation < generations and tally.effort < effort:
        counts.generation += 1
        for index in range(len(populations.common)):  # Step 3.
            assess(antigen, populations.common[index])
        update_populations(populations, antigen)
        hypermutate(populations, antigen)
        breed(populations)


@bare_kernel
def update_populations(populations: Populations, antigen: Antigen) -> None:
    """Step 4: the best and the worst leave the common population, and newcomers replace them."""
    counts = populations.counts
    for index in range(len(populations.common)):
        antibody = populations.common[index]
        if affinity(antibody) >= ELITE_AFFINITY:
            copy(populations.elite[counts.elites % len(populations.elite)], antibody)
            counts.elites += 1
        elif affinity(antibody) <= SELF_AFFINITY:
            copy(populations.self_set[counts.selves % len(populations.self_set)], antibody)
            counts.selves += 1
        else:
            continue
        generate(populations, antibody, 0.0)
        assess(antigen, antibody)


@bare_kernel
def hypermutate(populations: Populations, antigen: Antigen) -> None:
    """Step 5: each elite gives way to the first of its mutants that is better."""
    mutant = populations.offspring[0]
    for index in range(min(populations.counts.elites, len(populations.elite))):
        elite = populations.elite[index]
        for _ in range(HYPERMUTATION_TRIES):
            copy(mutant, elite)
            mutate(mutant, HYPERMUTATION_RATE, populations.alphabet, populations.stream)
            assess(antigen, mutant)
            if affinity(mutant) > affinity(elite):
                copy(elite, mutant)
                break


@bare_kernel
def breed(populations: Populations) -> None:
    """Step 6."""
    for index in range(len(populations.common)):
        generate(populations, populations.offspring[index], uniform(populations.stream))
    for index in range(len(populations.common)):
        copy(populations.common[index], populations.offspring[index])


@bare_kernel
def generate(populations: Populations, child: Record, draw: float) -> None:
    """Step 6.1, with the operator that `draw` falls on; 0 is recombination."""
    common, alphabet, stream = populations.common, populations.alphabet, populations.stream
    elites = min(populations.counts.elites, len(populations.elite))
    for _ in range(NEGATIVE_SELECTION_TRIES):
        if draw < RECOMBINATION:
            mutate(child, 1.0, alphabet, stream)
        elif draw < RECOMBINATION + CLONE:
            copy(child, tournament(common, stream))
            return  # Clones are spared negative selection.
        elif draw < RECOMBINATION + CLONE + MUTATION or not elites:
            copy(child, tournament(common, stream))
            mutate(child, MUTATION_RATE, alphabet, stream)
        else:
            first = common[below(stream, len(common))]
            second = populations.elite[below(stream, elites)]
            if chance(stream, 0.5):  # Either of the two children.
                first, second = second, first
            cut = 1 + below(stream, first.length + first.preloaded - 1)
            cross(child, first, cut, second, cut)
        if not is_self(populations, child):
            return


@bare_kernel
def tournament(population: np.ndarray, stream: np.ndarray) -> Record:
    first = population[below(stream, len(population))]
    second = population[below(stream, len(population))]
    return first if affinity(first) >= affinity(second) else second


@bare_kernel
def is_self(populations: Populations, antibody: Record) -> bool:
    """Negative selection (step 6.1.5), by the share of genes that are the same."""
    for index in range(min(populations.counts.selves, len(populations.self_set))):
        other, same = populations.self_set[index], 0
        for position in range(antibody.length):
            same += antibody.head[position] == other.head[position]
        for position in range(antibody.preloaded):
            same += antibody.tail[position] == other.tail[position]
        if same / (antibody.length + antibody.preloaded) >= MATCHING_DEGREE:
            return True
    return False


class PublishedSearch:
    """The paper's algorithm on a user's table. It builds sums and products, with no constants."""

    def __init__(self, task: Problem, seed: int) -> None:
        data, settings = task.data, task.settings
        barred = [both for name, both in _INSTRUCTIONS_OF.items() if name not in settings.operators]
        if len(barred) == len(_INSTRUCTIONS_OF):
            raise InputError('The preset "paper" knows only + and *, so it needs one of them.')
        instructions = tuple(gene for gene in TABLE_I if not any(gene in both for both in barred))
        columns = data.inputs.shape[1]
        self._antigen = Antigen.of(data.inputs, data.target, data.weights)
        self._populations = Populations.random(
            COMMON_SIZE, HEAD_LENGTH, columns, stream_from(seed), instructions
        )

    @property
    def solved(self) -> bool:
        return bool(self._antigen.tally["solved"])

    @property
    def evaluations(self) -> int:
        return int(self._antigen.tally["evaluations"])

    @property
    def work(self) -> int:
        return int(self._antigen.tally["effort"])

    def advance(self, most: float = _ROUND_EFFORT) -> None:
        """One round, of at most `most` work and at least a generation."""
        effort = self.work + int(min(most, _ROUND_EFFORT)) + 1
        evolve(self._populations, self._antigen, np.iinfo(np.int64).max, effort)

    def champions(self, count: int) -> list[Expression]:
        return self.formulas()[:count]

    def formulas(self) -> list[Expression]:
        """The best antibody so far, and then the others that are alive, each formula once."""
        populations = self._populations
        best = [self._antigen.best] if self.evaluations else []
        elite = populations.elite[: populations.counts["elites"]]
        return list(dict.fromkeys(map(decode, [*best, *elite, *populations.common])))
