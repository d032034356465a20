"""The bytes of a log that grows, is rotated, or is written anew."""

import io
import os
import sys
import time
from pathlib import Path
from typing import Any, BinaryIO

_POLL_SECONDS = 0.2
_MARK_BYTES = 4096  # of its start, and of what was read last, show that a log is still the same
_GENERIC_READ, _SHARE_READ_WRITE_DELETE, _OPEN_EXISTING = 0x80000000, 7, 3  # of CreateFileW


def open_shared(path: Path) -> BinaryIO:
    """For reading, while others may rename or remove the file, which `open` forbids on Windows."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt
        from ctypes.wintypes import DWORD, HANDLE

        create = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
        create.restype = HANDLE
        access = DWORD(_GENERIC_READ)
        handle = create(str(path), access, _SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, 0, None)
        if handle == HANDLE(-1).value:
            raise ctypes.WinError(ctypes.get_last_error())
        return os.fdopen(msvcrt.open_osfhandle(handle, os.O_RDONLY), "rb")
    return path.open("rb")


class FollowedLog(io.RawIOBase):
    """It waits at the end of the file, and ends only once another log has taken its place."""

    def __init__(self, file: Any, path: Path) -> None:
        self._file = file  # unbuffered, as a buffer would hide that the file has changed
        self._path, self._position = path, 0
        self._first = self._last = b""
        self._has_begun = self._has_ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._has_ended:
            # In this order, so that no last row of the old log is lost, and none of the new read.
            is_rotated = self._is_rotated()
            data = self._read(self._position, len(buffer))
            if self._is_rewritten() or (is_rotated and not data):
                self._has_ended = True
            elif not data:
                time.sleep(_POLL_SECONDS)
            elif data := self._accept(data):
                buffer[: len(data)] = data
                return len(data)
        return 0

    def _accept(self, data: bytes) -> bytes:
        self._position += len(data)
        self._first += data[: _MARK_BYTES - len(self._first)]
        self._last = (self._last + data)[-_MARK_BYTES:]
        # A logger that keeps its place in a truncated file leaves a hole before its next row.
        data = data if self._has_begun else data.lstrip(b"\0")
        self._has_begun |= bool(data)
        return data

    def _read(self, position: int, size: int) -> bytes:
        self._file.seek(position)
        return self._file.read(size)

    def _is_rewritten(self) -> bool:
        marks = (0, self._first), (self._position - len(self._last), self._last)
        return any(self._read(position, len(mark)) != mark for position, mark in marks)

    def _is_rotated(self) -> bool:
        """Not while the new file is empty: its logger may still be writing to the old one."""
        try:
            now = self._path.stat()
        except (FileNotFoundError, PermissionError):  # On Windows, while its removal is pending.
            return False
        return now.st_size > 0 and not os.path.samestat(now, os.fstat(self._file.fileno()))
