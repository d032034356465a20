"""What Paratope 0.1.0 saved opens whole, and goes on. The files in version1/ never change."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from saved_processes import TOPS, bowl, hills, noisy, plant, stream_rows

from paratope import Tracker, load

FOLDER = Path(__file__).parent / "version1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "copy"))


@pytest.fixture(params=["as it is", "saved again"])
def opened(request):
    def open_file(name):
        if request.param == "saved again":
            load(f"{name}.json").save(f"{name}.json")
        return load(f"{name}.json")

    return open_file


def numbers(lines):
    return np.array([line.split(",") for line in lines], dtype=float)


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_model_is_whole(name, opened):
    model, said = opened(name), EXPECTED["models"][name]
    model = model.model_ if name.startswith("searched") else model
    assert str(model.formula) == said["formula"]
    assert model.front[list(said["front"][0])].to_dict("records") == said["front"]
    assert (model.constants, model.constant_units) == (said["constants"], said["constant_units"])
    errors = {label: float(error) for label, error in said["standard_errors"].items()}
    assert model.standard_errors == pytest.approx(errors)
    assert model.reduced_chi_squared == pytest.approx(said["reduced_chi_squared"])
    assert paratope("export", f"{name}.json", "--to", "excel").out.strip() == said["excel"]
    lines = paratope("predict", f"{name}.json", "table.csv", "--interval", 0.9).out.splitlines()
    assert numbers(lines[1:6]) == pytest.approx(numbers(said["predictions"]))


def test_a_search_goes_on():
    table, model = pd.read_csv("table.csv"), load("searched.json")
    assert (model.effort, model.max_size, model.loss) == (0.03, 12, "squared")
    model.set_params(warm_start=True).fit(table[["m (kg)", "v (m/s)"]], table["E (J)"])
    assert model.predict(table) == pytest.approx(table["m (kg)"] * table["v (m/s)"] ** 2 / 2, 0.02)


@pytest.mark.parametrize("name", EXPECTED["trackers"])
def test_a_tracker_is_whole(name, opened):
    tracker, said = opened(f"tracker-{name}"), EXPECTED["trackers"][name]
    assert tracker.evaluations == said["evaluations"]
    assert [{"id": each.id, "params": each.params} for each in tracker.pending] == said["pending"]
    if said["best"] is None:
        assert tracker.best is None
    else:
        assert tracker.best.params == pytest.approx(said["best"]["params"])
        assert tracker.best.value == pytest.approx(said["best"]["value"])


@pytest.mark.parametrize("name", EXPECTED["trackers"])
def test_a_tracker_goes_on(name):
    tracker = Tracker.load(f"tracker-{name}.json")
    truth = hills if "peaks" in name else plant if "walking" in name else bowl
    function = noisy(truth, 0.1 * ("noisy" in name), seed=5)
    pending = tracker.pending
    for trial in pending:
        tracker.tell(trial, function(trial.x))
    trials = []
    for _ in range(300):
        trials.append(tracker.ask())
        tracker.tell(trials[-1], function(trials[-1].x))
    assert all(trials[0].id > trial.id for trial in pending)
    assert truth(tracker.best.x) == pytest.approx(50 * ("peaks" in name), abs=0.5)
    if "walking" in name:
        steps = np.diff([trial.params["flow"] for trial in [pending[-1], *trials]])
        assert np.abs(steps).max() <= 0.2 + 1e-9


@pytest.mark.parametrize("name", ["exact-peaks", "noisy-peaks"])
def test_a_tracker_revisits_the_peaks_that_it_knew(name, opened):
    """The other peaks have become needles, which no search would find anew."""
    tracker, known = opened(f"tracker-{name}"), EXPECTED["trackers"][name]["other_peaks"]
    assert known == pytest.approx(TOPS[1:], abs=0.05)

    def needles(x):
        is_on_one = np.linalg.norm(x - TOPS[1:], axis=1).min() < 0.2
        return hills(x, (49, 46, 42) if is_on_one else (49, -99, -99))

    function, trials = noisy(needles, 0.1 * ("noisy" in name), seed=5), []
    tracker.notify_change()
    for trial in tracker.pending:
        tracker.tell(trial, function(trial.x))
    tracker.run(lambda x: trials.append(x) or function(x), 1500)
    assert all(np.linalg.norm(np.array(trials) - top, axis=1).min() < 0.2 for top in known)


def test_track_goes_on_with_the_trial_that_was_cut_short():
    said, before = EXPECTED["track"], Path("track.csv").read_text()
    command = ["track", "--var", "x=0:10", "--var", "n=1:9:int", "--seed", 1, "--json"]
    result = paratope(*command, "--evaluations", 34, "--", "python3", "meter.py", "{x}", "{n}").json
    assert result["best"] == pytest.approx(said["best"], abs=1e-3)
    old, rows = (
        list(csv.DictReader(text.splitlines())) for text in (before, Path("track.csv").read_text())
    )
    assert len(rows) >= 34
    assert all(row.items() <= kept.items() for row, kept in zip(old, rows, strict=False))
    assert {name: float(rows[30][name]) for name in "xn"} == said["pending"][0]


def events_of(model):
    return [
        [each.row, each.kind, each.since, each.before and str(each.before), str(each.after)]
        for each in model.events_
    ]


@pytest.mark.parametrize("name", EXPECTED["streams"])
def test_a_stream_is_whole(name, opened):
    model, said = opened(name), EXPECTED["streams"][name]
    assert (str(model.formula_), events_of(model)) == (said["formula"], said["events"])
    assert (model.noise_, model.span_) == pytest.approx((float(said["noise"]), float(said["span"])))
    predictions = [model.predict_one(x) for x, _ in stream_rows("ratio", 5, 99)]
    assert predictions == pytest.approx(said["predictions"])


@pytest.mark.parametrize(
    ("name", "law", "count", "kind"),
    [
        ("stream-new", "ratio", 250, "new law"),
        ("stream-unconfirmed", "ratio", 200, "new law"),
        ("stream-changing", "sum", 200, "new law"),
        ("stream", "sum", 30, "law recalled"),
    ],
)
def test_a_stream_goes_on(name, law, count, kind):
    model, before = load(f"{name}.json"), EXPECTED["streams"][name]["events"]
    for x, y in stream_rows(law, count, seed=50):
        model.learn_one(x, y)
    assert events_of(model)[:-1] == before and model.events_[-1].kind == kind
    assert all(abs(model.predict_one(x) - y) < 0.25 for x, y in stream_rows(law, 20, seed=51))


def test_watch_learns_only_the_new_rows_of_its_log():
    days = pd.date_range("2024-03-01", periods=530)[500:]
    with Path("log.csv").open("a") as log:
        for day, (x, y) in zip(days, stream_rows("ratio", 30, seed=50), strict=True):
            print(day.date(), *x.values(), y, sep=",", file=log)
    done = paratope("watch", "log.csv", "--checkpoint", "watch.json", "--resume")
    assert done.status == 0, done.err
    assert "law recalled (since row 501)" in done.out and "After 530 rows" in done.out
