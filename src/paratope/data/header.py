"""Finding the column names and their units among titles, comments and export details."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from paratope.data.cells import is_gap, is_value
from paratope.data.units import looks_like_unit
from paratope.errors import InputError
from paratope.formula.names import MAX_NAME_LENGTH, split_unit

_COMMENT = re.compile(r"\s*(?:#+(?!N/A|DIV/0|VALUE!|REF!|NUM!|NAME\?)|%+\s|//|```)\s*")
_STRAY_ROWS = 5  # of bare numbers, which export details above the header may hold


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]  # distinct; a column with none is x0, x1, ... by its place
    unnamed: tuple[int, ...]
    units: tuple[str | None, ...]  # from a row of units, or from names such as `F (N)`
    last_line: int  # the data begins below it
    skipped: int  # lines above the data that are neither names nor units


def is_comment(row: Row) -> bool:
    return _COMMENT.match(row.cells[0] + " ") is not None


def find_header(rows: Sequence[Row], spaced: bool) -> Header:
    """`spaced` says that spaces separate the cells, so that even a title has several."""
    body = _Body([row for row in rows if not is_comment(row)], spaced)
    first = body.first_data_line()
    above = [row for row in rows if row.line < first]
    titles = body.titles(above)
    if not titles and body.is_numbered():
        titles = body.rows[:1]
    last_line = titles[-1].line if titles else first - 1
    names, units = [*(row.cells for row in titles), [], []][:2]
    if len(names) == body.width - 1 and body.counts_rows(first):  # as R writes its tables
        names = ["", *names]
    if names and len(names) <= body.valued[-1]:
        if spaced:
            names = []
        else:
            raise InputError(
                f"The header on line {titles[0].line} has {len(names)} cells, but the rows have "
                f"{body.width}. Is a name missing, or is the separator also used inside numbers?"
            )
    width = max(body.width, len(names))
    skipped = sum(row.line <= last_line for row in above) - len(titles)
    return make_header(_padded(names, width), _padded(units, width), last_line, skipped)


def make_header(names: list[str], units: list[str], last_line: int = 0, skipped: int = 0) -> Header:
    if max(map(len, names + units), default=0) > MAX_NAME_LENGTH:
        raise InputError(f"A column's name is over the limit of {MAX_NAME_LENGTH} characters.")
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
    return Header(
        names=tuple(distinct),
        unnamed=tuple(place for place, name in enumerate(names) if not name),
        units=tuple(
            _unbracketed(unit) or split_unit(name)[1]
            for name, unit in zip(names, units, strict=True)
        ),
        last_line=last_line,
        skipped=skipped,
    )


class _Body:
    """The rows that are no comments. `valued` are the columns that hold numbers or dates."""

    def __init__(self, rows: list[Row], spaced: bool) -> None:
        self.rows, self.spaced = rows, spaced
        places = [[at for at, cell in enumerate(row.cells) if is_value(cell)] for row in rows]
        widths = Counter(len(row.cells) for row, at in zip(rows, places, strict=True) for _ in at)
        if not widths:
            raise InputError("No row of numbers was found.")
        self.width = widths.most_common(1)[0][0]
        usual = [at for row, at in zip(rows, places, strict=True) if len(row.cells) == self.width]
        counts = Counter(place for at in usual for place in at)
        self.valued = sorted(at for at, n in counts.items() if 2 * n > max(counts.values()))
        self.has_value = [not counts.keys().isdisjoint(at) for at in places]

    def words(self, row: Row) -> int:
        """How many of the valued columns hold text here."""
        texts = (row.cells[at] for at in self.valued if at < len(row.cells))
        return sum(not (is_value(text) or is_gap(text)) for text in texts)

    def first_data_line(self) -> int:
        data: list[int] = []
        named = False
        for at, row in enumerate(self.rows):
            words = self.words(row)
            fits = not self.spaced or len(row.cells) == self.width
            if words == len(self.valued) and fits and not named:
                named = True
                if len(data) < len(self.rows) - at - 1:
                    data.clear()
            elif self.has_value[at] and not words and fits:
                data.append(row.line)
                if named or len(data) > _STRAY_ROWS:
                    break
        return data[0] if data else self.rows[-1].line

    def titles(self, above: list[Row]) -> list[Row]:
        """The row of names, if there is one, followed by the row of units, if there is one."""
        remarks = {row.line for row in above if is_comment(row)}
        rows = [self._uncommented(row) if row.line in remarks else row for row in above]
        rows = [row for row in rows if self._may_title(row, row.line in remarks)]
        if not any(map(self.words, rows)):
            return []
        best = max(rows, key=lambda row: (self.words(row), row.line not in remarks, row.line))
        at = rows.index(best)
        for pair in (rows[at : at + 2], rows[max(at - 1, 0) : at + 1]):
            if len(pair) == 2 and self._are_names_and_units(pair[0], pair[1], remarks):
                return pair
        return [best]

    def _may_title(self, row: Row, is_remark: bool) -> bool:
        filled = [cell for cell in row.cells if cell.strip()]
        if is_remark or self.spaced:
            short = not is_remark and len(row.cells) == self.width - 1 > 1
            return len(row.cells) == self.width or short
        is_heading = self.width > 1 and filled == row.cells[:1]
        return not is_heading or looks_like_unit(filled[0])

    def _are_names_and_units(self, names: Row, units: Row, remarks: set[int]) -> bool:
        named = [cell.strip() for cell in names.cells if cell.strip()]
        given = [cell for cell in units.cells if cell.strip()]
        return (
            units.line == names.line + 1
            and (names.line not in remarks or units.line in remarks)
            and len(set(named)) == len(named) >= len(given)
            and self.words(names) >= len(self.valued) - (not names.cells[0].strip())
            and not any(is_value(cell) and cell.strip() != "1" for cell in given)
            and 2 * sum(map(looks_like_unit, given)) > len(given)
        )

    def _uncommented(self, row: Row) -> Row:
        first = _COMMENT.sub("", row.cells[0] + " ", count=1).strip()
        return Row(row.line, ([first] if first or not self.spaced else []) + row.cells[1:])

    def is_numbered(self) -> bool:
        """Whether the first row is 0, 1, 2, ...: the names that pandas gives to bare columns."""
        counted = [str(place) for place in range(self.width)]
        fractional = any("." in cell for row in self.rows[1:] for cell in row.cells[:1])
        return self.rows[0].cells == counted and fractional

    def counts_rows(self, first: int) -> bool:
        labels = [row.cells[0] for row in self.rows if row.line >= first]
        return labels == [str(number + 1) for number in range(len(labels))]


def _padded(cells: list[str], width: int) -> list[str]:
    return (cells + [""] * width)[:width]


def _unbracketed(unit: str) -> str:
    unit = unit.strip()
    return unit[1:-1] if re.fullmatch(r"\([^()]*\)|\[.*\]", unit) else unit
