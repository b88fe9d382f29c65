"""Small pictures of classified ROIs."""

from pathlib import Path

from plankwatch.errors import UnusableImageError
from plankwatch.files import lies_within
from plankwatch.read.decode import jpeg_of, open_picture
from plankwatch.store import fixed
from plankwatch.store.database import Database

_SIDE_PX = 192


def thumbnail(database: Database, root: Path, folder_id: int, name: str) -> bytes:
    """A JPEG. Only a file that has been classified is read, and only if it really lies in the watched tree."""
    with database.snapshot() as sql:
        places = fixed.rows(sql, "roi_file", folder_id=folder_id, name=name)
    if not places:
        raise UnusableImageError("no such ROI")
    path = Path(places[0]["source"], places[0]["within_tow"], name)
    if not lies_within(path, root):
        raise UnusableImageError("not in the watched folder")
    return jpeg_of(open_picture(path), _SIDE_PX)
