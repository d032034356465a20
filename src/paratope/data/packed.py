"""Formats whose numbers are packed, and that would be misread as rows and columns."""

import re

import numpy as np

from paratope.errors import InputError

_OPENING_BYTES = 2**16
_SIGNATURES = {
    "JCAMP-DX, with packed or scaled values": (
        rb"(?mi)^##(?:[A-Z ]+=\s*\(\w\+\+\(|[XY]FACTOR=\s*(?!1(\.0*)?(e[-+]?0+)?\s)\S"
        rb"|[A-Z ]+=\s*\(XY\.\.XY\)\s*\n\s*(?:[-+.\de]+[,; \t]+){3}\d)"
    ),
    "a LAS log with wrapped rows": rb"(?m)^ *WRAP\s*\.\s+YES\b",
    "a GSAS pattern": rb"(?m)^BANK +\d+ +\d+ +\d+ +[A-Z]+ (?!.*FXY)",
    "JSON": rb'\A(?:\xef\xbb\xbf)?[\s\[]*\{\s*"',
    "XML or HTML": rb"(?i)\A(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table)",
    "a compressed file": rb"\A(?:\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd)",
    "HDF5 or NetCDF": rb"\A(?:\x89HDF|CDF[\x01\x02\x05])",
    "a MATLAB file": rb"\AMATLAB \d\.\d MAT-file",
    "a NumPy file": rb"\A\x93NUMPY",
    "TDMS": rb"\ATDSm",
    "FITS": rb"\ASIMPLE  = ",
    "PDF": rb"\A%PDF-",
}


def refuse_packed_format(data: bytes) -> None:
    """By the signature in a file's first bytes."""
    for name, signature in _SIGNATURES.items():
        if re.search(signature, data[:_OPENING_BYTES]):
            raise InputError(f"This is {name}, which is not unpacked. Save its table as CSV.")


def refuse_wrapped_series(values: np.ndarray) -> None:
    """One series that fills lines as words do is far smoother along them, and from the end of each
    to the start of the next, than down the columns. Each line may begin with its position."""
    rows = values[np.isfinite(values).all(axis=1)][:10_000]
    for series in rows, rows[:, 1:]:
        if len(series) >= 10 and series.shape[1] >= 4:
            pairs = np.diff(series), series[1:, 0] - series[:-1, -1], np.diff(series, axis=0)
            along, around, down = (np.abs(steps).mean() for steps in pairs)
            if 2 * max(along, around) < down:
                raise InputError(
                    f"This seems to be one series, packed {series.shape[1]} values to a line. Save "
                    "it with one point on each line, or give --header 0 if these are columns."
                )
