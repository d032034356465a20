"""Following one peak when no reading repeats, because of noise or of drift that never stops."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from paratope.tracking.immune import walls
from paratope.tracking.immune.cube import Cube, distance
from paratope.tracking.immune.local_model import Lock, Shared
from paratope.tracking.immune.noisy import steering
from paratope.tracking.immune.noisy.jumps import Jumps
from paratope.tracking.immune.noisy.probes import Probes
from paratope.tracking.immune.noisy.quadratic import FIRST_CURVATURE, DriftingQuadratic

HANDED_VARIANCE = 0.15  # Of the usual, in the gradient and curvature that another model hands over.
NEAR = 2.5  # Radii of the probes.
# A probe may cost these multiples of the noise and of the expected error, plus what the last step
# gained;
NOISE_COST, ERROR_COST = 0.35, 1.2
SEARCHING_COST, SEARCHING_TIME = 5.0, 230  # more with no start, for these trials a variable;
DEPTH_COST = 0.25  # and no more than this share of the deepest fall that readings have shown.
UNFIT = 0.1  # A misfit of this share of that depth narrows the probes.
FAINT, CLEAR = 2.5, 4.0  # Times the noise. Probes that cost less widen in haste,
WALK = 2.0  # and under `max_step` those that cost more stay within this many steps.
DEPTH_TIME = 10_000  # Evaluations in which the depth is forgotten,
ANCHOR_TIME, WALKING_ANCHOR_TIME = 4000, 100  # and the anchor follows: sooner under `max_step`.
PACE = 0.4  # Under `max_step`: the share of each step that may go to moving the centre.
# Where jumps are of the level only: the longest step, and how far the probes may widen in haste.
WARY_STRIDE, WARY_WIDTH = 1.2, 1.1
JUDGING = 4  # Rounds after a jump, by which the centre has followed it.
OFF_SCALE = 1e6  # Units of loss: a reading this far off is a failure,
RESCALING = 12  # unless this many in a row show a new scale.


@dataclass
class Follower:
    """Its probes keep a quadratic fitted, and now and then it steers to the lowest point."""

    shared: Shared
    probes: Probes
    centre: np.ndarray
    velocity: np.ndarray
    anchor: np.ndarray  # Where the optimum is taken to be, along axes so flat that noise hides it.
    last_level: float  # The loss at the centre, as of the last steering.
    first_noise: float
    model: DriftingQuadratic | None = None
    offset: float = 0.0  # The model is fitted to (loss − offset) / unit.
    unit: float = 1.0
    depth: float = 0.0
    time: int = 0  # Evaluations since the last steering,
    pause: int = 0  # and until the next.
    read_at: int = 0  # The time of the last reading.
    jumps: Jumps = field(default_factory=Jumps)
    off_scale: int = 0
    is_on_top: bool = False
    recent: list[tuple[np.ndarray, float]] = field(default_factory=list)

    @classmethod
    def at(cls, shared: Shared, lock: Lock, frame: np.ndarray) -> Self:
        """From another model's lock, with probes in this frame."""
        probes, still = Probes.in_frame(frame, lock.point, shared.cube), np.zeros(len(frame))
        return cls(shared, probes, lock.point, still, lock.point, lock.loss, lock.noise)

    @classmethod
    def taking_over(cls, shared: Shared, lock: Lock, frame: np.ndarray) -> Self:
        """The same, where the lock is on the top, and every probe has about its cost."""
        follower, point = cls.at(shared, lock, frame), lock.point
        follower.offset, follower.unit = lock.loss, lock.cost / FIRST_CURVATURE or 1.0
        noise = min(lock.noise / follower.unit, 2.0)
        follower.model = DriftingQuadratic.vague(len(frame), noise**2, HANDED_VARIANCE)
        follower.recent, follower.pause = [(point, lock.loss)], follower._round
        losses = sorted(row.loss for row in shared.history.rows if row.loss < math.inf)
        if len(losses) > 3:
            follower.depth = (losses[-2] - losses[1]) / follower.unit
        return follower

    def move_to(self, top: np.ndarray, loss: float) -> None:
        """Go over to another place, which is presumed to be shaped and to drift like this one."""
        self.centre = self.anchor = top
        self.velocity = np.zeros(top.size)
        self.last_level, self.recent, self.time, self.pause = loss, [], 0, self._round
        self.jumps = Jumps(self.jumps.share)
        self.shared.trust_region.reset(top)
        if self.model is not None:
            self.model.start_over((loss - self.offset) / self.unit)

    @property
    def cube(self) -> Cube:
        return self.shared.cube

    @property
    def here(self) -> np.ndarray:
        """Where the centre has drifted to since the last steering."""
        return self.centre + self.time * self.velocity

    @property
    def is_fitted(self) -> bool:
        return self.model is not None

    @property
    def fails_at_times(self) -> bool:
        return any(loss == math.inf for _, loss in self.recent)

    @property
    def noise(self) -> float:
        """The standard deviation of a reading."""
        return max(self.unit * self.model.noise if self.model else self.first_noise, 1e-300)

    @property
    def _round(self) -> int:
        """The evaluations in which the probes go both ways along every axis."""
        return max(2 * self.centre.size, 6)

    def best(self) -> tuple[np.ndarray, float]:
        """Where it would steer now, and the model's level, kept within the recent readings."""
        if self.model is None or not (read := self._recent_losses()):
            return self.centre, self.last_level
        level = self.offset + self.unit * self.model.level(self.read_at)
        if self.jumps.is_settling and self.recent[-1][1] < math.inf:
            level = self.recent[-1][1]
        trend = self.unit * (self.model.level(self.time) - self.model.level(self.read_at))
        goal = self._aim(self.model)[1]
        if self._wall():  # Its place is known only roughly, but points between successes are safe.
            successes = (point for point, loss in self.recent if loss < math.inf)
            goal = np.mean(sorted(successes, key=partial(math.dist, goal))[: goal.size + 1], axis=0)
        return goal, min(max(level, read[0]), read[-1]) + trend

    def lock(self) -> Lock:
        cost = self.unit * abs(self.model.curvature) / 2 if self.model else self.noise
        return Lock(self.here, self.last_level, self.noise, self.probes.radius, cost)

    def ask(self) -> np.ndarray:
        if self.jumps.is_settling:
            return self.here
        return self.here + self.probes.next_step(self.shared.random)

    def tell(self, point: np.ndarray, loss: float) -> None:
        """Take in a reading, of one of its probes or of any other point."""
        if self.model is not None and OFF_SCALE * self.unit < abs(loss - self.offset) < math.inf:
            self.off_scale, loss = self.off_scale + 1, math.inf
            if self.off_scale >= RESCALING:
                self.model, self.recent, self.time, self.jumps = None, [], 0, Jumps()
        elif loss < math.inf:
            self.off_scale = 0
        self.recent.append((point, loss))
        del self.recent[: -walls.recent_count(point.size)]
        if self.model is None:
            self._find_scale()
            return
        self.wait()
        if loss < math.inf:
            self._learn(self.model, point, loss)
        if self.time >= self.pause and not self.jumps.is_settling:
            self._steer(self.model)
        self.read_at = self.time

    def wait(self) -> None:
        """Let one evaluation's time pass."""
        if self.model is not None:
            self.time += 1
            self.model.age()

    def notify_change(self) -> None:
        if self.model is not None:
            self.model.expect_jump(self.model.curvature, 1.0)

    def is_near(self, point: np.ndarray) -> bool:
        return distance(point, self.here) < NEAR * self.probes.radius

    def _recent_losses(self) -> list[float]:
        return sorted(loss for _, loss in self.recent if loss < math.inf)

    def _scaled(self, point: np.ndarray, loss: float) -> tuple[np.ndarray, float]:
        return self.probes.inverse @ (point - self.centre), (loss - self.offset) / self.unit

    def _find_scale(self) -> None:
        """Begin the fit once there are enough readings to set its scale, as a wild one must not."""
        losses = np.array(self._recent_losses())
        if losses.size >= self.centre.size + 3:
            offset = float(np.median(losses))
            typical = float(np.median(np.abs(losses - offset))) or math.inf
            self._fit_first(offset, min(float(losses.std()), 10 * typical))

    def _fit_first(self, offset: float, unit: float) -> None:
        self.offset, self.unit, self.depth = offset, unit or self.first_noise or 1.0, 0.0
        noise = min(self.first_noise / self.unit, 2.0)
        self.model = DriftingQuadratic.vague(self.centre.size, noise**2)
        for point, loss in self.recent:
            if abs(loss - self.offset) < OFF_SCALE * self.unit:
                self.model.age()
                self.model.learn(0, *self._scaled(point, loss))
        self.pause = 0

    def _learn(self, model: DriftingQuadratic, point: np.ndarray, loss: float) -> None:
        z, scaled = self._scaled(point, loss)
        jumps = self.jumps
        if jumps.is_settling:
            if not jumps.settles(scaled, model.deviation(z)):
                return
            model.expect_jump(max(jumps.cost, abs(scaled - model.level(self.time))), jumps.share)
        if (jump := model.learn(self.time, z, scaled)) is None:
            return
        jumps.begin(jump.rise, model.level(self.time))
        if not jumps.is_settling:  # The readings that showed the jump also show where it went.
            model.expect_jump(abs(jump.rise), jumps.share)
            for age, reading in enumerate(self.recent[-jump.age :][::-1]):
                if reading[1] < math.inf:
                    model.relearn(self.time - age, *self._scaled(*reading))
            self.pause = 0

    def _aim(
        self, model: DriftingQuadratic
    ) -> tuple[steering.PrincipalAxes, np.ndarray, np.ndarray]:
        """The model's shape, and where the centre should be: now, and after one round of probes."""
        here, inverse, horizon = self.here, self.probes.inverse, self._round
        seen = steering.examine(model, inverse, self.time, inverse @ (here - self.centre))
        centre, later = steering.aim(seen, here, self.anchor, horizon, self.shared)
        if self.jumps.are_of_level:  # A slope that seems steep may be a brief dip of the level.
            centre = _within(centre, here, WARY_STRIDE * self.probes.radius)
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

    def _steer(self, model: DriftingQuadratic) -> None:
        """Move the centre to the model's optimum, and fit the probes and the model to it."""
        here, time, old_inverse = self.here, self.time, self.probes.inverse
        model.keep_noise_above(self.shared.least_noise / self.unit)
        seen, centre, later = self._aim(model)
        gain, hessian = seen.gain(centre - here), seen.hessian
        cost = self._probe_cost(model, seen.error, gain)
        widest = self.probes.reshape(seen, cost, self.cube, centre)
        self._adapt_width(model, widest)
        if self.jumps.are_of_level:
            self.probes.limit = min(self.probes.limit, WARY_WIDTH * widest)
        else:
            self.probes.keep_up(math.dist(centre, here))
        frame, shift = self.probes.frame, old_inverse @ (centre - self.centre)
        model.reframe(time, shift, old_inverse @ frame, frame, hessian)
        speed = math.hypot(*(old_inverse @ (later - centre)))
        self.velocity = (later - centre) / self._round / max(1.0, speed / steering.STRIDE)
        drag = time / (ANCHOR_TIME if self.cube.may_roam else WALKING_ANCHOR_TIME)
        self.anchor = self.anchor + (centre - self.anchor) * min(1.0, drag)
        self.centre, self.last_level = centre, self.offset + self.unit * model.level(0)
        self.jumps.age += time
        if self.jumps.before is not None and self.jumps.age > JUDGING * self._round:
            self.jumps.judge(model.level(0))
        self.is_on_top = gain < cost + model.noise
        self.time, self.pause = 0, self._round

    def _probe_cost(self, model: DriftingQuadratic, error: float, gain: float) -> float:
        """Dearer probes see better through noise, until they leave the parabola or the peak."""
        if len(read := self._recent_losses()) > 3:  # The extremes may be false readings.
            fall = (read[-2] - read[1]) / self.unit
            self.depth = max(self.depth * (1 - self.time / DEPTH_TIME), fall)
        cost = self._noise_cost() * model.noise + ERROR_COST * error
        return min(cost + gain, DEPTH_COST * self.depth)

    def _noise_cost(self) -> float:
        """With no start, no system runs yet, and at first it is worth more to aim well."""
        if self.cube.start_point is not None:
            return NOISE_COST
        age = self.shared.history.time / (SEARCHING_TIME * self.centre.size)
        return NOISE_COST + SEARCHING_COST / (1 + age**4)

    def _adapt_width(self, model: DriftingQuadratic, present: float) -> None:
        noise, misfit, _ = model.scatter.tolist()
        is_unfit = misfit > max(noise, (UNFIT * self.depth) ** 2)
        # On a long walk to each probe, misfit passes for drift. So walk no further than needed.
        is_far = present > WALK * self.cube.reach and model.curvature / 2 > CLEAR * model.noise
        if is_unfit or is_far:
            self.probes.narrow(present, self.time)
        else:
            self.probes.widen(
                self.time, self.cube, hastily=model.curvature / 2 < FAINT * model.noise
            )


def _within(goal: np.ndarray, origin: np.ndarray, radius: float) -> np.ndarray:
    return origin + (goal - origin) / max(1.0, math.dist(goal, origin) / radius)
