"""Reading a table from Parquet."""

import numpy as np

from paratope.data.header import make_header
from paratope.data.lines import check_width
from paratope.data.options import ReadOptions
from paratope.data.table import MAX_BYTES, Column, Table, read_column
from paratope.errors import InputError
from paratope.saving.files import check_size

PARQUET = b"PAR1"


def read_parquet(data: bytes, options: ReadOptions) -> Table:
    if options.header is not None or options.rows:
        raise InputError("--header and --rows are for text and workbooks, and this is Parquet.")
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError as error:
        raise InputError('Parquet needs the "parquet" extra: pip install pyarrow') from error
    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(data))
        rows, width = file.metadata.num_rows, file.metadata.num_columns
        check_width(width)
        check_size("Unpacked, the table", 8 * rows * width, MAX_BYTES)
        frame = file.read().to_pandas()
    except InputError:
        raise
    except Exception as error:  # Damaged notes for pandas, inside the file, raise many kinds.
        raise InputError(f"This Parquet file cannot be opened: {error!s:.200}") from error
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    columns = []
    for _, series in frame.items():
        if series.dtype.kind in "biuf":
            values = series.to_numpy(dtype=float, na_value=np.nan)
            columns.append(Column(np.where(np.isfinite(values), values, np.nan), {}))
        else:
            texts = series.astype(object).where(series.notna(), "").map(str)
            columns.append(read_column(texts.tolist(), options.decimal))
    header = make_header([*map(str, frame.columns)])
    if header.fault:
        raise InputError(header.fault)
    return Table(header, tuple(columns), np.arange(1, len(frame) + 1))
