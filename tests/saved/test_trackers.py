"""A saved tracker stands apart from the classes: what it knows outlives any change to them."""

import json
from pathlib import Path

import numpy as np
import pytest
from saved_processes import TOPS, hills, noisy

from paratope import InputError, Tracker
from paratope.saving.fields import to_array
from paratope.saving.tracker import TRACKER_FILE, SavedWork
from paratope.tracking import snapshot

FOLDER = Path(__file__).parent / "version1"


def history_of(tracker):
    return to_array(tracker.to_data()["content"]["state"]["history"]["losses"]).tolist()


@pytest.mark.parametrize(
    ("preset", "noise", "count"), [("default", 0, 1200), ("default", 0.1, 900), ("paper", 0, 500)]
)
def test_another_release_goes_on_from_what_it_knew(monkeypatch, preset, noise, count):
    tracker, function = (
        Tracker([(0, 10)] * 3, maximize=True, preset=preset, seed=1),
        noisy(hills, noise, 0),
    )
    tracker.run(function, count)
    pending, data = tracker.ask(), json.loads(json.dumps(tracker.to_data()))
    monkeypatch.setattr(snapshot, "code_hash", lambda: "of another release")
    later = Tracker.from_data(data)
    assert later.best.value == tracker.best.value and len(later.peaks) == len(tracker.peaks) > 1
    assert sorted(each.x.round(9).tolist() for each in later.peaks) == sorted(
        each.x.round(9).tolist() for each in tracker.peaks
    )
    assert history_of(later) == history_of(tracker) and later.evaluations == count
    later.tell(pending, function(pending.x))
    assert hills(later.run(function, 100).x) > hills(tracker.best.x) - 0.5


@pytest.mark.parametrize("name", ["exact-peaks", "noisy-peaks"])
def test_version_1_keeps_its_peaks(name):
    peaks = np.array([peak.x for peak in Tracker.load(FOLDER / f"tracker-{name}.json").peaks])
    assert peaks == pytest.approx(TOPS, abs=0.05)


@pytest.mark.parametrize("name", ["head-start", "noisy", "walking"])
def test_version_1_keeps_its_history_even_as_plain_data(name):
    content = json.loads((FOLDER / f"tracker-{name}.json").read_text())["content"]
    old = content["state"]["strategy"]
    readings = old["patrol"]["follower"]["recent"] if old["patrol"] else old["observed"]
    assert history_of(Tracker.from_data(content)) == [loss for _, loss in readings] != []


@pytest.mark.parametrize("kind", ["os:system", "snapshot:import_module", "snapshot:Path"])
def test_work_in_progress_builds_only_the_trackers_own_records(kind):
    saved = TRACKER_FILE.from_document(Tracker([(0, 1)]).to_data(), "", lambda saved: saved)
    work = SavedWork(code=snapshot.code_hash(), state=[kind, "text"])
    with pytest.raises(InputError, match="damaged: it holds a"):
        Tracker.from_data(TRACKER_FILE.to_document(saved.model_copy(update={"work": work})))
