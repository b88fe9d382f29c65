"""The table that gives each class its name and id in the World Register of Marine Species."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from plankwatch.errors import PlankwatchError
from plankwatch.read.sheets import read_sheet

_COLUMNS = {
    "label": ("label", "class"),
    "name": ("scientificName", "ScientificName_accepted", "taxon"),
    "id": ("AphiaID", "scientificNameID", "LSID", "AphiaID_accepted"),
}
_ID = re.compile(r"(?:urn:lsid:marinespecies\.org:taxname:)?(\d{1,8})(?:[.,]0)?", re.IGNORECASE)


class Taxon(NamedTuple):
    name: str
    lsid: str


def read_taxa(path: Path, labels: Collection[str]) -> dict[str, Taxon]:
    """Each of `labels` must have a row. One with neither a name nor an id is no taxon, and is left out."""
    rows: dict[str, Taxon | None] = {}
    for line, row in read_sheet(path, _COLUMNS, _COLUMNS):
        if not row["label"]:
            continue
        if (row["name"] or row["id"]) and not (row["name"] and _ID.fullmatch(row["id"])):
            raise PlankwatchError(
                f"{path}, line {line}: {row['label']} needs a scientificName and an AphiaID such as 1080, or neither."
            )
        taxon = (
            Taxon(row["name"], _ID.sub(r"urn:lsid:marinespecies.org:taxname:\1", row["id"])) if row["name"] else None
        )
        if rows.setdefault(row["label"], taxon) != taxon:
            raise PlankwatchError(f"{path}, line {line}: {row['label']} has been given another taxon above.")
    folded = {label.casefold(): taxon for label, taxon in rows.items()}
    if missing := [label for label in labels if label.casefold() not in folded]:
        raise PlankwatchError(
            f"{path} has no row for: {', '.join(missing)}. Add them, with empty cells for any that is no taxon."
        )
    return {label: taxon for label in labels if (taxon := rows.get(label, folded[label.casefold()]))}
