"""The daemon's present state, as messages."""

import math
import threading
import time
import uuid
from collections import deque
from collections.abc import Sequence
from typing import Any

from plankwatch.alarms import Alarms
from plankwatch.autodeck import clock
from plankwatch.files import free_bytes
from plankwatch.find.finder import Finder
from plankwatch.publish.health import BEHIND_FILES, Signs, diagnose
from plankwatch.publish.messages import (
    AlertMessage,
    ConcentrationMessage,
    CountsMessage,
    Message,
    ShiftMessage,
    StatusMessage,
)
from plankwatch.publish.publisher import Publisher
from plankwatch.run.setup import Setup
from plankwatch.run.tow_report import Findings, TowReport
from plankwatch.store.logbook import Logbook

_HEARTBEAT_S = 0.5
_RATE_SPAN_S = 10


class Bulletin:
    """The writer posts to it after each commit. The daemon calls `beat` many times a second."""

    def __init__(self, publisher: Publisher, setup: Setup, finder: Finder, logbook: Logbook, alarms: Alarms) -> None:
        self.concentration: ConcentrationMessage | None = None
        self._publisher = publisher
        self._config, self._model = setup.config, setup.model
        self._status_due = 0.0
        self._finder = finder
        self._logbook = logbook
        self._alarms = alarms
        self._run = uuid.uuid4().hex
        self._lock = threading.Lock()
        self._tows: dict[str, TowReport] = {}
        self._findings: dict[str, Findings] = {}
        self._rejected = 0
        self._started = time.monotonic()
        self._recent: deque[tuple[float, int]] = deque()  # the time and size of each recent commit
        self._stopped = False
        self._alerts: dict[str, AlertMessage] = {}
        self._roi_arrived = -math.inf

    def post(self, reports: Sequence[TowReport], added: int, rejected: int, *, live: bool) -> None:
        """Announce what has been committed. `live` if any of it was not there at the start."""
        with self._lock:
            self._tows |= {report.tow: report for report in reports}
            self._rejected = rejected
            self._roi_arrived = time.monotonic() if live else self._roi_arrived
            self._recent.append((time.monotonic(), added))
            self._forget_old_commits()
        self._publisher.send(lambda: [*(m for report in reports for m in self._messages(report.tow)), self.status()])

    def post_findings(self, tow: str, findings: Findings) -> None:
        if findings != self._findings.get(tow):
            self._findings[tow] = findings
            self._publisher.send(lambda: self._messages(tow) if tow in self._tows else [])

    def announce(self, message: ConcentrationMessage | AlertMessage) -> None:
        with self._lock:
            if isinstance(message, AlertMessage):
                self._alerts[message.label] = message
            else:
                self.concentration = message
        self._publisher.send(lambda: [message])

    def active_alerts(self) -> dict[str, AlertMessage]:
        """For the thread that announces them, or under the lock."""
        return {label: alert for label, alert in self._alerts.items() if alert.active}

    def shift_of(self, tow: str) -> ShiftMessage | None:
        return self._messages(tow)[1] if tow in self._tows else None

    def is_behind(self) -> bool:
        return self._finder.backlog > BEHIND_FILES

    def beat(self) -> None:
        """Greet a new subscriber, or keep the heartbeat."""
        if (topics := self._publisher.new_subscriptions()) - {b"status"}:
            self._publisher.send(self._everything)
        elif topics or time.monotonic() >= self._status_due:
            self._status_due = time.monotonic() + _HEARTBEAT_S
            self._publisher.send(lambda: [self.status()])

    def sign_off(self) -> None:
        self._stopped = True
        self._publisher.send(self._everything)

    def status(self) -> StatusMessage:
        with self._lock:
            self._forget_old_commits()
            newest = max(self._tows.values(), key=lambda report: report.last_captured_ms, default=None)
            signs = self._signs(newest, alarms := self._alarms.current())
            condition, explanation = diagnose(signs, self._config.files.quiet_s)
            span_s = min(_RATE_SPAN_S, max(1, signs.running_s))
            return StatusMessage(
                **self.origin(),
                state="stopped" if self._stopped else "running",
                classified=sum(report.whole.shift.n for report in self._tows.values()),
                rejected=self._rejected,
                backlog=self._finder.backlog,
                ignored=self._finder.strays,
                rate_per_s=round(sum(added for _, added in self._recent) / span_s, 1),
                provider=self._model.provider,
                tow=newest.tow if newest else None,
                last_captured_at=clock.to_text(newest.last_captured_ms) if newest else None,
                condition=condition,
                explanation=explanation,
                data_age_s=signs.data_age_s,
                disk_free_gb=None if (free := free_bytes(self._config.db)) is None else round(free / 1e9, 2),
                alarms=alarms,
                alerts={label: alert.level_per_m3 for label, alert in self.active_alerts().items()},
            )

    def _signs(self, newest: TowReport | None, alarms: dict[str, str]) -> Signs:
        roi_s = newest.last_captured_ms / 1000 if newest else 0
        now, newest_s = time.monotonic(), max(roi_s, self._logbook.newest_frame_ms / 1000)
        return Signs(
            pause_alarm=alarms.get("disk") or alarms.get("database"),
            source_alarm=alarms.get("share") or alarms.get("source"),
            backlog=self._finder.backlog,
            roi_age_s=now - self._roi_arrived,
            frame_age_s=now - self._finder.frame_logs.grew,
            has_frame_logs=self._logbook.newest_frame_ms > 0,
            running_s=now - self._started,
            data_age_s=round(time.time() - newest_s, 1) if newest_s else None,
            excluded=self.concentration.excluded if self.concentration else None,
        )

    def _forget_old_commits(self) -> None:
        while self._recent and self._recent[0][0] < time.monotonic() - _RATE_SPAN_S:
            self._recent.popleft()

    def _everything(self) -> list[Message]:
        with self._lock:
            reports = sorted(self._tows.values(), key=lambda report: report.last_captured_ms)
            water: list[Message] = [*filter(None, [self.concentration]), *self._alerts.values()]
        return [*(message for report in reports for message in self._messages(report.tow)), *water, self.status()]

    def _messages(self, tow: str) -> tuple[CountsMessage, ShiftMessage]:
        return self._tows[tow].messages(self.origin(), self._config.shift.window_s, self._findings.get(tow, Findings()))

    def origin(self) -> dict[str, Any]:
        return {
            "run": self._run,
            "sent_at": clock.to_text(clock.now_ms()),
            "model": self._model.sha256,
            "model_name": self._model.name,
            "notice": self._model.card.notice,
        }
