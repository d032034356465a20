"""A search that thinks before each trial: safe, optimistic probes within a region of trust."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from paratope.tracking.immune.cube import distance
from paratope.tracking.immune.local_model import LocalModel, Lock, Shared
from paratope.tracking.immune.surrogate import choice
from paratope.tracking.immune.surrogate.fits import MOST_ROWS, Fits
from paratope.tracking.immune.surrogate.governor import govern
from paratope.tracking.immune.surrogate.safety import Safety
from paratope.tracking.immune.surrogate.window import TIME
from paratope.tracking.strategy import Observation, Peak

LOCAL, DISTANT = range(2)  # Its tickets.
FIRST_RADIUS = 0.006  # From a point that may be on a narrow peak,
WIDEST = 0.3  # and the most, for each variable.
GROWTH, CAREFUL_GROWTH, SHRINKAGE = 2.0, 1.4, 0.7  # The second under measured constraints.
UNUSED, DISUSE = 0.2, 0.95  # Under those it also shrinks while probes keep to this share of it.
REPEATS = 3  # Readings of the first point, which show the noise.
# In standard deviations: what a probe may hope for, and a bold one;
OPTIMISM, BOLD_OPTIMISM = 2.0, 6.0
# by how much a centre must beat the last, the same while the fit is young, and the start;
CAUTION, YOUNG_CAUTION, FIRST_CAUTION = 0.5, 1.5, 2.5
CLEAR, SURPRISE = 3.0, 4.5  # a difference that is no noise; and a reading that calls for a check.
FAINT = 2.0  # Times the noise: probes that cost less are bolder, unless a system runs on them.
CONTRAST = 10.0  # Times the noise.
STAYING_MARGIN = 1.0  # Standard deviations within its limits, at which a hold need not move.
BEYOND, LATEST = 3.0, 4  # A broken limit shows by these standard errors, in these latest readings.
RECENT = 10  # Probes, whose width and cost are averaged.


@dataclass
class SurrogateModel(LocalModel):
    """The `centre` is the best safe point, and probes lie within `radius` of it."""

    shared: Shared
    fits: Fits
    centre: np.ndarray
    radius: float
    is_live: bool  # Whether it began at a given point, and not by a survey.
    shape: np.ndarray | None = None
    level: float = math.inf  # The loss expected at the centre.
    has_left: bool = False  # Whether anything has beaten its first centre.
    suspect: Observation | None = None  # A surprise that waits for a reading of the centre.
    checks: list[np.ndarray] = field(default_factory=list)  # Points to read next.
    untried: list[np.ndarray] = field(default_factory=list)  # And then these, for their texts.
    probes: list[tuple[float, float]] = field(default_factory=list)  # Their widths and costs.
    forecast_errors: list[float] = field(default_factory=list)  # The sizes of the latest.
    gains: list[float] = field(default_factory=list)  # Of the centre's last moves.
    told: int = 0

    @classmethod
    def at(
        cls,
        shared: Shared,
        centre: np.ndarray,
        rows: list[Observation],
        is_live: bool,
        radius: float = FIRST_RADIUS,
    ) -> Self:
        """From this point, with what these earlier readings show. `radius` is for a live one."""
        radius = radius if is_live else WIDEST * math.sqrt(centre.size)
        model = cls(shared, Fits.empty(shared), centre, radius, is_live)
        shared.trust_region.reset(centre)
        model.has_left = not is_live
        for row in rows[-MOST_ROWS:]:
            model._add(row)
        repeats = sum(distance(row.point, centre) == 0 and row.is_trial for row in rows)
        if shared.response.dwell == 1:  # Or else each would take long, and show little.
            wanted = REPEATS if is_live else REPEATS - 1
            model.checks = [centre] * (wanted - repeats)
        if len(shared.cube.box.measured) and (start := shared.cube.start_point) is not None:
            # No fit can call a new text safe, so each is tried at the start, far from the limits.
            tried, others = model.fits.window.points, shared.cube.alternatives(start)
            model.untried = [
                each for each in others if shared.cube.has_other_text(tried, each).all()
            ]
        if rows:
            model._refit(is_thorough=True)
        return model

    def set_context(self, context: np.ndarray) -> bool:
        """Move the centre to suit it, and say whether it is new."""
        if is_new := bool((context != self.fits.context).any()):
            self.fits.context = context
            if self.fits.loss is not None:
                self.checks, self.suspect = [], None
                self._recentre(is_thorough=True)
        return is_new

    def ask(self) -> tuple[int, np.ndarray]:
        fits = self.fits
        if self.checks:
            return LOCAL, self.checks.pop()
        if fits.loss is None or self.shape is None or not fits.knows_constraints:
            return LOCAL, self.centre
        if self.untried:
            return DISTANT, self.untried.pop()
        if fits.is_mature and self.told % 2 and self.shared.trust_region.at_edge(self.centre).any():
            return LOCAL, self.centre  # Probes that all lie uphill would never show the effect.
        is_faint = sum(cost for _, cost in self.probes) < FAINT * fits.loss.noise * len(self.probes)
        optimism = BOLD_OPTIMISM if is_faint and not self.is_live else OPTIMISM
        probe = choice.next_probe(fits, self.centre, self.shape, self.radius, optimism)
        explores = not self.is_live and self.told < MOST_ROWS
        if explores and (distant := choice.distant_probe(fits, self.centre, probe)) is not None:
            return DISTANT, distant
        return LOCAL, probe

    def govern(self, point: np.ndarray) -> np.ndarray:
        return govern(self.fits, point)

    def tell(self, ticket: int, observation: Observation) -> None:
        """A loss of NaN is none at all: only the constraints were read."""
        fits, self.told = self.fits, self.told + 1
        if fits.loss is None:
            self._add(observation)
        elif not self._weigh(observation, is_probe=ticket == LOCAL):
            return
        is_usual = fits.is_mature and observation.is_trial
        self._refit(is_thorough=not is_usual or self.shared.is_beyond(observation))

    def notify_change(self) -> None:
        self.fits.jumps += 1
        self.fits.constraint_jumps += 1
        if len(self.fits.window):
            self.checks = [self.centre]
            self.fits.refit(self.centre, self.radius)

    def resume(self, lock: Lock) -> None:
        fits = self.fits
        losses = fits.window.losses
        losses[(fits.window.rows[:, TIME] > lock.model_time) & (losses < math.inf)] = math.nan
        fits.jumps, self.suspect, self.centre = fits.jumps + 1, None, lock.point
        self.radius = min(self.radius, max(2 * lock.width, FIRST_RADIUS))
        self.shared.trust_region.reset(lock.point)
        self.checks = [self.centre]
        fits.refit(self.centre, self.radius)

    def best(self) -> Peak | None:
        if self.fits.loss is None:
            return None
        return self.centre, max(self.level, self.fits.loss.lowest)

    def lock(self) -> Lock | None:
        if self.fits.loss is None:
            return None
        width, cost = np.mean(self.probes or [(self.radius, 0.0)], axis=0).tolist()
        process, width = self.fits.loss, max(width, choice.NEAREST * self.radius)
        level = max(self.level, process.lowest)  # A young fit may promise more than there is.
        noise = process.noise_at(level)
        if len(self.forecast_errors) == RECENT:  # The fit may have taken noise for something else.
            noise = max(noise, statistics.median(self.forecast_errors))
        return Lock(self.centre, level, noise, width, max(cost, 0.0), self.fits.time)

    def is_on_top(self) -> bool:
        lock = self.lock() if self.fits.is_mature else None
        if lock is None or self._reads_beyond() or self.is_unsafe(self.centre):
            return False
        return sum(self.gains) < CLEAR * lock.noise + RECENT * lock.cost / 2

    def is_unsafe(self, point: np.ndarray) -> bool:
        if not len(self.shared.cube.box.measured):
            return False
        outlook = Safety.around(self.fits, point).outlook(point[None])
        return bool((outlook.violations > outlook.deviations).any())

    def safe_hold(self, lock: Lock) -> tuple[np.ndarray, Peak | None]:
        """The lock's point, or else the centre; and the best safe point that is clearly worse."""
        points = np.vstack([lock.point, self.fits.window.points])
        outlook = Safety.around(self.fits, lock.point).outlook(points)
        is_safe, may_stay = outlook.risks() <= 0, (outlook.excesses(STAYING_MARGIN)[0] <= 0).all()
        rises = (means := self.fits.forecast(points).mean) - means[0]
        fit = is_safe & (rises > CONTRAST * lock.noise)
        contrast = (
            (points[fit][rises[fit].argmin()], float(rises[fit].min())) if fit.any() else None
        )
        return lock.point if may_stay else self.centre, contrast

    def probe_frame(self, cost: float) -> np.ndarray:
        """The symmetric matrix that takes a unit vector to a probe of about this cost."""
        assert self.fits.loss is not None
        curvatures, axes = choice.principal_curvatures(self.fits, self.centre)
        widths = np.sqrt(2 * cost / self.fits.loss.scale / curvatures)
        return axes * np.clip(widths, 1e-6, self.radius) @ axes.T

    def _reads_beyond(self) -> bool:
        """Whether the last reading, or the mean of the last few, is surely beyond a limit."""
        rows, dwell = self.shared.history.rows[-LATEST:], self.shared.response.dwell
        readings = np.array([row.measured for row in rows if row.is_trial][::-1])
        for index, (low, high) in enumerate(self.shared.cube.box.measured if readings.size else []):
            process, read = self.fits.processes[1 + index], readings[:, index]
            noise = process.noise * math.sqrt(dwell) if process else 0.0  # It is fitted to means.
            read = read[np.isfinite(read)]
            sums = np.maximum(read - high, low - read).cumsum()
            if (sums > BEYOND * noise * np.sqrt(np.arange(1, 1 + sums.size))).any():
                return True
        return False

    def _weigh(self, observation: Observation, is_probe: bool) -> bool:
        """Add a reading to the fits, unless it surprises them and has to wait for a check."""
        fits = self.fits
        errors, deviations = fits.errors(observation)
        surprises = errors / deviations
        if fits.is_mature and errors[0]:
            self.forecast_errors = [*self.forecast_errors[1 - RECENT :], abs(float(errors[0]))]
        if is_probe:
            self._adapt_radius(observation, surprises)
        if (suspect := self.suspect) is not None and observation.loss < math.inf:
            self.suspect = None
            if abs(surprises[0]) > CLEAR:
                fits.jumps += 1
                self._add(suspect)
            elif (error := fits.errors(suspect)[0][0]) > 0:
                self._add(suspect, error_bar=error / CLEAR)
            else:
                self._add(suspect)
                self.checks = [suspect.point] if self.shared.cube.may_roam else []
        elif fits.is_mature and (np.abs(surprises[1:]) > SURPRISE).any():
            fits.constraint_jumps += 1
            if abs(surprises[0]) > CLEAR:
                fits.jumps += 1
        elif fits.is_mature and abs(surprises[0]) > SURPRISE and self.shared.is_safe(observation):
            self.suspect, self.checks = observation, [self.centre]
            return False
        elif not observation.is_trial and observation.loss < self.level:
            self.checks = [observation.point] if self.shared.cube.may_roam else []
        self._add(observation)
        return True

    def _add(self, observation: Observation, error_bar: float = 0.0) -> None:
        """A second reading that is far worse than the first shows that one to have been false."""
        fits = self.fits
        window = fits.window
        repeats = window.repeats_of(observation)
        if repeats.size and len(window) > 1 and observation.loss < math.inf:
            lowest, second = np.argsort(window.losses)[:2]
            lead = float(window.losses[second]) - float(window.losses[lowest])
            is_belied = lowest in repeats and observation.loss - window.losses[lowest] > lead / 2
            if is_belied and lead / 2 > SURPRISE * (fits.first_noises[0] or 0.0):
                window.remove(lowest)
        fits.add(observation, error_bar)

    def _adapt_radius(self, observation: Observation, surprises: np.ndarray) -> None:
        """It grows while probes at its edge read no worse, and shrinks when one is a surprise."""
        cube, rise = self.shared.cube, observation.loss - self.level
        assert self.fits.loss is not None
        probe = observation.transit.setting if observation.transit else observation.point
        if not (apart := distance(probe, self.centre)) or cube.has_other_text(probe, self.centre):
            return
        if observation.transit:  # Under a lag, the plant has not yet got there.
            here, there = self.fits.forecast(np.array([observation.point, probe])).mean
            rise += there - here
        if rise < math.inf:
            self.probes = [*self.probes[1 - RECENT :], (apart, rise)]
        if rise == math.inf or surprises[0] > CLEAR or (np.abs(surprises[1:]) > CLEAR).any():
            self.radius *= SHRINKAGE ** (apart / self.radius) if apart < self.radius else SHRINKAGE
        elif apart > self.radius / 2 and rise < CLEAR * self.fits.loss.noise:
            self.radius *= CAREFUL_GROWTH if len(cube.box.measured) else GROWTH
        elif apart < self.radius * UNUSED and len(cube.box.measured):
            self.radius *= DISUSE
        widest = min(WIDEST * math.sqrt(self.centre.size), cube.widest_probe)
        self.radius = min(max(self.radius, FIRST_RADIUS / 4), widest)

    def _refit(self, is_thorough: bool) -> None:
        self.fits.refit(self.centre, self.radius)
        if self.fits.loss is not None:
            self._recentre(is_thorough)

    def _recentre(self, is_thorough: bool) -> None:
        """A thorough choice weighs every point that has been read, and not only the last."""
        fits, before = self.fits, self.centre
        latest = slice(0 if is_thorough else -1, None)
        others = fits.window.points[latest][fits.window.losses[latest] < math.inf]
        is_young = self.is_live and not fits.is_mature
        caution = FIRST_CAUTION if not self.has_left else YOUNG_CAUTION if is_young else CAUTION
        if not fits.knows_constraints:
            self.level = float(fits.forecast(before[None]).mean[0])
            return
        chosen = choice.next_centre(fits, before, self.radius, caution, others)
        self.gains = [*self.gains[1 - RECENT :], chosen.gain]
        self.shared.history.has_responded |= fits.is_mature and chosen.responds
        if distance(before, chosen.centre) > 0:
            self.has_left = True
            if self.shared.cube.has_other_text(chosen.centre, before):
                self.shared.trust_region.reset(chosen.centre)
            if is_thorough and not is_young:
                chosen = choice.next_centre(fits, chosen.centre, self.radius, caution, others[:0])
        self.centre, self.level, self.shape = chosen.centre, chosen.level, chosen.shape
