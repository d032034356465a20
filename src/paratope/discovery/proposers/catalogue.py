"""The named laws, each fitted to a table along the few arguments that explain most of it."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.proposers.arguments import likely_arguments
from paratope.discovery.tables import WorkingTable, weights_differ
from paratope.fitting.law_starts import LawScan
from paratope.fitting.level_changes import MOST_CATEGORIES
from paratope.formula.components import Components
from paratope.formula.expression import Expression, Variable, columns
from paratope.formula.holes import filled_with_laws
from paratope.formula.named_law import NamedLaw
from paratope.laws.catalogue import catalogue, laws_in
from paratope.laws.kinds import Extents
from paratope.laws.sums import FAMILIES
from paratope.scoring.named_laws import has_slow_waves, law_nats

_PROPOSALS = 10  # at an effort of 1
_EFFORT_FOR_ALL, _FEW_LAWS = 0.1, 50  # With less, the rare laws are left out of a long list.
_FIRST_STEPS, _FURTHER_STEPS, _LEVEL_STEPS = 7, 20, 14
# A law goes on if its best draw leaves at most so much more of the variance than the best of all.
_HOPELESS = 0.25
_FINALISTS, _AGAIN = 2, 5  # times as many as are proposed take the further steps; are scanned again
_OF_MIXTURE = 2  # the laws that suit all levels at once best, and are tried by level in any case
_EXACT = 1e-26  # of the sum of squares


class Ranked(NamedTuple):
    nats: float  # roughly
    scan: LawScan
    components: Components


class Catalogue:
    """It scans each hole's table once, and the best laws again whenever the weights change."""

    name = "catalogue"

    def __init__(self, laws: Sequence[NamedLaw], effort: float) -> None:
        self.names = {law.name for law in laws}
        is_short = effort < _EFFORT_FOR_ALL and len(laws) > _FEW_LAWS
        self._sums = [*_sums_of([law for law in laws if not (is_short and law.use == "rare")])]
        self._count = int(np.clip(round(_PROPOSALS * math.sqrt(effort)), 4, _PROPOSALS))
        self._scanned: dict[object, tuple[Observations, list[Ranked]]] = {}
        self.ranked: list[Ranked] = []  # of the latest scan, with shared constants
        self.arguments: list[Expression] = []  # likewise

    def propose(self, table: WorkingTable) -> Iterator[Expression]:
        if not (self._sums and table.suits_laws):
            return
        rows, kind = table.by_operands, (table.turn.hole, table.turn.is_own_table)
        before, ranked = self._scanned.get(kind, (None, []))
        if before and not weights_differ(before, rows):
            return
        if ranked and before and np.array_equal(before.target, rows.target):
            candidates = [each.components for each in _shortlist(ranked, _AGAIN * self._count)]
        else:
            candidates = [*self._candidates(table)]
        best = [*self._best_of(candidates, table)]
        self._scanned[kind] = rows, self.ranked
        yield from (filled_with_laws(table.context, table.turn.hole, r.components) for r in best)

    def _best_of(self, candidates: list[Components], table: WorkingTable) -> Iterator[Ranked]:
        """With shared constants, and then with all constants varying by each category."""
        rows, width = table.by_operands, len(table.hole.quantities)
        scans = [LawScan(each, rows) for each in candidates]
        hope = min((each.cost for each in scans), default=0.0) + _HOPELESS * _total_cost(rows)
        first = _ranked([each.descend(_FIRST_STEPS) for each in scans if each.cost < hope], width)
        finalists = _shortlist(first, _FINALISTS * self._count)
        further = _ranked([each.scan.descend(_FURTHER_STEPS) for each in finalists], width)
        self.ranked = [*further, *(each for each in first if each not in finalists)]
        yield from _shortlist(further, self._count)
        # A mixture of the levels' curves need not look like any one of them.
        usual = (each for each in self.ranked if each.components[-1].law.use != "rare")
        by_levels = [*dict.fromkeys([*further, *usual])]
        for at, column in enumerate(table.hole.categories[:MOST_CATEGORIES], width):
            category = table.scorer.data.categories_by_column[column]
            apart = [each.scan.by_level(at, category).descend(_LEVEL_STEPS) for each in by_levels]
            ranked = _ranked(apart, width)
            best = _shortlist(ranked, self._count // 2)
            # With every constant free, any supple law does well. Fewer may vary in the end.
            yield from (each for each in ranked if each in best or each.scan in apart[:_OF_MIXTURE])

    def _candidates(self, table: WorkingTable) -> Iterator[Components]:
        """A law of several inputs takes all of the columns, or those of the present filling."""
        rows, every = table.by_operands, {*range(len(table.hole.quantities))}
        self.arguments, extents = likely_arguments(table), Extents(rows)
        several = dict.fromkeys(
            tuple(sorted(each)) for each in (every, every & columns(table.hole.body))
        )
        for laws in self._sums:
            if not all(map(table.scorer.limits.allows_law, laws)):
                continue
            inputs, count = len(laws[-1].inputs), sum(len(law.constants) for law in laws)
            orders = (
                o
                for some in several
                if len(some) == inputs
                for o in permutations(map(Variable, some))
            )
            for arguments in zip(self.arguments) if inputs == 1 else orders:
                points = math.prod(extents.of(each).points for each in arguments)
                if count < min(points, len(rows.target) - 1) and extents.suits(laws[-1], arguments):
                    yield extents.sum_of(laws, arguments)


def _sums_of(laws: Sequence[NamedLaw]) -> Iterator[tuple[NamedLaw, ...]]:
    """Each law, also on a baseline, and the families' first sums. Of twins, one is enough."""
    names = {law.name for law in laws}
    for law in laws:
        if not (law.same_as and laws_in(law.same_as)[-1].name in names):
            yield (law,)
        if law.baseline:
            yield catalogue()["constant"], law
    for label in (label for family in FAMILIES for label in family.starts):
        if (found := laws_in(label))[-1].name in names:
            yield found


def _total_cost(rows: Observations) -> float:
    """What the draws of a constant leave."""
    return LawScan(Extents(rows).sum_of(laws_in("constant"), (Variable(0),)), rows).cost


def _ranked(scans: Sequence[LawScan], width: int) -> list[Ranked]:
    """As by Schwarz's criterion, with the laws' own prices."""
    found = []
    for scan in scans:
        if scan.cost < math.inf and not scan.is_at_bound:
            misfit = scan.rows * math.log(scan.cost + _EXACT) + scan.count * math.log(scan.rows)
            if not has_slow_waves(components := scan.components):
                found.append(Ranked(misfit / 2 + law_nats(components, width), scan, components))
    return sorted(found, key=lambda each: each.nats)


def _shortlist(ranked: list[Ranked], count: int) -> list[Ranked]:
    """The best, and any that is better than all as short: smooth errors may yet favour those."""
    shortest, kept = math.inf, []
    for at, each in enumerate(ranked):
        if at < count or each.scan.count < shortest:
            kept.append(each)
        shortest = min(shortest, each.scan.count)
    return kept
