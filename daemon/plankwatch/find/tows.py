"""Tells which of the ledger's tows a folder is, wherever it is mounted."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from plankwatch.autodeck.names import is_meant_as_roi
from plankwatch.autodeck.tree import HourFolder, tow_names
from plankwatch.files import printable
from plankwatch.store.ledger import Ledger
from plankwatch.store.records import TowRecord


def identify_tow(folder: str, places: Collection[HourFolder], root: Path, ledger: Ledger) -> TowRecord:
    """The record for the tow in `folder`, which is new unless the ledger has it there or has the same files.

    The same files under another name count as the same tow only if the original is gone, as after a renaming.
    """
    source = printable(folder)
    names = tow_names(source)
    if same := next((tow for tow in ledger.tows.values() if tow.source == source), None):
        return same
    hours = {place.within_tow: place.path for place in places if place.tow == folder}
    present = {printable(path) for path in {place.tow for place in places} if os.path.isdir(path)}
    for tow in sorted(ledger.tows.values(), key=lambda tow: tow_names(tow.source)[0] != names[0]):
        is_copy = tow_names(tow.source)[0] == names[0] and not Path(tow.source).is_relative_to(root)
        is_gone = tow.source not in present and not os.path.isdir(tow.source)
        if (is_copy or is_gone) and _has_same_files(tow, hours, ledger):
            return tow._replace(source=source)
    tow_id = max(ledger.tows, default=0) + 1
    taken = {tow.name for tow in ledger.tows.values()}
    return TowRecord(tow_id, next((name for name in names if name not in taken), f"{names[0]} ({tow_id})"), source)


def _has_same_files(tow: TowRecord, hours: dict[str, str], ledger: Ledger) -> bool:
    for record in ledger.folders.values():
        if record.tow_id == tow.tow_id and record.within_tow in hours:
            with suppress(OSError):
                found = set(filter(is_meant_as_roi, os.listdir(hours[record.within_tow])))
                known = set().union(*ledger.known_files(record.folder_id))
                # Two cruises can share a few names by chance.
                if 2 * len(found & known) > min(len(found), len(known)):
                    return True
    return False
