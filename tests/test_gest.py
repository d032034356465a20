"""The generator by itself, and driven by Xopt where that is installed, as .ci/xopt does."""

import math

import numpy as np
import pytest
from gest_api.vocs import VOCS, ContinuousVariable

from paratope.gest import TrackerGenerator


def vocs(**overrides):
    problem = {"variables": {"x": [-5, 5], "n": {1, 2, 3, 4}}, "objectives": {"power": "MAXIMIZE"}}
    return VOCS(constants={"mode": "pulsed"}, **problem | overrides)


def laser(point, centre=1.0):
    assert point["mode"] == "pulsed"
    return {"power": -((point["x"] - centre) ** 2) - (point["n"] - 3) ** 2}


def test_suggests_and_ingests_by_id():
    generator = TrackerGenerator(vocs(), seed=0)
    for _ in range(100):
        points = generator.suggest(3)
        generator.ingest([point | laser(point) for point in reversed(points)])
    assert generator.tracker.best.params == {"x": pytest.approx(1, abs=0.1), "n": 3}
    with pytest.raises(ValueError, match="unknown"):
        generator.ingest([{"_id": 999, "power": 0.0}])


def test_a_set_of_texts_is_a_choice():
    generator = TrackerGenerator(vocs(variables={"x": [-5, 5], "lens": {"a", "b", "c"}}), seed=0)
    generator.ingest([{"x": 0.0, "lens": "a", "power": -3.0}])
    for _ in range(30):
        points = generator.suggest(2)
        generator.ingest(
            [p | laser(p | {"n": {"a": 1, "b": 3, "c": 2}[p["lens"]]}) for p in points]
        )
    assert generator.tracker.best.params == {"x": pytest.approx(1, abs=0.1), "lens": "b"}


def test_takes_outside_measurements_failures_and_ids_from_a_data_frame():
    generator = TrackerGenerator(vocs(), seed=0)
    [point] = generator.suggest()
    generator.ingest([point | {"_id": float(point["_id"])}])
    assert (generator.tracker.pending, generator.tracker.best) == ([], None)
    generator.ingest([{"x": 1.0, "n": 3.0, "power": 0.0, "_id": math.nan}])
    assert generator.tracker.best.params == {"x": pytest.approx(1), "n": 3}


def test_a_default_value_is_the_start():
    variables = {"x": ContinuousVariable(domain=[-5, 5], default_value=4)}
    [point] = TrackerGenerator(vocs(variables=variables), max_step=0.1).suggest(1)
    assert point["x"] == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize("dtype", [int, "int", np.int64, "int32", "uint8"])
def test_every_integer_dtype_gives_whole_numbers(dtype):
    variables = {"n": ContinuousVariable(domain=[0.5, 9], dtype=dtype)}
    points = TrackerGenerator(vocs(variables=variables), seed=0).suggest(5)
    assert all(type(point["n"]) is int and 1 <= point["n"] <= 9 for point in points)


def test_constraints_and_context():
    variables = {"x": ContinuousVariable(domain=[0, 9], default_value=1), "load": "CONTEXTUAL"}
    limits = {"heat": ["LESS_THAN", 600], "flow": ["BOUNDS", 0.5, 20]}
    generator, heats = TrackerGenerator(vocs(variables=variables, constraints=limits), seed=0), []
    for load in np.repeat([150, 100, 150, 100], 15).tolist():
        [point] = generator.suggest(1, context={"load": load})
        heats.append(load * point["x"])
        readings = {"power": point["x"], "heat": heats[-1], "flow": point["x"], "load": load}
        generator.ingest([point | readings])
    assert max(heats) <= 600.5 and heats[30] > 580 and heats[45] > 580
    assert generator.suggest(1)[0]["x"] == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"objectives": {"a": "MINIMIZE", "b": "MINIMIZE"}}, "exactly one objective"),
        ({"objectives": {"a": "EXPLORE"}}, "exactly one objective"),
        ({"variables": {"n": ContinuousVariable(domain=[0, 9], dtype="text")}}, "unknown dtype"),
        ({"variables": {"n": {1, 2, 4}}}, "consecutive"),
        ({"variables": {"n": {"a", 2}}}, "texts, or consecutive"),
    ],
)
def test_refuses_what_it_cannot_honour(overrides, message):
    with pytest.raises(ValueError, match=message):
        TrackerGenerator(vocs(**overrides))


def test_xopt_follows_a_jump_through_failures():
    xopt = pytest.importorskip("xopt")
    calls = []

    def measure(point):
        calls.append(point)
        if len(calls) % 10 == 0:
            raise RuntimeError("no beam")
        return laser(point, centre=1.0 if len(calls) <= 300 else -2.0)

    driver = xopt.Xopt(
        generator=TrackerGenerator(vocs(), seed=0),
        evaluator=xopt.Evaluator(function=measure),
        strict=False,
    )
    driver.random_evaluate(5, seed=0)
    for evaluations, centre in (300, 1), (600, -2):
        while len(calls) < evaluations:
            driver.step()
        assert driver.generator.tracker.best.params == {"x": pytest.approx(centre, abs=0.2), "n": 3}
    assert driver.generator.tracker.evaluations == len(driver.data) == 600
    assert driver.data["xopt_error"].sum() == 60
