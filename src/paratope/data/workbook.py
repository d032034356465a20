"""Reading a table from an Excel or OpenDocument workbook."""

import io
import zipfile
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any

from paratope.data.blocks import Block, find_blocks, the_table
from paratope.data.options import ReadOptions
from paratope.data.table import MAX_BYTES, Table, read_block
from paratope.errors import InputError
from paratope.saving.files import check_size
from paratope.wording import listed

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SURE_WEIGHT = 7  # of a block: names over six rows of two numbers, which no cover sheet has


def read_workbook(data: bytes, options: ReadOptions) -> Table:
    """The first visible sheet with a real table, and with the expected names if any has them."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets: list[tuple[str, list[str], list[Block]]] = []
    try:
        if data.startswith(ZIP):
            parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
            check_size("Unpacked, the workbook", sum(part.file_size for part in parts), MAX_BYTES)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        wanted = shown if options.sheet is None else [_sheet(options.sheet, names)]
        for name in wanted:
            lines = _lines(book.get_sheet_by_name(name, load_merged_cells=False))
            if blocks := find_blocks(lines, "\t", options):
                sheets.append((name, lines, blocks))
                if _merit(blocks[0]) >= (bool(options.expected), _SURE_WEIGHT):
                    break
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise InputError(f"This workbook cannot be opened: {error}.") from error
    if not sheets:
        raise InputError(f"No row of numbers was found. --sheet takes {listed(names)}.")
    is_named, weight = max(_merit(blocks[0]) for _, _, blocks in sheets)
    enough = is_named, min(weight / 3, _SURE_WEIGHT)
    name, lines, blocks = next(s for s in sheets if _merit(s[2][0]) >= enough)
    table = read_block(lines, the_table(blocks), options)
    if options.sheet is None and (others := [other for other in names if other != name]):
        remark = f"every sheet but {name!r}: {listed(others)} (see --sheet)"
        return replace(table, remarks=(*table.remarks, remark))
    return table


def _merit(block: Block) -> tuple[bool, float]:
    return block.header.matches > 0, block.weight


def _sheet(wanted: str, names: list[str]) -> str:
    for name in names:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    if wanted in [str(number + 1) for number in range(len(names))]:
        return names[int(wanted) - 1]
    raise InputError(f"There is no sheet {wanted!r}. The sheets are {listed(names)}.")


def _lines(sheet: Any) -> list[str]:
    """The sheet as text, with tabs between its cells."""
    if not sheet.height:
        return []
    margin = "\t" * (sheet.start or (0, 0))[1]  # Calamine skips empty columns, though not rows.
    lines, clocks = [], dict[int, timedelta]()  # the latest duration in each column of times
    for cells in sheet.iter_rows():
        for at, cell in enumerate(cells):
            if isinstance(cell, time):
                clocks[at] = timedelta()
            elif at in clocks and isinstance(cell, date) and cell.year <= 1905:
                cells[at] = clocks[at] = _as_duration(cell, clocks[at])
        lines.append(margin + "\t".join(map(_cell_text, cells)))
    return lines


def _as_duration(day: date, latest: timedelta) -> timedelta:
    """A clock time from 24:00 on is stored as a date just after the workbook's day 0."""
    moment = day if isinstance(day, datetime) else datetime.combine(day, time())
    if moment.year >= 1904:  # as older Macs count
        return moment - datetime(1904, 1, 1)
    duration = moment - datetime(1899, 12, 31)
    # Excel's 1900 has a 29 February, which Calamine gives as the 28th once more.
    is_after_leap = duration.days > 59 or (duration.days == 59 and duration < latest)
    return duration + timedelta(1) if is_after_leap else duration


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        # With an exponent, 1.234 cannot be taken for a thousand and more.
        return f"{value:.0f}" if value.is_integer() else f"{value:.17e}"
    text = value.isoformat() if isinstance(value, date) else " ".join(str(value).split())
    return '"' + text.replace('"', '""') + '"' if '"' in text else text
