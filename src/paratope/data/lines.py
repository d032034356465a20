"""One line of a table's text: its cells, and its shape, which is the kind of each cell."""

import csv
import re
from collections.abc import Sequence
from functools import lru_cache

from paratope.data.cells import Kind, kind_of
from paratope.errors import InputError

Shape = tuple[Kind, ...]

MAX_COLUMNS = 2_000
SPACES = " "
COMMENT: Shape = (Kind.COMMENT,)  # the shape of a comment, or of a rule of dashes
COMMENT_MARK = re.compile(
    r" *(?:#+(?!N/A|DIV/|VALUE!|REF!|NUM!|NAME\?|\d+([,;|\s]|$))|%+ |//|[!@]|```)"
)
_RULE = re.compile(r"(?=[-=_+:|,;\s]*$).*(---|===|___).*")
# Between spaces, a cell is quoted, or a word with perhaps a unit: `t (s)`.
_SPACED_CELL = re.compile(r'"([^"]*)"|([^\W\d]\S* [(\[][^\s)\]]+[)\]]|[^ \t\r\n]+)')
_BRACKETS = str.maketrans("()[]", "    ")
_SAME_DIGITS = str.maketrans("023456789", "1" * 9)
_LONG_DIGITS = re.compile("111111+")
_MOST_LINES_IN_A_CELL, _LINES_AT_ONCE = 50, 10_000


def split(line: str, separator: str) -> list[str]:
    """A quotation mark that is never closed is an ordinary character. Each number of a vector,
    as in `(1 2 3)`, is a cell."""
    if ("(" in line or "[" in line) and _holds_vectors(line, separator):
        line = line.translate(_BRACKETS)
    if separator == SPACES:
        return [quoted or bare for quoted, bare in _SPACED_CELL.findall(line)]
    return ('"' in line and _quoted_cells(line, separator)) or line.split(separator)


def _holds_vectors(line: str, separator: str) -> bool:
    mark = re.escape(separator)
    if not re.fullmatch(rf"[-+.\deE\s()\[\]{mark}]+", line):
        return False
    return bool(re.search(rf"[(\[] *[-+.\deE]+{mark}\s*[-+.\d]", line))


def shape_of(line: str, separator: str) -> Shape:
    """The `kind_of` each cell. It is empty for a blank line."""
    return _shape(pattern_of(line), separator)


def shapes_of(lines: list[str], separator: str) -> list[Shape]:
    """The same for many, each of which is one line."""
    shapes: list[Shape] = []
    for start in range(0, len(lines), _LINES_AT_ONCE):
        patterns = pattern_of("\n".join(lines[start : start + _LINES_AT_ONCE])).split("\n")
        shapes += [_shape(each, separator) for each in patterns]
    return shapes


def pattern_of(text: str) -> str:
    """The text with all digits alike and no long runs of them, so that most texts repeat."""
    return _LONG_DIGITS.sub("11111", text.translate(_SAME_DIGITS))


@lru_cache(4096)
def _shape(line: str, separator: str) -> Shape:
    if separator not in line.strip(" ") and not line.strip():
        return ()
    if COMMENT_MARK.match(line) or _RULE.fullmatch(line):
        return COMMENT
    return tuple(map(kind_of, split(line, separator)))


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def join_quoted(lines: Sequence[str], separator: str) -> dict[int, str]:
    """Each row whose quoted cell runs on over further lines, whole, by the index of its first.

    Two stray marks are no such cell: the lines that they would swallow are rows on their own.
    """
    joined, end = {}, 0
    for start, line in enumerate(lines):
        if '"' not in line or start < end or COMMENT_MARK.match(line) or line.count('"') % 2 == 0:
            continue
        following = range(start + 1, min(start + _MOST_LINES_IN_A_CELL, len(lines)))
        last = next((at for at in following if lines[at].count('"') % 2), start)
        whole = "\n".join(lines[start : last + 1])
        if cells := not _quoted_cells(line, separator) and _quoted_cells(whole, separator):
            shapes = [shape_of(part, separator) for part in lines[start : start + 2]]
            if not all(Kind.VALUE in shape and len(shape) >= len(cells) for shape in shapes):
                joined[start], end = whole, last + 1
    return joined


def _quoted_cells(line: str, separator: str) -> list[str] | None:
    try:
        cells = next(csv.reader([line + "\0\n"], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return None
    return [*cells[:-1], cells[-1][:-1]] if cells[-1].endswith("\0") else None
