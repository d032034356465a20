"""Where a stream's rows come from, so that a resumed run learns none of them twice."""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from paratope.errors import InputError

_OPENING = 8  # rows by which a file is known again

Row = Sequence[float]


@dataclass
class Source:
    target_name: str
    origins: dict[str, str] = field(default_factory=dict)  # of the columns of dates
    # Of the latest file: how many rows were read, and checksums of its opening and of them all.
    rows: int = 0
    opening: int = 0
    whole: int = 0

    def unseen(self, rows: Iterator[Row]) -> Iterator[Row]:
        """The rest of the latest file if this is that file again, and else all of the rows."""
        opening = list(islice(rows, min(self.rows, _OPENING)))
        rows = chain(opening, rows)
        if _checksum(opening) != self.opening:
            self.rows = self.opening = self.whole = 0
        elif _checksum(islice(rows, self.rows)) != self.whole:
            raise InputError(
                f"This begins like the file that the checkpoint read, but its first {self.rows:,} "
                "rows have changed. Give only the new rows, or start again without --resume."
            )
        return rows

    def count(self, row: Row) -> None:
        self.rows += 1
        self.whole = _checksum([row], self.whole)
        if self.rows <= _OPENING:
            self.opening = self.whole


def _checksum(rows: Iterable[Row], checksum: int = 0) -> int:
    for row in rows:
        checksum = zlib.crc32(struct.pack(f"<{len(row)}d", *row), checksum)
    return checksum
