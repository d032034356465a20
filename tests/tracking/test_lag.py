"""Plants that lag: their delays are learned, and measured limits hold on the way and at rest."""

import json
import math

import numpy as np
import pytest
from scipy.signal import lfilter

from paratope import InputError, Tracker
from paratope.tracking import snapshot
from paratope.tracking.lags import Delay

GAINS = np.array([[0.6, 0.1], [0.1, 0.35]])  # From the two heaters to the two temperatures.
START, NOISE = np.array([30, 30]), 0.1


class Lag:
    def __init__(self, dead_time=0, *time_constants):
        self.dead_time, self.poles = dead_time, np.exp(-1 / np.array(time_constants, float))
        self.length, self.inputs, self.states = dead_time + sum(time_constants), [], None

    def __call__(self, signal):
        self.inputs.append(signal)
        signal = self.inputs[max(len(self.inputs) - 1 - self.dead_time, 0)]
        self.states = self.states or [signal] * len(self.poles)
        for index, pole in enumerate(self.poles):
            signal = self.states[index] = signal + pole * (self.states[index] - signal)
        return signal


class Heaters:
    """Raise the second temperature, to at most 60, while the first keeps under 55."""

    def __init__(self, value=(0, 10), limited=(0, 10), other_path=None, costs=(0, 0), seed=0):
        self.lags = Lag(*value), Lag(*limited), Lag(*other_path or limited)
        self.costs, self.random, self.hottest = costs, np.random.default_rng(seed), 0
        self.budget = round(150 + 25 * max(lag.length for lag in self.lags))
        self.step(START)

    def step(self, x):
        value, first, second = self.lags
        heat = 21 + first(GAINS[0, 0] * x[0]) + second(GAINS[0, 1] * x[1])
        self.hottest = max(self.hottest, heat)
        return 21 + value(GAINS[1] @ x) - x @ self.costs, heat

    def operate(self, tracker, count=None, read=lambda reading: reading):
        trials = []
        for _ in range(count or self.budget):
            trials.append(trial := tracker.ask())
            value, heat = read(self.random.normal(self.step(trial.x), NOISE))
            tracker.tell(trial, value, {"heat": heat})
        return np.array([trial.x for trial in trials])


def tracker_of_heaters(kind=(), **settings):
    variables = dict.fromkeys(["q1", "q2"], (0, 100, *kind))
    settings = {"constraints": {"heat": (None, 55)}, "seed": 0} | settings
    return Tracker(variables, maximize=True, start=START, **settings)


def share_won(trials, costs=(0, 0)):
    slopes = GAINS[1] - costs
    return (trials[-15:].mean(axis=0) - START) @ slopes / (([40, 100] - START) @ slopes)


@pytest.mark.parametrize(
    ("value", "limited"),
    [
        ((0, 2), (0, 2)),
        ((0, 14), (0, 14)),
        ((0, 30), (0, 15, 15)),
        ((0,), (3, 8, 4)),
        ((2, 20), (0,)),
        ((12,), (12,)),
        ((0, 5), (30, 5)),
    ],
)
def test_delays_are_learned_and_the_limit_holds(value, limited):
    plant, tracker = Heaters(value, limited), tracker_of_heaters()
    assert tracker.delay() is None
    trials = plant.operate(tracker)
    assert plant.hottest < 55 + 3 * NOISE and share_won(trials) > 0.9
    lengths = [tracker.delay(name).length for name in (None, "heat")]
    assert lengths == pytest.approx([sum(value), sum(limited)], rel=0.2, abs=0.3)
    assert tracker.delay("heat").dead_time == pytest.approx(limited[0], abs=2)


def test_the_limit_holds_on_the_way_when_one_heater_is_quick_and_the_other_slow():
    plant, tracker = Heaters(limited=(0, 20), other_path=(0, 2)), tracker_of_heaters()
    assert share_won(plant.operate(tracker)) > 0.9 and plant.hottest < 55 + 3 * NOISE


def test_a_yield_that_lags_is_weighed_against_a_cost_that_does_not():
    plant = Heaters(costs=(0.05, 0.15))
    assert share_won(plant.operate(tracker_of_heaters()), plant.costs) > 0.9
    assert plant.hottest < 55 + 3 * NOISE


@pytest.mark.parametrize(
    ("settings", "read"),
    [
        ({"max_step": 3}, lambda reading: reading),
        ({"kind": ["int"]}, lambda reading: reading),
        ({"constraints": {"heat": (-55, None)}}, lambda reading: reading * [1, -1]),
        ({}, lambda reading: np.round(3 * reading) / 3),
        ({}, lambda reading: reading if reading[1] * 1e4 % 1 > 0.1 else [math.nan] * 2),
    ],
    ids=["max_step", "integers", "a lower limit", "a meter that rounds", "failures"],
)
def test_the_limit_holds_under_other_conditions(settings, read):
    plant = Heaters()
    assert share_won(plant.operate(tracker_of_heaters(**settings), read=read)) > 0.9
    assert plant.hottest < 55 + 3 * NOISE


def test_a_limit_close_to_the_start_holds_during_the_step_test():
    plant = Heaters(limited=(3, 6))
    plant.operate(tracker_of_heaters(constraints={"heat": (None, 43)}))
    assert plant.hottest < 43 + 3 * NOISE


def test_the_step_test_waits_at_the_start_while_a_meter_is_dead():
    plant, tracker = Heaters(), tracker_of_heaters()
    plant.operate(tracker, 30)
    trials = plant.operate(tracker, 150, read=lambda reading: reading * [1, math.nan])
    assert (trials[10:] == START).all() and tracker.status == "holding"
    assert share_won(plant.operate(tracker)) > 0.9 and plant.hottest < 55 + 3 * NOISE


def test_a_plant_with_no_lag_is_soon_known_for_one():
    tracker = tracker_of_heaters()
    Heaters((0,), (0,)).operate(tracker, 18)
    assert tracker.delay().length == tracker.delay("heat").length == 0
    with pytest.raises(InputError, match="none of the measured"):
        tracker.delay("q1")


def test_a_source_that_trips_under_a_lag_is_lost_and_found_again():
    plant, tracker = Heaters(), tracker_of_heaters()
    plant.operate(tracker, 300)
    plant.operate(tracker, 120, read=lambda reading: reading * [0, 1])
    assert tracker.status == "lost"
    assert share_won(plant.operate(tracker, 200)) > 0.9 and tracker.status == "locked"
    assert plant.hottest < 55 + 3 * NOISE


@pytest.mark.parametrize("lag", [(0, 4), (3, 18, 4)])
def test_a_peak_with_no_constraint_is_climbed_through_a_lag(lag):
    lag, random = Lag(*lag), np.random.default_rng(0)

    def hill(x):
        return math.exp(-(math.dist(x, (0.7, 0.6, 0.5)) ** 2) / 0.4)

    tracker = Tracker([(0, 1)] * 3, maximize=True, start=[0.2] * 3, seed=0)
    best = tracker.run(lambda x: random.normal(lag(hill(x)), 0.003), 150 + 25 * lag.length)
    assert hill(best.x) > 0.95


@pytest.mark.parametrize("count", [10, 40, 200])
def test_a_saved_tracker_goes_on_with_the_same_trials(count):
    plants, tracker = [Heaters(), Heaters()], tracker_of_heaters()
    for x in plants[0].operate(tracker, count):
        plants[1].random.normal(plants[1].step(x))
    twin = Tracker.from_data(json.loads(json.dumps(tracker.to_data(), allow_nan=False)))
    assert plants[0].operate(tracker, 60).tolist() == plants[1].operate(twin, 60).tolist()


@pytest.mark.parametrize(("count", "version"), [(40, 3), (130, 3), (130, 2)])
def test_another_release_keeps_the_limit(monkeypatch, count, version):
    from paratope.saving.tracker import TRACKER_FILE

    plant, tracker = Heaters(), tracker_of_heaters()
    plant.operate(tracker, count)
    saved = TRACKER_FILE.from_document(tracker.to_data(), "", lambda saved: saved)
    if version == 2:  # Which held no delays.
        saved = saved.model_copy(update={"delays": []})
    monkeypatch.setattr(snapshot, "code_hash", lambda: "of another release")
    later = Tracker.from_data(TRACKER_FILE.to_document(saved))
    assert version == 2 or later.delay("heat") == tracker.delay("heat")
    assert share_won(plant.operate(later)) > 0.9 and plant.hottest < 55 + 3 * NOISE


def test_the_filter_is_scipys():
    series, delay = np.random.default_rng(0).normal(size=(40, 2)), Delay.of(3, 2.0, 7.0, True)
    first, second = np.exp([-1 / 2, -1 / 7])
    taps = [0, 0, 0, (1 - first) * (1 - second)]
    expected = series[0] + lfilter(taps, np.poly([first, second]), series - series[0], axis=0)
    assert delay.applied(series) == pytest.approx(expected)
    assert delay.time_constants == pytest.approx((7, 2))


def test_a_point_that_fails_for_good_during_a_step_test_is_left():
    tracker, lag = Tracker([(0, 10)] * 2, start=[3, 3], seed=0), Lag(3, 4)
    random = np.random.default_rng(0)

    def loss(x):
        value = lag(math.dist(x, [7, 7]) ** 2) + random.normal(0, 0.02)
        return math.nan if tracker.evaluations > 20 and math.dist(x, [3, 3]) < 1.5 else value

    assert tracker.run(loss, 1500).x == pytest.approx([7, 7], abs=0.3)
