"""`status` and `best` are true enough to wire to an alarm."""

import numpy as np
import pytest

from paratope import Tracker

SQUARE = {"a": (0, 10), "b": (0, 10)}


def faint_peak(seed):
    """Two knobs can win a tenth, under 1% of noise. It gives the status and the gain of a trial."""
    random = np.random.default_rng(seed)
    tracker = Tracker([(-30, 30)] * 2, maximize=True, start=[0, 0], max_step=5, seed=seed)

    def step(level, shift=0.0):
        trial = tracker.ask()
        gain = 0.1 * np.exp(-np.sum((trial.x - [16 + shift, 12]) ** 2) / 250)
        tracker.tell(trial, level * (1 + gain) * random.normal(1, 0.01))
        return tracker.status, gain

    return step


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("wave", [np.sin, lambda t: np.sign(np.sin(t))], ids=["smooth", "abrupt"])
def test_a_healthy_plant_whose_load_swings_is_not_lost(seed, wave):
    step, loads = faint_peak(seed), wave(np.arange(800) / 64 + 0.6)
    statuses, gains = zip(*(step(1 + 0.3 * load, 4 * load) for load in loads), strict=True)
    assert statuses.count("lost") < 8 and np.mean(gains[400:]) > 0.06


def test_a_trip_is_reported_soon_even_on_a_faint_peak():
    step = faint_peak(0)
    assert [step(1.0) for _ in range(400)][-1][0] == "locked"
    assert {step(0.0)[0] for _ in range(15)} >= {"lost"} and step(0.0)[0] == "lost"


def test_it_is_never_locked_while_beyond_a_limit():
    tracker = Tracker(SQUARE, maximize=True, start=(1, 1), constraints={"heat": (None, 8)}, seed=0)
    random, beyond = np.random.default_rng(0), []
    for time in range(200):
        trial = tracker.ask()
        heat = trial.x @ [1, 2] + (0 if time < 100 else 0.5 if time < 150 else 20)
        tracker.tell(trial, random.normal(trial.x.sum(), 0.02), {"heat": random.normal(heat, 0.02)})
        beyond += [tracker.status] * bool(heat > 8.15)
        assert time not in (99, 149) or tracker.status == "locked"
    assert len(beyond) > 50 and "locked" not in beyond
    assert tracker.best is None  # No setting is safe any longer.


@pytest.mark.parametrize("noise", [0.0, 0.02])
def test_a_start_that_is_known_to_be_unsafe_is_never_best(noise):
    tracker = Tracker(SQUARE, start=(2, 2), constraints={"flow": (9, 12)}, seed=0)
    random = np.random.default_rng(0)
    for _ in range(80):
        trial = tracker.ask()
        tracker.tell(trial, trial.x @ trial.x, {"flow": random.normal(trial.x @ [1, 2], noise)})
        assert tracker.evaluations > 10 or (tracker.best, tracker.peaks) == (None, [])
        assert tracker.best is None or tracker.best.x @ [1, 2] > 8.5
    assert tracker.best.x @ [1, 2] == pytest.approx(9, abs=0.2)
