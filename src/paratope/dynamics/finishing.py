"""From the search's leader to a system fit to print: on all rows, exact where it can be, short."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paratope.dynamics.contest import evidence_nats, widths_of
from paratope.dynamics.equations import Equations
from paratope.dynamics.estimate import Estimate
from paratope.dynamics.noise import rows_per_draw, shapes_of
from paratope.dynamics.sampling import thinned
from paratope.dynamics.series import Series, means_by_time
from paratope.dynamics.shooting import LOOSE, Shooting, ShootingFit
from paratope.dynamics.sketch import Sketch
from paratope.dynamics.terms import special_savings
from paratope.fitting import exact_numbers
from paratope.fitting.runaways import RUNAWAY, least_factor
from paratope.formula.expression import Constant, Expression, Parameter, call
from paratope.formula.template import Template

_SETTLED = 1e-6  # nats
_PASSES = 40
_NATS_FOR_A_CONSTANT = 5.0  # how much worse a system may fit for each one that it does without
_NATS_FOR_ROUNDING = 0.1  # for each constant
_TIE_SAVING = 2.0  # nats that two constants must save to be made one
_PRECISE = 0.03  # Only a constant that is known to this share of itself may become exact.
_MOST_JOINED = 3000  # segments, beyond which finite differences lose their digits
_WHITE = 1.3  # rows for each draw
_NATS_AT_THE_EDGE = 0.5  # one standard error


def on_all_rows(
    series: Series,
    stride: int,
    sample: Shooting,
    fit: ShootingFit,
    sketch: Sketch,
    knees: np.ndarray,
) -> tuple[Shooting, ShootingFit | None]:
    """The fit to a `sample` of every so-manyth row, carried over to the whole series."""
    length = max(stride * sample.series.has_measurement.sum() // len(sample.cuts), 4)
    cuts = np.concatenate(
        [np.arange(r.start, max(r.stop - length // 2, r.start + 1), length) for r in series.runs]
    )
    known = np.tile(sample.known[0], (len(series.names.runs), 1))
    shapes = shapes_of(series, knees, sketch.spreads)
    shooting = replace(sample, series=series, shapes=shapes, cuts=cuts, known=known)
    starts, thin = np.full((len(cuts), len(knees)), np.nan), thinned(series, stride)
    starts[shooting.firsts] = np.median(fit.starts[sample.firsts], axis=0)
    by_run = np.split(np.arange(len(cuts)), shooting.firsts[1:])
    for whole, run, segments in zip(series.runs, thin.runs, by_run, strict=True):
        for state, owner in enumerate(sketch.owners):
            source, span = (series, whole) if state == owner else (thin, run)
            rows = span.start + np.flatnonzero(source.is_measured[span, owner])
            times, values, _ = means_by_time(source.times[rows], source.values[rows, owner])
            if len(times) > 1 and not np.isnan(sketch.path[0, state]):
                values = values if state == owner else np.gradient(values, times)
                starts[segments, state] = np.interp(series.times[cuts[segments]], times, values)
    constants = np.tile(np.median(fit.constants, axis=0), (len(known), 1))
    # The raw readings are poor starts, which free segments mend before they must meet.
    if loose := replace(shooting, slack=LOOSE).fit(fit.equations, constants, starts, 3, settled=5):
        constants, starts = loose.constants, loose.starts
    return shooting, shooting.fit(fit.equations, constants, starts, 15, settled=0.5)


@dataclass(frozen=True)
class SystemFinisher:
    """A fit on its way to print. A step that gains nothing returns this same finisher."""

    shooting: Shooting
    fit: ShootingFit
    rows_per_draw: float

    @property
    def estimate(self) -> Estimate:
        return Estimate.of(self.shooting, self.fit, self.rows_per_draw)

    @property
    def estimate_for_bands(self) -> Estimate:
        """With constants that ran off towards infinity at the least size that the rows allow.

        Out there they have no slope, so that a linearised band would not show what they might do.
        """
        estimate, fit = self.estimate, self.fit
        is_loose = estimate.errors[:, estimate.states :] > RUNAWAY * np.abs(fit.constants)
        is_loose &= fit.constants != 0
        if not is_loose.any():
            return estimate
        places = fit.layout.constants
        # In a ratio such as V/(K + x), they run off together.
        for moving in (is_loose, *(places == place for place in np.unique(places[is_loose]))):
            fit = self._brought_back(fit, moving)
        edge = Estimate.of(self.shooting, fit, self.rows_per_draw)
        is_determined = estimate.is_determined.copy()
        is_determined[:, estimate.states :] &= fit.constants == self.fit.constants
        return replace(edge, is_determined=is_determined)

    def _brought_back(self, fit: ShootingFit, moving: np.ndarray) -> ShootingFit:
        """With the constants `moving` as small as the rows allow, if they allow half but not 0."""
        bar = self.fit.misfit + _NATS_AT_THE_EDGE * self.rows_per_draw

        def scaled(factor: float) -> ShootingFit | None:
            constants = np.where(moving, factor * fit.constants, fit.constants)
            trial = self.shooting.fit(fit.equations, constants, fit.starts, 0)
            # A bound may have held them where they were.
            is_moved = trial is not None and np.array_equal(trial.constants, constants)
            return trial if trial and is_moved and trial.misfit < bar else None

        size = np.abs(fit.constants[moving]).max()
        factor = least_factor(size, lambda each: scaled(each) is not None)
        return fit if factor == 1 else scaled(factor) or fit

    @property
    def _found(self) -> list[int]:
        """The places of the constants that the search found, and that all runs share."""
        equations = self.fit.equations
        shared = equations.found - equations.per_run
        return [at for at, label in enumerate(equations.labels) if label in shared]

    def _refitted(
        self, equations: Equations, constants: np.ndarray, allowed: float
    ) -> "SystemFinisher | None":
        """Unless it fits worse by more than so many nats."""
        bar = self.fit.misfit + allowed * self.rows_per_draw
        fit = self.shooting.fit(equations, constants, self.fit.starts, _PASSES, bar, self._settled)
        return replace(self, fit=fit) if fit and fit.misfit <= bar else None

    @property
    def _settled(self) -> float:
        return _SETTLED * max(len(self.shooting.series.times), 100)

    def discounted(self, swings: float) -> "SystemFinisher":
        """With the rows counted for as many as their own residuals warrant."""
        return replace(self, rows_per_draw=rows_per_draw(self.shooting.residuals(self.fit), swings))

    def settled(self) -> "SystemFinisher":
        return self._refitted(self.fit.equations, self.fit.constants, math.inf) or self

    def without_jumps(self) -> "SystemFinisher":
        """With one solution for each run, unless chaos or the model's errors forbid it."""
        whole, fit = self.shooting.whole(), self.fit
        if whole.joined > _MOST_JOINED:
            return self
        # White residuals may lose what the jumps explained by chance; smooth ones may double.
        allowed = _NATS_FOR_A_CONSTANT + fit.jumps.size / 2
        if self.rows_per_draw > _WHITE or fit.is_exact:
            allowed += self.shooting.series.counts.sum() * math.log(2) / 2
        bar, starts = fit.misfit + allowed, fit.starts[self.shooting.firsts]
        after = whole.fit(fit.equations, fit.constants, starts, _PASSES, bar, self._settled)
        return (
            SystemFinisher(whole, after, self.rows_per_draw)
            if after and after.misfit <= bar
            else self
        )

    def with_shared_constants(self, marked: Collection[str]) -> "SystemFinisher":
        """A constant that is not `marked` differs between runs only if the evidence says so."""

        def nats(finisher: "SystemFinisher") -> float:
            fit = finisher.fit
            return evidence_nats(self.shooting, fit, widths_of(fit), self.rows_per_draw)[0]

        equations, options = self.fit.equations, [self]
        for at, label in enumerate(equations.labels):
            if label in equations.per_run and label not in marked:
                constants = self.fit.constants.copy()
                constants[:, at] = np.median(constants[:, at])
                shared = replace(equations, per_run=equations.per_run - {label})
                options += filter(None, [self._refitted(shared, constants, 10.0 * len(constants))])
        best = min(options, key=nats)
        return self if best is self else best.with_shared_constants(marked)

    def _without(
        self, replacements: Mapping[int, Expression], values: np.ndarray
    ) -> "SystemFinisher":
        equations, allowed = self.fit.equations, _NATS_FOR_A_CONSTANT * len(replacements)
        if not replacements:
            return self
        kept = np.delete(values, list(replacements), axis=1)
        named = {equations.labels[at]: each for at, each in replacements.items()}
        return self._refitted(equations.without(named), kept, allowed) or self

    def with_ties(self, pairs: Sequence[tuple[int, int]]) -> "SystemFinisher":
        """Of these pairs of constants, those of equal size become one."""
        estimate, found, labels = self.estimate, self._found, self.fit.equations.labels
        values, covariance = self.fit.constants[0], self._covariance(estimate)
        ties: dict[int, Expression] = {}
        for a, b in pairs:
            sign = math.copysign(1.0, values[a] * values[b])
            variance = covariance[a, a] + covariance[b, b] - 2 * sign * covariance[a, b]
            residual, deviation = values[b] - sign * values[a], np.sqrt(abs(variance))
            if {a, b} <= {*found} and special_savings(values[b], residual, deviation) > _TIE_SAVING:
                first = Parameter(labels[a])
                ties[b] = first if sign > 0 else call("negative", first)
        return self._without(ties, self.fit.constants)

    def with_exact_numbers(self, dimensional: Collection[str]) -> "SystemFinisher":
        """The constants `dimensional` carry units, so that no value of theirs is special."""
        equations, estimate = self.fit.equations, self.estimate
        is_known = estimate.errors[0, estimate.states :] < _PRECISE * np.abs(self.fit.constants[0])
        places = [
            at for at in self._found if equations.labels[at] not in dimensional and is_known[at]
        ]
        if not places:
            return self
        powers = set[str]().union(*(Template(each).exponents for each in equations.expressions))
        values = self.fit.constants.copy()
        exponents = [n for n, at in enumerate(places) if equations.labels[at] in powers]
        gaussian = self._gaussian(estimate, places)
        snapped = exact_numbers.snap(gaussian, range(len(places)), exponents)
        values[:, places] = gaussian.values
        exact = {places[n]: Constant(value, fitted=False) for n, value in snapped.items()}
        return self._without(exact, values)

    def rounded(self) -> "SystemFinisher":
        """The found constants, to the fewest digits that leave the fit as good."""
        equations, places, estimate = self.fit.equations, self._found, self.estimate
        for share in (0.2, 0.01, 1e-4) if places else ():
            values = self.fit.constants.copy()
            values[:, places] = exact_numbers.rounded(self._gaussian(estimate, places), share)
            pins = {equations.labels[at]: (values[0, at],) * 2 for at in places}
            pinned = replace(equations, bounds={**equations.bounds, **pins})
            if after := self._refitted(pinned, values, _NATS_FOR_ROUNDING * len(places)):
                return after
        return self

    def _covariance(self, estimate: Estimate) -> np.ndarray:
        return estimate.covariances[0, estimate.states :, estimate.states :]

    def _gaussian(self, estimate: Estimate, places: list[int]) -> exact_numbers.Gaussian:
        covariance = self._covariance(estimate)[np.ix_(places, places)]
        return exact_numbers.Gaussian.of(self.fit.constants[0, places], covariance)
