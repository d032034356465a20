"""Writing files. An output replaces only an earlier output of its own kind, and in one step."""

import errno
import hashlib
import os
import re
import secrets
import shutil
import stat
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import IO, Any, Self

from paratope.errors import InputError
from paratope.saving.files import FilePath, trying_to

_EDGE_BYTES = 8192  # A file's kind shows within this many bytes of its start or its end.
# On Windows, a virus scanner or a backup holds a fresh file for a moment. These add up to 2.5 s.
_PAUSES = (0.01, 0.04, 0.15, 0.3, 1.0, 1.0)
_IS_HELD = (errno.EBUSY, errno.EAGAIN, errno.ETXTBSY)


@dataclass(frozen=True)
class OutputKind:
    """A kind of output, and a pattern that matches the start and end of such a file, joined."""

    name: str
    signature: bytes

    @classmethod
    def saved(cls, name: str) -> Self:
        return cls(f"saved {name}", rb'\s*\{.*"paratope":\s*"%b"' % re.escape(name.encode()))

    def is_kind_of(self, path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(_EDGE_BYTES)
            file.seek(max(file.tell(), os.fstat(file.fileno()).st_size - _EDGE_BYTES))
            return re.match(self.signature, start + file.read(), re.DOTALL) is not None


MODEL, STREAM = OutputKind.saved("model"), OutputKind.saved("stream")
REPORT = OutputKind(
    "report",
    rb"<!doctype html>.*default-src 'none'.*"
    rb"<title>(A formula|Formulas|Differential equations) for ",
)
PLOT = OutputKind("plot", rb"(\x89PNG|%PDF|<\?xml).*Matplotlib")
# An earlier one may hold the user's own rows by now, so none is ever replaced.
WORKBOOK = OutputKind("blank file", rb"\Z")
TRACK_LOG = OutputKind(
    "log of paratope track", rb"(\xef\xbb\xbf)?\W?evaluation\W+finished\W+seconds"
)


def check_outputs(
    outputs: Iterable[tuple[FilePath | None, OutputKind]], inputs: Iterable[FilePath | None] = ()
) -> None:
    """Refuse, before a command's work, what would fail or destroy something after it.

    A path of None is a file that was not asked for.
    """
    wanted = [(path, kind) for path, kind in outputs if path is not None]
    for (path, kind), (other, other_kind) in combinations(wanted, 2):
        if _is_same(path, other):
            raise InputError(
                f"The {other_kind.name} would overwrite the {kind.name}, {path}. "
                "Give each a name of its own."
            )
    read = [path for path in inputs if path is not None]
    for path, kind in wanted:
        if any(_is_same(path, other) for other in read):
            raise InputError(f"Writing {path} would overwrite what this command reads.")
        if _is_redirection(path):
            raise InputError(f"Cannot write {path}: this command's input or output goes there.")
        check_output(path, kind)


def check_output(path: FilePath, kind: OutputKind) -> None:
    """An empty file may be replaced too, as `mktemp` leaves one."""
    with trying_to("write", path):
        target = Path(os.path.realpath(path))
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
        if not os.access(target.parent, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write {path}: Permission denied.")
        if not target.exists():
            return
        found = target.stat()
        if not stat.S_ISREG(found.st_mode):
            raise InputError(f"Cannot write {path}: it is a folder, a pipe or a device.")
        if found.st_size and not kind.is_kind_of(target):
            raise InputError(
                f"Writing {path} would overwrite a file that is not a {kind.name}. "
                "Give another name, or remove that file."
            )
        if not (found.st_mode & 0o222 and os.access(target, os.W_OK)):
            raise InputError(f"Cannot write {path}: it is read-only.")


def write_output(path: FilePath, kind: OutputKind, data: bytes) -> None:
    """A crash or a full disk leaves either the old file or the new."""
    check_output(path, kind)
    target = Path(os.path.realpath(path))
    prefix = f".paratope-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}-"
    with trying_to("write", path):
        while not _write_through(
            target.with_name(f"{prefix}{secrets.token_hex(8)}.tmp"), target, data
        ):
            pass
    with suppress(OSError):
        for stray in target.parent.glob(f"{prefix}*.tmp"):  # A kill during a save left it.
            stray.unlink()


def _write_through(scratch: Path, target: Path, data: bytes) -> bool:
    """False if another save of the same file took the scratch file for a stray."""
    try:
        with scratch.open("xb") as file:
            with suppress(OSError):  # A private file stays private. There may be none yet.
                shutil.copymode(target, scratch)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        try:
            _replace(scratch, target)
        except FileNotFoundError:
            if scratch.exists():
                raise
            return False
    finally:
        scratch.unlink(missing_ok=True)
    return True


@contextmanager
def only_warning() -> Iterator[None]:
    """For checkpoints: one that fails must not end the work that it is there to protect."""
    try:
        yield
    except InputError as error:
        warnings.warn(f"{error} Going on without this checkpoint.", RuntimeWarning, stacklevel=1)


def lock(file: IO[Any], path: FilePath) -> None:
    """Keep a second run off an open file. Windows, and some network drives, have no such locks."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is writing to {path}.") from None
        except OSError:
            pass


def _replace(scratch: Path, target: Path) -> None:
    for pause in _PAUSES:
        try:
            scratch.replace(target)
        except OSError as error:
            if not (isinstance(error, PermissionError) or error.errno in _IS_HELD):
                raise
            time.sleep(pause)
        else:
            return
    scratch.replace(target)


def _is_same(path: FilePath, other: FilePath) -> bool:
    try:
        return Path(path).samefile(other)
    except OSError:  # One is yet to be written.
        return os.path.normcase(os.path.realpath(path)) == os.path.normcase(os.path.realpath(other))


def _is_redirection(path: FilePath) -> bool:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):  # No such file, or no such stream.
            if os.path.samestat(Path(path).stat(), os.fstat(stream.fileno())):
                return True
    return False
