"""The thread that keeps estimates and concentrations up to date, announces them, and raises alerts."""

import math
import threading
import time
from typing import Any

import structlog

from plankwatch.alarms import Alarms
from plankwatch.autodeck.clock import to_text
from plankwatch.pace import Pace
from plankwatch.progress import Progress
from plankwatch.publish.health import PICTURE_FAULTS
from plankwatch.publish.messages import AlertMessage, ConcentrationMessage
from plankwatch.run.bulletin import Bulletin
from plankwatch.run.tow_report import Findings
from plankwatch.science.slices import start_of_last_ms
from plankwatch.store import fixed
from plankwatch.store.database import Database
from plankwatch.store.entries import Entries
from plankwatch.store.ledger import Ledger
from plankwatch.store.survey import Survey

log = structlog.get_logger()
_POLL_S = 0.25
_MOST_PASS_S = 2.0  # so that a cruise of old tows to work through does not hold up the live one


class Surveyor:
    """An alert starts when a class's lower bound passes its level, and ends when the concentration itself is below it,
    so that it does not flicker. It also ends when a whole window has passed with no new data."""

    def __init__(
        self,
        database: Database,
        survey: Survey,
        ledger: Ledger,
        entries: Entries,
        bulletin: Bulletin,
        alarms: Alarms,
        window_s: int,
    ) -> None:
        self._db = database
        self._survey = survey
        self._ledger = ledger
        self._entries = entries
        self._bulletin = bulletin
        self._alarms = alarms
        self._newest_faults: dict[int, str | None] = {}
        self._window_s = window_s
        self._changed = -math.inf  # when the newest tow last did, on the monotonic clock

    def run(self, progress: Progress, stop: threading.Event) -> None:
        idle, busy = Pace(5, 0.5, _MOST_PASS_S), Pace(40, 0.5)  # Only a backlog has a better use for the time.
        while not stop.wait(_POLL_S):
            progress.beat("survey")
            (busy if self._bulletin.is_behind() else idle).run_if_due(lambda: self.catch_up(_MOST_PASS_S))

    def catch_up(self, most_s: float = math.inf) -> None:
        changed, spans_ms = self._survey.update(most_s), self._db.outdated.spans_ms
        if (tow_id := max(spans_ms, key=lambda tow_id: spans_ms[tow_id][1], default=None)) is None:
            return
        for each in sorted(
            {*changed, *(spans_ms.keys() - self._newest_faults.keys())}, key=lambda each: each != tow_id
        ):
            self._post_findings(each)
        newest = self._bulletin.concentration
        if changed or not newest:
            newest = self._measure(self._ledger.tows[tow_id].name, spans_ms[tow_id][1])
            self._bulletin.announce(newest)
        if tow_id in changed:
            self._changed = time.monotonic()
        is_stale = time.monotonic() - self._changed > self._window_s
        self._check_alerts(newest, is_stale=is_stale)
        fault = None if is_stale else PICTURE_FAULTS.get(self._newest_faults[tow_id] or "")
        self._alarms.set("pictures", fault and f"{fault} No class is marked pure meanwhile.")

    def _post_findings(self, tow_id: int) -> None:
        tow = self._ledger.tows[tow_id].name
        with self._db.snapshot() as sql:
            estimates = {row.pop("label"): row for row in fixed.rows(sql, "estimates", tow=tow)}
            [faults] = fixed.rows(sql, "picture_faults", tow=tow)
        self._newest_faults[tow_id] = faults.pop("newest_fault")
        self._bulletin.post_findings(tow, Findings(estimates, **faults))

    def _measure(self, tow: str, until_ms: int) -> ConcentrationMessage:
        since_ms = start_of_last_ms(self._window_s, until_ms)
        with self._db.snapshot() as sql:
            classes = fixed.rows(sql, "classes", tow=tow, since_ms=since_ms, replicates=False)
            [vehicle] = fixed.rows(sql, "vehicle", tow=tow, until_ms=until_ms)
        water: dict[str, Any] = classes[0] if classes else {"volume_m3": None, "volume_estimated": False}
        about = {"tow": tow, "window_end": to_text(until_ms), "window_s": self._window_s, "classes": classes}
        return ConcentrationMessage.model_validate(self._bulletin.origin() | water | vehicle | about)

    def _check_alerts(self, newest: ConcentrationMessage, *, is_stale: bool) -> None:
        levels, active = self._entries.levels, self._bulletin.active_alerts()
        measured = {} if is_stale else {c.label: c for c in newest.classes}
        for label in sorted(levels.keys() | active.keys()):
            raised, level, now = active.get(label), levels.get(label, math.inf), measured.get(label)
            per_m3, low = (now.per_m3, now.per_m3_low) if now else (None, None)
            if raised and ((per_m3 or 0) < level or level != raised.level_per_m3 or raised.tow != newest.tow):
                self._announce(newest, raised.tow, label, False, raised.level_per_m3, per_m3, low)
                raised = None
            if not raised and (low or 0) > level:
                self._announce(newest, newest.tow, label, True, level, per_m3, low)

    def _announce(
        self,
        newest: ConcentrationMessage,
        tow: str,
        label: str,
        active: bool,
        level: float,
        per_m3: float | None,
        low: float | None,
    ) -> None:
        event = {"label": label, "active": active, "captured_at": newest.window_end}
        event |= {"level_per_m3": level, "per_m3": per_m3, "per_m3_low": low}
        self._entries.record_alert(tow, event)
        message = AlertMessage.model_validate(self._bulletin.origin() | event | {"tow": tow})
        log.warning(f"Alert {'raised' if active else 'ended'}", label=label, level_per_m3=level)
        self._bulletin.announce(message)
