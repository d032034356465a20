"""Following one peak when no reading repeats, because of noise or of drift that never stops."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from paratope.plain import Array, Random
from paratope.tracking.immune.cube import Cube
from paratope.tracking.immune.restless import steering, walls
from paratope.tracking.immune.restless.bowl import Bowl
from paratope.tracking.immune.restless.probes import Probes
from paratope.tracking.immune.restless.skew import Skew

FIRST_SPREAD = 0.09  # For each variable.
# A probe may cost so many times the noise, the expected error, and a round's drift (narrower ones
# would lose sight of the curvature), plus what the last step gained;
NOISE_COST, ERROR_COST, DRIFT_COST = 5.0, 7.0, 15.0
MISFIT_THRIFT = 1.9  # less as far as the ground is no parabola,
DEPTH_COST = 0.25  # and no more than this share of the deepest fall that readings have shown.
UNFIT = 0.1  # A misfit of this share of that depth narrows the probes.
FAINT, CLEAR = 2.5, 4.0  # Times the noise. Probes that cost less widen in haste,
WALK = 2.0  # and under `max_step` those that cost more stay within so many steps.
DEPTH_TIME = 10_000  # Evaluations in which the depth is forgotten,
ANCHOR_TIME, WALKING_ANCHOR_TIME = 4000, 100  # and the anchor follows: sooner under `max_step`.
HURRY = 0.17  # A step that gains this share of a probe's cost is soon followed by the next.
PACE = 0.4  # Under `max_step`: the share of each step that may go to moving the centre.
OFF_SCALE = 1e6  # Units of loss: a reading this far off is a failure, or else a new scale.
OUTAGE = 12  # Failures in a row, after which the model waits and the probes look further afield,
OUTAGE_GROWTH = 1.1  # by this factor with each further one.


@dataclass
class Follower:
    """Its probes keep a `Bowl` fitted, and now and then it steers to that bowl's lowest point."""

    cube: Cube
    random: Random
    probes: Probes
    skew: Skew
    centre: Array
    velocity: Array
    anchor: Array  # Where the optimum is taken to be, along axes so flat that noise hides it.
    last_level: float  # The loss at the centre, as of the last steering.
    first_noise: float
    bowl: Bowl | None = None
    offset: float = 0.0  # The bowl is fitted to (loss − offset) / unit.
    unit: float = 1.0
    depth: float = 0.0
    time: int = 0  # Evaluations since the last steering,
    pause: int = 0  # and until the next.
    failures: int = 0
    recent: list[tuple[Array, float]] = field(default_factory=list)
    earlier: list[tuple[Array, float]] = field(default_factory=list)  # For the first fit.

    @classmethod
    def first(
        cls, cube: Cube, random: np.random.Generator, point: np.ndarray, loss: float, noise: float
    ) -> Self:
        """A follower from a point that may be far from any peak."""
        spread = min(FIRST_SPREAD * math.sqrt(point.size), 2 * cube.reach)
        probes = Probes.around(point, spread, cube)
        anchor = (point + 0.5) / 2  # The point and the middle of the bounds are both guesses.
        still = np.zeros(point.size)
        return cls(cube, random, probes, Skew(still), point, still, anchor, loss, noise)

    def moved_to(self, top: np.ndarray, loss: float, spread: float) -> Self:
        """A follower for another peak, which knows what this one has learned of the noise."""
        follower = self.first(self.cube, self.random, top, loss, self.noise)
        follower.probes, follower.anchor = Probes.around(top, spread, self.cube), top
        return follower

    @property
    def here(self) -> np.ndarray:
        """Where the centre has drifted to since the last steering."""
        return self.centre + self.time * self.velocity

    @property
    def is_fitted(self) -> bool:
        return self.bowl is not None and self.failures <= OUTAGE

    @property
    def fails_at_times(self) -> bool:
        return any(loss == math.inf for _, loss in self.recent)

    @property
    def noise(self) -> float:
        """The standard deviation of a reading."""
        return self.unit * self.bowl.noise if self.bowl else self.first_noise

    @property
    def _round(self) -> int:
        """The evaluations in which the probes go both ways along every axis."""
        return max(2 * self.centre.size, 6)

    def best(self) -> tuple[np.ndarray, float]:
        """Where it would steer now, and the model's level, kept within the recent readings."""
        if self.bowl is None or not (read := self._recent_losses()):
            return self.centre, self.last_level
        level = self.offset + self.unit * self.bowl.level(self.time)
        goal = self._aim(self.bowl)[1]
        if self._wall():  # Its place is known only roughly, but points between successes are safe.
            successes = (point for point, loss in self.recent if loss < math.inf)
            goal = np.mean(sorted(successes, key=partial(math.dist, goal))[: goal.size + 1], axis=0)
        return goal, min(max(level, read[0]), read[-1])

    def ask(self) -> np.ndarray:
        step = self.probes.next_step(self.random)
        if self.failures > OUTAGE:
            growth = OUTAGE_GROWTH ** min(self.failures - OUTAGE, 200)
            step *= self.random.random() * min(growth, 1 / math.hypot(*step))
        return self.here + step

    def tell(self, point: np.ndarray, loss: float) -> None:
        """Take in a reading, of one of its probes or of any other point."""
        if self.bowl is not None and OFF_SCALE * self.unit < abs(loss - self.offset) < math.inf:
            if self.failures >= OUTAGE:
                self.bowl, self.recent, self.time = None, [], 0
                self.skew = Skew(np.zeros(point.size))
            loss = math.inf
        self.failures = self.failures + 1 if loss == math.inf else 0
        if self.failures > OUTAGE:
            return
        self.recent.append((point, loss))
        del self.recent[: -6 * (5 + point.size)]
        if self.bowl is None:
            self._fit_first()
            return
        self.wait()
        if loss < math.inf:
            self._learn(self.bowl, point, loss)
        if self.time >= self.pause:
            self._steer(self.bowl)

    def wait(self) -> None:
        """Let one evaluation's time pass."""
        if self.bowl is not None:
            self.time += 1
            self.bowl.age()

    def notify_change(self) -> None:
        if self.bowl is not None:
            self.bowl.expect_jump(self.bowl.bend)

    def _recent_losses(self) -> list[float]:
        return sorted(loss for _, loss in self.recent if loss < math.inf)

    def _scaled(self, point: np.ndarray, loss: float) -> tuple[np.ndarray, float]:
        return self.probes.inverse @ (point - self.centre), (loss - self.offset) / self.unit

    def _fit_first(self) -> None:
        """Once there are enough readings to set the scale, which one wild one must not do."""
        losses = np.array(self._recent_losses())
        if losses.size < self.centre.size + 3:
            return
        self.offset = float(np.median(losses))
        typical = float(np.median(np.abs(losses - self.offset))) or math.inf
        self.unit = min(float(losses.std()), 10 * typical) or self.first_noise or 1.0
        self.bowl = Bowl.vague(self.centre.size, min(self.first_noise / self.unit, 2.0) ** 2)
        for point, loss in [*self.recent, *self.earlier]:
            if abs(loss - self.offset) < OFF_SCALE * self.unit:
                self.bowl.age()
                self.bowl.learn(0, *self._scaled(point, loss))
        self.earlier, self.depth = [], 0.0
        self._steer(self.bowl)

    def _learn(self, bowl: Bowl, point: np.ndarray, loss: float) -> None:
        z, scaled = self._scaled(point, loss)
        surprise, since_jump = bowl.learn(self.time, z, scaled)
        self.skew.record(z, surprise, bowl.deviation(z), self.probes.spread)
        if since_jump:  # The readings that showed the jump also show where it went.
            for age, reading in enumerate(self.recent[-since_jump:][::-1]):
                if reading[1] < math.inf:
                    bowl.relearn(self.time - age, *self._scaled(*reading))
            self.pause = 0

    def _aim(self, bowl: Bowl) -> tuple[steering.Shape, np.ndarray, np.ndarray]:
        """The bowl's shape, and where the centre should be: now, and after one round of probes."""
        here, inverse, horizon = self.here, self.probes.inverse, self._round
        bias = self.skew.bias(self.probes.spread)
        seen = steering.examine(bowl, inverse, self.time, inverse @ (here - self.centre), bias)
        centre, later = steering.aim(seen, here, self.anchor, horizon)
        if (pace := PACE * self.cube.reach) < math.inf:  # It must not outrun its probes.
            drift = later - centre
            centre = _within(centre, here, pace * max(self.time, 1))
            later = _within(centre + drift, centre, pace * horizon / 4)
        if wall := self._wall():
            allowed = wall.cut_short(inverse @ (centre - self.centre))
            centre = later = self.centre + self.probes.frame @ allowed
        return seen, centre, later

    def _wall(self) -> walls.Wall | None:
        """In the probes' frame."""
        failed = [loss == math.inf for _, loss in self.recent]
        if sum(failed) < walls.FEWEST:
            return None
        tried = (np.array([point for point, _ in self.recent]) - self.centre) @ self.probes.inverse
        return walls.wall_among(tried, np.array(failed))

    def _steer(self, bowl: Bowl) -> None:
        """Move the centre to the model's optimum, and fit the probes and the model to it."""
        here, time, old_inverse = self.here, self.time, self.probes.inverse
        seen, centre, later = self._aim(bowl)
        gain, hessian, drift = seen.gain(centre - here), seen.hessian, self._round * self.velocity
        cost = self._probe_cost(bowl, seen.error, gain + DRIFT_COST * drift @ hessian @ drift / 2)
        self._adapt_width(bowl, self.probes.reshape(seen, cost, self.cube, centre))
        self.probes.keep_up(math.dist(centre, here))
        frame, shift = self.probes.frame, old_inverse @ (centre - self.centre)
        bowl.reframe(time, shift, old_inverse @ frame, frame, hessian)
        speed = math.hypot(*(old_inverse @ (later - centre)))
        self.velocity = (later - centre) / self._round / max(1.0, speed / steering.STRIDE)
        drag = time / (ANCHOR_TIME if self.cube.may_roam else WALKING_ANCHOR_TIME)
        self.anchor = self.anchor + (centre - self.anchor) * min(1.0, drag)
        self.centre, self.last_level = centre, self.offset + self.unit * bowl.level(0)
        self.time, self.pause = 0, self._round if gain < HURRY * cost else max(centre.size // 2, 3)

    def _probe_cost(self, bowl: Bowl, error: float, gain: float) -> float:
        """Dearer probes see better through noise, until they leave the parabola or the peak."""
        if len(read := self._recent_losses()) > 3:  # The extremes may be false readings.
            fall = (read[-2] - read[1]) / self.unit
            self.depth = max(self.depth * (1 - self.time / DEPTH_TIME), fall)
        _, misfit, rest = bowl.scatter.tolist()
        cost = (NOISE_COST * bowl.noise + ERROR_COST * error) / (1 + MISFIT_THRIFT * misfit / rest)
        return min(cost + gain, DEPTH_COST * self.depth)

    def _adapt_width(self, bowl: Bowl, present: float) -> None:
        noise, misfit, _ = bowl.scatter.tolist()
        is_unfit = misfit > max(noise, (UNFIT * self.depth) ** 2)
        # On a long walk to each probe, misfit passes for drift. So walk no further than needed.
        is_far = present > WALK * self.cube.reach and bowl.bend / 2 > CLEAR * bowl.noise
        if is_unfit or is_far:
            self.probes.narrow(present, self.time)
        else:
            self.probes.widen(self.time, hastily=bowl.bend / 2 < FAINT * bowl.noise)


def _within(goal: np.ndarray, origin: np.ndarray, radius: float) -> np.ndarray:
    return origin + (goal - origin) / max(1.0, math.dist(goal, origin) / radius)
