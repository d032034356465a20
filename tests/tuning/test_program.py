import math
import re
import sys
import time
from unittest import mock

import pytest

from paratope import InputError
from paratope.tuning import program
from paratope.tuning.program import TunedProgram


def measure(code, *arguments, stopped=lambda: False, **settings):
    command = [sys.executable, "-S", "-c", code, *arguments]
    return TunedProgram(command, **settings).measure({"gain": 0.1 + 0.2, "n": 3}, stopped)


@pytest.mark.parametrize(
    "output",
    [b"2.5", b"warming up 7\r\n 2.5 \r\n\r\n", b"\xef\xbb\xbf25e-1", b"\xff\n\x1b[32m2.5\x1b[0m"],
)
def test_the_last_line_is_the_value(output):
    assert measure(f"import sys; sys.stdout.buffer.write({output!r})").value == 2.5


def test_a_pattern_takes_its_last_match():
    code = "print('loss: 9 at 1\\nloss: 2.5 at 2\\ndone')"
    assert measure(code, pattern=re.compile(r"loss: (\S+)")).value == 2.5
    assert "no match" in measure(code, pattern=re.compile(r"gain: (\S+)")).failure


def test_the_value_is_found_after_much_output():
    assert measure("print('x' * 3_000_000); print(1)").value == 1


@pytest.mark.parametrize(
    ("code", "failure"),
    [
        ("pass", "printed nothing"),
        ("print('2,5')", "printed '2,5', which is not a number such as 0.25"),
        ("print('-inf')", "printed -inf"),
        ("print(1); 1 / 0", "exit status 1: ZeroDivisionError: division by zero"),
        ("import os; os.kill(os.getpid(), 9)", "ended by signal 9"),
        ("input()", "exit status 1: EOFError: EOF when reading a line"),
    ],
)
def test_a_failure_says_why(code, failure):
    reading = measure(code)
    assert math.isnan(reading.value)
    assert reading.failure == failure


def test_arguments_are_filled_in_and_meet_no_shell():
    arguments = ["--gain={gain}", '{"n": {n}}', "{print $1}", "$(echo 1); *"]
    expected = ["--gain=0.30000000000000004", '{"n": 3}', "{print $1}", "$(echo 1); *"]
    assert measure(f"import sys; print(int(sys.argv[1:] == {expected!r}))", *arguments).value == 1


def test_a_time_out_ends_the_children_too(tmp_path, monkeypatch):
    monkeypatch.setattr(program, "GRACE_SECONDS", 0.1)
    code = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0:
    for _ in range(1000):
        with open(sys.argv[1], "a") as pulse:
            pulse.write(".")
        time.sleep(0.01)
time.sleep(10)
"""
    pulse = tmp_path / "pulse"
    assert measure(code, str(pulse), timeout=1.5).failure == "timed out after 1.5 s"
    time.sleep(0.1)
    beats = pulse.read_text()
    time.sleep(0.2)
    assert pulse.read_text() == beats


def test_a_stopped_trial_is_no_failure():
    assert measure("import time; time.sleep(30)", stopped=lambda: True) is None


def test_a_shell_string_is_refused():
    with pytest.raises(InputError, match="No shell is used"):
        TunedProgram(["echo 1 | cat"])


def started_on_windows(monkeypatch, found, *arguments):
    """What Popen is given for `run`, where Windows finds it as the file `found`."""
    monkeypatch.setattr(program, "sys", mock.Mock(platform="win32"))
    monkeypatch.setenv("COMSPEC", "cmd.exe")
    with (
        mock.patch("shutil.which", return_value=found),
        mock.patch("subprocess.Popen", side_effect=OSError) as popen,
    ):
        TunedProgram(["run", *arguments]).measure({"gain": -0.5}, lambda: False)
    return popen.call_args.args[0]


@pytest.mark.parametrize(
    ("argument", "written"),
    [
        ("{gain}", "-0.5"),
        ("", '""'),
        ("k={gain}", '"k=-0.5"'),
        ("a&b|c>d^e!f!", '"a&b|c>d^e!f!"'),
        ("%PATH%", '"%%cd:~,%PATH%%cd:~,%"'),
        ("C:\\my rig\\", '"C:\\my rig\\\\"'),
    ],
)
def test_a_batch_file_is_found_and_its_arguments_stay_text(monkeypatch, argument, written):
    line = started_on_windows(monkeypatch, r"C:\R&D\run.CMD", argument)
    assert line == rf'"cmd.exe" /d /e:on /v:off /s /c ""C:\R&D\run.CMD" {written}"'


@pytest.mark.parametrize("argument", ['a" & b', "a\nb"])
def test_what_a_batch_file_cannot_take_as_text_is_refused(monkeypatch, argument):
    with pytest.raises(InputError, match="batch file cannot be given"):
        started_on_windows(monkeypatch, "run.bat", argument)
    assert started_on_windows(monkeypatch, "run.exe", argument) == ["run.exe", argument]
