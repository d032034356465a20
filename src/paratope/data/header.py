"""The names and units of a block's columns, from the lines right above it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from paratope.data.cells import kind_of, readings
from paratope.data.lines import COMMENT_MARK, SPACES, split
from paratope.data.options import ReadOptions
from paratope.data.roles import value_places
from paratope.data.units import looks_like_unit
from paratope.formula.names import MAX_NAME_LENGTH, split_unit

_PROSE = frozenset(("the", "of", "and", "for", "with", "from", "by", "is", "are", "this"))
_MOST_LINES = 5  # of a header
_FARTHEST = 200  # lines of comments between a header and its rows


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]  # distinct; a column with none is x0, x1, ... by its place
    unnamed: tuple[int, ...]
    units: tuple[str | None, ...]  # from a row of units, or from names such as `F (N)`
    lines: tuple[int, ...] = ()  # the index of each line that it takes
    matches: int = 0  # how many of the user's words point to it
    fault: str = ""  # why it cannot be used


def find_header(
    lines: Sequence[str], roles: str, start: int, shape: str, separator: str, options: ReadOptions
) -> tuple[Header, int]:
    """The header of the rows that seem to begin at `start`, and where they do begin."""
    first = roles.index("D", start)
    top = _LinesAbove(lines, roles, start, first, shape, separator)
    titles = {} if options.header == 0 else top.titles()
    if options.header and (options.header - 1 in titles or "D" not in roles[:first]):
        titles[options.header - 1] = top.cells(options.header - 1)
    if not titles:
        fault = "" if options.header == 0 or options.rows else top.doubt()
        header = replace(make_header([""] * len(shape)), fault=fault)
        return header, len(roles[:first].rstrip("p"))

    def named_at(at: int) -> Header:
        below = [line for line in sorted(titles) if line > at]
        has_units = bool(below) and top.are_units(titles[below[0]], titles[at])
        names, above = titles[at], titles.get(at - 1, [])
        # A cell that is merged over two lines has its name in the upper one.
        filled = [name.strip() or "".join(above[n : n + 1]) for n, name in enumerate(names)]
        filled += [""] * (len(shape) - len(names))
        header = make_header(filled, titles[below[0]] if has_units else [])
        spellings = {form.casefold() for n in header.names for form in (n, split_unit(n)[0])}
        matches = sum(name.strip().casefold() in spellings for name in options.expected)
        matches += 100 * (at + 1 == options.header)
        return replace(header, lines=(at, *below * has_units), matches=matches)

    def merit(header: Header) -> tuple[int, ...]:
        at = header.lines[0]
        cells = [
            titles[at][n].strip() or header.names[n] for n in top.places if n < len(titles[at])
        ]
        words = {cell for cell in cells if not cell[:1].isdigit()}
        has_units, tells_apart = len(header.lines) > 1, len(words) >= min(len(top.places), 2)
        return header.matches, roles[at] != "C", has_units, tells_apart, at

    header = max(map(named_at, titles), key=merit)
    at, start = header.lines[0], header.lines[-1] + 1
    if len(titles[at]) <= top.places[-1]:
        fault = (
            f"The header on line {at + 1} has {len(titles[at])} cells, but the rows have "
            f"{len(shape)}. Is a name missing, or is the separator also used inside numbers? "
            "Name its line with --header, or give --header 0 if there is none."
        )
        header = replace(header, fault=fault)
    titles_below = re.match("(?:[^p]*T)?", roles[start:first])  # such as "Begin data"
    return header, start + (titles_below.end() if titles_below else 0)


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
        fault=f"A column's name is over the limit of {MAX_NAME_LENGTH} characters." * too_long,
    )


@dataclass
class _LinesAbove:
    """The lines above a block's first full row. `places` are the columns that hold values."""

    lines: Sequence[str]
    roles: str
    start: int  # of the rows, with any incomplete ones
    first: int  # the first full row
    shape: str
    separator: str

    def __post_init__(self) -> None:
        self.places = value_places(self.shape)
        self.row = split(self.lines[self.first], self.separator)
        following = self.lines[self.first + 1 : self.first + 2]
        self.next_row = split("".join(following), self.separator) or [""]

    def held(self, cells: list[str]) -> list[str]:
        return [cell.strip() for at in self.places for cell in cells[at : at + 1] if cell.strip()]

    def titles(self) -> dict[int, list[str]]:
        """The cells of the adjacent lines that may be names or units, by the lines' indices.

        The search goes up past blank lines, incomplete rows and one label, but not past a list of
        settings. Of comments, only the last can be names.
        """
        titles: dict[int, list[str]] = {}
        numbered: dict[int, list[str]] = {}  # Some names are numbers, as in `Time,400,410`.
        labels: set[str] = set()
        may_be_comment = True
        for at in reversed(range(max(self.start - _FARTHEST, 0), self.first)):
            role, cells = self.roles[at], self.cells(at)
            kinds = [kind_of(cell) for cell in self.held(cells)]
            has_words = bool(set(kinds) - {"v", "-"}) and self._may_title(cells, at)
            has_words &= may_be_comment or role != "C"
            needs_names = len(titles) == 1 and self.are_units(*titles.values())
            is_whole = len(kinds) == len(self.places) or not labels
            if has_words and is_whole and ("v" not in kinds or needs_names):
                titles[at] = cells
            elif at < self.start and re.match("[Dp]|x.*_.*[TL]", self.roles[at : self.start]):
                break  # at another block
            elif titles and not (role in "_,C" and (needs_names or self.roles[min(titles)] == "C")):
                break
            elif role == "C" and any(map(str.isalpha, self.lines[at])):
                may_be_comment = False
            elif role in "NLT" or has_words:
                is_setting = re.fullmatch("[tsw]v", "".join(map(kind_of, cells)).strip())
                if has_words and not (numbered or labels or is_setting):
                    numbered[at] = cells
                labels.update(cell for cell in self.held(cells)[:1] if kind_of(cell) != "v")
            if len(labels) > 1 or len(titles) == _MOST_LINES:
                break
        return titles or numbered or self._bare_numbers()

    def cells(self, at: int) -> list[str]:
        """A line cut as the rows are, or else in whichever way gives each column a name."""
        line, width = self.lines[at], len(self.shape)
        if mark := COMMENT_MARK.match(line):
            line = line[mark.end() :]
        cells = split(line, self.separator)
        if self.separator == SPACES or mark:
            unlabelled = re.sub(r"^\s*(\w+:|~\w+) ", "", line)  # as in `Data:  y  x`
            at_gaps = re.split(r"\s{2,}|\t", line.strip())
            at_units = re.split(r"(?<=[)\]])\s", line.strip())
            cuts = line.split(","), at_gaps, split(line, SPACES), at_units
            for cut in (split(unlabelled, self.separator), *cuts):
                if len(cut) == width:
                    return cut
        if len(cells) == width - 1 == self.places[-1] and self._has_row_names() and not mark:
            return ["", *cells]
        return cells

    def _has_row_names(self) -> bool:
        """R and pandas write no name above them."""
        labels = self.row[0], self.next_row[0]
        are_labels = not readings(labels[0]) or labels in (("0", "1"), ("1", "2"))
        return are_labels and len(self.shape) > 2 and self.separator != ","

    def _may_title(self, cells: list[str], at: int) -> bool:
        filled = [place for place, cell in enumerate(cells) if cell.strip()]
        if cells[filled[0]].strip()[-1] in ":=" and cells[filled[-1]].strip()[-1] not in ":=":
            return False
        if self.separator == SPACES or self.roles[at] == "C":
            fits = self.places[-1] < len(cells) <= len(self.shape) + (self.separator != SPACES)
            return fits and _PROSE.isdisjoint(cells)
        if len(self.places) > 1 and filled[-1] <= self.places[0]:  # a heading, or a lone unit
            return len(cells) > 1 and looks_like_unit(cells[filled[0]])
        return len(cells) > self.places[-1] or at == self.first - 1

    def are_units(self, cells: list[str], names: list[str] | None = None) -> bool:
        given = self.held(cells)
        if names is not None and len(set(self.held(names))) < len(set(given)) - (names[:1] == [""]):
            return False
        return 2 * sum(map(looks_like_unit, given)) > len(given)

    def _bare_numbers(self) -> dict[int, list[str]]:
        """Names that are all numbers: 0, 1, 2 as from pandas, or any beside an empty corner."""
        if self.roles[self.first + 1 : self.first + 2] != "D":
            return {}
        counts = [cell for cell in self.row if cell] == [*map(str, range(len(self.places)))]
        if counts and any("." in cell for cell in self.held(self.next_row)[:1]):
            return {self.first: self.row}
        for at in range(max(self.first - 1, 0), self.first + 1):
            cells = split(self.lines[at], self.separator)
            is_full = len(cells) == len(self.shape) > 2 and all(map(str.strip, cells[1:]))
            if is_full and not cells[0].strip() and self.next_row[0].strip():
                return {at: cells}
        return {}

    def doubt(self) -> str:
        """Why rows with no names above them may not be what they seem."""
        first, second = self.held(self.row), self.held(self.next_row)
        wholes = [int(cell) for cell in first if re.fullmatch(r"\d{1,9}", cell)]
        steps = {b - a for a, b in pairwise(wholes)}
        is_series = len(wholes) == len(first) > 2 and len(steps) == 1 and min(steps) > 0
        if is_series and any("." in cell for cell in second):
            line = self.first + 1
            return f"Is line {line} names or data? Say so with --header {line} or --header 0."
        if self.shape[0] != "v" and len(self.places) > 3 + self.roles.count("D") > 4:
            return "The variables seem to run along the rows. Transpose them, or give --header 0."
        return ""
