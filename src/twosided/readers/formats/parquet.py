"""Parquet, through the optional pyarrow."""

import os
from collections.abc import Iterator
from typing import Any

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.formats.tables import Table, from_objects, name_columns
from twosided.readers.problems import Problems
from twosided.readers.sources import Opened, check_packing


def read_parquet(source: Opened, known: frozenset[str], problems: Problems) -> Table:
    rows = enumerate(_objects(source, known), 1)
    table = from_objects(source.name, rows, lambda number: f"{source.name}, row {number}", problems)
    return table._replace(complete=True)


def _objects(source: Opened, known: frozenset[str]) -> Iterator[object]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"{source.name} is Parquet, which needs an extra. Install twosided[parquet], or save it as CSV."
        ) from None
    try:
        metadata = pyarrow.parquet.read_metadata(source.stream)
        packed, unpacked = source.stream.seek(0, os.SEEK_END), 0
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_packing(source.name, packed, sum(group.total_byte_size for group in groups))
        # Text stays in its dictionary until it has been measured: one long value can stand in every row.
        leaves = [metadata.schema.column(index).path for index in range(metadata.num_columns)]
        file = pyarrow.parquet.ParquetFile(source.stream, read_dictionary=leaves, pre_buffer=False)
        name_columns(file.schema_arrow.names, known, source.name)
        if metadata.num_rows > limits.PARQUET_ROWS:
            raise InputError(f"{source.name} has more than {limits.PARQUET_ROWS:,} rows, which is the limit.")
        for batch in file.iter_batches(batch_size=256, use_threads=False):
            unpacked += sum(map(_text_size, batch.columns))
            check_packing(source.name, packed, unpacked)
            yield from batch.to_pylist()
    except (InputError, MemoryError):
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        raise InputError(f"{source.name} is damaged or cut short. Write the Parquet file again.") from None


def _text_size(column: Any) -> int:
    """The bytes that a column's dictionary-coded text stands for, at any depth."""
    import pyarrow.compute

    if pyarrow.types.is_dictionary(column.type):
        lengths = pyarrow.compute.binary_length(column.dictionary).take(column.indices)
        return int(pyarrow.compute.sum(lengths).as_py() or 0)
    if pyarrow.types.is_struct(column.type):
        return sum(map(_text_size, column.flatten()))
    if pyarrow.types.is_list(column.type) or pyarrow.types.is_large_list(column.type):
        return _text_size(column.flatten())
    return 0
