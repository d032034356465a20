"""From the search's leader to a system fit to print: on all rows, exact where it can be, short."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.noise import dispersion_of
from paratope.dynamics.pool import tie_savings
from paratope.dynamics.sampling import thinned
from paratope.dynamics.series import Series, means_by_time
from paratope.dynamics.shooting import LOOSE, Shooting, ShootingFit
from paratope.dynamics.smoothed import Smoothed
from paratope.fitting.descent import AS_IT_STANDS, Accuracy
from paratope.fitting.digits import (
    NATS_FOR_A_CONSTANT,
    brought_back,
    with_exact_numbers,
    with_fewest_digits,
)
from paratope.fitting.fit import Covariance
from paratope.fitting.runaways import RUNAWAY
from paratope.formula.expression import Expression, call, sum_of

_ITERATIONS, _NATS_PER_ROW = 40, 1e-6  # of a final fit
_TO_MEND_STARTS, _TO_JOIN = Accuracy(3, 5.0), Accuracy(15, 0.5)
_TIE_SAVING = 2.0  # nats that two constants must save to be made one
_PRECISE = 0.03  # Only a constant that is known to this share of itself may become exact.
_MOST_JOINED = 3000  # segments, beyond which finite differences lose their digits
_WHITE = 1.3  # rows for each draw
_NATS_AT_THE_EDGE = 0.5  # one standard error


@dataclass(frozen=True)
class SystemFinisher:
    """A fit on its way to print. A step that gains nothing returns this same finisher."""

    shooting: Shooting
    fit: ShootingFit

    @property
    def _accuracy(self) -> Accuracy:
        rows = max(len(self.shooting.series.times), 100)
        return Accuracy(_ITERATIONS, _NATS_PER_ROW * rows / self.shooting.dispersion)

    def _refitted(
        self, equations: Equations, allowed: float = math.inf, fixed: bool = False
    ) -> "SystemFinisher | None":
        """Unless it fits worse by more than the `allowed` nats."""
        bar, starts = self.fit.score.residuals + allowed, self.fit.trajectory.starts
        fit = self.shooting.fit(equations, starts, self._accuracy, bar, fixed)
        return replace(self, fit=fit) if fit and fit.score.residuals <= bar else None

    def on_all_rows(self, series: Series, stride: int, smoothed: Smoothed) -> "SystemFinisher":
        """From a sample of one row in each `stride` to the whole series."""
        sample, equations = self.shooting, self.fit.equations
        length = max(stride * sample.series.has_measurement.sum() // len(sample.cuts), 4)
        cuts = np.concatenate(
            [
                np.arange(r.start, max(r.stop - length // 2, r.start + 1), length)
                for r in series.runs
            ]
        )
        known, noise = (
            np.tile(sample.known[0], (len(series.names.runs), 1)),
            replace(sample.noise, series=series),
        )
        shooting = replace(sample, noise=noise, cuts=cuts, known=known, dispersion=1.0)
        starts, thin = np.full((len(cuts), known.shape[1]), np.nan), thinned(series, stride)
        starts[shooting.firsts] = [each.value for each in equations.starts]
        by_run = np.split(np.arange(len(cuts)), shooting.firsts[1:])
        for whole, run, segments in zip(series.runs, thin.runs, by_run, strict=True):
            for state, owner in enumerate(noise.owners[: sample.states]):
                source, span = (series, whole) if state == owner else (thin, run)
                rows = span.start + np.flatnonzero(source.is_measured[span, owner])
                times, values, _ = means_by_time(source.times[rows], source.values[rows, owner])
                if len(times) > 1 and not np.isnan(smoothed.path[0, state]):
                    values = values if state == owner else np.gradient(values, times)
                    starts[segments, state] = np.interp(series.times[cuts[segments]], times, values)
        # The raw readings are poor starts, which free segments mend before they must meet.
        if loose := replace(shooting, slack=LOOSE).fit(equations, starts, _TO_MEND_STARTS):
            equations, starts = loose.equations, loose.trajectory.starts
        fit = shooting.fit(equations, starts, _TO_JOIN)
        return SystemFinisher(shooting, fit) if fit else self

    def discounted(self, variation: float) -> "SystemFinisher":
        """With the rows counted for as many as their own residuals warrant."""
        trajectory = self.fit.trajectory
        dispersion = dispersion_of(self.shooting.residuals(trajectory), variation)
        shooting = replace(self.shooting, dispersion=dispersion)
        return SystemFinisher(shooting, shooting.assessed(self.fit.equations, trajectory))

    def converged(self) -> "SystemFinisher":
        return self._refitted(self.fit.equations) or self

    def without_jumps(self) -> "SystemFinisher":
        """With one solution for each run, unless chaos or the model's errors forbid it."""
        whole, fit = self.shooting.whole(), self.fit
        if whole.joined > _MOST_JOINED:
            return self
        # White residuals may lose what the jumps explained by chance; smooth ones may double.
        allowed = NATS_FOR_A_CONSTANT + fit.trajectory.jumps.size / 2
        if whole.dispersion > _WHITE or fit.is_exact:
            allowed += whole.series.counts.sum() * math.log(2) / 2
        bar = (fit.trajectory.misfit + allowed) / whole.dispersion
        starts = fit.trajectory.starts[self.shooting.firsts]
        after = whole.fit(fit.equations, starts, self._accuracy, bar)
        return SystemFinisher(whole, after) if after and after.score.residuals <= bar else self

    def with_shared_constants(self) -> "SystemFinisher":
        """A constant that may differ between the runs does so only if the evidence says so."""
        equations, options = self.fit.equations, [self]
        for label in equations.per_run:
            if (own := equations.parameters[label]).may_vary:
                shared = equations.replaced({label: own.shared()})
                options += filter(None, [self._refitted(shared, 10.0 * len(own.values))])
        best = min(options, key=lambda each: each.fit.score.evidence)
        return self if best is self else best.with_shared_constants()

    def conserving(self, transfers: Sequence[Sequence[Sequence[str]]]) -> "SystemFinisher":
        """Each transfer has a term's labels in several equations, its coefficient's first. The
        largest of those becomes minus the sum of the others."""
        parameters, ties = self.fit.equations.parameters, dict[str, Expression]()
        for places in transfers:
            *others, largest = sorted(places, key=lambda labels: abs(parameters[labels[0]].value))
            coefficients: list[Expression] = [parameters[labels[0]] for labels in others]
            ties[largest[0]] = call("negative", sum_of(coefficients))
            for labels in others:
                ties |= zip(labels[1:], map(parameters.__getitem__, largest[1:]), strict=True)
        return self._without(self.fit.equations.replaced(ties), len(ties))

    def with_ties(self, pairs: Sequence[tuple[str, str]]) -> "SystemFinisher":
        """Of these pairs of constants, those of equal size become one."""
        equations, shared = self.fit.equations, {*self.fit.template.labels}
        ties: dict[str, Expression] = {}
        for a, b in pairs:
            if {a, b} <= shared and tie_savings(self.fit, a, b) > _TIE_SAVING:
                first = equations.parameters[a]
                is_alike = first.value * equations.parameters[b].value > 0
                ties[b] = first if is_alike else call("negative", first)
        return self._without(equations.replaced(ties), len(ties))

    def with_exact_numbers(self, pure: Collection[str]) -> "SystemFinisher":
        """For any of these constants, which carry no units."""
        template, errors = self.fit.template, self.fit.covariance.standard_errors
        is_precise = errors < _PRECISE * np.abs(template.values)
        keys = [key for at, key in enumerate(template.labels) if key in pure and is_precise[at]]
        expression, fewer = with_exact_numbers(self.fit, keys, self.shooting.series.counts.sum())
        return self._without(Equations.of(expression), fewer)

    def _without(self, equations: Equations, fewer: int) -> "SystemFinisher":
        after = self._refitted(equations, NATS_FOR_A_CONSTANT * fewer) if fewer else None
        return after or self

    def rounded(self) -> "SystemFinisher":
        """With the fewest digits that leave the fit as good, once the starts have been refitted."""
        trials: dict[Expression, SystemFinisher | None] = {}

        def misfit(expression: Expression) -> float:
            after = trials[expression] = self._refitted(Equations.of(expression), fixed=True)
            return after.fit.score.residuals if after else math.inf

        rows = self.shooting.series.counts.sum()
        short = with_fewest_digits(self.fit, rows, misfit, self.fit.score.residuals)
        return trials.get(short.expression) or self

    def for_bands(self) -> ShootingFit:
        """With constants that ran off towards infinity at the least size that the rows allow.

        Out there they have no effect, so that a linearised band would not show what they might do.
        """
        fit, values, starts = self.fit, self.fit.template.values, self.fit.trajectory.starts
        places = np.unique(fit.equations.places[:, starts.shape[1] :]).tolist()
        errors = fit.covariance.standard_errors
        if not (loose := [at for at in places if errors[at] > RUNAWAY * abs(values[at]) > 0]):
            return fit

        def as_it_stands(expression: Expression) -> ShootingFit | None:
            return self.shooting.fit(Equations.of(expression), starts, AS_IT_STANDS)

        def misfit(expression: Expression) -> float:
            return found.score.residuals if (found := as_it_stands(expression)) else math.inf

        groups = [loose, *([at] for at in loose)]  # In V/(K + x), two run off together.
        back = brought_back(fit.template, groups, misfit, fit.score.residuals + _NATS_AT_THE_EDGE)
        edge = as_it_stands(back.expression) or fit
        is_open = ~fit.covariance.determined | (back.values != values)
        return replace(edge, covariance=Covariance(edge.covariance.root, is_open[:, None] * 1.0))
