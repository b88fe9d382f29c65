"""CSV and Parquet: a row for each ROI, or for each class of each bin, zeros included."""

from pathlib import Path

import pyarrow as pa

from plankwatch.batches import write_csv, write_parquet
from plankwatch_exporters.job import Job


def write(job: Job, path: Path) -> str:
    by_roi = job.bins in (None, "rois")
    query = "export_rois" if by_roi else str(job.bins)
    columns = job.batches(query, tow="").read_all().schema
    schema = columns.append(pa.field("filter_set", pa.string()))
    schema = schema if by_roi else schema.append(pa.field("model", pa.string()))
    models = {tow["tow"]: tow["model"] for tow in job.tows}

    def complete(batch: pa.RecordBatch) -> pa.RecordBatch:
        constants = [job.provenance["filter_set"], *([] if by_roi else [models[batch["tow"][0].as_py()]])]
        return pa.record_batch([*batch.columns, *(pa.repeat(value, len(batch)) for value in constants)], schema=schema)

    batches = job.roi_batches() if by_roi else job.bin_batches(query)
    reader = pa.RecordBatchReader.from_batches(schema, map(complete, filter(len, batches)))
    if job.form == "parquet":
        return f"{write_parquet(reader, path, {'plankwatch': job.provenance_text()}):,} rows"
    with path.open("wb") as file:
        return f"{write_csv(reader, file):,} rows"
