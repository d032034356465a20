"""Reading a table from an Excel or OpenDocument workbook."""

import io
import zipfile
from collections.abc import Iterable
from datetime import date
from itertools import chain, islice

from paratope.data import dialect
from paratope.data.cells import is_value
from paratope.data.header import Row
from paratope.data.table import MAX_BYTES, Table, TableBuilder
from paratope.errors import InputError
from paratope.saving.files import check_size
from paratope.wording import listed

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_workbook(data: bytes, wanted: str | None, decimal: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(ZIP):
            parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
            check_size("Unpacked, the workbook", sum(part.file_size for part in parts), MAX_BYTES)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        candidates = names if wanted is None else [_sheet(wanted, names)]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in candidates)
        sheet = next((s for s in sheets if s.height and _has_numbers(s.iter_rows())), None)
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise InputError(f"This workbook cannot be opened: {error}.") from error
    if sheet is None:
        raise InputError("No row of numbers was found.")
    margin = [""] * (sheet.start or (0, 0))[1]  # Calamine skips empty columns, though not rows.
    texts = ([*margin, *map(_cell_text, cells)] for cells in sheet.iter_rows())
    rows = (Row(line, row) for line, row in enumerate(texts, 1) if any(map(str.strip, row)))
    sample = list(islice(rows, dialect.SAMPLE_ROWS))
    others = [name for name in names if name != sheet.name and wanted is None]
    remarks = [f"the sheets {listed(others)} (see --sheet)"] if others else []
    table = TableBuilder(dialect.describe(sample, None, decimal))
    table.add_rows(chain(sample, rows))
    return table.finish(remarks)


def _sheet(wanted: str, names: list[str]) -> str:
    for name in names:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    if wanted in [str(number + 1) for number in range(len(names))]:
        return names[int(wanted) - 1]
    raise InputError(f"There is no sheet {wanted!r}. The sheets are {listed(names)}.")


def _has_numbers(rows: Iterable[Iterable[object]]) -> bool:
    sample = islice(rows, dialect.SAMPLE_ROWS)
    return any(any(is_value(_cell_text(cell)) for cell in row) for row in sample)


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        # With an exponent, 1.234 cannot be taken for a thousand and more.
        return f"{value:.0f}" if value.is_integer() else f"{value:.17e}"
    return value.isoformat() if isinstance(value, date) else str(value)
