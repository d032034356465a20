"""StreamingRegressor, as its users meet it."""

import copy
import json
import math
import pickle
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from paratope import InputError, StreamingRegressor, load
from paratope.formula.parse import parse
from paratope.report.timeline import plot_timeline
from paratope.saving.format import _checksum
from paratope.streaming import searches
from paratope.streaming.timeline import Timeline

NOISE, EFFORT = 0.1, 0.02


def product(a, b, c):
    return 2.5 * a * b


def quotient(a, b, c):
    return 7.3 * c / a


def rows_of(law, count, seed, noise=NOISE):
    random = np.random.default_rng(seed)
    for values in random.uniform(1, 4, (count, 3)).tolist():
        yield dict(zip("abc", values, strict=True)), law(*values) + noise * random.normal()


def feed(model, rows):
    errors = []
    for x, y in rows:
        errors.append(y - model.predict_one(x))
        model.learn_one(x, y)
    return np.array(errors)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def kinds(model):
    return [event.kind for event in model.events_]


@pytest.fixture(scope="module")
def taught():
    model = StreamingRegressor(effort=EFFORT, random_state=0)
    feed(model, rows_of(product, 500, 0))
    return model


@pytest.fixture
def model(taught):
    return copy.deepcopy(taught)


def test_a_law_is_found_replaced_and_recalled(model):
    away = feed(model, rows_of(quotient, 500, 1))
    back = feed(model, rows_of(product, 200, 2))
    first, second, third = model.events_
    assert kinds(model) == ["new law", "new law", "law recalled"]
    assert (first.before, second.before, third.before) == (None, first.after, second.after)
    assert (second.after.variables, third.after.variables) == (["a", "c"], ["a", "b"])
    assert abs(second.since - 501) <= 2 and third.row <= 1030
    assert rms(away[300:]) < 1.2 * NOISE and rms(back[2:]) < 1.2 * NOISE
    assert str(third).startswith(f"row {third.row}: law recalled")
    labels = [text.get_text() for text in plot_timeline(model).axes[0].texts]
    assert labels == [str(third.after), str(second.after)]


def test_a_jump_of_the_constants_needs_no_search(model):
    searched = model.stream_.searches.count
    errors = feed(model, rows_of(lambda a, b, c: 4.1 * a * b, 200, 1))
    assert kinds(model) == ["new law", "constants drifted"]
    assert rms(errors[20:]) < 1.2 * NOISE
    assert model.stream_.searches.count == searched


def test_a_slow_drift_is_followed_and_reported(model):
    factors = iter(np.linspace(2.5, 3.5, 3000))
    errors = feed(model, rows_of(lambda a, b, c: next(factors) * a * b, 3000, 1))
    assert set(kinds(model)[1:]) == {"constants drifted"}
    assert rms(errors) < 1.1 * NOISE
    assert model.formula_(np.ones((1, 3))) == pytest.approx(3.5, abs=0.01)


def test_a_faint_new_term_is_found(model):
    errors = feed(model, rows_of(lambda a, b, c: 2.5 * a * b + 0.12 * (c - 2.5), 900, 1))
    assert [kind for kind in kinds(model) if kind != "constants drifted"] == ["new law"] * 2
    assert "c" in model.formula_.variables
    assert rms(errors[500:]) < 1.1 * NOISE


@pytest.mark.filterwarnings("ignore:The formula needs")
def test_gaps_outliers_and_more_noise_are_no_change_of_law(model):
    faults = [
        lambda x, y: (x, 1e9),
        lambda x, y: (x, None),
        lambda x, y: (x, -math.inf),
        lambda x, y: (x | {"a": math.nan}, y),
        lambda x, y: (x | {"b": -1e200}, y),
        lambda x, y: (x | {"b": 1e6}, y),
        lambda x, y: ({}, y),
    ]
    for number, (x, y) in enumerate(rows_of(product, 1500, 1)):
        x, y = faults[number // 20 % len(faults)](x, y) if number % 20 == 0 else (x, y)
        assert math.isfinite(model.predict_one(x))
        model.learn_one(x, y)
    assert rms(feed(model, rows_of(product, 300, 2))) < 1.1 * NOISE
    feed(model, rows_of(product, 600, 3, noise=4 * NOISE))
    assert kinds(model) == ["new law"]
    assert model.noise_ == pytest.approx(4 * NOISE, rel=0.15)


def test_laws_that_hold_only_briefly_are_remembered():
    model = StreamingRegressor(effort=0.1, random_state=0)
    for seed, law in enumerate([product, quotient, product, quotient]):
        errors = feed(model, rows_of(law, 110, seed))
    assert kinds(model) == ["new law"] * 2 + ["law recalled"] * 2
    assert [event.since for event in model.events_] == pytest.approx([1, 111, 221, 331], abs=2)
    assert rms(errors[2:]) < 1.3 * NOISE


def test_a_faint_law_is_not_taken_for_a_loud_one_with_other_constants():
    model = StreamingRegressor(effort=EFFORT, random_state=0)
    feed(model, rows_of(lambda a, b, c: 3 * a - 2 * b + 5, 300, 0))
    feed(model, rows_of(lambda a, b, c: 0.12 * a * b, 250, 1, noise=0.02))
    assert kinds(model) == ["new law", "new law"]


def test_a_change_in_a_small_region_is_reported_once(model, monkeypatch):
    monkeypatch.setattr(searches, "searched", lambda *_: [])
    rows = list(rows_of(lambda a, b, c: product(a, b, c) + 5 * (c > 3.8), 2400, 1))
    feed(model, rows[:1600])
    searched = model.stream_.searches.count
    feed(model, rows[1600:])
    assert kinds(model) == ["new law", "poor fit"]
    assert model.events_[1].since == pytest.approx(501, abs=100)
    assert model.stream_.searches.count <= searched + 2  # They fail, and so grow rarer.


def test_a_sensor_that_sticks_for_a_while_leaves_no_trace(model):
    for count in (3, 5, 8, 50):
        feed(model, ((x, -999.0) for x, _ in rows_of(product, count, count)))
        assert np.abs(feed(model, rows_of(product, 100, count + 1))[1:]).max() < 5 * NOISE
    assert kinds(model) == ["new law"]


@pytest.mark.filterwarnings("ignore:The formula needs")
def test_an_input_that_is_gone_gives_way_to_another(model):
    rows = (({"b": x["b"], "c": 2 * x["a"]}, y) for x, y in rows_of(product, 600, 1))
    assert rms(feed(model, rows)[450:]) < 1.2 * NOISE
    assert model.formula_.variables == ["b", "c"]


@pytest.mark.parametrize("wild", [-999.0, 9.9e37, 1e120])
def test_wild_inputs_do_not_bend_the_first_law(wild):
    model, rows = StreamingRegressor(effort=EFFORT, random_state=0), rows_of(quotient, 200, 0)
    for number, (x, y) in enumerate(rows):
        faults = {"abc"[number % 3]: wild} if number % 20 == 5 else {}
        model.learn_one(x | faults | {"tiny": 1e-200 * number}, y)
    assert str(model.formula_).endswith("*c/a")


@pytest.mark.parametrize("kind", ["counts", "idle"])
def test_a_target_that_is_mostly_zero_is_no_constant(kind):
    random = np.random.default_rng(1)
    a = random.uniform(1, 4, 400) * (random.random(400) < (0.35 if kind == "idle" else 1))
    truth = 0.06 * a**2
    y = random.poisson(truth) if kind == "counts" else truth * random.normal(1, 0.05, 400)
    model = StreamingRegressor(effort=EFFORT, random_state=0).fit(a[:, None], y)
    assert np.mean(y == 0) > 0.6
    assert rms(model.predict(a[:, None]) - truth) < 0.5 * truth.std()


def test_an_idle_spell_does_not_make_the_noise_a_surprise(model):
    before = model.noise_
    feed(model, [({"a": 0.0, "b": 2.0, "c": 1.0}, 0.0)] * 3000)
    assert model.noise_ == before


def test_inputs_that_leave_their_range_refine_the_law():
    model = StreamingRegressor(effort=0.05, random_state=0)
    random = np.random.default_rng(0)
    inputs = np.r_[random.uniform(-0.2, 0.2, 300), random.uniform(-3, 3, 300)]
    target = 2.2 * np.sin(1.3 * inputs) + random.normal(0, 0.03, 600)
    errors = feed(model, (({"a": a}, y) for a, y in zip(inputs, target, strict=True)))
    assert kinds(model) == ["new law", "law refined"]
    assert rms(errors[450:]) < 1.2 * 0.03


def test_a_feature_that_comes_late_is_used(model):
    rows = (({"a": x["a"], "late": x["c"]}, y) for x, y in rows_of(quotient, 100, 1))
    feed(model, ((x | {"b": 1.0}, y) for x, y in rows))
    assert model.formula_.variables == ["a", "late"]


@pytest.mark.parametrize("scale, text", [(1e-30, "1e-30*a/b"), (1.0, "a/b"), (1e30, "1e30*a/b")])
def test_an_exact_law_is_kept_exactly_at_any_scale(scale, text):
    model = StreamingRegressor(effort=EFFORT, random_state=0)
    errors = feed(model, rows_of(lambda a, b, c: scale * a / b, 1500, 0, noise=0))
    assert kinds(model) == ["new law"]
    assert np.abs(errors[200:]).max() < 1e-9 * scale
    assert str(model.formula_) == text


def test_a_flat_target_that_steps():
    model = StreamingRegressor(effort=1e-3, random_state=0)
    feed(model, [({"a": 1.0}, 0.0)] * 300 + [({"a": 1.0}, 5.0)] * 50)
    assert kinds(model) == ["new law", "constants drifted"]
    assert model.predict_one({"a": 1.0}) == pytest.approx(5.0)


def test_searches_are_rationed_when_no_formula_ever_fits(monkeypatch):
    efforts = []
    monkeypatch.setattr(
        searches,
        "searched",
        lambda rows, known, settings, seed: efforts.append(settings.effort) or [],
    )
    model, most = StreamingRegressor(effort=1.0, random_state=0), 0
    for seed in range(25):
        for x, y in rows_of(lambda a, b, c, seed=seed: 10.0**seed * a, 200, seed):
            before = len(efforts)
            model.learn_one(x, y)
            most = max(most, len(efforts) - before)
    assert most == 1 and max(efforts) <= 1
    assert 12 < sum(efforts) <= 12 + 25


def test_memory_is_flat(model):
    feed(model, rows_of(product, 1000, 1))
    size = len(pickle.dumps(model))
    feed(model, rows_of(product, 10_000, 2))
    assert len(pickle.dumps(model)) < size + 100
    assert kinds(model) == ["new law"]


def test_the_timeline_keeps_every_error_as_it_coarsens():
    timeline, errors = Timeline(), np.random.default_rng(0).normal(size=4096)
    for row, error in enumerate(errors, 1):
        timeline.add(row, error)
    assert timeline.errors()[1] == pytest.approx(np.sqrt((errors**2).reshape(-1, 8).mean(axis=1)))


def test_a_saved_stream_goes_on_exactly_even_from_mid_identification(model, tmp_path):
    rows = [*rows_of(quotient, 250, 1), *rows_of(product, 60, 2)]
    feed(model, rows[:50])
    model.save(tmp_path / "stream.json")
    resumed = load(tmp_path / "stream.json")
    assert feed(resumed, rows[50:]).tolist() == feed(model, rows[50:]).tolist()
    assert resumed.events_ == model.events_ and kinds(model)[-1] == "law recalled"


@pytest.mark.parametrize("resealed", [False, True])
def test_a_damaged_file_is_refused(model, tmp_path, resealed):
    model.save(path := tmp_path / "stream.json")
    document = json.loads(path.read_text())
    state = document["content"]["state"]
    state["law"]["scores"] = {"kind": "f", "shape": [1], "values": [0.0]}
    if resealed:
        document["content"]["checksum"] = _checksum(state)
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="shape" if resealed else "checksum"):
        load(path)


def test_batches_give_what_single_rows_give(taught):
    rows = list(rows_of(product, 500, 0))
    X, y = pd.DataFrame([x for x, _ in rows]), np.array([y for _, y in rows])
    model = StreamingRegressor(effort=EFFORT, random_state=0).partial_fit(X[:7], y[:7])
    model.partial_fit(X[7:][["c", "a", "b"]], y[7:])
    assert model.events_ == taught.events_
    assert model.predict(X).tolist() == [taught.predict_one(x) for x, _ in rows]
    with pytest.raises(InputError, match="lacks 'b'"):
        model.predict(X[["a", "c"]])


@pytest.mark.parametrize(
    "x, y, cause",
    [({"a": "high", "new": 1}, 1, "'high'"), ({"new": 1}, [1, 2], "target"), ([1], 1, "dict")],
)
def test_a_bad_row_is_refused_and_changes_nothing(model, x, y, cause):
    before = pickle.dumps(model)
    with pytest.raises(InputError, match=cause):
        model.learn_one(x, y)
    assert pickle.dumps(model) == before


def test_river_evaluates_it_in_a_pipeline():
    from river import compose, evaluate, metrics

    model = compose.Select("a", "b") | StreamingRegressor(effort=EFFORT, random_state=0)
    evaluate.progressive_val_score(rows_of(product, 300, 0), model, metrics.MAE())
    score = evaluate.progressive_val_score(rows_of(product, 60, 1), model, metrics.RMSE())
    assert score.get() < 1.3 * NOISE


def test_river_clones_it_in_a_pipeline(taught):
    from river import compose

    pipeline = compose.Select("a", "b") | taught
    fresh = pipeline.clone({"StreamingRegressor": {"max_size": 9}})[-1]
    assert (fresh.effort, fresh.max_size, hasattr(fresh, "stream_")) == (EFFORT, 9, False)
    twin = pipeline.clone(include_attributes=True)[-1]
    assert twin.events_ == taught.events_ and twin.stream_ is not taught.stream_
    assert pipeline._get_params()["StreamingRegressor"] == taught.get_params()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_river_accepts_it():
    from river import checks

    model = StreamingRegressor(effort=1e-3, random_state=0)
    for check in checks.yield_checks(model):
        if dataset := getattr(check, "keywords", {}).get("dataset"):
            check(model.clone(), dataset=list(islice(dataset, 40)))
        else:
            check(model.clone())


def test_river_measures_its_memory(model, capsys):
    from river import evaluate, metrics

    rows = rows_of(product, 4, 1)
    evaluate.progressive_val_score(rows, model, metrics.MAE(), print_every=2, show_memory=True)
    assert model._memory_usage[:4] in capsys.readouterr().out
    assert 1024 * 5 * 8 < model._raw_memory_usage < 400_000  # The window alone has the first.


def test_river_gives_it_batches_and_wraps_it(model):
    from river import compose, ensemble, preprocessing

    X = pd.DataFrame([x for x, _ in rows_of(product, 20, 1)], index=range(5, 25))
    pipeline = compose.Select("a", "b") | model
    pipeline.learn_many(X, truth := product(X.a, X.b, X.c))
    assert (pipeline.predict_many(X) - truth).abs().max(skipna=False) < NOISE
    assert ((lambda x: x) | model).predict_one({"a": 2, "b": 2}) == pytest.approx(10, abs=NOISE)
    for wrapper in (ensemble.BaggingRegressor, preprocessing.TargetStandardScaler):
        assert wrapper(model.clone())._tags == set()
    with pytest.raises(ValueError, match="'effort' is not a mutable"):
        pipeline.mutate({"StreamingRegressor": {"effort": 1}})


def test_a_stand_in_comes_with_its_cause(model):
    with pytest.warns(RuntimeWarning, match="needs 'b'.* has 'B', but not 'b'"):
        model.predict_one({"a": 2, "B": 3})
    with pytest.warns(RuntimeWarning, match="teaches the formula nothing. It has 'B'"):
        model.learn_one({"a": 2, "B": 3}, 15)
    with pytest.warns(RuntimeWarning, match="In row 1, .* needs 'a'"):
        model.predict(pd.DataFrame({"a": [1, None], "b": 2}))
    a = np.random.default_rng(0).uniform(1, 9, 60)
    root = StreamingRegressor(effort=EFFORT, random_state=0).fit(a[:, None], 3 * np.sqrt(a))
    with pytest.warns(RuntimeWarning, match="no value here"):
        root.predict_one({0: -4})


@pytest.mark.parametrize("power, count", [(1, 16), (2, 20)])
def test_a_few_exact_rows_are_enough(power, count):
    model = StreamingRegressor(random_state=0)
    feed(model, (({"x": x}, x**power) for x in range(count)))
    assert model.predict_one({"x": 0.5}) == pytest.approx(0.5**power)


def test_scikit_learn_accepts_it(monkeypatch):
    # The checks are of the interface, and fit scores of tables: a plane stands in for the search.
    def plane(rows, *_):
        names = [f"x{column}" for column in range(rows.inputs.shape[1])]
        return [parse(f"1.0*{name} + 0.0", names) for name in names]

    monkeypatch.setattr(searches, "searched", plane)
    check_estimator(StreamingRegressor(random_state=0), on_skip=None)
