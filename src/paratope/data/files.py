"""Reading a table from a text file, a workbook, Parquet or standard input."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

from paratope.data import dialect
from paratope.data.header import Row
from paratope.data.parquet import PARQUET, read_parquet
from paratope.data.table import MAX_BYTES, Table, TableBuilder
from paratope.data.workbook import OLD_EXCEL, ZIP, read_workbook
from paratope.errors import InputError
from paratope.saving.files import FilePath, read_bytes, read_to_end

BINARY = (ZIP, OLD_EXCEL, PARQUET)  # how such files begin
MAX_LINE_LENGTH = 100_000
_BLOCK_CHARACTERS = 300_000


def read_table(path: FilePath, sheet: str | None = None, decimal: str | None = None) -> Table:
    """The table in a file, whose kind is told by its content. The path `-` is standard input."""
    name = source_name(path)
    is_piped = str(path) == "-"
    data = (
        read_to_end(sys.stdin.buffer, name, MAX_BYTES) if is_piped else read_bytes(path, MAX_BYTES)
    )
    if not data.strip():
        raise InputError(f"{name} is empty.")
    with blaming(path):
        return table_in(data, sheet, decimal)


def table_in(data: bytes, sheet: str | None, decimal: str | None) -> Table:
    if data.startswith((ZIP, OLD_EXCEL)):
        return read_workbook(data, sheet, decimal)
    if sheet is not None:
        raise InputError("--sheet is for workbooks, and this is none.")
    return read_parquet(data) if data.startswith(PARQUET) else _read_text(data, decimal)


@contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source_name(path)}: {error}") from error


def source_name(path: FilePath) -> str:
    return "standard input" if str(path) == "-" else str(path)


def encoding_of(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Tables are not prose, and its measure of messy text would misread them: it sees one byte.
    encodings = ["utf_8", "utf_16", "cp1252"]
    best = from_bytes(data, steps=1, chunk_size=1, threshold=100, cp_isolation=encodings).best()
    if best is None:
        raise InputError("This is not text, a workbook or Parquet. Save it as CSV in UTF-8.")
    return best.encoding


def check_line(line: str) -> None:
    if len(line) > MAX_LINE_LENGTH:
        raise InputError(f"A line is over the limit of {MAX_LINE_LENGTH:,} characters.")


def _read_text(data: bytes, decimal: str | None) -> Table:
    blocks = _blocks(io.TextIOWrapper(io.BytesIO(data), encoding_of(data), errors="replace"))
    opening = next(blocks, [])
    layout = dialect.detect(opening[: dialect.SAMPLE_ROWS], decimal)
    table, separator, line = TableBuilder(layout), str(layout.separator), 1
    for block in chain([opening], blocks):
        if block is not opening and (numbers := layout.plain_block(block)) is not None:
            table.add_numbers(numbers, line)
        elif any('"' in text for text in block):  # A quoted cell may run on into the next block.
            rest = chain(block, chain.from_iterable(blocks))
            table.add_rows(_closed(dialect.split(rest, separator, line)))
        else:
            table.add_rows(dialect.split(block, separator, line))
        line += len(block)
    return table.finish()


def _blocks(file: io.TextIOWrapper) -> Iterator[list[str]]:
    while lines := file.readlines(_BLOCK_CHARACTERS):
        check_line(max(lines, key=len))
        yield lines


def _closed(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, unless a stray quotation mark has made one cell of all the last lines."""
    row = None
    for row in rows:
        yield row
    if row and row.cells[-1].endswith("\n"):
        raise dialect.unclosed_quote(row.line)
