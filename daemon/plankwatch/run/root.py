"""The watched folder, which may not be there yet."""

import os
import queue
import threading
from pathlib import Path

from plankwatch.autodeck.tree import refuse_other_data
from plankwatch.errors import PlankwatchError

_PATIENCE_S = 3.0


def watched_root(rois: Path, *, may_be_away: bool) -> Path:
    """`rois` with its links resolved. A share that hangs must not keep the daemon from starting and saying so."""
    answer: queue.SimpleQueue[tuple[str, bool]] = queue.SimpleQueue()
    threading.Thread(target=lambda: answer.put((os.path.realpath(rois), os.path.isdir(rois))), daemon=True).start()
    try:
        root, is_folder = answer.get(timeout=_PATIENCE_S if may_be_away else 10 * _PATIENCE_S)
    except queue.Empty:
        root, is_folder = os.path.abspath(rois), False
    if not is_folder and not may_be_away:
        raise PlankwatchError(f"{root} is not a folder. Name the cruise, `rois` or tow folder; is the share mounted?")
    refuse_other_data(Path(root))
    return Path(root)
