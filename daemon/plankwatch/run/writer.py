"""Commits scored batches, keeps the tallies, and announces each commit after it is made."""

import queue
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import structlog

from plankwatch.alarms import Alarms
from plankwatch.autodeck import clock
from plankwatch.config import ShiftSettings
from plankwatch.files import printable
from plankwatch.find.finder import Finder
from plankwatch.find.inbox import Inbox
from plankwatch.find.sighting import Sighting
from plankwatch.progress import Progress
from plankwatch.run.bulletin import Bulletin
from plankwatch.run.tow_report import TowReport
from plankwatch.run.workers import Scored
from plankwatch.store.ledger import Ledger
from plankwatch.store.records import Classified, Counts, Rejected
from plankwatch.store.tallies import Tallies

log = structlog.get_logger()
_WAIT_S = 0.5
_BACKLOG_GATHER_S = 0.2  # Each commit costs as much as several ROIs, which a backlog's throughput would feel.
_MOST_BATCHES = 256
_SHIFTS_EVERY_S = 1.0
_LOG_EVERY_S = 30.0


class Writer:
    def __init__(
        self,
        ledger: Ledger,
        shift: ShiftSettings,
        finder: Finder,
        bulletin: Bulletin,
        alarms: Alarms,
    ) -> None:
        self._ledger = ledger
        self._finder = finder
        self._bulletin = bulletin
        self._alarms = alarms
        self._tallies = Tallies(ledger, shift)
        self._post(self._tallies.by_tow, added=0)

    def run(self, scored: queue.Queue[Scored], inbox: Inbox, progress: Progress, stop: threading.Event) -> None:
        shifts_due, log_due = 0.0, time.monotonic() + _LOG_EVERY_S
        while not stop.is_set():
            progress.beat("write")
            if batches := _gather(scored, inbox):
                self._commit(batches)
            if (now := time.monotonic()) >= shifts_due:
                shifts_due = now + _SHIFTS_EVERY_S
                self.catch_up()
            if now >= log_due:
                log_due = now + _LOG_EVERY_S
                if (status := self._bulletin.status()).rate_per_s:
                    log.info("Classifying", **status.model_dump(include={"classified", "backlog", "rate_per_s"}))

    def catch_up(self) -> None:
        """Bring the stored shifts level with the stored ROIs."""
        if self._ledger.recount.is_set():
            self._tallies.reload()
            self._post(self._tallies.by_tow, added=0)
        self._tallies.save()

    def _commit(self, batches: Sequence[Scored]) -> None:
        rois = [sighting for batch in batches for sighting in batch.sightings]
        rejects = [sighting for batch in batches for sighting in batch.rejects]
        replaced = defaultdict(list)
        for sighting in (*rois, *rejects):
            if sighting.replaces:
                replaced[sighting.folder_id].append(sighting.name)
        added, withdrawn = self._ledger.record(
            _classified(rois, [batch for batch in batches if batch.sightings]) if rois else None,
            [Rejected(s.folder_id, s.name, *s.stamp, s.reason or "") for s in rejects],
            replaced,
        )
        self._finder.confirm([*rois, *rejects])
        changed = set().union(*map(self._tallies.add, withdrawn))
        if added:
            changed |= self._tallies.add(added)
            self._check_clock(rois, added)
        self._post(changed, len(rois), live=any(s.appeared_ms and not s.replaces for s in rois))
        if new := next((s for s in rejects if not s.replaces), None):
            path = printable(new.path)
            log.warning("Rejected a file", path=path, reason=new.reason, in_rejects_view=self._ledger.rejected)

    def _post(self, tow_ids: Iterable[int], added: int, *, live: bool = False) -> None:
        ledger, tallies = self._ledger, self._tallies.by_tow
        reports = [TowReport.of(ledger.tows[i].name, ledger.model_of(i), tallies[i]) for i in tow_ids]
        self._bulletin.post(reports, added, self._ledger.rejected, live=live)

    def _check_clock(self, rois: Sequence[Sighting], added: Counts) -> None:
        live = [
            (abs(captured_ms - sighting.appeared_ms), captured_ms, sighting.appeared_ms)
            for sighting, captured_ms in zip(rois, added.captured_ms.tolist(), strict=True)
            if sighting.appeared_ms is not None and not sighting.replaces
        ]
        if live:
            error_ms, captured_ms, appeared_ms = min(live)
            message = (
                f"A ROI that appeared at {clock.to_text(appeared_ms)} is dated {clock.to_text(captured_ms)}. Unless "
                "a recording is being extracted or replayed, check `year`, `day_base` and the instrument's clock."
            )
            self._alarms.set("clock", message if error_ms > clock.TOLERANCE_MS else None)


def _classified(rois: Sequence[Sighting], batches: Sequence[Scored]) -> Classified:
    return Classified(
        [sighting.folder_id for sighting in rois],
        [sighting.name for sighting in rois],
        [sighting.stamp[0] for sighting in rois],
        [sighting.stamp[1] for sighting in rois],
        [sighting.roi.clock_ms for sighting in rois if sighting.roi],  # A file without one is rejected unread.
        np.concatenate([batch.measures for batch in batches]),
        np.concatenate([batch.scores for batch in batches]),
    )


def _gather(scored: queue.Queue[Scored], inbox: Inbox) -> list[Scored]:
    """Whatever is waiting. Only while more files are queued and none of these is fresh does it wait for more."""
    batches: list[Scored] = []
    with suppress(queue.Empty):
        batches.append(scored.get(timeout=_WAIT_S))
        deadline = time.monotonic() + _BACKLOG_GATHER_S
        while len(batches) < _MOST_BATCHES:
            if not len(inbox) or any(sighting.appeared_ms for sighting in batches[-1].sightings):
                deadline = 0
            batches.append(scored.get(timeout=max(0, deadline - time.monotonic())))
    return [batch for batch in batches if batch.sightings or batch.rejects]
