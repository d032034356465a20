import csv
import json
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from paratope import InputError, Tracker
from paratope.cli.main import app
from paratope.tuning import run
from paratope.tuning.log import Log
from paratope.tuning.replay import read_history

BOWL = "import sys; x, n = float(sys.argv[1]), int(sys.argv[2]); print((x - 1)**2 + (n - 3)**2)"
LOG, CHECKPOINT = Path("track.csv"), Path("track.csv.state.json")


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def words(flags, code=BOWL):
    variables = ["--var", "x=-5:5", "--var", "n=0:9:int", "--seed", "0"]
    return [
        "track",
        *variables,
        *flags.split(),
        "--",
        sys.executable,
        "-S",
        "-c",
        code,
        "{x}",
        "{n}",
    ]


def track(flags, code=BOWL, **options):
    return CliRunner().invoke(app, words(flags, code), catch_exceptions=False, **options)


def rows(path=LOG):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def trials(path=LOG):
    return [(row["evaluation"], row["x"], row["n"], row["value"]) for row in rows(path)]


def test_tunes_a_program_and_draws_the_run():
    result = json.loads(track("--evaluations 200 --jobs 2 --json --plot run.png").stdout)
    assert result["best"] == {"x": pytest.approx(1, abs=0.2), "n": 3}
    assert (result["evaluations"], len(rows())) == (200, 200)
    assert Path("run.png").read_bytes().startswith(b"\x89PNG")


def test_jobs_run_at_once():
    meeting = """
import os, time
open(f"{os.getpid()}.here", "w").close()
while sum(name.endswith(".here") for name in os.listdir()) < 3:
    time.sleep(0.01)
print(1)
"""
    track("--evaluations 3 --jobs 3 --timeout 20", meeting)
    assert [row["value"] for row in rows()] == ["1.0"] * 3


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_goes_on_as_if_it_never_was(ending):
    # The tenth trial hangs, once, until its parent is gone.
    code = f"""
import os, time
parent = os.getppid()
if os.path.exists("hang") and len(open("track.csv").readlines()) == 10:
    os.remove("hang")
    while os.getppid() == parent:
        time.sleep(0.01)
{BOWL}
"""
    Path("hang").touch()
    launch = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from paratope.cli.main import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", launch, *words("", code)]) as process:
        try:
            while Path("hang").exists() and process.poll() is None:
                time.sleep(0.02)
        finally:
            process.send_signal(ending)
    assert process.returncode == (-ending if ending == signal.SIGKILL else 0)
    assert len(rows()) == 9
    assert "Resuming track.csv after 9" in track("--evaluations 20", code).stderr
    track("--evaluations 20 --log unbroken.csv", code)
    assert trials() == trials("unbroken.csv")


@pytest.mark.parametrize("bytes_lost", [0, 1, 30])
def test_a_crash_between_the_log_and_the_checkpoint_loses_nothing(monkeypatch, bytes_lost):
    def crash_at_row_5(plan, log, tracker, save=run.save_checkpoint):
        if log.rows == 5:
            raise MemoryError
        save(plan, log, tracker)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(run, "save_checkpoint", crash_at_row_5)
        track("--evaluations 12")
    LOG.write_bytes(LOG.read_bytes()[: -bytes_lost or None])
    track("--evaluations 12")
    track("--evaluations 12 --log unbroken.csv")
    assert trials() == trials("unbroken.csv")


def test_new_settings_are_never_ignored_and_the_log_is_a_head_start():
    track("--evaluations 10")
    with pytest.raises(InputError, match=r"differs in its max_step.*delete track.csv.state.json"):
        track("--evaluations 20 --max-step x=0.1")
    CHECKPOINT.unlink()
    track("--evaluations 20 --max-step x=0.1")
    assert abs(np.diff([float(row["x"]) for row in rows()[9:]])).max() <= 0.1
    assert (
        Tracker.from_data(json.loads(CHECKPOINT.read_text())["content"]["tracker"]).evaluations
        == 20
    )


def test_removing_the_log_starts_afresh():
    track("--evaluations 5")
    first = trials()
    LOG.unlink()
    track("--evaluations 5")
    assert trials() == first


def test_a_command_that_never_works_ends_the_run_and_can_be_mended():
    with pytest.raises(InputError, match=r"never worked in 20 runs.*exit status 1: no beam"):
        track("", "raise SystemExit('no beam')")
    assert json.loads(track("--evaluations 25 --json").stdout)["failures"] == 20


def test_a_short_run_that_never_works_is_an_error_too():
    with pytest.raises(InputError, match="never worked in 2 runs"):
        track("--evaluations 2", "print('ready')")


def test_a_programs_complaint_stays_text_in_the_log_and_the_live_view():
    complaint = "=1+1;=2 [bold]\x07 \x1b[2J"
    code = f"if len(open('track.csv').readlines()) == 2: raise SystemExit({complaint!r})\n{BOWL}"
    view = track("--evaluations 4", code, env={"FORCE_COLOR": "1", "TERM": "xterm"}).stderr
    assert rows()[1]["failure"] == "exit status 1: =1+1,=2 [bold]"
    assert "4 of 4 evaluated, 1 failed" in view and "●" in view
    assert "[bold]" in view and "\x1b[2J" not in view


@pytest.mark.parametrize("text", ["a,b\n1,2\n", "notes", "\x00\xff\r\r"])
def test_another_file_is_left_alone(text):
    LOG.write_bytes(text.encode())
    with pytest.raises(InputError, match="not a log of"):
        track("--evaluations 1")
    assert LOG.read_bytes() == text.encode()


def test_damage_is_named():
    track("--evaluations 3")
    CHECKPOINT.write_text(CHECKPOINT.read_text()[:-20])
    with pytest.raises(InputError, match=r"damaged.*delete track.csv.state.json"):
        track("--evaluations 4")
    LOG.write_text(LOG.read_text() + "4,oops\n")
    with pytest.raises(InputError, match=r"Line 5 of track.csv is damaged"):
        track("--evaluations 4")


def test_two_runs_cannot_share_a_log():
    with closing(Log(LOG, ["x", "n"])), pytest.raises(InputError, match="Another run"):
        track("--evaluations 1")


def test_a_log_is_drawn_alone_even_after_a_spreadsheet():
    track("--evaluations 14", f"assert len(open('track.csv').readlines()) > 8\n{BOWL}")
    history = read_history(LOG)
    assert history.names == ["x", "n"]
    assert history.trials[:, 0].tolist() == [float(row["x"]) for row in rows()]
    assert np.isnan(history.values).tolist() == [True] * 8 + [False] * 6
    resaved = LOG.read_text().replace(",", ";").replace(".", ",")
    Path("resaved.csv").write_text(resaved, encoding="utf-8-sig", newline="\r\n")
    np.testing.assert_equal(vars(read_history(Path("resaved.csv"))), vars(history))
    CliRunner().invoke(app, ["track", "--plot", "run.svg"], catch_exceptions=False)
    assert "<svg" in Path("run.svg").read_text()


def test_awkward_names_come_back_from_the_log():
    names = ["T", "t", "Value", "flow rate (m/s)", "µ"]
    flags = [word for at, name in enumerate(names) for word in ("--var", f"{name}={at}:{at + 0.5}")]
    command = [sys.executable, "-S", "-c", "print(9)", *(f"{{{name}}}" for name in names)]
    arguments = ["track", *flags, "--evaluations", "1", "--", *command]
    CliRunner().invoke(app, arguments, catch_exceptions=False)
    history = read_history(LOG)
    assert history.names == names
    assert np.floor([history.trials, history.best]).tolist() == [[[0, 1, 2, 3, 4]]] * 2
    assert history.values.tolist() == [9]


def test_flags_after_the_program_are_the_programs_even_without_dashes():
    arguments = words("--evaluations 1", "import sys; print(len(sys.argv))")
    arguments.remove("--")
    CliRunner().invoke(app, [*arguments, "--seed", "3"], catch_exceptions=False)
    assert rows()[0]["value"] == "5.0"
