"""`paratope track` left alone: where it leaves the system, what it says, and its constraints."""

import csv
import errno
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import paratope

from paratope import InputError
from paratope.tuning.plan import read_constraints
from paratope.tuning.program import Reading, TunedProgram
from paratope.tuning.replay import read_history
from paratope.tuning.run import TuningRun


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def plant(monkeypatch):
    """A function in place of the program, which spares a process for each trial."""

    def track(function, flags):
        def measure(self, params, stopped):
            tried.append(params["x"])
            value = function(params["x"], len(tried)) + random.normal(0, 0.01)
            return Reading(value, 0.0, "no answer" * bool(np.isnan(value)))

        tried, random = [], np.random.default_rng(1)
        monkeypatch.setattr(TunedProgram, "measure", measure)
        words = f"track --var x=0:100 --start x=40 --seed 0 --json {flags} -- echo {{x}}".split()
        return paratope(*words), tried

    return track


def rows():
    return list(csv.DictReader(Path("track.csv").read_text().splitlines()))


def bowl(x, time):
    return (x - 45) ** 2 / 10


@pytest.mark.parametrize("flags", ["", "--max-step 0.3"])
def test_a_run_that_finishes_leaves_the_system_at_best(plant, flags):
    done, tried = plant(bowl, f"--evaluations 60 {flags}")
    assert done.json["best"] == done.json["left_at"] == {"x": tried[-1]}
    assert tried[-1] == pytest.approx(45, abs=0.5) and len(rows()) == len(tried) <= 61
    assert not flags or np.abs(np.diff(tried)).max() <= 0.3
    assert (rows()[0]["status"], rows()[-1]["status"], done.json["status"]) == (
        "searching",
        "locked",
        "locked",
    )
    assert plant(bowl, f"--evaluations 60 {flags}")[1] == []


@pytest.mark.parametrize(
    ("reading", "status", "cause"),
    [(np.nan, "holding", "no answer"), (9.0, "lost", "signal is gone")],
)
def test_a_run_that_ends_blind_holds_and_says_so(plant, reading, status, cause):
    flags = "--evaluations 120 --max-step 1"
    done, tried = plant(lambda x, time: bowl(x, time) if time < 60 else reading, flags)
    assert done.status == 1 and "ended blind" in done.err and cause in done.err
    assert rows()[-1]["status"] == status and np.abs(np.array(tried[60:]) - 45).max() < 4


def test_an_interrupted_run_says_where_it_left_the_system(plant, monkeypatch):
    def stop_at_20(self, *result, record=TuningRun._record):
        record(self, *result)
        if self.log.rows == 20:
            self.stop()

    monkeypatch.setattr(TuningRun, "_record", stop_at_20)
    done, tried = plant(bowl, "")
    assert f"left at x = {tried[-1]:.6g}." in done.err and done.json["left_at"] == {"x": tried[-1]}


def test_a_full_disk_gives_one_message_and_loses_no_row(plant, monkeypatch):
    def fill_up(descriptor, fsync=os.fsync):
        if len(rows()) >= 10:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        done, tried = plant(bowl, "--evaluations 20")
    [message] = [line for line in done.err.splitlines() if line.startswith("Error")]
    assert done.status == 2 and "No space" in message and f"x = {tried[-1]:.6g}" in message
    assert plant(bowl, "--evaluations 20")[0].json["evaluations"] == 20
    assert [float(row["x"]) for row in rows()[:10]] == tried


HEATER = """
import sys
a, b = map(float, sys.argv[1:])
load = 1 + len(open("track.csv").readlines()) // 20 % 2
print(a + 2 * b)
print(f'{{"heat": {load * b}, "load": {load}}}')
"""
LOAD = "print('load =', 1 + len(open('track.csv').readlines()) // 20 % 2)"


@pytest.mark.parametrize("is_read_before", [True, False])
def test_constraints_and_context_come_from_what_programs_print(is_read_before):
    flags = "--var a=0:9 --var b=0:9 --start a=1 --start b=1 --maximize --seed 0 --context load=1:2"
    flags = [*flags.split(), "--constraint", "heat<=6", "--constraint", "a + b <= 8", "--json"]
    flags += ["--context-command", f'"{sys.executable}" -S -c "{LOAD}"'] * is_read_before
    for evaluations in (30, 59):  # It goes on after a stop, too.
        command = [sys.executable, "-S", "-c", HEATER, "{a}", "{b}"]
        best = paratope("track", *flags, "--evaluations", evaluations, "--", *command).json["best"]
    a, b, heat, load = np.array(
        [[row[k] for k in ("a", "b", "heat", "load")] for row in rows()], float
    ).T
    assert (a + b <= 8).all() and heat.tolist() == (load * b).tolist()
    assert (heat > 6.01).sum() <= (1 if is_read_before else 2)
    assert best == pytest.approx({"a": 2, "b": 6}, abs=0.3)


@pytest.mark.parametrize(
    ("output", "named"), [("G: 1e-3 %", {"G": 0.001}), ("G = 0,07", {}), ("NG=1", {})]
)
def test_a_named_reading_is_read_rightly_or_missed(output, named):
    reading = TunedProgram(["printf", f"{output.replace('%', '%%')}\n5"], needed=["G"]).measure(
        {}, bool
    )
    assert reading.named == named and bool(reading.failure) != bool(named)


def test_the_spellings_of_a_constraint():
    given = read_constraints(["G<=0.08", "G > 0", "a + b = 1", "T=:90", "p=1:2", "q ≥ −1"])
    inf = np.inf
    assert given == {"G": [0, 0.08], "a + b": [1, 1], "T": [-inf, 90], "p": [1, 2], "q": [-1, inf]}
    for wrong in (["G"], ["1<G<2"], ["G<=1:2"], ["G<=1", "G<=2"], ["G<=high"]):
        with pytest.raises(InputError, match="--constraint"):
            read_constraints(wrong)


def test_a_choice_is_tuned_logged_as_text_resumed_and_drawn(monkeypatch):
    losses = {"-O2": 2.0, "NA": 3.0, "none": 1.0, "=fast": 0.0}

    def measure(self, params, stopped):
        assert self.arguments(params)[1] in losses
        return Reading(losses[params["flag"]] + (params["x"] - 3) ** 2 / 10, 0.0)

    monkeypatch.setattr(TunedProgram, "measure", measure)
    words = [
        "track",
        "--var",
        f"flag={','.join(losses)}",
        "--var",
        "x=0:10",
        "--seed",
        "0",
        "--json",
    ]
    command = ["--", "echo", "{flag}", "{x}"]
    assert paratope(*words, "--evaluations", "30", *command).json["evaluations"] == 30
    Path("track.csv.state.json").unlink()  # The log alone must do.
    done = paratope(*words, "--evaluations", "50", "--plot", "run.png", *command)
    assert done.json["best"] == {"flag": "=fast", "x": pytest.approx(3, abs=0.2)}
    assert {row["flag"] for row in rows()} == {"'-O2", "NA", "none", "'=fast"}
    history = read_history(Path("track.csv"))
    drawn = [history.choices["flag"][int(place)] for place in history.trials[:, 0]]
    assert drawn == [row["flag"].lstrip("'") for row in rows()] and Path("run.png").exists()


def test_a_run_that_finds_no_safe_setting_names_no_best(monkeypatch):
    monkeypatch.setattr(TunedProgram, "measure", lambda *_: Reading(1.0, 0.0, named={"heat": 9.0}))
    flags = "--var x=0:1 --start x=0.5 --constraint heat<=5 --evaluations 5 --json -- echo {x}"
    done = paratope("track", *flags.split())
    assert (done.status, json.loads(done.out)["best"]) == (
        1,
        None,
    ) and "keeps to the limits" in done.err
