"""Reading a table's bytes as `paratope fit` does, and writing workbooks to read."""

import io

import numpy as np
import xlsxwriter

from paratope.data.files import table_in
from paratope.data.options import ReadOptions
from paratope.data.selection import select


def read(content, target=None, inputs=(), sigma=None, **flags):
    options = ReadOptions(expected=[*filter(None, [target, *inputs])], **flags)
    table = table_in(content.encode() if isinstance(content, str) else content, options)
    return select(table, options, target, inputs, sigma)


def rows_of(data):
    return np.column_stack([data.inputs, data.target]).tolist()


def workbook_of(sheets, hidden=()):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
            sheet.hide() if name in hidden else sheet.activate()
    return file.getvalue()
