"""Streams of Arrow batches as files, in the memory of one batch."""

import io
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of
from plankwatch.options import TableFormat
from plankwatch.tables import FORMULA_START, csv_writer, distinct_names, write_rows

BATCH_ROWS = 32_768


def rows_of(reader: pa.RecordBatchReader) -> Iterator[tuple[Any, ...]]:
    for batch in reader:
        for start in range(0, len(batch), 2048):
            columns = batch.slice(start, 2048).columns
            yield from zip(*map(_values, columns), strict=True)


def write_parquet(reader: pa.RecordBatchReader, path: Path, metadata: Mapping[str, str] | None = None) -> int:
    """Returns the number of rows, as `write_csv` does."""
    names = distinct_names(reader.schema.names)
    fields = [pa.field(name, _in_utc(field.type)) for name, field in zip(names, reader.schema, strict=True)]
    rows = 0
    with parquet.ParquetWriter(path, schema := pa.schema(fields, metadata), compression="zstd") as writer:
        for batch in reader:
            writer.write_batch(batch.rename_columns(names).cast(schema))
            rows += len(batch)
    return rows


def write_csv(reader: pa.RecordBatchReader, file: BinaryIO) -> int:
    """What `csv_writer` gives, but for its choice of quotes, at many times the speed."""
    csv_writer(header := io.StringIO(), reader.schema.names)
    file.write(header.getvalue().encode())
    rows = 0
    for batch in reader:
        columns = [_as_cells(column) for column in batch.columns]
        is_plain = not any(_matches(column, '[",\r\n]') for column in batch.columns if column.type == pa.string())
        options = csv.WriteOptions(include_header=False, quoting_style="none" if is_plain else "needed")
        csv.write_csv(pa.record_batch(columns, names=batch.schema.names), file, options)
        rows += len(batch)
    return rows


def suits_csv(schema: pa.Schema) -> bool:
    """Whether `write_csv` can take its columns."""
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_string, pa.types.is_timestamp)
    return all(any(is_kind(field.type) for is_kind in kinds) for field in schema)


def _as_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        naive = column.cast(pa.timestamp(column.type.unit))
        whole_ms = naive.cast(pa.timestamp("ms"), safe=False)
        text = (whole_ms if whole_ms.cast(naive.type).equals(naive) else naive).cast(pa.string())
        return pc.binary_join_element_wise(pc.utf8_replace_slice(text, 10, 11, "T"), "Z", "")
    if pa.types.is_string(column.type) and _matches(column, FORMULA_START.pattern):
        return pc.replace_substring_regex(column, FORMULA_START.pattern, r"'\0", max_replacements=1)
    return column


def _matches(column: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column.unique(), pattern)).as_py())


def _values(column: pa.Array) -> list[Any]:
    values: list[Any] = column.to_pylist(maps_as_pydicts="lossy")
    if pa.types.is_interval(column.type):
        return [
            None if v is None else timedelta(30 * v.months + v.days, microseconds=v.nanoseconds / 1000) for v in values
        ]
    if pa.types.is_decimal(column.type) and not column.type.scale:  # DuckDB's sums of whole numbers
        return [None if v is None else int(v) for v in values]
    return values


def _in_utc(kind: pa.DataType) -> pa.DataType:
    return pa.timestamp(kind.unit, "UTC") if pa.types.is_timestamp(kind) else kind


def write_table(reader: pa.RecordBatchReader, form: str | None, output: Path | None, terminal: TextIO) -> None:
    """`form` is table, csv, json or parquet. Without it, the ending of `output` tells."""
    form = form or (output.suffix.lower().removeprefix(".") if output else "table")
    if form not in ("table", "csv", "json", "parquet") or (form == "parquet" and not output):
        raise PlankwatchError("Give --output FILE.csv, FILE.json or FILE.parquet.")
    with ExitStack() as opened:
        draft = output and opened.enter_context(draft_of(output))
        if draft and form == "parquet":
            write_parquet(reader, draft)
            return
        file = opened.enter_context(draft.open("w", encoding="utf-8", newline="")) if draft else terminal
        if form == "csv" and suits_csv(reader.schema):
            write_csv(reader, file.buffer)
        else:
            write_rows(file, cast(TableFormat, form), reader.schema.names, rows_of(reader))
