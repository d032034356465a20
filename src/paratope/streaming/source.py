"""Where a stream's rows come from, so that none is learned twice.

A log may come again grown, cut at either end, or edited. Its rows are known again by their keys.
"""

import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from paratope.data.live import Row

MAX_KEYS = 2**17  # A longer log is known by its opening and its length, up to its last rows.
_OPENING = 8  # rows
_PROOF = 4  # different rows in their old order, which chance would not repeat
_MOST_STARTS = 64  # places at which a first row is tried, if it came that often
_EDITED = 8  # rows in a row; after more, only a row that came just once finds the thread again


class Placed(NamedTuple):
    row: Row
    number: int  # in its log, from 1
    opening: int  # a checksum of that log's first rows


@dataclass
class Source:
    target_name: str
    origins: dict[str, str] = field(default_factory=dict)  # of the columns of dates
    scales_percent: bool = True
    head: Sequence[str] = ()  # the latest log's lines above its rows
    row_keys: array = field(default_factory=lambda: array("q"))  # of the latest rows, in order
    # Of the latest log, at the last row learned. See `Placed`.
    rows: int = 0
    opening: int = 0

    def unseen(self, rows: Iterator[Row]) -> Iterator[Placed]:
        """The rows of a log that are yet to be learned."""
        placed, keys = _placed(rows), self.row_keys.tolist()
        if self.rows > len(keys):
            first = list(islice(placed, min(self.rows, _OPENING)))
            is_same = first and self.opening in (first[-1].opening, _opening_in_version_1(first))
            placed = islice(chain(first, placed), self.rows - len(keys) if is_same else 0, None)
        return _after(keys, max(len(keys) - self.rows, 0), placed)

    def count(self, placed: Placed) -> None:
        self.rows, self.opening = placed.number, placed.opening
        self.row_keys.append(placed.row.key)
        if len(self.row_keys) > MAX_KEYS:
            del self.row_keys[: MAX_KEYS // 8]


def _placed(rows: Iterator[Row]) -> Iterator[Placed]:
    opening = 0
    for number, row in enumerate(rows, 1):
        if number <= _OPENING:
            opening = zlib.crc32(row.key.to_bytes(4), opening)
        yield Placed(row, number, opening)


def _opening_in_version_1(first: list[Placed]) -> int:
    """Its checkpoints hold a checksum of the values that were read, which no migration can undo."""
    return zlib.crc32(np.array([each.row.values for each in first], "<f8").tobytes())


def _after(keys: list[int], last_start: int, rows: Iterator[Placed]) -> Iterator[Placed]:
    """`last_start` is the place among the keys at which the latest log began."""
    counts = Counter(keys)
    lone = {key: place for place, key in enumerate(keys) if counts[key] == 1}
    place, doubtful = _overlap(keys, last_start, lone, rows)
    yield from doubtful
    unmatched = 0
    while place < len(keys) and (placed := next(rows, None)):
        key = placed.row.key
        near = keys[place : place + _EDITED] if unmatched < _EDITED else []
        if (found := place + near.index(key) if key in near else lone.get(key, -1)) >= 0:
            place, unmatched = found + 1, 0
        else:
            unmatched += 1
            yield placed
    yield from rows


def _overlap(
    keys: list[int], last_start: int, lone: dict[int, int], rows: Iterator[Placed]
) -> tuple[int, list[Placed]]:
    """Read on while the rows repeat earlier ones, until that is proof or proves to be chance.

    Returns the place of the key that is due next, and the rows read that are new after all.
    """
    read: list[Placed] = []
    starts: list[int] = []
    different: set[int] = set()
    for placed in rows:
        key, length = placed.row.key, len(read)
        if not read:
            latest = np.flatnonzero(np.equal(keys, key))[-_MOST_STARTS:].tolist()
            starts = sorted({last_start, *latest})
        read.append(placed)
        different.add(key)
        starts = [at for at in starts if keys[at + length : at + length + 1] == [key]]
        if not starts:
            return len(keys), read
        ending = len(keys) - len(read)
        if ending in starts and (ending == last_start or any(map(lone.__contains__, different))):
            break
        if len(different) >= _PROOF and len(starts) == 1:
            return starts[0] + len(read), []
    return len(keys), []
