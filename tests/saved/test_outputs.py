"""An output replaces only an earlier one of its kind, and no failure to write loses a result."""

import errno
import fcntl
import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from commands import PROGRAM, paratope, started
from matplotlib.figure import Figure

from paratope import (
    InputError,
    StreamingRegressor,
    SymbolicClassifier,
    SymbolicRegressor,
    Tracker,
    fit_formula,
    load,
)
from paratope.report.formula_page import write_report
from paratope.report.pictures import save_picture
from paratope.saving.cells import as_text

X = np.arange(1.0, 21.0)
TABLE = "x,y\n" + "".join(f"{x},{2 * x + np.sin(x * x)}\n" for x in X)
TRACK = "track --var x=0:1 --evaluations 3"
FULL_DISK = OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TABLE)


@pytest.fixture(scope="module")
def model():
    return fit_formula("a*x", X, 2 * X + np.sin(X))


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_a_private_file_stays_private(model):
    (path := Path("model.json")).touch(0o600)
    model.save(path)
    assert (load(path).formula, stat.S_IMODE(path.stat().st_mode)) == (model.formula, 0o600)


def test_a_link_is_followed_and_a_name_may_be_long(model):
    (link := Path("link")).symlink_to(path := Path("m" * 250))
    model.save(link)
    assert link.is_symlink() and load(path).formula == model.formula


def test_only_a_file_is_replaced(model):
    os.mkfifo(pipe := Path("pipe"))
    for path in (pipe, Path(), pipe / "below", "m" * 300):
        with pytest.raises(InputError, match="Cannot write"):
            model.save(path)
    assert sorted(os.listdir()) == ["pipe", "t.csv"] and pipe.is_fifo()  # noqa: PTH208


def test_each_writer_replaces_its_own_kind_and_no_other(model):
    writers = {
        "model": model.save,
        "tracker": Tracker([(0, 1)]).save,
        "stream": StreamingRegressor().fit(X[:3, None], X[:3]).save,
        "report": lambda path: write_report(path, model, X, 2 * X),
        "plot": lambda path: save_picture(Figure(), path),
    }
    Path("table.png").write_text(TABLE)
    Path("photograph.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(99))
    Path("page.png").write_text("<!doctype html><title>Notes</title>")
    for kind, write in writers.items():
        write(Path(f"{kind}.png"))
    for kind, write in writers.items():
        write(own := Path(f"{kind}.png"))
        before = contents()
        for other in set(Path().glob("*.png")) - {own}:
            with pytest.raises(InputError, match="would overwrite"):
                write(other)
        own.chmod(0o444)
        with pytest.raises(InputError, match="read-only"):
            write(own)
        assert contents() == before


@pytest.mark.parametrize("suffix", ["svg", "PDF"])
def test_a_plot_of_any_type_is_known_again(suffix):
    for _ in range(2):
        figure = Figure()
        figure.subplots().plot(np.sin(np.arange(3000.0)))
        save_picture(figure, Path(f"plot.{suffix}"))


def test_a_model_that_another_tool_has_laid_out_is_known_again(model):
    model.save(path := Path("m.json"))
    saved = path.read_text()
    path.write_text(json.dumps(json.loads(saved), indent=400, sort_keys=True))
    model.save(path)
    assert path.read_text() == saved


@pytest.mark.parametrize(
    "command",
    [
        "fit t.csv --formula a*x --save other.csv",
        "fit t.csv --formula a*x --save link.csv",
        "fit t.csv --formula a*x --report other.csv",
        "fit t.csv --formula a*x --save new --report ./new",
        "fit t.csv --checkpoint other.csv --resume",
        "watch t.csv --checkpoint other.csv --resume",
        "watch t.csv --checkpoint new.png --plot new.png",
        "watch empty.csv --follow --checkpoint empty.csv --resume",
        f"{TRACK} --log new.png --plot new.png -- echo {{x}}",
        f"{TRACK} --log other.csv -- echo {{x}}",
    ],
)
def test_a_command_refuses_before_it_writes_anything(command):
    Path("other.csv").write_text(TABLE)
    Path("link.csv").hardlink_to("t.csv")
    Path("empty.csv").touch()
    before, done = contents(), paratope(*command.split())
    assert (done.status, done.out, contents()) == (2, "", before)
    assert "would overwrite" in done.err


def test_a_checkpoint_in_python_spares_a_table():
    with pytest.raises(InputError, match="would overwrite"):
        SymbolicRegressor().fit(X[:, None], X, checkpoint="t.csv")


def shell(arguments):
    command = ["sh", "-c", f'"$0" fit - --formula "a*x" < t.csv {arguments}', PROGRAM]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("arguments", ["--save t.csv", "--save out.json > out.json"])
def test_a_redirected_file_is_no_place_to_save(arguments):
    assert shell(arguments).returncode == 2 and Path("t.csv").read_text() == TABLE


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs Linux's full device.")
def test_a_full_standard_output_gives_one_message_and_the_model_is_saved():
    done = shell("--save m.json > /dev/full")
    assert done.returncode == 2 and load("m.json").constants
    assert done.stderr.splitlines()[1:] == [
        "Error: Cannot write standard output: No space left on device."
    ]


def test_a_closed_standard_error_changes_no_result():
    done = shell("--json 2>&-")
    assert done.returncode == 0 and json.loads(done.stdout)["template"] == "a*x"


def test_a_search_outlives_its_pipes_and_is_saved_on_sigterm():
    noisy = 2 * X + np.random.default_rng(0).uniform(-1, 1, len(X))  # An exact law would end it.
    Path("t.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(X, noisy, strict=True)))
    with started(PROGRAM, "fit", "t.csv", "--max-time", 600, "--save", "m.json") as fit:
        assert any(" y = " in line for line in fit.stderr)
        fit.stderr.close()
        fit.stdout.close()
        fit.send_signal(signal.SIGTERM)
        fit.send_signal(signal.SIGHUP)
        fit.wait(60)
    assert load("m.json").model_.predict({"x": X}) == pytest.approx(2 * X, abs=2)


def test_a_full_disk_leaves_the_old_file_and_shows_the_result(model):
    model.save("m.json")
    before = contents()
    with mock.patch("os.fsync", side_effect=FULL_DISK):
        done = paratope("fit", "t.csv", "--formula", "a*x + b", "--save", "m.json")
    assert (done.status, contents()) == (2, before)
    assert "y = " in done.out and "Cannot write m.json: No space" in done.err


def test_a_search_outlives_its_checkpoint():
    with mock.patch("os.fsync", side_effect=FULL_DISK):
        done = paratope("fit", "t.csv", "--effort", 0.01, "--checkpoint", "c.json")
    assert done.status == 0 and "y = " in done.out and "Cannot write c.json" in done.err


def test_a_file_that_is_held_for_a_moment_is_waited_for(model):
    failures, replace = [PermissionError(errno.EACCES, "in use")] * 2, Path.replace

    def held(path, target):
        if failures:
            raise failures.pop()
        return replace(path, target)

    with mock.patch.object(Path, "replace", held):
        model.save("m.json")
    assert not failures and load("m.json").formula == model.formula


def test_a_drive_without_locks_is_written_to():
    with mock.patch.object(fcntl, "flock", side_effect=OSError(errno.ENOLCK, "No locks")):
        done = paratope(*TRACK.split(), "--json", "--", "echo", "{x}")
    assert done.json["evaluations"] >= 3


def test_the_next_save_clears_what_a_kill_has_left(model):
    model.save("m.json")
    code = (
        "import os, sys, paratope; model = paratope.load('m.json');"
        "os.fsync = lambda _: os._exit(9); model.save(sys.argv[1])"
    )
    for name in ("m.json", "other.json"):
        assert subprocess.run([sys.executable, "-c", code, name]).returncode == 9
    assert len(contents()) == 4
    model.save("m.json")
    assert len(contents()) == 3  # The other might be a save that is under way.
    model.save("other.json")
    assert sorted(contents()) == ["m.json", "other.json", "t.csv"]


def test_two_saves_of_one_file_may_overlap(model):
    others = [fit_formula("a*x + b", X, 2 * X + np.sin(X))]
    with mock.patch("os.fsync", lambda _: others and others.pop().save("m.json")):
        model.save("m.json")
    assert sorted(contents()) == ["m.json", "t.csv"] and load("m.json").formula == model.formula


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *[(text, f"'{text}") for text in ("+1+2", "-A1", "=1", "@x", "+ve", " =1", "-2*3")],
        *[(text, text) for text in ("-1", "+2.5e-3", "+", "-", "a-b", "P(y = -1)")],
        ("a;=1+2", "a;'=1+2"),
    ],
)
def test_a_cell_stays_text_in_a_spreadsheet(text, written):
    assert as_text(text) == written


def test_classes_and_names_stay_text_in_predictions():
    table, quick = {"x": X}, {"effort": 0.002, "random_state": 0}
    SymbolicClassifier(**quick).fit(table, np.where(X > 9, "+1+2", "-A1")).save("c.json")
    rows = paratope("predict", "c.json", "t.csv").out.splitlines()[1:]
    assert {row.split(",")[0] for row in rows} == {"'+1+2", "'-A1"}
    SymbolicRegressor(**quick).fit(table, pd.DataFrame({"+A1": X, "-A1": -X})).save("o.json")
    assert paratope("predict", "o.json", "t.csv").out.splitlines()[0] == "'+A1,'-A1"
