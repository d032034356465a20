"""Variables that are a choice among texts."""

import numpy as np
import pytest

from paratope import InputError, Tracker
from paratope.report.tracking import plot_history
from paratope.tracking import snapshot
from paratope.tracking.history import record

# Each mode's best gain, and its loss there. Two poor ones lie between the first and the best.
MODES = {"p": (2, 1.0), "pi": (5, 4.0), "pd": (8, 3.0), "pid": (4, 0.0)}
VARIABLES, START = {"gain": (0, 10), "mode": list(MODES)}, {"gain": 2, "mode": "p"}


def operate(tracker, count, modes=MODES):
    random, trials = np.random.default_rng(tracker.evaluations), []
    for _ in range(count):
        trials.append((trial := tracker.ask()).params)
        gain, (top, loss) = trial.params["gain"], modes[trial.params["mode"]]
        measured = {"heat": random.normal(gain, 0.01)} if tracker.measured else None
        tracker.tell(trial, random.normal(loss + 0.4 * (gain - top) ** 2, 0.05), measured)
    return trials


@pytest.mark.parametrize("settings", [{}, {"start": START}, {"start": START, "max_step": 0.5}])
def test_the_best_text_is_found_whatever_its_place_and_left_when_it_fails(settings):
    tracker = Tracker(VARIABLES, seed=0, **settings)
    trials = operate(tracker, 150)
    assert tracker.best.params == {"gain": pytest.approx(4, abs=0.3), "mode": "pid"}
    assert sum(trial["mode"] == "pid" for trial in trials[-50:]) >= 45
    operate(tracker, 100, MODES | {"pid": (4, 3.0)})
    assert tracker.best.params == {"gain": pytest.approx(2, abs=0.3), "mode": "p"}


def test_texts_are_tried_under_a_measured_limit():
    tracker = Tracker(VARIABLES, start=START, constraints={"heat": (None, 3.5)}, seed=0)
    trials = operate(tracker, 150, MODES | {"pid": (3, 0.0)})
    assert max(trial["gain"] for trial in trials) < 3.53
    assert tracker.best.params == {"gain": pytest.approx(3, abs=0.3), "mode": "pid"}


@pytest.mark.parametrize("noise", [0.0, 0.05])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_choices_alone(noise, preset):
    random, losses = np.random.default_rng(0), np.array([[3, 1, 4], [5, 9, 2], [0, 6, 8]])
    variables = {"a": ["x", "y", "z"], "b": ("u", "v", "w"), "fixed": ["only"]}
    tracker = Tracker(variables, preset=preset, seed=0)
    best = tracker.run(lambda x: random.normal(losses[int(x[0]), int(x[1])], noise), 150)
    assert best.params == {"a": "z", "b": "u", "fixed": "only"}


def test_a_text_stands_wherever_a_number_does(tmp_path, monkeypatch):
    tracker = Tracker(VARIABLES, start=[2, "pd"], max_step=1, seed=0)
    tracker.observe({"gain": 4, "mode": "pid"}, 0.0)
    assert tracker.ask().params == {"gain": 2, "mode": "pd"}
    assert tracker.ask_at({"gain": 2, "mode": "p"}).params["mode"] == "p"
    tracker.save(tmp_path / "tracker.json")
    twin = Tracker.load(tmp_path / "tracker.json")
    assert operate(twin, 30) == operate(tracker, 30)
    monkeypatch.setattr(snapshot, "code_hash", lambda: "of another release")
    later = Tracker.load(tmp_path / "tracker.json")
    assert later.variables == tracker.variables and later.pending[0].params["mode"] == "pd"


def test_a_plot_names_the_texts():
    history = record(Tracker(VARIABLES, seed=0), lambda x: x.sum(), 20)
    assert [each.get_text() for each in plot_history(history).axes[-1].get_yticklabels()] == [
        *MODES
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"variables": {"mode": ["pi", "pi"]}}, "'pi' twice"),
        ({"variables": {"mode": ["pi", 2]}}, "must be a number"),
        ({"variables": {"mode": "pi"}}, "list of texts"),
        ({"variables": {"mode": [*map(str, range(51))]}}, "at most 50"),
        ({"start": {"mode": "PID"}}, "choose from"),
        ({"start": {"gain": "pi"}}, "must be a number"),
        ({"max_step": {"mode": 1}}, "takes no max_step"),
        ({"constraints": {"gain + mode": (None, 3)}}, "choice of texts"),
    ],
)
def test_wrong_choices_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        Tracker(**{"variables": VARIABLES} | settings)
