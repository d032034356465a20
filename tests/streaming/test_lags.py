"""Plants that lag, and targets that come late."""

import copy
import json
import math

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from scipy.signal import lfilter

from paratope import InputError, StreamingRegressor, load
from paratope.formula.parse import parse
from paratope.streaming import searches
from paratope.streaming.lags import filtered
from paratope.streaming.law import Law
from paratope.streaming.rows import Rows

NOISE = 0.05


@pytest.fixture
def random():
    return np.random.default_rng(0)


def table(random, count, correlation=0.0):
    shocks = math.sqrt(1 - correlation**2) * random.normal(size=(count, 3))
    return pd.DataFrame(2.5 + np.tanh(lfilter([1], [1, -correlation], shocks, 0)), columns=[*"abc"])


def late(column, rows):
    return column.shift(rows).bfill()


def inert(column, time_constant):
    return column.ewm(alpha=1 - math.exp(-1 / time_constant), adjust=False).mean()


def noisy(random, truth):
    return truth + random.normal(0, NOISE, len(truth))


def fitted(X, y, delay=0):
    return StreamingRegressor(effort=0.02, delay=delay, random_state=0).fit(X, y.shift(delay))


def follow(model, X, reported):
    predictions = []
    for x, y in zip(X.to_dict("records"), reported, strict=True):
        predictions.append(model.predict_one(x))
        model.learn_one(x, y)
    return np.array(predictions)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module")
def slow_plant():
    random = np.random.default_rng(1)
    X = table(random, 900, 0.8)
    truth = 3 * late(inert(X.a, 10), 4) - X.b
    return X, truth, noisy(random, truth)


@pytest.fixture(scope="module")
def taught(slow_plant):
    X, _, y = slow_plant
    return fitted(X[:600], y[:600], delay=8)


@pytest.fixture
def sensor(taught):
    return copy.deepcopy(taught)


def test_the_filter_is_an_exponential_mean_that_bridges_short_gaps(random):
    column = pd.Series(random.normal(size=200))
    column[[*range(20, 25), *range(100, 120)]] = np.nan
    expected = inert(column.ffill(), 4.0).where(column.ffill(limit=8).notna())
    np.testing.assert_allclose(
        filtered(column.to_numpy(copy=True)[:, None], 0, 0, 200, 4.0), expected
    )


def test_a_fit_is_scored_on_what_it_predicted_before_the_late_rows(random):
    inputs = random.uniform(1, 2, (300, 1))
    target = 2 * inputs[:, 0] + random.uniform(-0.1, 0.1, 300)
    rows = Rows(inputs[:100], target[:100], frozenset({0}), horizon=5)
    law, _ = Law.through(parse("2.0*a", ["a"]), rows)
    predictions, errors = [], []
    for row in range(100, 295):
        predictions.append(law.predict(inputs[row + 5]))
        leader = law.span
        errors.append(law.learn(inputs[row : row + 1], target[row : row + 1]).item())
        assert (law.span, law.autocorrelation) == (leader, 0)
    assert errors[5:] == pytest.approx(target[105:295] - predictions[:-5], abs=1e-12)


def test_dead_times_are_found_inside_a_formula(random):
    X = table(random, 500)
    model = fitted(X, noisy(random, 4 * late(X.a, 3) / late(X.b, 17)))
    assert str(model.formula_).endswith("*`a[t-3]`/`b[t-17]`")
    assert [*model.feature_names_in_] == [*"abc"] and model.n_features_in_ == 3


def test_wild_inputs_do_not_hide_a_lag(random):
    X = table(random, 400, 0.8)
    y = noisy(random, 2 * late(X.a, 3))
    assert fitted(X.assign(a=X.a.mask(X.index % 41 == 7, -999.0)), y).formula_.variables == [
        "a[t-3]"
    ]


def test_a_first_order_lag_is_found_though_the_target_is_late(sensor, slow_plant):
    X, truth, y = slow_plant
    now, lagged = sensor.formula_.variables
    assert now == "b" and lagged.startswith("smooth(a, ") and lagged.endswith(")[t-4]")
    assert float(lagged[10:-6]) == pytest.approx(10, rel=0.1)
    assert rms(sensor.predict(X[600:]) - truth[600:]) < NOISE
    assert rms(follow(sensor, X[600:], y.shift(8)[600:]) - truth[600:]) < 0.5 * NOISE


def test_the_row_just_learned_may_be_predicted_too(sensor, slow_plant):
    X, truth, y = slow_plant
    for row in range(600, 700):
        sensor.learn_one(x := X.loc[row].to_dict(), y[row - 8])
        assert sensor.predict_one(x) == pytest.approx(truth[row], abs=1.5 * NOISE)


def test_a_wild_input_is_not_remembered_by_a_filter(sensor, slow_plant):
    X, truth, y = slow_plant
    X = X.assign(a=X.a.mask(X.index == 620, -999.0).mask(X.index == 700))
    assert rms(follow(sensor, X[600:], y.shift(8)[600:]) - truth[600:]) < NOISE


def test_readings_that_come_seldom_and_late_are_enough(random):
    X = table(random, 1500, 0.9)
    truth = 3 * late(inert(X.a, 6), 5)
    y = noisy(random, truth).where(X.index % 7 == 0)
    model = fitted(X[:1300], y[:1300], delay=10)
    assert rms(follow(model, X[1300:], y.shift(10)[1300:]) - truth[1300:]) < NOISE


def test_a_formula_on_earlier_targets_runs_on_through_an_outage_and_an_outlier(random):
    X = table(random, 700)
    drive = late(X.a, 2) * X.b
    y = pd.Series(lfilter([1], [1, -0.8], noisy(random, drive), zi=[25.0])[0])
    model = fitted(X[:500], y[:500])
    assert sorted(model.formula_.variables) == ["a[t-2]", "b", "y[t-1]"]
    low, high = model.predict_interval(X[500:540])
    assert (high - low)[-1] / (high - low)[0] == pytest.approx(1 / math.sqrt(1 - 0.8**2), rel=0.25)
    reported = y.mask(y.index == 510, 999.0).mask((y.index > 550) & (y.index < 650))
    assert np.abs(follow(model, X[500:], reported[500:]) - y[500:]).max() < 7 * NOISE


def test_a_dead_time_that_changes_is_a_new_law_and_is_saved_as_it_was_reported(random, tmp_path):
    X = table(random, 1600)
    truth = pd.concat([2 * late(X.a, lag)[400 * at :][:400] for at, lag in enumerate((3, 9, 3, 5))])
    model = fitted(X, noisy(random, truth))
    assert [(event.kind, event.after.variables) for event in model.events_] == [
        ("new law", ["a[t-3]"]),
        ("new law", ["a[t-9]"]),
        ("law recalled", ["a[t-3]"]),
        ("new law", ["a[t-5]"]),
    ]
    model.save(tmp_path / "stream.json")
    assert load(tmp_path / "stream.json").events_ == model.events_


@pytest.mark.parametrize("delay", [0, 8])
def test_slow_inputs_and_slow_noise_are_no_lag(random, delay):
    X = table(random, 1200, 0.95)
    noise = lfilter([NOISE], [1, -0.9], random.normal(size=1200))
    assert fitted(X, 2 * X.a * X.b + noise, delay).formula_.variables == ["a", "b"]


def test_a_smooth_upset_is_foreseen_from_the_last_readings(random, monkeypatch):
    monkeypatch.setattr(searches, "searched", lambda *_: [])
    X = table(random, 900, 0.9)
    y = inert(inert(table(random, 900, 0.95).a + late(X.a, 3), 6), 6)
    model, before, after = fitted(X[:600], y[:600], delay=6), [], []
    for row in range(600, 900):
        before.append(model.predict_one(x := X.loc[row].to_dict()))
        model.learn_one(x, y[row - 6])
        after.append(model.predict_one(x))
    assert rms(after - y[600:]) < rms(before - y[600:]) < 0.5 * rms(y.diff(7)[600:])


def test_the_blend_has_no_say_away_from_a_held_setpoint(random):
    X = table(random, 2000)
    X[500:] = 2.0
    y = 6 * X.a / X.b + lfilter([NOISE], [1, -0.9], random.normal(size=2000))
    model = fitted(X + random.normal(0, 0.02, X.shape), y, delay=4)
    assert model.predict_one({"a": 3.4, "b": 1.6, "c": 2}) == pytest.approx(12.75, rel=0.05)


def test_a_late_stream_goes_on_exactly_from_its_file(sensor, slow_plant, tmp_path):
    X, _, y = slow_plant
    sensor.save(tmp_path / "stream.json")
    twin, rest = load(tmp_path / "stream.json"), (X[600:], y.shift(8)[600:] + X.c[600:])
    assert twin.delay == 8
    assert follow(twin, *rest).tolist() == follow(sensor, *rest).tolist()


def test_a_new_feature_may_have_the_name_of_a_lag(sensor):
    name = sensor.formula_.variables[-1]
    sensor.learn_one({"a": 2.0, "b": 2.0, name: 1e6}, None)
    assert sensor.formula_.variables[-1] == name + "'" and name in sensor.feature_names_in_


@pytest.mark.parametrize("delay", [-1, 2.5, "8", None, True, 10**6])
def test_a_delay_is_a_number_of_rows(delay):
    with pytest.raises(InputError, match="whole number of rows"):
        StreamingRegressor(delay=delay).learn_one({"a": 1}, 1)


def test_watch_predicts_every_row_of_a_late_analyser_and_resumes(random, tmp_path):
    X = table(random, 400)
    y = noisy(random, 2 * late(X.a, 3))
    log, flags = tmp_path / "log.csv", ("--effort", 0.02, "--checkpoint", tmp_path / "state.json")
    X.assign(purity=y.shift(5))[:300].to_csv(log, index=False)
    first = paratope("watch", log, "--delay", 5, *flags)
    assert first.status == 0 and "`a[t-3]`" in first.out, first.err
    X.assign(purity=y.shift(5)).to_csv(log, index=False)
    other = paratope("watch", log, "--delay", 4, "--resume", *flags)
    assert other.status == 2 and "--delay 5" in other.err
    rest = paratope("watch", log, "--resume", "--predict", "--json", *flags)
    lines = [json.loads(line) for line in rest.out.splitlines()]
    assert [line["row"] for line in lines] == [*range(301, 401)]
    assert rms([line["value"] for line in lines] - y[300:]) < 1.3 * NOISE
