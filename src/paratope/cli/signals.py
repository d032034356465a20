"""Ending a long run in good order, on Ctrl-C, `kill` or a closed terminal."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_ENDINGS = ("SIGINT", "SIGTERM", "SIGHUP")


@contextmanager
def on_ending(handle: Callable[[], None]) -> Iterator[None]:
    with _handling(lambda number: handle()):
        yield


class Interrupts:
    """The first signal raises KeyboardInterrupt, though not until a `held` block is done.

    Of later ones only Ctrl-C counts: `timeout` and systemd send two, and saving must outlast them.
    """

    def __init__(self) -> None:
        self._is_held = self._is_pending = self._has_come = False

    @contextmanager
    def heeded(self) -> Iterator[None]:
        with _handling(self._receive):
            yield

    @contextmanager
    def held(self) -> Iterator[None]:
        self._is_held = True
        try:
            yield
        finally:
            self._is_held = False
        if self._is_pending:
            self._is_pending = False
            raise KeyboardInterrupt

    def _receive(self, number: int) -> None:
        is_first, self._has_come = not self._has_come, True
        if is_first and self._is_held:
            self._is_pending = True
        elif is_first or number == signal.SIGINT:
            raise KeyboardInterrupt


@contextmanager
def _handling(handle: Callable[[int], None]) -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so."""
    endings = [number for number in signal.Signals if number.name in _ENDINGS]
    heeded = [number for number in endings if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda got, _: handle(got)) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
