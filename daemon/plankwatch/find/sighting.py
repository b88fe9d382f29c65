"""A file on its way from the finder to the ledger."""

from dataclasses import dataclass

from plankwatch.autodeck.names import RoiName
from plankwatch.files import TRY_AGAIN, Stamp


@dataclass(eq=False, slots=True)
class Sighting:
    """There is at most one for a file at any time, which is what keeps it from being recorded twice."""

    folder_id: int
    folder_path: str
    name: str
    roi: RoiName | None
    appeared_ms: int | None  # our clock when it turned up live; None for a backlog
    replaces: bool  # the ledger has a row for it
    reason: str | None = None  # why it is rejected

    # Set by the finder while a reader may have the file.
    closed: bool = False  # its writer has closed it
    touched: bool = False  # there was an event since it was queued

    # Set by the reader.
    stamp: Stamp = TRY_AGAIN
    last_look: object = None
    still_since: float = 0.0  # on the monotonic clock
    wait_s: float | None = None  # until it should be read again; None if it is gone

    @property
    def path(self) -> str:
        return f"{self.folder_path}/{self.name}"
