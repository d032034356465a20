"""Faults that users of similar tools report. Most hold for exact and for noisy readings alike."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest

from paratope import InputError, Tracker

BOUNDS = [(-5, 5)] * 3
CENTRE = np.array([1.0, -2.0, 3.0])


@pytest.fixture(params=range(2))
def seed(request):
    return request.param


@pytest.fixture(params=[0.0, 0.01], ids=["exact", "noisy"])
def noise(request, seed):
    random = np.random.default_rng(100 + seed)
    return lambda: request.param * random.standard_normal()


def bowl(x, centre=CENTRE):
    return float(((x - centre) ** 2).sum())


def miss(tracker, centre=CENTRE):
    return math.dist(tracker.best.x, centre)


def trials_of(tracker, function, count=600):
    tried = []
    tracker.run(lambda x: tried.append(x) or function(x), count)
    return np.array(tried)


def test_scattered_failures(seed, noise):
    tracker, random = Tracker(BOUNDS, seed=seed), np.random.default_rng(50 + seed)
    assert tracker.run(lambda x: math.nan, 10) is None
    tracker.run(lambda x: math.nan if random.random() < 0.2 else bowl(x) + noise(), 590)
    assert miss(tracker) < 0.05


@pytest.mark.parametrize("failure", [math.nan, math.inf, -math.inf])
def test_a_region_that_fails(seed, noise, failure):
    tracker = Tracker(BOUNDS, seed=seed)
    tracker.run(lambda x: failure if x[0] > 2 else bowl(x) + noise(), 600)
    assert miss(tracker) < 0.05
    assert abs(tracker.best.value) < 0.05


def test_an_optimum_inside_the_failing_region_is_never_the_best(seed, noise):
    tracker = Tracker(BOUNDS, seed=seed)
    tracker.run(lambda x: math.nan if x[0] > 0 else bowl(x) + noise(), 600)
    assert tracker.best.x[0] <= 0
    assert bowl(tracker.best.x) < 2.5  # It is 1 at the best point of the wall.


def test_a_start_inside_the_failing_region(seed, noise):
    tracker = Tracker(BOUNDS, start=(4, 4, 4), seed=seed)
    tracker.run(lambda x: math.nan if x[0] > 2 else bowl(x) + noise(), 600)
    assert miss(tracker) < 0.05


def test_a_long_outage_loses_nothing(seed, noise):
    tracker = Tracker(BOUNDS, seed=seed)
    tracker.run(lambda x: bowl(x) + noise(), 300)
    tracker.run(lambda x: math.nan, 500)
    assert miss(tracker) < 0.1
    tracker.run(lambda x: bowl(x, CENTRE + 1) + noise(), 400)
    assert miss(tracker, CENTRE + 1) < 0.05


def test_an_optimum_outside_the_bounds(seed, noise):
    tracker = Tracker(BOUNDS, seed=seed)
    tried = trials_of(tracker, lambda x: bowl(x, (7, -2, 3)) + noise())
    assert np.abs(tried).max() <= 5
    assert miss(tracker, (5, -2, 3)) < 0.02


def test_one_variable_and_a_fixed_one(seed, noise):
    alone = Tracker([(-5, 5)], seed=seed)
    assert alone.run(lambda x: (x[0] - 1) ** 2 + noise(), 600).x == pytest.approx([1], abs=0.03)
    tracker = Tracker([(-5, 5), (2, 2), (-5, 5)], seed=seed)
    assert (trials_of(tracker, lambda x: bowl(x) + noise())[:, 1] == 2).all()
    assert miss(tracker, (1, 2, 3)) < 0.03


@pytest.mark.parametrize("factor", [1e-18, 1.0, 1e18])
def test_any_scale(seed, noise, factor):
    low, high = np.array([[0, 200, 0], [1e-6, 900, 1e7]])
    tracker = Tracker(np.column_stack([low, high]), seed=seed)
    best = tracker.run(lambda x: factor * (bowl((x - low) / (high - low) * 10 - 5) + noise()), 600)
    assert math.dist((best.x - low) / (high - low) * 10 - 5, CENTRE) < (0.03 if noise() else 1e-5)


def test_an_integer_and_a_log_scale(seed, noise):
    tracker = Tracker({"n": (1, 100, "int"), "k": (1e-8, 1, "log")}, seed=seed)
    tried = trials_of(tracker, lambda x: (x[0] - 17) ** 2 + (math.log10(x[1]) + 4) ** 2 + noise())
    assert (tried[:, 0] % 1 == 0).all()
    assert tracker.best.params == {"n": 17, "k": pytest.approx(1e-4, rel=0.1 if noise() else 0.05)}
    assert type(tracker.best.params["n"]) is int


def test_integers_alone_follow_a_move(seed, noise):
    tracker = Tracker([(-5, 5, "int"), (-5, 5, "int"), (1, 1000, "int", "log")], seed=seed)
    for centre in ([1, -2, 3], [2, -2, 5]):
        best = tracker.run(
            lambda x, c=centre: bowl(x[:2], c[:2]) + math.log(x[2] / c[2]) ** 2 + noise(), 600
        )
        assert best.x.tolist() == centre


def test_results_shuffled_late_and_never(seed, noise):
    tracker, random, late = Tracker(BOUNDS, seed=seed), np.random.default_rng(seed), []
    for _ in range(75):
        trials = random.permutation([tracker.ask() for _ in range(8)])
        for trial in [*trials[:5], *late]:
            tracker.tell(trial, bowl(trial.x) + noise())
        late = trials[5:7]
    assert miss(tracker) < 0.05
    with pytest.raises(InputError, match="already told"):
        tracker.tell(trials[0], 0.0)


def test_earlier_measurements_are_used(seed, noise):
    earlier = np.random.default_rng(50 + seed).uniform(-5, 5, (30, 3))
    tracker = Tracker(BOUNDS, seed=seed)
    for x in earlier:
        tracker.observe(x, bowl(x) + noise())
    assert tracker.best.x == pytest.approx(min(earlier, key=bowl))
    assert trials_of(tracker, lambda x: bowl(x) + noise(), 30)[0] == pytest.approx(
        min(earlier, key=bowl)
    )
    assert miss(tracker) < 0.2


@pytest.mark.parametrize("when", [0, 5, 300, 599])
@pytest.mark.parametrize("level", [0.0, 1.0])
def test_a_false_reading(seed, when, level):
    tracker, random = Tracker(BOUNDS, seed=seed), np.random.default_rng(50 + seed)
    tracker.run(lambda x: bowl(x) + random.normal(0, level), when)
    tracker.observe((4, 4, -4), -50)
    tracker.run(lambda x: bowl(x) + random.normal(0, level), 600 - when)
    assert miss(tracker) < 0.5
    assert abs(tracker.best.value) < 2


def test_a_false_result_of_a_trial(seed, noise):
    tracker = Tracker(BOUNDS, seed=seed)
    tracker.run(lambda x: bowl(x) + noise(), 7)
    for _ in range(5):
        tracker.tell(tracker.ask(), -50)
        tracker.run(lambda x: bowl(x) + noise(), 120)
    assert miss(tracker) < 0.1
    assert abs(tracker.best.value) < 0.1


GO_ON = """
import json, sys
from paratope import Tracker
for path in sys.argv[1:]:
    tracker, tried = Tracker.load(path), []
    for trial in tracker.pending:
        tracker.tell(trial, trial.x @ trial.x)
    tracker.run(lambda x: tried.append(x.tolist()) or x @ x, 100)
    print(json.dumps(tried))
"""


def test_a_new_process_goes_on_exactly(tmp_path):
    random, expected = np.random.default_rng(0), []
    for level in (0.0, 1.0):
        tracker = Tracker(BOUNDS, seed=0)
        tracker.run(lambda x, level=level: bowl(x) + random.normal(0, level), 53)
        pending = [tracker.ask() for _ in range(3)]
        tracker.save(tmp_path / f"{level}.json")
        for trial in pending:
            tracker.tell(trial, trial.x @ trial.x)
        expected.append(trials_of(tracker, lambda x: x @ x, 100).tolist())
    command = [sys.executable, "-c", GO_ON, *sorted(tmp_path.iterdir())]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    assert [json.loads(line) for line in output.splitlines()] == expected


def test_drift_at_every_evaluation_and_a_jump(seed, noise):
    tracker, misses = Tracker(BOUNDS, seed=seed), []
    for time in range(2000):
        centre = (2 * math.sin(2 * math.pi * time / 1000), -2 + 4 * (time >= 1000), 3)
        tracker.run(lambda x, centre=centre: bowl(x, centre) + noise(), 1)
        misses.append(miss(tracker, centre))
    assert np.median(misses) < 0.1
    assert max(misses[1200:]) < 0.3


@pytest.mark.parametrize(
    "baseline", [lambda t: 0.05 * t, lambda t: 10 * math.sin(t / 50), lambda t: -20 * (t // 200)]
)
def test_a_baseline_that_drifts_does_not_mislead(seed, noise, baseline):
    tracker = Tracker(BOUNDS, seed=seed)
    best = tracker.run(lambda x: bowl(x) + baseline(tracker.evaluations) + noise(), 900)
    assert miss(tracker) < 0.05
    assert best.value == pytest.approx(baseline(900), abs=0.5)


def test_a_long_run_keeps_its_size_and_still_reacts():
    """benchmarks/tracking/cost.py runs a million evaluations, and times them."""
    random = np.random.default_rng(0)
    for level, evaluations in ((0.0, 50_000), (0.1, 5000)):
        tracker, sizes = Tracker(BOUNDS, seed=0), []
        for centre, count in ((CENTRE, evaluations), (-CENTRE, 200), (-CENTRE, evaluations)):
            tracker.run(lambda x, c=centre, s=level: bowl(x, c) + random.normal(0, s), count)
            assert miss(tracker, centre) < 0.3
            sizes.append(len(json.dumps(tracker.to_data())))
        assert max(sizes) < 30_000


def test_no_step_is_longer_than_allowed(seed, noise):
    tracker = Tracker(BOUNDS, start=(-4, 4, -4), max_step=0.2, seed=seed)
    first = trials_of(tracker, lambda x: bowl(x) + noise())
    assert miss(tracker) < 0.05
    second = trials_of(tracker, lambda x: bowl(x, -CENTRE) + noise())
    assert miss(tracker, -CENTRE) < 0.05
    assert first[0].tolist() == [-4, 4, -4]
    assert np.linalg.norm(np.diff([*first, *second], axis=0), axis=1).max() <= 0.2


def test_limited_steps_under_heavy_noise(seed):
    tracker, random = (
        Tracker(BOUNDS, start=(-4, 4, -4), max_step=0.2, seed=seed),
        np.random.default_rng(0),
    )
    tracker.run(lambda x: bowl(x) + random.normal(), 600)
    assert miss(tracker) < 1  # It started 10 away.
