"""Labels that come back from EcoTaxa."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from plankwatch.errors import PlankwatchError
from plankwatch.read.sheets import read_sheet, unpacked

_COLUMNS = {
    "id": ("object_id",),
    "label": ("object_annotation_category",),
    "status": ("object_annotation_status",),
    "person": ("object_annotation_person_name",),
}
_ID = re.compile(r".*_([0-9a-f]{8})_(d\d+)_(h\d+)_(.+)", re.IGNORECASE)
_KNOWN = """
    SELECT tow, within_tow, name, incoming.label, person
    FROM incoming JOIN tow_folders USING (tow) JOIN verdicts USING (tow_id, within_tow, name)
"""


def tow_key(identity: str, tow: str) -> str:
    """What stands for one tow of one database in an object's id, whatever their names hold or become."""
    return hashlib.sha256(f"{identity}/{tow}".encode()).hexdigest()[:8]


def validated_labels(
    source: Path, sql: DuckDBPyConnection, say: Callable[[str], None]
) -> list[tuple[str, str, str, str, str]]:
    """From an export's table, folder or zip: the tow, folder, name, label and person of each validated ROI."""
    tows = {
        tow_key(*row): row[1]
        for row in sql.execute("SELECT identity::VARCHAR, tow FROM bookkeeping, tow_folders").fetchall()
    }
    found: dict[str, dict[str, str]] = {}
    with unpacked(source) as root:
        if not (tables := [root] if root.is_file() else sorted(root.glob("**/ecotaxa*.t[sx][vt]"))):
            raise PlankwatchError(f"{source} is no table, and holds no ecotaxa*.tsv.")
        for table in tables:
            for line, row in read_sheet(table, _COLUMNS, ("id", "label", "status")):
                is_validated = row["status"].lower() in ("v", "validated") and row["label"]
                if is_validated and found.setdefault(row["id"], row)["label"] != row["label"]:
                    raise PlankwatchError(f"{table.name}, line {line}: {row['id']} has two labels. Keep one.")
    ours = [
        (tows[m[1].lower()], f"{m[2]}/{m[3]}", m[4], row["label"], row["person"] or "EcoTaxa")
        for row in found.values()
        if (m := _ID.fullmatch(row["id"])) and m[1].lower() in tows
    ]
    if not ours:
        raise PlankwatchError(
            f"{source} has {len(found):,} validated objects, and none was exported from this database."
        )
    sql.register("incoming", pa.table(list(zip(*ours, strict=True)), ["tow", "within_tow", "name", "label", "person"]))
    rows = sql.execute(_KNOWN).fetchall()
    say(f"{len(rows):,} of the {len(found):,} validated objects are ROIs of this database.")
    return rows
