"""Writing to the terminal: results to standard output, and all else to standard error."""

import io
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

from paratope.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text from a user's file, with the characters that would command a terminal spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def guard_streams() -> None:
    """Work goes on without standard error. A failure of standard output gives one message."""
    if sys.stderr is sys.__stderr__:
        sys.stderr = _guarded(sys.stderr, is_needed=False)
    if sys.stdout is sys.__stdout__:
        sys.stdout = _guarded(sys.stdout, is_needed=True)


def _guarded(stream: TextIO | None, is_needed: bool) -> TextIO:
    if stream is None:  # It was closed before the start.
        return open(os.devnull, "w", errors="ignore")  # noqa: PTH123
    # Not every terminal has R², or a column's name.
    return io.TextIOWrapper(
        io.BufferedWriter(_Guard(stream.buffer, is_needed)),
        stream.encoding,
        "backslashreplace",
        line_buffering=stream.isatty() or not is_needed,
    )


class _Guard(io.RawIOBase):
    """Passes bytes on until that first fails, and drops them from then on."""

    def __init__(self, stream: Any, is_needed: bool) -> None:
        self._raw = getattr(stream, "raw", stream)
        self._is_needed, self._has_failed = is_needed, False

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._raw.fileno()

    def isatty(self) -> bool:
        return self._raw.isatty()

    def write(self, data: Any) -> int | None:
        try:
            return len(data) if self._has_failed else self._raw.write(data)
        except OSError as error:
            self._has_failed = True
            if not self._is_needed:
                return len(data)
            if isinstance(error, BrokenPipeError):
                raise  # The reader has seen enough, as `head` has: no message is due.
            raise InputError(f"Cannot write standard output: {error.strerror}.") from error


def console(stderr: bool = False) -> "Console":
    """A Rich console that takes no text for markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def status_line() -> Iterator[Callable[[str, list[str]], None]]:
    """Yields `show(stage, best)`, which says on standard error how a search is getting on.

    `best` has a line for each equation. On a terminal the text changes in place. A log gets a
    line for each change of `best`, at most one a second.
    """
    live, logged, due = None, None, 0.0
    if sys.stderr.isatty():
        from rich.live import Live

        live = Live(console=console(stderr=True), transient=True, auto_refresh=False)

    def show(stage: str, best: list[str]) -> None:
        nonlocal logged, due
        if live:
            live.start()
            hint = "\nCtrl-C stops, and keeps the best." if best else ""
            text = stage + ("\n" + " " * len(stage)).join(best)
            live.update(printable(text) + hint, refresh=True)
        elif (best or stage) != logged and time.monotonic() >= due:
            note(stage + "; ".join(best))
            logged, due = best or stage, time.monotonic() + 1

    try:
        yield show
    finally:
        if live:
            live.stop()
