"""Sums of peaks, decays, waves and breaks, whose number the score decides."""

import math
from collections.abc import Callable, Iterator

from paratope.discovery.proposers.catalogue import Catalogue
from paratope.discovery.proposers.sum_changes import SumChanges
from paratope.discovery.proposers.sum_climb import SumClimb
from paratope.discovery.tables import MANY_ROWS, WorkingTable
from paratope.fitting.fit import Fit
from paratope.formula.components import Components, summed
from paratope.formula.expression import Expression, Variable, columns, evaluate
from paratope.formula.holes import closed
from paratope.laws.kinds import Extents
from paratope.laws.prominence import PlainPeak, plain_peaks
from paratope.laws.sums import PEAKS, SumFamily, family_of, split
from paratope.likelihood.dispersion import neighbourhood

_RIVAL_NATS = 30.0  # A family that lies further behind another is not taken up again.
_PATTERN, _NEAR = 0.2, 4.0  # a correlation between neighbours, and nats
_SMOOTH = 3.0  # rows for each draw of the residuals
_FEW_PEAKS = 8
_LITTLE, _SPARE_CONSTANTS = 0.05, 4  # a share of the variance; beyond those of a rival


class Sums:
    name = "sums"

    def __init__(
        self, catalogue: Catalogue, rival: Callable[[], Fit | None], is_late: Callable[[], bool]
    ) -> None:
        """It goes on from the `catalogue`'s latest scan, and keeps to its laws. `rival` gives the
        best formula so far."""
        self._rival = rival
        self._catalogue, self._names, self._is_late = catalogue, catalogue.names, is_late
        self._best: dict[str, dict[SumFamily, Components]] = {}  # by hole
        self._certain: list[PlainPeak] = []
        self._likelihood: object = None

    def propose(self, table: WorkingTable) -> Iterator[Expression]:
        """Once for each hole, and again whenever something has been learned of the noise."""
        hole, likelihood = table.turn.hole, table.scorer.likelihood
        is_first = hole not in self._best
        if not (self._names and table.suits_laws and (is_first or likelihood != self._likelihood)):
            return
        self._likelihood, ends = likelihood, dict[SumFamily, tuple[float, Components]]()
        most = self._most_constants(table)
        for family, start in (self._starts(table) if is_first else self._best[hole]).items():
            argument = Variable(min(columns(start[-1].expression)))
            changes = SumChanges(family, argument, Extents(table.by_operands))
            climb = SumClimb(
                table, changes, self._certain if family is PEAKS else (), most, self._is_late
            )
            path = climb.path(start, self._names)
            if (
                family is PEAKS
            ):  # Too few peaks are no rival. Of others, the front should show each.
                path = [
                    self._with_shoulders(climb, start, end)
                    if is_first and most == math.inf
                    else end
                    for end in path[-1:]
                ]
            yield from map(climb.filling, path)
            if path and (fit := table.scorer.as_it_stands(path[-1].expression, proves=False)):
                ends[family] = fit.score.total, climb.components(fit)
        best = min((nats for nats, _ in ends.values()), default=0.0)
        self._best[hole] = {f: end for f, (nats, end) in ends.items() if nats < best + _RIVAL_NATS}

    def _most_constants(self, table: WorkingTable) -> float:
        """Where many rows show that the rival leaves only white noise, no long sum can beat it."""
        rival, scorer = self._rival(), table.scorer
        if not (rival and table.turn.is_own_table and len(scorer.data.target) > MANY_ROWS):
            return math.inf
        inputs = scorer.data.inputs[:, sorted(columns(closed(rival.expression)))]
        residuals = scorer.solver.residuals(rival.expression)
        is_white = inputs.shape[1] == 1 and neighbourhood(residuals, inputs).rows_per_draw == 1
        is_done = is_white and scorer.unexplained(rival) < _LITTLE
        return len(rival.template.values) + _SPARE_CONSTANTS if is_done else math.inf

    def _starts(self, table: WorkingTable) -> dict[SumFamily, Components]:
        """Each family's best in the scan; and for peaks, those that are plain to see. Where the
        best law leaves no pattern, only its near rivals are worth growing."""
        rows, found = table.by_operands, dict[SumFamily, Components]()
        ranked = [r for r in self._catalogue.ranked if len(columns(summed(r.components))) == 1]
        if not ranked:
            return found
        best = summed(ranked[0].components)
        residuals = (rows.target - evaluate(best, rows.inputs)) * rows.scales
        has_pattern = (
            neighbourhood(residuals, rows.inputs[:, [*columns(best)]]).clustering > _PATTERN
        )
        for each in ranked:
            family = family_of(each.components)
            if (
                family
                and family is not PEAKS
                and (has_pattern or each.nats < ranked[0].nats + _NEAR)
            ):
                found.setdefault(family, each.components)
        for argument in self._catalogue.arguments[:1]:
            if isinstance(argument, Variable) and (
                shapes := [n for n in PEAKS.shapes if n in self._names]
            ):
                peaks = plain_peaks(rows.inputs[:, argument.column], rows.target, PEAKS.most)
                self._certain = [each for each in peaks if each.is_certain]
                if peaks:
                    found[PEAKS] = SumChanges(PEAKS, argument, Extents(rows)).of_peaks(
                        shapes[0], peaks
                    )
        return found

    def _with_shoulders(self, climb: SumClimb, start: Components, end: Fit) -> Fit:
        """Long tails and skew can hide a shoulder. Where the `end` of a climb leaves smooth
        residuals, another first adds peaks of the plainest shape."""
        scorer = climb.scorer_for(end, is_strict=False)
        if scorer.likelihood.dispersion < _SMOOTH or len(split(start)[1]) > _FEW_PEAKS:
            return end
        plainest = climb.path(start, ())
        others = climb.path(climb.components(plainest[-1]), self._names)[-1:]
        scored = (scorer.as_it_stands(each.expression, proves=False) for each in (end, *others))
        return min(filter(None, scored), key=lambda fit: fit.score.total, default=end)
