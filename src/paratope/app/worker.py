"""The one thread that calls the library, so that the page stays alive meanwhile."""

import asyncio
import ctypes
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from paratope.errors import InputError

Done = TypeVar("Done")


class StoppedError(Exception):
    """A job was stopped before it had anything to give."""


class Worker:
    """There is only one, since Python's filters of warnings are shared by all threads."""

    def __init__(self) -> None:
        self._pool, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._stoppable: int | None = None

    async def run(self, job: Callable[[], Done]) -> Done:
        def guarded() -> Done:
            try:
                return job()
            except KeyboardInterrupt:
                raise StoppedError from None
            except (InputError, StoppedError):
                raise
            except Exception as error:  # The page must say something, and stay usable.
                logging.getLogger(__name__).exception("The workbench met an unforeseen error.")
                raise InputError(f"Paratope failed, as its terminal shows: {error!r}") from error

        return await asyncio.get_running_loop().run_in_executor(self._pool, guarded)

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """For a job: within this, `stop` is its Ctrl-C, on which a search keeps its best."""
        self._stoppable = thread = threading.get_ident()
        try:
            yield
        finally:
            with self._lock:
                self._stoppable = None
                _raise_in(thread, None)

    def stop(self) -> None:
        with self._lock:
            thread, self._stoppable = self._stoppable, None
            if thread is not None:
                _raise_in(thread, KeyboardInterrupt)


def _raise_in(thread: int, exception: type[BaseException] | None) -> None:
    """None takes back one that has yet to be raised."""
    given = ctypes.py_object(exception) if exception else None
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), given)
