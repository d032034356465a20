"""Constraints, measured and linear, and context."""

import json
import math

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, fsolve, minimize

from paratope import InputError, Tracker
from paratope.tracking.immune.surrogate.process import Process, ProcessPrior
from paratope.tracking.landscapes.reactor import MASS, WilliamsOtto, steady_state
from paratope.tracking.polytope import nearest_within

SQUARE = {"a": (0, 10), "b": (0, 10)}


def reactor(**settings):
    plant = WilliamsOtto
    return Tracker(
        plant.variables, maximize=True, start=plant.start, constraints=plant.constraints, **settings
    )


def operate(tracker, loads, has_context=False, gain=lambda profit: profit):
    """The true profit of each trial, and how many were beyond a limit by more than the noise."""
    plant, profits, beyond = WilliamsOtto(tracker.evaluations), [], 0
    for load in loads:
        trial = tracker.ask(context={"load": load} if has_context else None)
        profit, shares = plant.measure(trial.params, load)
        tracker.tell(trial, gain(profit), constraints=shares)
        profit, shares = steady_state(*trial.x, load)
        profits.append(profit)
        beyond += shares["A"] > 0.1205 or shares["G"] > 0.0805
    return np.array(profits), beyond


def test_the_reactor_solves_its_balances():
    def balances(shares, feed=4.389, load=1.8275, kelvin=80.49 + 273.15):
        a, b, c, p = shares
        r1 = 1.6599e6 * math.exp(-6666.7 / kelvin) * a * b * MASS
        r2 = 7.2117e8 * math.exp(-8333.3 / kelvin) * b * c * MASS
        r3 = 2.6745e12 * math.exp(-11111 / kelvin) * c * p * MASS
        made = load - r1, feed - r1 - r2, 2 * r1 - 2 * r2 - r3, r2 - r3 / 2
        return made - (feed + load) * shares

    profit, shares = steady_state(4.389, 80.49)
    assert shares["A"] == pytest.approx(fsolve(balances, [0.1, 0.4, 0.02, 0.1])[0])
    assert (profit, shares["G"]) == pytest.approx((75.82, 0.08), rel=1e-3)


@pytest.mark.parametrize("max_step", [None, {"feed": 0.1, "temperature": 1}])
def test_the_reactor_is_run_up_to_its_limits_and_not_beyond(max_step):
    tracker = reactor(max_step=max_step, seed=0)
    profits, beyond = operate(tracker, [1.8275] * 160)
    assert beyond <= 1 and profits[100:].mean() > 75.82 - 1.5 and tracker.status == "locked"


def test_a_known_load_needs_no_new_search():
    tracker = reactor(context={"load": (1.4, 2.0)}, seed=0)
    loads = np.repeat([1.9, 1.5, 1.9, 1.5, 1.9, 1.5], 25)
    profits, beyond = operate(tracker, loads, has_context=True)
    assert beyond <= 1
    assert profits[[100, 125]] == pytest.approx(
        [profits[110:125].mean(), profits[135:].mean()], abs=1.5
    )


def test_limits_hold_through_a_trip_and_a_new_price_is_no_trip():
    tracker = reactor(seed=0)
    beyond = operate(tracker, [1.8275] * 60)[1]
    for gain, status in (
        (lambda p: 0.0, "lost"),
        (lambda p: p, "locked"),
        (lambda p: p - 30, "locked"),
    ):
        profits, crossed = operate(tracker, [1.8275] * 50, gain=gain)
        beyond += crossed
        assert tracker.status == status and np.median(profits[25:]) > 73
    assert beyond <= 2


def test_a_limit_that_drifts_is_followed():
    tracker = Tracker(SQUARE, maximize=True, start=(1, 1), constraints={"heat": (None, 1)}, seed=0)
    random, heats = np.random.default_rng(1), []
    for time in range(300):
        trial = tracker.ask()
        heats.append(trial.x @ trial.x / (50 - time / 20))
        tracker.tell(
            trial, trial.x.sum() + random.normal(0, 0.02), {"heat": random.normal(heats[-1], 0.003)}
        )
    assert np.mean(np.array(heats) > 1.003) < 0.02
    assert tracker.best.x.sum() == pytest.approx(2 * math.sqrt(35 / 2), abs=0.15)


def test_nothing_moves_until_every_constraint_has_been_read():
    tracker = Tracker(SQUARE, start=(2, 2), constraints={"heat": (None, 1)}, seed=0)
    for _ in range(45):
        trial = tracker.ask()
        tracker.tell(trial, trial.x.sum(), constraints={"heat": math.nan})
        assert trial.x.tolist() == [2, 2]
    assert tracker.status == "holding"


def test_a_start_beyond_a_limit_is_left():
    tracker = Tracker(SQUARE, start=(2, 2), constraints={"flow": (9, 12)}, seed=0)
    for _ in range(80):
        trial = tracker.ask()
        tracker.tell(trial, trial.x @ trial.x, constraints={"flow": trial.x @ [1, 2]})
    assert tracker.best.x == pytest.approx([1.8, 3.6], abs=0.1)


def test_a_context_that_never_repeats_is_interpolated():
    tracker, random, losses = (
        Tracker(SQUARE, context={"wind": (0, 1)}, seed=0),
        np.random.default_rng(1),
        [],
    )
    for wind in random.random(120):
        trial = tracker.ask(context={"wind": wind})
        losses.append(math.dist(trial.x, (2 + 6 * wind, 5)) ** 2)
        tracker.tell(trial, losses[-1] + 5 * wind + random.normal(0, 0.05))
    assert np.mean(losses[80:]) < 0.15  # The best fixed setting loses 3.


@pytest.mark.parametrize("noise", [0.0, 0.01])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_linear_limits_hold_for_every_trial(noise, preset):
    variables = {"a": (0, 1), "b": (0, 1), "flow rate": (0.01, 1, "log"), "fixed": (2, 2)}
    limits = {"a + b + flow rate": (1, 1), "a - fixed*b/4": (None, 0.2)}
    tracker = Tracker(variables, constraints=limits, preset=preset, seed=0)
    random, trials, goal = np.random.default_rng(1), [], np.array([0.9, 0.2, 0.3, 2])
    tracker.run(
        lambda x: trials.append(x) or math.dist(x, goal) ** 2 + noise * random.normal(), 400
    )
    a, b, c, _ = np.transpose([*trials, tracker.best.x])
    assert np.abs(a + b + c - 1).max() < 1e-9 and (a - 2 * b / 4 <= 0.2).all()
    if preset == "default":
        rows = [LinearConstraint([1, 1, 1], 1, 1), LinearConstraint([1, -0.5, 0], ub=0.2)]
        truth = minimize(lambda x: math.dist(x, goal[:3]) ** 2, goal[:3], constraints=rows).x
        assert tracker.best.x[:3] == pytest.approx(truth, abs=0.05 if noise else 0.005)


@pytest.mark.parametrize("max_step", [None, {"n": 1, "m": 1, "share": 0.5}])
def test_linear_limits_with_integers(max_step):
    variables = {"n": (0, 20, "int"), "m": (0, 20, "int"), "share": (0, 5)}
    tracker = Tracker(
        variables,
        start=(0, 0, 0),
        max_step=max_step,
        constraints={"2*n + 3*m + share": (None, 17.5)},
        seed=0,
    )
    trials = []
    best = tracker.run(lambda x: trials.append(x) or math.dist(x, (6, 6, 1)) ** 2, 300)
    assert (np.array(trials) @ [2, 3, 1] <= 17.5).all() and not (np.array(trials)[:, :2] % 1).any()
    assert best.value < 18  # The least is 13.25, at (4, 3, 0.5).
    assert not max_step or (np.abs(np.diff(trials, axis=0)) <= [1, 1, 0.5]).all()


@pytest.mark.parametrize("second", [(0, 10), (0, 10, "int")])
def test_an_integer_under_a_plain_limit_needs_no_integer_program(monkeypatch, second):
    monkeypatch.setattr("scipy.optimize.milp", None)
    random, trials = np.random.default_rng(0), []
    tracker = Tracker({"a": (0, 10, "int"), "b": second}, constraints={"a + b": (0, 9.5)}, seed=0)
    best = tracker.run(lambda x: trials.append(x) or random.normal(sum((x - 8) ** 2), 0.1), 100)
    assert np.sum(trials, axis=1).max() <= 9.5 and best.x[0] in (4, 5) and best.x.sum() >= 9


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"constraints": [("G", 1)]}, "by name"),
        ({"constraints": {"G": 1}}, r"needs \(low, high\)"),
        ({"constraints": {"G": (None, None)}}, "lower or an upper"),
        ({"constraints": {"G": (2, 1)}}, "No value"),
        ({"constraints": {"G": (1, 1)}}, "give it a range"),
        ({"constraints": {"a*b": (None, 1)}}, "not linear"),
        ({"constraints": {"a + c": (None, 1)}}, "'c', which is no variable"),
        ({"constraints": {"a + b": (30, None)}}, "No setting"),
        ({"constraints": {"a + b": (None, 3)}, "start": (2, 2)}, "At the start, a . b is 4"),
        ({"constraints": {"G": (None, 1)}, "preset": "paper"}, "knows no measured"),
        ({"context": {"a": (0, 1)}}, "cannot be context"),
    ],
)
def test_wrong_conditions_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        Tracker(SQUARE, **settings)


def test_wrong_readings_leave_the_tracker_as_it_was():
    tracker = Tracker(SQUARE, constraints={"A": (None, 1)}, context={"load": (0, 1)}, seed=0)
    with pytest.raises(InputError, match="present 'load'"):
        tracker.ask()
    trial, before = tracker.ask(context={"load": 0.5}), tracker.to_data()
    for readings, cause in (
        (None, "reading of 'A'"),
        ({"B": 1}, "names 'B'"),
        ({"A": "1"}, "number"),
    ):
        with pytest.raises(InputError, match=cause):
            tracker.tell(trial, 1.0, constraints=readings)
    assert tracker.to_data() == before
    tracker.tell(trial, math.nan)


def test_a_saved_tracker_keeps_its_conditions_and_its_next_trials():
    tracker = reactor(context={"load": (1.4, 2.0)}, seed=0)
    operate(tracker, [1.9] * 20 + [1.6] * 10, has_context=True)
    twin = Tracker.from_data(json.loads(json.dumps(tracker.to_data(), allow_nan=False)))
    ours, its = (operate(each, [1.7] * 30, has_context=True)[0] for each in (tracker, twin))
    assert ours.tolist() == its.tolist()


def test_the_nearest_allowed_point_is_scipys():
    random = np.random.default_rng(0)
    for _ in range(10):
        normals, levels, point = (
            random.normal(size=(6, 3)),
            random.random(6),
            3 * random.normal(size=3),
        )
        rows = LinearConstraint(normals, ub=levels)
        truth = minimize(
            lambda x, p=point: (x - p) @ (x - p), np.zeros(3), constraints=rows, tol=1e-12
        ).x
        assert nearest_within(point, normals, levels) == pytest.approx(truth, abs=1e-5)
    assert nearest_within(np.zeros(1), np.array([[1.0], [-1.0]]), np.array([-1.0, -1.0])) is None


def test_the_process_is_the_textbooks_and_its_gradients_are_differences(monkeypatch):
    random, slopes = np.random.default_rng(0), []
    inputs = np.column_stack([random.random((15, 2)), np.zeros(15), np.arange(-15, 0)])
    values, origin = np.sin(3 * inputs[:, 0]) + inputs[:, 1], np.array([0.5, 0.5, 0, -4])
    prior = ProcessPrior(np.array([0.5, 0.7, 2, 90]), np.ones(2), 0.05, 0.0, 0.0)
    monkeypatch.setattr(Process, "_tune", lambda self, found, *_: slopes.append(found))
    process = Process.expecting(prior)
    process.fit(inputs, values, np.zeros(15), origin, prior, passes=1)
    y, at = (values - values.mean()) / values.std(), np.array([0.3, 0.6, 0, 0])

    def covariance(logs):
        (bell, quadratic, walk, noise, relative), rows = (
            np.exp(logs[4:]),
            np.vstack([inputs, at]),
        )
        z, ages = (rows - origin) / np.exp(logs[:4]), -rows[:, 3]
        shape = (
            bell * np.exp(-0.5 * ((z[:, None] - z) ** 2).sum(axis=2))
            + quadratic * (1 + z @ z.T) ** 2
        )
        noises = np.append(noise + relative * (y - y.min()) ** 2, 0)
        return shape + 4 + walk * np.minimum.outer(ages, ages) + np.diag(noises)

    def evidence(logs):
        known = covariance(logs)[:15, :15]
        return -0.5 * (y @ np.linalg.solve(known, y) + np.linalg.slogdet(known)[1])

    whole = covariance(process.logs)
    gain = np.linalg.solve(whole[:15, :15], whole[15, :15])
    deviation = values.std() * math.sqrt(whole[15, 15] - gain @ whole[15, :15])
    assert np.ravel(process.forecast(at[None])[:2]) == pytest.approx(
        [values.mean() + values.std() * gain @ y, deviation]
    )
    nudges = 1e-5 * np.eye(process.logs.size)
    differences = [(evidence(process.logs + n) - evidence(process.logs - n)) / 2e-5 for n in nudges]
    assert slopes[0] == pytest.approx(differences, abs=1e-4)
    steps = 1e-4 * np.eye(4)[:2]
    rises = process.forecast(at + steps)[0] - process.forecast(at - steps)[0]
    bends = [process.gradient(at + step, 2) - process.gradient(at - step, 2) for step in steps]
    assert process.gradient(at, 2) == pytest.approx(rises / 2e-4 / values.std(), abs=1e-5)
    assert process.hessian(at, 2) == pytest.approx(np.array(bends) / 2e-4, abs=1e-5)
