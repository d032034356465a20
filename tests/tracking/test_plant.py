"""Left alone on a plant: narrow peaks, dead meters, trips, late and rounded readings."""

import math

import numpy as np
import pytest

from paratope import Tracker

BOUNDS = [(-5, 5)] * 3
CENTRE = np.array([1.0, -2.0, 3.0])
TOP = np.array([40.0, 55.0, 62.0, 47.0])


@pytest.fixture(params=range(2))
def seed(request):
    return request.param


def bowl(x):
    return float(((x - CENTRE) ** 2).sum())


def peak(x, width=5.0, top=TOP):
    return math.exp(-0.5 * (math.dist(x, top) / width) ** 2)


def drive(tracker, function, count, noise=0.0):
    """The trials, and where `best` was after each."""
    random, trials, bests = np.random.default_rng(tracker.evaluations + 99), [], []
    for _ in range(count):
        trial = tracker.ask()
        tracker.tell(trial, function(trial.x) + noise * random.normal())
        trials.append(trial.x)
        bests.append(tracker.best.x if tracker.best else trial.x)
    return np.array(trials), np.array(bests)


def locked(seed, noise=0.01, **settings):
    tracker = Tracker([(0, 100)] * 4, maximize=True, start=TOP + 2.5, seed=seed, **settings)
    assert tracker.status == "searching"
    drive(tracker, peak, 200, noise)
    assert (tracker.status, peak(tracker.best.x)) == ("locked", pytest.approx(1, abs=0.03))
    return tracker


@pytest.mark.parametrize("noise", [0.0, 0.01])
@pytest.mark.parametrize("width", [5.0, 2.0, 0.85], ids=["5%", "2%", "2% at half height"])
def test_a_narrow_peak_is_climbed_from_its_flank(seed, noise, width):
    start = TOP + width / 2
    tracker = Tracker([(0, 100)] * 4, maximize=True, start=start, seed=seed)
    bests = drive(tracker, lambda x: peak(x, width), 200, noise)[1]
    assert peak(bests[-1], width) > 0.95
    assert min(peak(x, width) for x in bests) > peak(start, width) - 0.1


@pytest.mark.parametrize("noise", [0.0, 0.01])
@pytest.mark.parametrize("max_step", [None, 1.0])
@pytest.mark.parametrize(("reading", "status"), [(math.nan, "holding"), (0.0, "lost")])
def test_it_holds_while_the_meter_is_dead_or_the_source_is_off(noise, max_step, reading, status):
    tracker = locked(0, noise, max_step=max_step)
    trials, bests = drive(tracker, lambda x: reading, 200, noise)
    assert tracker.status == status
    assert np.abs(trials[15:] - TOP).max() < 6 and peak(bests[-1]) > 0.95
    drive(tracker, lambda x: peak(x, top=TOP + 1), 150, noise)
    assert tracker.status == "locked" and peak(tracker.best.x, top=TOP + 1) > 0.95


def test_a_source_that_fades_away_and_back_is_kept(seed):
    tracker = locked(seed)
    for brightness, status in (
        (np.linspace(1, -4, 200), "lost"),
        (np.linspace(0, 5, 200), "locked"),
    ):
        levels = iter(np.clip(brightness, 0, 1))
        drive(tracker, lambda x, levels=levels: next(levels) * peak(x), 200, 0.01)
        assert tracker.status == status and peak(tracker.best.x) > 0.8


def test_a_peak_that_has_jumped_away_is_sought_in_time_if_the_box_may_be_explored():
    tracker = Tracker([(0, 100)] * 2, maximize=True, start=(30, 30), seed=0)
    drive(tracker, lambda x: peak(x, top=(30, 30)), 150, 0.01)
    drive(tracker, lambda x: peak(x, top=(60, 50)), 900, 0.01)
    assert tracker.best.x == pytest.approx([60, 50], abs=1)


def test_a_meter_that_is_dead_from_the_first_moves_nothing():
    tracker = Tracker([(0, 100)] * 2, start=(20, 30), max_step=1, seed=0)
    trials = drive(tracker, lambda x: math.nan, 200)[0]
    assert np.abs(trials - (20, 30)).max() <= 1 and tracker.status == "holding"


def test_a_long_walk_is_given_up_when_the_meter_dies():
    tracker = Tracker([(0, 100)], start=[5], max_step=1, seed=0)
    while not (goal := tracker._ledger.goal) or tracker.steps_to(goal.x) < 20:
        [last] = drive(tracker, lambda x: (x[0] - 90) ** 2, 1)[0]
    trials = drive(tracker, lambda x: math.nan, 60)[0]
    assert np.abs(trials - last).max() < 12 and tracker.status == "holding"


def late(function, dead_time=0, lag=0.0, knob_lag=0.0):
    asked, state = [], {}

    def read(x):
        asked.append(x)
        x = asked[max(0, len(asked) - 1 - dead_time)]
        x = state["x"] = x + knob_lag * (state.get("x", x) - x)
        state["y"] = function(x) + lag * (state.get("y", function(x)) - function(x))
        return state["y"]

    return read


@pytest.mark.parametrize("noise", [0.0, 0.01])
@pytest.mark.parametrize("delay", [(1, 0, 0), (5, 0, 0), (0, 0.8, 0), (0, 0, 0.7), (2, 0.5, 0)])
def test_started_on_the_optimum_it_stays_though_readings_are_late(noise, delay):
    tracker = Tracker(BOUNDS, start=CENTRE, seed=0)
    bests = drive(tracker, late(bowl, *delay), 200, noise)[1]
    assert max(map(bowl, bests)) < 0.5 and bowl(bests[-1]) < 0.02
    dead_time, *lags = tracker._strategy.shared.response.delay
    assert (dead_time, sum(lags)) == (delay[0], pytest.approx(sum(delay[1:]), abs=0.1))


@pytest.mark.parametrize("settings", [{}, {"start": CENTRE - 2, "max_step": 0.3}])
def test_the_optimum_is_found_through_a_dead_time(seed, settings):
    tracker = Tracker(BOUNDS, seed=seed, **settings)
    drive(tracker, late(bowl, dead_time=3), 250, 0.01)
    assert bowl(tracker.best.x) < 0.02


@pytest.mark.parametrize("noise", [0.0, 0.01])
def test_a_meter_of_one_decimal_costs_about_its_resolution(seed, noise):
    tracker, random = Tracker(BOUNDS, start=CENTRE - 1, seed=seed), np.random.default_rng(seed)
    trials = drive(tracker, lambda x: round(bowl(x) + noise * random.normal(), 1), 1500)[0]
    assert np.mean([*map(bowl, trials[500:])]) < 0.3 and bowl(tracker.best.x) < 0.05


@pytest.mark.parametrize("noise", [0.0, 0.05])
@pytest.mark.parametrize("effect", [0.0, 0.01], ids=["alone", "beside another"])
def test_a_knob_with_no_effect_stays_near_its_start(seed, noise, effect):
    tracker = Tracker([(0, 100)] * 2, start=(30, 20), max_step=1, seed=seed)
    trials = drive(tracker, lambda x: effect * (x[1] - 70) ** 2, 600 if effect else 300, noise)[0]
    assert np.abs(trials[:, 0] - 30).max() < 7
    assert tracker.best.x[1] == pytest.approx(70 if effect else 20, abs=3)
    assert tracker.status == ("locked" if effect else "holding")


def test_integers_whose_readings_repeat_are_seldom_tried_twice(seed):
    values, tracker = (
        np.random.default_rng(seed + 7).random(100),
        Tracker([(0, 99, "int")], seed=seed),
    )
    trials = drive(tracker, lambda x: values[int(x[0])], 100)[0]
    assert np.unique(trials).size > 80


def test_a_start_that_reads_better_than_a_worsened_peak_is_gone_back_to():
    def ground(x, floor):
        return min(floor + math.dist(x, (1, 1)) ** 2, 8 + math.dist(x, (-1, -1)) ** 2 * 9)

    tracker = Tracker([(-5, 5)] * 2, start=(-0.8, -0.8), seed=0)
    drive(tracker, lambda x: ground(x, 0), 150, 0.05)
    assert tracker.best.x == pytest.approx([1, 1], abs=0.2)
    drive(tracker, lambda x: ground(x, 12), 150, 0.05)
    assert ground(tracker.best.x, 12) <= ground((-0.8, -0.8), 12)


def test_few_noisy_trials_find_the_floor_of_a_rotated_valley(seed):
    axes = np.linalg.qr(np.random.default_rng(seed + 5).normal(size=(6, 6)))[0] * np.logspace(
        0, 1, 6
    )

    def valley(x):
        return float((((x - 1) @ axes) ** 2).sum())

    random, tracker = np.random.default_rng(seed + 9), Tracker([(-5, 5)] * 6, seed=seed)
    best = tracker.run(lambda x: valley(x) * random.normal(1, 0.01), 100)
    assert valley(best.x) < 0.1  # A random point costs about 1,500.


def test_readings_that_fail_anywhere_make_no_second_peak_to_visit(seed):
    tracker, random = Tracker(BOUNDS, start=CENTRE - 1, seed=seed), np.random.default_rng(seed)
    trials = drive(tracker, lambda x: bowl(x) if random.random() > 0.2 else math.nan, 1500, 0.01)[0]
    assert sum(bowl(x) > 2 for x in trials[500:]) <= 15  # A survey or two.


def test_a_lone_peak_is_left_in_peace_after_its_first_surveys(seed):
    tracker = Tracker(BOUNDS, start=[0, 0, 0], seed=seed)
    trials, _ = drive(tracker, bowl, 4000, noise=0.001)
    assert max(map(bowl, trials[:500])) > 20
    assert max(map(bowl, trials[500:])) < 1
