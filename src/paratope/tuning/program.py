"""One run of the user's program, and the number that it prints."""

import contextlib
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO

from paratope.errors import InputError

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
# A decimal comma must not pass for the end of a number.
_NUMBER = r"[-+]?(?>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?!,\d)|(?i:nan)"
TAIL_BYTES = 2**20  # of the output; the number is looked for in these
GRACE_SECONDS = 2.0  # between asking a program to end and killing it
POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Reading:
    value: float  # NaN for a failed evaluation
    seconds: float
    failure: str = ""
    named: dict[str, float] = field(default_factory=dict)  # The constraints and context printed.


@dataclass(frozen=True)
class TunedProgram:
    command: Sequence[str]
    timeout: float | None = None
    pattern: re.Pattern[str] | None = None
    needed: Sequence[str] = ()  # Names whose values it must print,
    optional: Sequence[str] = ()  # and may.
    has_value: bool = True

    def __post_init__(self) -> None:
        name = self.command[0]
        if not PLACEHOLDER.search(name) and not shutil.which(name):
            raise InputError(
                f"Cannot run {name!r}: there is no such program, or it is not executable. No shell "
                "is used, so give the program and each of its arguments as separate words."
            )
        _command_line(self.command)  # What a batch file cannot take is refused before any trial.

    def arguments(self, params: Mapping[str, float]) -> list[str]:
        """The command with each `{name}` filled in. Other braces, as in JSON or awk, stay."""
        return [
            PLACEHOLDER.sub(lambda found: str(params.get(found[1], found[0])), argument)
            for argument in self.command
        ]

    def measure(self, params: Mapping[str, float], stopped: Callable[[], bool]) -> Reading | None:
        """Run the program once. None means that it was `stopped` before it had an answer."""
        began = time.monotonic()
        # Files, not pipes: a server that the program leaves running would hold a pipe open.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            try:
                process = subprocess.Popen(
                    _command_line(self.arguments(params)),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=errors,
                    start_new_session=True,  # so that its children can be ended with it
                )
            except (OSError, ValueError) as error:
                return Reading(math.nan, 0.0, f"could not start: {_last_line(str(error))}")
            status = _wait(process, began + (self.timeout or math.inf), stopped)
            seconds = time.monotonic() - began
            if status is None:
                _end(process)
            if status != 0 and stopped():
                return None
            named, rest = _named_values(_tail(output), [*self.needed, *self.optional])
            if status == 0:
                if missing := [name for name in self.needed if name not in named]:
                    failure = f"printed no line such as {missing[0]} = 0.25"
                    return Reading(math.nan, seconds, failure, named)
                value, failure = self._read(rest if self.pattern is None else _tail(output))
                return Reading(value, seconds, failure if self.has_value else "", named)
            cause = self._cause(status)
            complaint = _last_line(_tail(errors)) or _last_line(_tail(output))
            return Reading(
                math.nan, seconds, f"{cause}: {complaint}" if complaint else cause, named
            )

    def _cause(self, status: int | None) -> str:
        if status is None:
            return f"timed out after {self.timeout:g} s"
        return f"exit status {status}" if status > 0 else f"ended by signal {-status}"

    def _read(self, output: str) -> tuple[float, str]:
        """The value, or NaN and the reason."""
        if self.pattern is None:
            text = _last_line(output)
            if not text:
                return math.nan, "printed nothing"
        elif matches := self.pattern.findall(output):
            text = _last_line(matches[-1])
        else:
            return math.nan, f"no match for the pattern in output that ends: {_last_line(output)}"
        try:
            value = float(text)
        except ValueError:
            return math.nan, f"printed {text!r}, which is not a number such as 0.25"
        return (value, "") if math.isfinite(value) else (math.nan, f"printed {text}")


def _command_line(arguments: Sequence[str]) -> list[str] | str:
    """What Popen takes. By itself Windows would find `run.exe` for `run`, but not `run.cmd`."""
    program = shutil.which(arguments[0]) or arguments[0]
    if sys.platform != "win32" or not program.rstrip(". ").lower().endswith((".cmd", ".bat")):
        return [program, *arguments[1:]]
    # Only cmd.exe runs a batch file. /v:off keeps ! as text, and /s strips the outer quotes.
    words = " ".join(map(_for_cmd, [os.path.normpath(program), *arguments[1:]]))
    return f'"{os.environ.get("COMSPEC", "cmd.exe")}" /d /e:on /v:off /s /c "{words}"'


def _for_cmd(argument: str) -> str:
    """The argument so that cmd.exe takes it for one word, and runs or expands none of it."""
    if re.search(r'["\r\n]', argument):
        raise InputError(
            f"A batch file cannot be given {argument!r}: cmd.exe would not keep its quotation "
            "marks or line breaks as text. Put that argument in the batch file itself."
        )
    if re.fullmatch(r"[\w+./:\\-]+", argument):
        return argument
    # Quotes do not stop %NAME%. An empty slice of %cd% after each % breaks up any such pair.
    argument = argument.replace("%", "%%cd:~,%")
    # A program that it is handed on to would read \" as a quotation mark.
    return '"' + re.sub(r"\\+$", r"\g<0>\g<0>", argument) + '"'


def _named_values(output: str, names: Sequence[str]) -> tuple[dict[str, float], str]:
    """The last `name = 0.25` or `"name": 0.25` of each name, and the lines that hold none."""
    if not names:
        return {}, output
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"""(?<![\w.])({choices})["']?[ \t]*[=:][ \t]*({_NUMBER})""")
    named = {name: float(text) for name, text in pattern.findall(output)}
    return named, "\n".join(line for line in output.splitlines() if not pattern.search(line))


def _wait(
    process: subprocess.Popen[bytes], deadline: float, stopped: Callable[[], bool]
) -> int | None:
    """The exit status, or None if the program is still running."""
    while not stopped() and time.monotonic() < deadline:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(POLL_SECONDS)
    return process.poll()


def _end(process: subprocess.Popen[bytes]) -> None:
    """End a program and its children, giving it time to leave its hardware in a safe state."""
    if sys.platform == "win32":
        with contextlib.suppress(OSError):  # A batch file's work is done by its children.
            subprocess.run(["taskkill", "/f", "/t", "/pid", str(process.pid)], capture_output=True)
        process.kill()
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
    return file.read(TAIL_BYTES).decode("utf-8-sig", errors="replace")


def _last_line(text: str) -> str:
    """The last line with anything on it: short, and free of colours and control characters."""
    lines = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text).strip().splitlines()
    line = "".join(c if c.isprintable() else " " for c in lines[-1][:300]) if lines else ""
    return line.strip()
