"""Spreadsheet formulas in a workbook, which Excel shows in the user's own language and locale."""

import io
from collections.abc import Mapping

import xlsxwriter


def workbook(inputs: Mapping[int, str], formulas: Mapping[str, str]) -> bytes:
    """An .xlsx file with names in row 1: the `inputs` by their places, and then the `formulas`.

    Row 2 holds each formula, which gives #N/A until the inputs beside it are filled in.
    """
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "use_future_functions": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        for place, name in inputs.items():
            sheet.write_string(0, place, name, bold)
        for place, (name, formula) in enumerate(formulas.items(), max(inputs, default=-1) + 1):
            sheet.write_string(0, place, name, bold)
            sheet.write_formula(1, place, formula, value="#N/A")
    return file.getvalue()
