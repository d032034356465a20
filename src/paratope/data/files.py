"""Reading a table from a text file, a workbook, Parquet or standard input."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from paratope.data.blocks import find_blocks, find_separator, the_table
from paratope.data.options import ReadOptions
from paratope.data.packed import refuse_packed_format
from paratope.data.parquet import PARQUET, read_parquet
from paratope.data.table import MAX_BYTES, Table, read_block
from paratope.data.workbook import OLD_EXCEL, ZIP, read_workbook
from paratope.errors import InputError
from paratope.saving.files import FilePath, read_bytes, read_to_end

BINARY = (ZIP, OLD_EXCEL, PARQUET)  # how such files begin
MAX_LINE_LENGTH = 100_000


def read_table(path: FilePath, options: ReadOptions) -> Table:
    """The table in a file, whose kind is told by its content. The path `-` is standard input."""
    name = source_name(path)
    is_piped = str(path) == "-"
    data = (
        read_to_end(sys.stdin.buffer, name, MAX_BYTES) if is_piped else read_bytes(path, MAX_BYTES)
    )
    with blaming(path):
        return table_in(data, options).without(options.excluded)


def table_in(data: bytes, options: ReadOptions) -> Table:
    if not data.strip():
        raise InputError("It is empty.")
    if data.startswith((ZIP, OLD_EXCEL)):
        return read_workbook(data, options)
    if options.sheet is not None:
        raise InputError("--sheet is for workbooks, and this is none.")
    if data.startswith(PARQUET):
        return read_parquet(data, options)
    refuse_packed_format(data)
    try:
        text = data.decode(options.encoding or encoding_of(data))
    except UnicodeError as error:
        raise InputError(f"The text is not in that encoding (see --encoding): {error}.") from error
    text = text.replace("\ufeff", "")  # Joined files have more than one.
    lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
    del text
    check_line(max(lines, key=len))
    block = the_table(find_blocks(lines, find_separator(lines, options), options))
    return read_block(lines, block, options)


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
        raise InputError(
            "This is not text in UTF-8, UTF-16 or Windows-1252, nor a workbook or Parquet. "
            "Save it as CSV in UTF-8, or give --encoding."
        )
    return best.encoding


def check_line(line: str) -> None:
    if len(line) > MAX_LINE_LENGTH:
        raise InputError(f"A line is over the limit of {MAX_LINE_LENGTH:,} characters.")
