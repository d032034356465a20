"""The trackers, and the runs of `paratope track`, that each release saved open whole and go on."""

import csv
from pathlib import Path

import numpy as np
import pytest
from commands import paratope
from saved_answers import FOLDERS, cases, recorded
from saved_processes import TOPS, bowl, follow, furnace, hills, noisy, plant

from paratope import Tracker

pytestmark = pytest.mark.usefixtures("in_a_copy")
each_version = pytest.mark.parametrize("version", FOLDERS)
in_version_2 = pytest.mark.parametrize("version", [2])


@pytest.mark.parametrize(("version", "name"), cases("trackers"))
def test_a_tracker_is_whole(version, name, opened):
    tracker, said = opened(f"tracker-{name}"), recorded(version, "trackers")[name]
    assert tracker.evaluations == said["evaluations"]
    assert [{"id": each.id, "params": each.params} for each in tracker.pending] == said["pending"]
    if said["best"] is None:
        assert tracker.best is None
    else:
        assert tracker.best.params == pytest.approx(said["best"]["params"])
        assert tracker.best.value == pytest.approx(said["best"]["value"])
    for top in said["other_peaks"]:
        assert any(peak.x == pytest.approx(top, abs=0.05) for peak in tracker.peaks)


@each_version
@pytest.mark.parametrize("name", recorded(1, "trackers"))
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


@each_version
@pytest.mark.parametrize("name", ["exact-peaks", "noisy-peaks"])
def test_a_tracker_revisits_the_peaks_that_it_knew(version, name, opened):
    """The other peaks have become needles, which no search would find anew."""
    tracker, known = opened(f"tracker-{name}"), recorded(version, "trackers")[name]["other_peaks"]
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


@in_version_2
@pytest.mark.parametrize("name", ["measured", "context", "measured-context", "linear", "equality"])
def test_a_tracker_keeps_to_its_limits_and_knows_its_contexts(name, opened):
    tracker, is_measured = opened(f"tracker-{name}"), "measured" in name
    assert list(tracker.measured) == (["heat"] if is_measured else [])
    process = furnace(0.02, seed=5, is_measured=is_measured)
    for load in [1, 2] if "context" in name else [None]:
        points = np.array([trial.x for trial in follow(tracker, process, 40, load)])
        optimum = np.array([2 * (load or 2), 6.0])
        if name != "context":
            optimum -= (optimum.sum() - 8) / 2
            assert points.sum(axis=1).max() <= 8 + (0.1 if is_measured else 1e-6)
        if name == "equality":
            assert points.sum(axis=1) == pytest.approx(8)
        if load:  # The optima of the two loads lie at least 1.4 apart.
            assert np.linalg.norm(np.median(points[:5], axis=0) - optimum) < 0.7
        assert tracker.best.x == pytest.approx(optimum, abs=0.4)


@in_version_2
@pytest.mark.parametrize("name", ["holding", "lost"])
def test_a_tracker_that_was_saved_during_an_outage_goes_on(name, opened):
    best = opened(f"tracker-{name}").run(noisy(bowl, 0.1, seed=5), 300)
    assert bowl(best.x) < 0.5


def logged(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@in_version_2
def test_track_goes_on_under_its_constraints_and_context():
    said, old = recorded(2, "track")["furnace"], logged("furnace.csv")
    done = paratope("track", *said["flags"], "--evaluations", len(old) + 15, *said["program"])
    rows = logged("furnace.csv")
    assert "Resuming" in done.err and len(rows) >= len(old) + 15
    assert all(row.items() <= kept.items() for row, kept in zip(old, rows, strict=False))
    points = np.array([[row["a"], row["b"]] for row in rows[len(old) - 1 :]], dtype=float)
    assert np.abs(np.diff(points, axis=0)).max() <= 0.5 + 1e-9
    assert points.sum(axis=1).max() <= 8.1
    assert done.json["best"] == pytest.approx({"a": 2.5, "b": 5.5}, abs=0.3)


@each_version
def test_track_goes_on_with_the_trial_that_was_cut_short(version):
    said, old = recorded(version, "track"), logged("track.csv")
    command = ["track", "--var", "x=0:10", "--var", "n=1:9:int", "--seed", 1, "--json"]
    result = paratope(*command, "--evaluations", 34, "--", "python3", "meter.py", "{x}", "{n}").json
    assert result["best"] == pytest.approx(said["best"], abs=1e-3)
    rows = logged("track.csv")
    assert len(rows) >= 34
    assert all(row.items() <= kept.items() for row, kept in zip(old, rows, strict=False))
    assert {name: float(rows[30][name]) for name in "xn"} == said["pending"][0]
