"""The envelope of every saved file: `{"paratope": kind, "version": 2, "content": ...}`."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from paratope.errors import InputError
from paratope.saving.files import FilePath, read_bytes
from paratope.saving.outputs import OutputKind, write_output

MAX_FILE_BYTES = 256 * 2**20

Saved = TypeVar("Saved")
Built = TypeVar("Built")
Document = dict[str, Any]


@dataclass(frozen=True)
class Format(Generic[Saved]):
    """One kind of saved file.

    `migrations[0]` turns the plain data of version 1 into that of version 2, and so on; `schema`
    describes the latest. A migration imports no class, so that no later change can break it.

    `is_sealed` adds a checksum, for state in which damage would show only in wrong results.
    """

    name: str
    schema: type[Saved]
    migrations: Sequence[Callable[[Any], Any]] = ()
    is_sealed: bool = False

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    @property
    def kind(self) -> OutputKind:
        return OutputKind.saved(self.name)

    def save(self, path: FilePath, saved: Saved) -> None:
        write_output(path, self.kind, self.to_bytes(saved))

    def to_bytes(self, saved: Saved) -> bytes:
        return (json.dumps(self.to_document(saved), allow_nan=False) + "\n").encode()

    def load(self, path: FilePath, build: Callable[[Saved], Built]) -> Built:
        return self.from_document(read_document(path), path, build)

    def to_document(self, saved: Saved) -> Document:
        content = self._adapter.dump_python(saved, mode="json")
        if self.is_sealed:
            content = {"checksum": _checksum(content), "state": content}
        return {"paratope": self.name, "version": self.version, "content": content}

    def from_document(self, document: Any, name: object, build: Callable[[Saved], Built]) -> Built:
        """Migrate, validate and build. A ValueError in `build` means damage too."""
        if (found := kind_of(document, name)) != self.name:
            raise InputError(f"{name} holds a {found:.40}, not a {self.name}.")
        if (version := document["version"]) > self.version:
            raise InputError(
                f"{name} was saved by a newer Paratope (format {version}; this one reads up to "
                f"{self.version}). Upgrade Paratope to open it."
            )
        with _blaming(name):
            content = unsealed(document["content"]) if self.is_sealed else document["content"]
            for migrate in self.migrations[version - 1 :]:
                content = migrate(content)
            return build(self._adapter.validate_python(content))

    @cached_property
    def _adapter(self) -> TypeAdapter[Saved]:
        return TypeAdapter(self.schema)


def read_document(path: FilePath) -> Any:
    return document_in(read_bytes(path, MAX_FILE_BYTES), path)


def document_in(data: bytes, name: object) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or was not saved by Paratope: {error}.") from error


def kind_of(document: Any, name: object) -> str:
    match document:
        case {"paratope": str(kind), "version": int(version), "content": dict()} if version > 0:
            return kind
    raise InputError(f"{name} is damaged, or was not saved by Paratope.")


def unsealed(content: dict[str, Any]) -> Any:
    if content.get("checksum") != _checksum(content.get("state")):
        raise ValueError("its checksum does not match")
    return content["state"]


def _checksum(state: Any) -> str:
    return hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()


@contextmanager
def _blaming(name: object) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{name} is damaged: {place:.100}: {first['msg']:.200}.") from error
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as e:
        raise InputError(f"{name} is damaged: {str(e).rstrip('.'):.200}.") from e
