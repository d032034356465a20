"""What a plant does to a stream, and predictions for while the target is away."""

import math

import numpy as np
import pytest
from scipy.signal import lfilter

from paratope import InputError, StreamingRegressor, load
from paratope.formula.parse import parse
from paratope.streaming import searches
from paratope.streaming.intervals import RecentErrors
from paratope.streaming.plane import Plane
from paratope.streaming.rows import Rows

GRID = np.random.default_rng(99).uniform(1, 4, (200, 2))


@pytest.fixture
def random():
    return np.random.default_rng(0)


def persistent(random, correlation, *shape):
    return lfilter([math.sqrt(1 - correlation**2)], [1, -correlation], random.normal(size=shape), 0)


def fitted(inputs, target):
    return StreamingRegressor(effort=0.02, random_state=0).fit(inputs, target)


def kinds(model):
    return [event.kind for event in model.events_]


def test_autocorrelated_noise_is_no_drift_and_is_foreseen(random):
    inputs = random.uniform(1, 4, (2300, 2))
    target = 2 * inputs.prod(axis=1) + 0.3 * persistent(random, 0.9, 2300)
    model, errors = fitted(inputs[:2000], target[:2000]), []
    for row, value in zip(inputs[2000:], target[2000:], strict=True):
        errors.append(value - model.predict_one(dict(enumerate(row))))
        model.learn_one(dict(enumerate(row)), value)
    assert kinds(model) == ["new law"]
    assert np.std(errors) < 1.15 * 0.3 * math.sqrt(1 - 0.9**2)
    near = np.diff(model.predict_interval_one({0: 2, 1: 2})).item()
    model.partial_fit(inputs[:60], np.full(60, np.nan))
    assert np.diff(model.predict_interval_one({0: 2, 1: 2})).item() > 1.6 * near
    assert model.predict(GRID) == pytest.approx(2 * GRID.prod(axis=1), rel=0.01)


@pytest.mark.parametrize("held, jitter", [([0, 1], 0.0), ([0, 1], 0.01), ([0], 0.01)])
def test_a_held_setpoint_is_no_evidence_against_a_law(random, held, jitter):
    def law(inputs):
        return 2 * inputs.prod(axis=1) + 3.3 * inputs[:, 0]

    inputs = random.uniform(1, 4, (3000, 2))
    inputs[500:, held] = 2.2
    target = law(inputs) + random.normal(0, 0.1, 3000)
    inputs[500:, held] += jitter * random.normal(size=(2500, len(held)))
    model = fitted(inputs, target)
    assert kinds(model) == ["new law"]
    assert model.predict(GRID) == pytest.approx(law(GRID), abs=0.15)


@pytest.mark.parametrize(
    "seed, law, setpoints",
    [
        (10, lambda a, b: 3 * a / b + 0.5, [(2, 2.5)]),
        (11, lambda a, b: 3 * a / b, [(2, 2.5)]),
        (12, lambda a, b: 2 * a * b + 3.3 * a, [(2, 2.5), (3, 2)]),
    ],
)
def test_predictions_hold_elsewhere_all_through_a_hold_under_slow_noise(seed, law, setpoints):
    random = np.random.default_rng(seed)
    inputs = random.uniform(1, 5, (2400, 2))
    inputs[600:] = np.resize(np.repeat(setpoints, 100, axis=0), (1800, 2))
    target = law(*inputs.T) + 0.1 * persistent(random, 0.9, 2400)
    inputs += random.normal(0, 0.02, inputs.shape)
    model = fitted(inputs[:600], target[:600])
    for rows in np.arange(600, 2400).reshape(-1, 30):
        model.partial_fit(inputs[rows], target[rows])
        assert model.predict_one({0: 4.5, 1: 1.5}) == pytest.approx(law(4.5, 1.5), rel=0.05)


def test_a_step_at_a_held_setpoint_changes_only_the_constants(random):
    inputs, gain = random.uniform(1, 4, (1400, 2)), np.where(np.arange(1400) < 1000, 2, 2.6)
    inputs[400:] = 2.2
    model = fitted(inputs, gain * inputs.prod(axis=1) + random.normal(0, 0.1, 1400))
    assert kinds(model) == ["new law", "constants drifted"]
    assert model.predict(GRID) == pytest.approx(2.6 * GRID.prod(axis=1), rel=0.01)


@pytest.mark.parametrize("noise_at_rest", [0.0, 0.01])
def test_rare_active_rows_are_no_outliers(random, noise_at_rest):
    is_active = random.random(900) < 0.08
    a = np.where(is_active, random.uniform(1, 4, 900), noise_at_rest * random.normal(size=900))
    y = 5 + 3 * a**2 + np.where(is_active, 0.05, 5 * noise_at_rest) * random.normal(size=900)
    model = fitted(a[:, None], y)
    assert model.predict(GRID[:, :1]) == pytest.approx(5 + 3 * GRID[:, 0] ** 2, abs=0.15)


@pytest.mark.parametrize("is_told", [True, False])
def test_a_plane_backs_up_a_poor_formula_while_the_target_is_away(
    random, monkeypatch, tmp_path, is_told
):
    monkeypatch.setattr(searches, "searched", lambda *_: [parse("1.0*x0 + 0.1", ["x0"])])
    inputs = persistent(random, 0.97, 1200, 3)
    target = inputs @ [2, 0.5, -0.4] + random.normal(0, 0.02, 1200)
    model = fitted(inputs[:900], target[:900])
    model.save(tmp_path / "stream.json")
    twin = load(tmp_path / "stream.json")
    for each in (model, twin):
        each.partial_fit(inputs[900:1000], target[900:1000])
        if is_told:
            each.partial_fit(inputs[1000:1050], np.full(50, np.nan))
    later, truth = inputs[1050:], target[1050:]
    alone = np.abs(model.formula_(later) - truth).mean()
    assert np.abs(model.predict(later) - truth).mean() < 0.3 * alone
    np.testing.assert_array_equal(twin.predict_interval(later), model.predict_interval(later))


def test_a_plane_is_least_squares_that_shrugs_off_outliers(random):
    inputs = random.normal([0, 1e6, 7], [1e-6, 1, 0], (400, 3))
    truth = inputs @ [2e6, -3, 0]
    target = truth + random.normal(0, 0.1, 400) + 20 * (np.arange(400) % 30 == 0)
    plane = Plane.through(Rows(inputs, target, frozenset({0, 1, 2})))
    assert plane(inputs) == pytest.approx(truth, abs=0.2, rel=0)


def test_intervals_hold_their_level_where_noise_grows_with_the_value(random):
    inputs = random.uniform(1, 4, (1900, 2))
    target = 2 * inputs.prod(axis=1) * random.normal(1, 0.03, 1900)
    model = fitted(inputs[:900], target[:900])
    is_low = inputs[900:].prod(axis=1) < 5.5
    for level in (0.8, 0.95):
        low, high = model.predict_interval(inputs[900:], level)
        is_within = (low < target[900:]) & (target[900:] < high)
        for part in (is_low, ~is_low):
            assert is_within[part].mean() == pytest.approx(level, abs=0.07)
    with pytest.raises(InputError, match="between 0 and 1"):
        model.predict_interval_one({0: 1, 1: 1}, 90)
    assert StreamingRegressor().predict_interval_one({0: 1}) == (-math.inf, math.inf)


def test_errors_are_read_as_numpy_reads_quantiles(random):
    errors, sizes = RecentErrors(), np.abs(random.normal(size=150))
    for size in sizes:
        errors.add(0.0, size)
    assert errors.quantile(0.0, 0.9) == pytest.approx(np.quantile(sizes, 0.9, method="weibull"))
    assert errors.quantile(0.0, 0.9999) > sizes.max()


def test_the_plane_of_one_law_has_no_say_under_the_next(random):
    inputs = random.uniform(1, 4, (700, 2))
    truth = np.where(np.arange(700) < 600, inputs @ [2, -1], 3 * inputs[:, 0] / inputs[:, 1])
    model = fitted(inputs, truth + 0.05 * persistent(random, 0.8, 700))
    model.partial_fit(inputs[:50], np.full(50, np.nan))
    assert model.predict(GRID) == pytest.approx(3 * GRID[:, 0] / GRID[:, 1], abs=0.15)
