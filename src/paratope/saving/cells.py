"""Text in a CSV file, which a spreadsheet must not take for a formula."""

import re
from typing import Any

# Some spreadsheets begin a cell at a semicolon or a tab too.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-+=@])')
_HARMLESS = re.compile(r"[-+]|[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def as_text(cell: Any) -> Any:
    """The cell, with an apostrophe before whatever starts like a formula. A number needs none."""
    if not isinstance(cell, str) or _HARMLESS.fullmatch(cell):
        return cell
    return _FORMULA_START.sub("'", cell)
