"""Parquet files."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from kgfit.data.reading.files import File
from kgfit.data.reading.headers import is_surely_kgfit_header
from kgfit.data.reading.memory import from_memory
from kgfit.data.reading.table import Table


def parquet_table(file: File) -> Table:
    batches, size = [], 0
    try:
        parquet = pq.ParquetFile(pa.BufferReader(file.data))
        for batch in parquet.iter_batches():
            batches.append(batch)
            file.check_size(size := size + batch.nbytes)
        table = pa.Table.from_batches(batches, parquet.schema_arrow)
        table.validate(full=True)
        names = table.column_names
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"{file.name} cannot be read as Parquet: {error}") from None
    kept = [at for at, name in enumerate(names) if not name.startswith("__index_level_")]  # pandas
    source = file.source("Parquet")
    return replace(
        from_memory(table.select(kept)), source=source, is_exact=is_surely_kgfit_header(names)
    )
