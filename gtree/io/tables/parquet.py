"""The rows of a Parquet file. They are numbered from 1, as if each were a line."""

from typing import Any

from gtree.io.lists import LIST_COLUMNS, as_cell
from gtree.io.tables.header import Rows, Wanted
from gtree.io.tables.xlsx import cell_text
from gtree.support.files import InputError


def parquet_rows(wanted: Wanted) -> Rows:
    """Yield each row's number and wanted cells. A blank row gives an empty dictionary."""
    path = wanted.path
    try:
        from pyarrow import ArrowException
        from pyarrow.parquet import ParquetFile
    except ImportError:
        cause = "Parquet needs gtree's extra 'parquet'. Get it with: pip install pyarrow"
        raise InputError(path, None, cause) from None
    try:
        with open(path, "rb") as file:
            table = ParquetFile(file)
            header = table.schema_arrow.names
            if not wanted.all_in(places := wanted.locate(1, header)):
                raise wanted.no_header([",".join(header)])
            names = [header[place] for place in places.values()]
            batches = table.iter_batches(columns=list(dict.fromkeys(names)))
            columns = (
                [_cells(wanted, batch, *c) for c in zip(places, names, strict=True)]
                for batch in batches
            )
            rows = (row for part in columns for row in zip(*part, strict=True))
            for number, row in enumerate(rows, 1):
                is_blank = not "".join(row).strip() and len(header) == len(names)
                yield number, {} if is_blank else dict(zip(places, row, strict=True))
    except (OSError, ArrowException) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(path, None, f"cannot be read as Parquet: {cause}.") from None


def _cells(wanted: Wanted, batch: Any, role: str, name: str) -> list[str]:
    from pyarrow import types

    column = batch.column(name)
    if role in LIST_COLUMNS and hasattr(column.type, "value_field"):
        return ["" if items is None else as_cell(items) for items in column.to_pylist()]
    if types.is_nested(column.type):
        raise InputError(wanted.path, None, f"'{name}' must hold strings or numbers.")
    if types.is_floating(column.type):  # Arrow spells a float32 as it was typed: 0.1.
        return ["" if x in (None, "nan") else x for x in column.cast("string").to_pylist()]
    if types.is_binary(column.type) or types.is_large_binary(column.type):
        column = column.cast("string")
    return list(map(cell_text, column.to_pylist()))
