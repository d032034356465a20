"""The names and units of a table's columns, and how one line of text is cut into them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from paratope.formula.names import MAX_NAME_LENGTH, split_unit

# A name runs on over what cannot begin one: `T (K)`, `E / eV`, `u (m/s) @ t=10`.
_NAME = re.compile(r'"[^"]*"|\S+(?:(?<=,) \S+=\S+| (?:\([^()]*\)|\[[^\]]*\]|[@/] \S+),?)*')
_LABEL = re.compile(r"^\s*(\w+:|~\w+|[;*'!$%]+)\s")  # as in `Data:  y  x` or `; y x`


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]  # distinct; a column with none is x0, x1, ... by its place
    unnamed: tuple[int, ...]
    units: tuple[str | None, ...]  # from a row of units, or from names such as `F (N)`
    lines: tuple[int, ...] = ()  # the index of each line that it takes
    matches: int = 0  # how many of the user's words point to it
    fault: str = ""  # why it cannot be used
    why_unnamed: str = ""  # why the text above the rows gave no names


def make_header(names: Sequence[str], units: Sequence[str] = ()) -> Header:
    too_long = max(map(len, [*names, *units]), default=0) > MAX_NAME_LENGTH
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in names]
    distinct: dict[str, None] = {}
    uses: Counter[str] = Counter()
    taken = set(names)
    for place, given in enumerate(names):
        name = stem = given or f"x{place}"
        while name in distinct or (name != given and name in taken):
            uses[stem] += 1
            name = f"{stem}_{uses[stem] + 1}"
        distinct[name] = None
    bare = [re.sub(r"^\(([^()]*)\)$|^\[(.*)\]$", r"\1\2", unit.strip()) for unit in units]
    pairs = zip(names, bare + [""] * len(names), strict=False)
    return Header(
        names=tuple(distinct),
        unnamed=tuple(place for place, name in enumerate(names) if not name),
        units=tuple(
            (unit != "-" and unit) or split_unit(name)[1] or unit or None for name, unit in pairs
        ),
        fault=f"A name is over the limit of {MAX_NAME_LENGTH} characters." if too_long else "",
    )


def cut_to_width(line: str, row: str, width: int) -> list[str]:
    """A line with no separator of its own, cut in the first way that gives each of the `row`'s
    columns one cell. If none does, it is cut into words."""
    text = re.sub(r'^\((".*")\)$', r"\1", _LABEL.sub("", line).strip())
    words = [word.strip('",') for word in _NAME.findall(text)]
    cuts = [
        re.split(r"\s{2,}|\t", text),
        re.split("[,;]", text),
        words,
        re.split(r"(?<=[)\]])\s", text),
        [word.strip("()") for word in text.split()] if "(" in row else [],  # names of vectors
        _by_position(line, row),
    ]
    return next((cut for cut in cuts if len(cut) == width and all(map(_is_whole, cut))), words)


def _by_position(line: str, row: str) -> list[str]:
    """The text over each of the row's cells, if no phrase of the line lies over two or none."""
    spans = [cell.span() for cell in re.finditer(r"\S+", row)]
    cells = [""] * len(spans)
    for phrase in re.finditer(r"\S+(?: \S+)*", line):
        under = [at for at, (a, b) in enumerate(spans) if a < phrase.end() and phrase.start() < b]
        if len(under) != 1 or cells[under[0]]:
            return []
        cells[under[0]] = phrase[0]
    return cells if sum(map(bool, cells)) > 1 and "\t" not in row else []


def _is_whole(cell: str) -> bool:
    return cell.count("(") == cell.count(")") and cell.count("[") == cell.count("]")
