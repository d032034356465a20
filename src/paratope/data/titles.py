"""Which of the lines above a block's rows name its columns. A line must plainly do so."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise, takewhile

from paratope.data.cells import WORDS, Kind, kind_of, readings
from paratope.data.header import Header, cut_to_width, make_header
from paratope.data.lines import COMMENT_MARK, SPACES, Shape, pattern_of, split
from paratope.data.options import ReadOptions
from paratope.data.roles import BLANKS, ROWS, Role, value_places
from paratope.data.units import looks_like_unit
from paratope.formula.names import split_unit
from paratope.wording import counted

_PROSE = re.compile(r"the|of|and|for|with|from|are|this|(?i:begin)|Data|DATA|.*(\W)\1\1.*")
_SENTENCE = re.compile(r"\W*(A|[A-Z][a-z]+)( [a-z]{3,})+\W*")
_ORDINARY_WORD = re.compile(r"[A-Za-z][a-z]{3,}.*|.")  # or a symbol, but no abbreviation
_METADATA = re.compile(  # words that name no quantity
    r"(?i)(operator|user|author|analyst|technician|customer|company|project|software|file)( ?name)?"
    r"|name|title|description|comments?|notes?|remarks?"
)
_MOST_LINES = 5  # of a header
_FARTHEST = 200  # lines of comments between a header and its rows
_GIVEN = 100  # matches, for the line that the user names as the header
_SETTING, _TITLE = "reads as a setting", "reads as a title"


def find_header(
    lines: Sequence[str],
    roles: Sequence[Role],
    start: int,
    shape: Shape,
    separator: str,
    options: ReadOptions,
) -> tuple[Header, int]:
    """The header of the rows that seem to begin at `start`, and where they do begin."""
    first = roles.index(Role.DATA, start)
    top = _LinesAbove(lines, roles, start, first, shape, separator, options)
    if options.header and Role.DATA not in roles[:first]:
        header = top.given(top.line(options.header - 1))
    else:
        header = make_header([""] * len(shape)) if options.header == 0 else top.header()
    if not header.lines:
        while first > start and roles[first - 1] == Role.PARTIAL:
            first -= 1
        return header, first
    # Headings such as "Begin data" are no rows, and nor is a line of remarks under the units.
    skipped = (Role.TEXT, Role.NAMES) if len(header.lines) > 1 else (Role.TEXT,)
    below = takewhile(lambda at: roles[at] != Role.PARTIAL, range(header.lines[-1] + 1, first))
    return header, max([*header.lines, *(at for at in below if roles[at] in skipped)]) + 1


class _Line:
    """A line's cells, where the rows hold their values in these `places`."""

    def __init__(self, at: int, cells: list[str], places: list[int], is_guessed: bool) -> None:
        self.at, self.cells = at, [cell.strip() for cell in cells]
        self.is_guessed = is_guessed  # It has no separators, and any words could be its cells.
        self.filled = [cell for cell in self.cells if cell]
        self.held = [cell for place in places for cell in self.cells[place : place + 1] if cell]
        self.numbers = [cell for cell in self.held if kind_of(cell) == Kind.VALUE]
        self.has_words = any(kind_of(cell) in WORDS for cell in self.held)
        self.has_values = Kind.VALUE in map(kind_of, self.filled)
        self.has_key = len(self.filled) > 1 and kind_of(self.cells[0]) in WORDS  # and its value
        self.has_brackets = any(cell[0] + cell[-1] in ("()", "[]") for cell in self.held)
        self.is_fragment = self.has_brackets or len(set(self.held)) < len(self.held)


@dataclass
class _LinesAbove:
    """The lines above a block's first full row."""

    lines: Sequence[str]
    roles: Sequence[Role]
    start: int  # of the rows, with any incomplete ones
    first: int  # the first full row
    shape: Shape
    separator: str
    options: ReadOptions

    def __post_init__(self) -> None:
        self.places = value_places(self.shape)
        self.row = split(self.lines[self.first], self.separator)
        following = self.lines[self.first + 1 : self.first + 2]
        self.next_row = split("".join(following), self.separator) or [""]
        self.are_rows_counted = (self.row[0], self.next_row[0]) in (("0", "1"), ("1", "2"))
        self.expected = {name.strip().casefold() for name in self.options.expected}
        self.line = cache(self._cut)

    def header(self) -> Header:
        """From plain lines, or else from the last comments. One other line, such as "Begin data"
        or a damaged row, may lie between the names and the rows."""
        texts = [*self._texts()]
        uncommented = [at for at in texts if self.roles[at] != Role.COMMENT]
        above, plain = ([*map(self.line, each[: _MOST_LINES + 1])] for each in (texts, uncommented))
        tries = [(plain, []), (plain[1:], plain[:1]), (above, [])]
        if plain[:1] == above[:1]:
            tries.append((above[1:], above[:1]))
        for lines, passed in tries:
            if found := [*self._readings(self._stack(lines), passed)]:
                return max(found, key=lambda reading: reading[0])[1]
        if line := self._numbers_as_names() or self._too_few_names():
            return self.given(line)
        header = replace(make_header([""] * len(self.shape)), fault=self._ambiguity())
        if not above:
            return header
        line = next((line for line in above[:2] if line.has_key), above[0])
        why = f"line {line.at + 1} {self._objection(line) or _SETTING}, and so gives no names"
        return replace(header, why_unnamed=f"{why} (see --header)")

    def given(self, line: _Line) -> Header:
        """With the names of this line, whatever it holds."""
        below = map(self.line, [at for at in self._texts() if at > line.at][-1:])
        header = self._named([line], [each for each in below if self._are_units(each, line)])
        if len(line.cells) <= self.places[-1]:
            fault = (
                f"The header on line {line.at + 1} has {len(line.cells)} cells, but the rows have "
                f"{len(self.shape)}. Is a name missing, or is the separator also used inside "
                "numbers? Name its line with --header, or give --header 0 if there is none."
            )
            header = replace(header, fault=fault)
        is_given = line.at + 1 == self.options.header
        return replace(header, matches=header.matches + _GIVEN) if is_given else header

    def _texts(self) -> Iterator[int]:
        """Upwards as far as another block, without blank lines, rules and incomplete rows."""
        for at in reversed(range(max(self.start - _FARTHEST, 0), self.first)):
            role = self.roles[at]
            if role in ROWS and at < self.start:
                return
            if role in (Role.PARTIAL, Role.LABEL_ONLY):
                if self.line(at).has_words and not self.line(at).numbers:
                    yield at
            elif role not in BLANKS and re.search(r"[^\W_]|%.*%", self.lines[at]):
                yield at

    def _stack(self, lines: list[_Line]) -> list[_Line]:
        """Those of the first lines that could each be part of a header, and belong together."""
        stack = [*takewhile(lambda line: not self._objection(line), lines[:_MOST_LINES])]
        for count, (lower, upper) in enumerate(pairwise(stack), 1):
            are_comments = Role.COMMENT in (self.roles[lower.at], self.roles[upper.at])
            is_apart = lower.at > upper.at + 1 or (are_comments and not lower.is_fragment)
            if is_apart and not self._are_units(lower, upper):
                return stack[:count]
        return stack

    def _readings(
        self, stack: list[_Line], passed: list[_Line]
    ) -> Iterator[tuple[tuple[int, ...], Header]]:
        """Each way to take names from a stack that lies over the `passed` lines, with its merit."""
        for depth, line in enumerate(stack):
            units = [each for each in stack[:depth][-1:] if self._are_units(each, line)]
            if not units and self._is_setting(line, [*passed, *stack[:depth]]):
                continue
            # Names may be split over lines. They are taken so if that tells them apart.
            ends = range(depth + 1, len(stack) + 1)
            headers = [self._named(stack[depth:end][::-1], units) for end in ends]
            is_uniform = line.held.count(line.held[0]) == len(self.places) > 1  # as in ERR,ERR
            if line.is_fragment and not is_uniform:
                headers = [*filter(self._is_distinct, headers[1:])] or headers[:1]
            is_worded = bool(units) or not line.numbers
            for each in headers:
                lacking = set(each.unnamed) & set(self.places[1:])
                if not (lacking and line.is_guessed):
                    is_distinct = not is_uniform and self._is_distinct(each)
                    yield (each.matches, is_distinct, is_worded, len(units), line.at), each

    def _named(self, lines: list[_Line], units: list[_Line]) -> Header:
        """With names that are written over these lines, from the top, and perhaps units below."""
        width = max(len(self.shape), len(lines[-1].cells))
        parts = [(line.cells + [""] * width)[:width] for line in lines]
        names = [" ".join(dict.fromkeys(column)).strip() for column in zip(*parts, strict=True)]
        upper = self.line(lines[0].at - 1)
        if "" in names and not (upper.has_values or self._objection(upper)):
            # A cell that is merged over two lines has its name in the upper one.
            names = [name or "".join(upper.cells[at : at + 1]) for at, name in enumerate(names)]
        header = make_header(names, units[0].cells if units else [])
        spellings = {form.casefold() for n in header.names for form in (n, split_unit(n)[0])}
        indices = tuple(line.at for line in lines + units)
        return replace(header, lines=indices, matches=len(self.expected & spellings))

    def _objection(self, line: _Line) -> str:
        """Why a line, whatever its place, is no part of a header; empty if it may be one."""
        count, width, text = len(line.cells), len(self.shape), self.lines[line.at]
        if count <= self.places[-1] or len(line.filled) > (width if line.is_guessed else 2 * width):
            return f"has {counted(count, 'cell')} for {counted(width, 'column')}"
        if not line.held or WORDS.isdisjoint(map(kind_of, line.filled)):
            return "has no words over the numbers"
        if self._is_assignment(line):
            return _SETTING
        second_half = line.cells[self.places[len(self.places) // 2] :]
        is_title = not any(second_half) and not looks_like_unit(line.filled[0])
        if line.is_guessed:
            is_title |= any(map(_PROSE.fullmatch, line.filled)) or bool(_SENTENCE.fullmatch(text))
        if line.has_key and self.expected & {*map(str.casefold, line.filled)}:
            return ""
        return _TITLE if is_title else _SETTING if self._is_metadata(line) else ""

    def _is_metadata(self, line: _Line) -> bool:
        """Such as `Operator,Kim`, over numbers that are measured and so label no operator."""
        if len(line.filled) != 2 or not _METADATA.fullmatch(line.cells[0]):
            return False
        rows = self.lines[self.first : self.first + 20]
        below = (cell for row in rows for cell in split(row, self.separator)[:1])
        return any(value % 1 for cell in below for value in readings(cell).values())

    def _is_assignment(self, line: _Line) -> bool:
        """Such as `Operator: Kim`, `gain = 2`, `@ legend on`, or `Sig2 Time` beside `Sig1 ...`."""
        text, (key, *rest) = self.lines[line.at], line.filled
        neighbours = (self.line(line.at + step) for step in (-1, 1))
        other_keys = {each.cells[0] for each in neighbours if each.has_key} - {key}
        if pattern_of(key) in map(pattern_of, other_keys) or re.match(r"@\W", text):
            return True
        if rest[:1] in ([":"], ["="]) or (key[-1] in ":=" and line.filled[-1][-1] not in ":="):
            return True
        if line.is_guessed or self.roles[line.at] == Role.COMMENT:
            has_sign = "=" in key or any(cell.strip(":") != cell for cell in rest[:1])
            return has_sign or (
                line.is_guessed and (text[0] == "@" or line.numbers not in ([], rest))
            )
        return False

    def _is_setting(self, line: _Line, between: list[_Line]) -> bool:
        """Whether a line that could be names is rather one of a list of settings, or is cut off
        from the rows by the lines `between`."""
        upper, rest = self.line(line.at - 1), line.filled[1:]
        if line.numbers:
            is_apart = bool(between) or Role.COMMENT in self.roles[line.at + 1 : self.first]
            if is_apart or (line.numbers == rest[:1] and all(map(looks_like_unit, rest[1:]))):
                return True
            if len(line.numbers) > 2:  # Few settings have that many, unless their neighbours do.
                return upper.has_key and len(upper.numbers) > 2
        is_ragged = not line.cells[self.places[-1]] or any(line.cells[len(self.shape) :])
        if others := [each for each in between if each.has_values or self._objection(each)]:
            ends_a_table = others[0].has_values and self.roles[others[0].at + 1] in BLANKS
            if len(between) > 1 or ends_a_table or is_ragged:
                return True
        if not line.cells[self.places[-1]]:
            return bool(between) or upper.has_key
        is_doubtful = line.has_values or "=" in line.filled[-1].partition("@")[0]
        return upper.has_key and (is_doubtful or (bool(between) and len(line.held) <= 3))

    def _are_units(self, line: _Line, names: _Line) -> bool:
        unnamed = 1 if names.cells[:1] == [""] else 0
        if line.numbers or len(set(names.held)) + unnamed < len(set(line.held)):
            return False
        others = [cell for cell in line.held if not looks_like_unit(cell)]
        if 2 * len(others) < len(line.held):
            return True
        # Most may be unknown, unless they read as names, or lie under a mere setting.
        is_setting = len(names.held) < 3 and self.line(names.at - 1).has_key
        if names.is_guessed or names.numbers or is_setting or line.has_brackets:
            return False
        words = 0 if line.has_values else sum(bool(_ORDINARY_WORD.fullmatch(c)) for c in others)
        return 0 < 4 * len(others) <= 3 * len(line.held) and 2 * words < len(line.held)

    def _is_distinct(self, header: Header) -> bool:
        """Whether it tells the columns of values apart, in words."""
        names = [header.names[at] for at in self.places if at not in header.unnamed]
        has_repeats = any(f"{name}_2" in names for name in names)
        has_words = not all(name[0].isdigit() for name in names)
        return has_words and not has_repeats and len(names) >= len(self.places) - 1

    def _cut(self, at: int) -> _Line:
        """As the rows are cut, or else in whichever way gives each column a name."""
        text, width = self.lines[at] if at >= 0 else "", len(self.shape)
        if mark := COMMENT_MARK.match(text):
            text = " " * mark.end() + text[mark.end() :]
        cells, is_guessed = split(text, self.separator), self.separator == SPACES
        if mark and not is_guessed and self._is_shifted(cells):
            cells = cells[1:]
        elif is_guessed or (mark and len(cells) != width):
            cut = cut_to_width(text, self.lines[self.first], width)
            if is_guessed or len(cut) == width:
                cells, is_guessed = cut, True
        if len(cells) == width - 1 == self.places[-1] > 1 and not mark and self._has_row_names():
            cells = ["", *cells]
        return _Line(at, cells, self.places, is_guessed)

    def _is_shifted(self, cells: list[str]) -> bool:
        """Whether a comment's mark has a cell to itself, and is not the `#` over row numbers."""
        last = max(at for at, cell in enumerate(self.row) if cell.strip())
        is_over = not cells[0].strip() and bool("".join(cells[last + 1 : last + 2]).strip())
        return is_over and (len(cells) > len(self.row) or not self.are_rows_counted)

    def _has_row_names(self) -> bool:
        """R and pandas write no name above them."""
        roles = self.roles[self.start : self.start + 50]
        is_usual = self.first == self.start and roles.count(Role.DATA) > roles.count(Role.PARTIAL)
        are_texts = is_usual and not readings(self.row[0])
        return self.separator != "," and (are_texts or self.are_rows_counted)

    def _numbers_as_names(self) -> _Line | None:
        """A row that is names: `0,1,2` as from pandas, `400,410,y`, or any by an empty corner."""
        for line in map(self.line, range(max(self.first - 1, self.start), self.first + 1)):
            values = [value for cell in line.numbers for value in [*readings(cell).values()][:1]]
            has_corner = len(line.filled) == len(line.cells) - 1 > 1 and not line.cells[0]
            if line.has_words:
                is_even = len(values) > 3 or (len(values) > 1 and not any(v % 1 for v in values))
                if is_even and {a < b for a, b in pairwise(values)} in ({True}, {False}):
                    return line
            elif self.roles[self.first + 1 : self.first + 2] == [Role.DATA]:
                counts = line.filled == [*map(str, range(len(self.places)))]
                is_over_fractions = "." in self.next_row[self.places[0]]
                if (counts and is_over_fractions) or (has_corner and self.next_row[0].strip()):
                    return line
        return None

    def _too_few_names(self) -> _Line | None:
        """The line right over the rows, if it is names but for their number."""
        line, upper = self.line(self.first - 1), self.line(self.first - 2)
        is_short = line.has_key and not line.is_guessed and len(line.cells) <= self.places[-1]
        is_setting = upper.has_key or line.has_values or self._objection(line) == _SETTING
        return line if is_short and not is_setting else None

    def _ambiguity(self) -> str:
        """Why rows with no names above them may not be what they seem."""
        if self.options.rows:
            return ""
        first = self.line(self.first).held
        wholes = [int(cell) for cell in first if re.fullmatch(r"\d{1,9}", cell)]
        steps = {b - a for a, b in pairwise(wholes)}
        is_series = len(wholes) == len(first) > 2 and len(steps) == 1 and min(steps) > 0
        if is_series and any("." in cell for cell in self.next_row):
            line = self.first + 1
            return f"Is line {line} names or data? Say so with --header {line} or --header 0."
        if self.shape[0] != Kind.VALUE and len(self.places) > 3 + self.roles.count(Role.DATA) > 4:
            return "The variables seem to run along the rows. Transpose them, or give --header 0."
        return ""
