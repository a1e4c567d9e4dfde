"""Parquet, through the optional pyarrow."""

from collections.abc import Iterator

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.problems import Problems
from twosided.readers.sources import Source, check_packing
from twosided.readers.tables import Table, from_objects, name_columns


def read_parquet(source: Source, known: frozenset[str], problems: Problems) -> Table:
    rows = enumerate(_objects(source, known), 1)
    table = from_objects(source.name, rows, lambda number: f"{source.name}, row {number}", problems)
    return table._replace(complete=True)


def _objects(source: Source, known: frozenset[str]) -> Iterator[object]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"{source.name} is Parquet, which needs an extra. Install twosided[parquet], or save it as CSV."
        ) from None
    try:
        file = pyarrow.parquet.ParquetFile(source.stream, pre_buffer=False)
        name_columns(file.schema_arrow.names, known, source.name)
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        check_packing(source.name, source.stream.seek(0, 2), sum(group.total_byte_size for group in groups))
        if file.metadata.num_rows > limits.PARQUET_ROWS:
            raise InputError(f"{source.name} has more than {limits.PARQUET_ROWS:,} rows, which is the limit.")
        for batch in file.iter_batches(batch_size=256, use_threads=False):
            yield from batch.to_pylist()
    except (InputError, MemoryError):
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        raise InputError(f"{source.name} is damaged or cut short. Write the Parquet file again.") from None
