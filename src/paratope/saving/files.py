"""Bounded reads, and the system's errors as messages."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from paratope.errors import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def trying_to(verb: str, path: FilePath) -> Iterator[None]:
    """Turns the system's errors into a message for the user."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {verb} {path}: {error.strerror or error}.") from error


def read_bytes(path: FilePath, limit: int) -> bytes:
    with trying_to("read", path), Path(path).open("rb") as file:
        check_size(path, os.fstat(file.fileno()).st_size, limit)
        return read_to_end(file, path, limit)


def read_to_end(file: BinaryIO, name: FilePath, limit: int) -> bytes:
    """Also for a pipe, whose size shows only in reading it."""
    data = file.read(limit + 1)
    check_size(name, len(data), limit)
    return data


def check_size(what: FilePath, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{what} is over the limit of {limit >> 20} MB.")
