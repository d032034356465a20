"""The streams, and the checkpoints of `paratope watch`, that each release saved open and go on."""

from pathlib import Path

import pandas as pd
import pytest
from commands import paratope
from saved_answers import FOLDERS, assert_holds, cases, events_of, plain, recorded
from saved_processes import stream_rows

from paratope import load

pytestmark = pytest.mark.usefixtures("in_a_copy")
each_version = pytest.mark.parametrize("version", FOLDERS)


@pytest.mark.parametrize(("version", "name"), cases("streams"))
def test_a_stream_is_whole(version, name, opened):
    model, said = opened(name), recorded(version, "streams")[name]
    assert (str(model.formula_), events_of(model)) == (said["formula"], said["events"])
    assert (model.noise_, model.span_) == pytest.approx((float(said["noise"]), float(said["span"])))
    predictions = [model.predict_one(x) for x, _ in stream_rows("ratio", 5, 99)]
    assert predictions == pytest.approx(said["predictions"])


@pytest.mark.parametrize("version", [2])
@pytest.mark.parametrize("name", recorded(2, "streams"))
def test_a_stream_keeps_its_settings_and_intervals(name, opened):
    model, said = opened(name), recorded(2, "streams")[name]
    assert_holds(plain(model.get_params()), said["settings"])
    intervals = [model.predict_interval_one(x) for x, _ in stream_rows("ratio", 5, 99)]
    assert_holds(plain(intervals), said["intervals"], rel=1e-6)


@pytest.mark.parametrize("version", [2])
@pytest.mark.parametrize(("name", "law"), [("stream-sensor", "ratio"), ("stream-alarm", "sum")])
def test_a_stream_goes_on_from_a_wait_for_targets_or_from_wild_rows(name, law):
    model, before = load(f"{name}.json"), recorded(2, "streams")[name]["events"]
    for x, y in stream_rows(law, 250, seed=50):
        model.learn_one(x, y)
    assert events_of(model)[: len(before)] == before
    assert all(abs(model.predict_one(x) - y) < 0.25 for x, y in stream_rows(law, 20, seed=51))


@each_version
@pytest.mark.parametrize(
    ("name", "law", "count", "kind"),
    [
        ("stream-new", "ratio", 250, "new law"),
        ("stream-unconfirmed", "ratio", 200, "new law"),
        ("stream-changing", "sum", 200, "new law"),
        ("stream", "sum", 30, "law recalled"),
    ],
)
def test_a_stream_goes_on(version, name, law, count, kind):
    model, before = load(f"{name}.json"), recorded(version, "streams")[name]["events"]
    for x, y in stream_rows(law, count, seed=50):
        model.learn_one(x, y)
    assert events_of(model)[:-1] == before and model.events_[-1].kind == kind
    assert all(abs(model.predict_one(x) - y) < 0.25 for x, y in stream_rows(law, 20, seed=51))


@each_version
def test_watch_learns_only_the_new_rows_of_its_log():
    days = pd.date_range("2024-03-01", periods=530)[500:]
    with Path("log.csv").open("a") as log:
        for day, (x, y) in zip(days, stream_rows("ratio", 30, seed=50), strict=True):
            print(day.date(), *x.values(), y, sep=",", file=log)
    done = paratope("watch", "log.csv", "--checkpoint", "watch.json", "--resume")
    assert done.status == 0, done.err
    assert "law recalled (since row 501)" in done.out and "After 530 rows" in done.out
