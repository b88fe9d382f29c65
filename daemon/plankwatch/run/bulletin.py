"""The daemon's present state, as messages."""

import math
import threading
import time
import uuid
from collections import deque
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from plankwatch.alarms import Alarms
from plankwatch.autodeck import clock
from plankwatch.files import free_bytes
from plankwatch.find.finder import Finder
from plankwatch.publish.health import BEHIND_FILES, Signs, diagnose
from plankwatch.publish.messages import (
    AlertMessage,
    ClassCount,
    ConcentrationMessage,
    CountsMessage,
    Message,
    ShiftMessage,
    ShiftState,
    StatusMessage,
)
from plankwatch.publish.publisher import Publisher
from plankwatch.run.setup import Setup
from plankwatch.science.shift import is_pure
from plankwatch.store.logbook import Logbook
from plankwatch.store.models import StoredModel
from plankwatch.store.tally import Sample, Tally

_HEARTBEAT_S = 0.5
_RATE_SPAN_S = 10


class Bulletin:
    """The writer posts to it after each commit. The daemon calls `beat` many times a second."""

    def __init__(self, publisher: Publisher, setup: Setup, finder: Finder, logbook: Logbook, alarms: Alarms) -> None:
        self.concentration: ConcentrationMessage | None = None
        self._publisher = publisher
        self._config, _, self._model, self._labels = setup
        self._status_due = 0.0
        self._finder = finder
        self._logbook = logbook
        self._alarms = alarms
        self._run = uuid.uuid4().hex
        self._lock = threading.Lock()
        self._tows: dict[str, tuple[CountsMessage, ShiftMessage]] = {}
        self._rejected = 0
        self._started = time.monotonic()
        self._recent: deque[tuple[float, int]] = deque()  # the time and size of each recent commit
        self._stopped = False
        self._alerts: dict[str, AlertMessage] = {}
        self._roi_arrived = -math.inf

    def post(self, tallies: Sequence[tuple[str, StoredModel, Tally]], added: int, rejected: int, *, live: bool) -> None:
        """Announce what has been committed. `live` if any of it was not there at the start."""
        changed = {tow: self._describe(tow, model, tally) for tow, model, tally in tallies}
        with self._lock:
            self._tows |= changed
            self._rejected = rejected
            self._roi_arrived = time.monotonic() if live else self._roi_arrived
            self._recent.append((time.monotonic(), added))
            self._forget_old_commits()
        self._publisher.send(lambda: [*(m for pair in changed.values() for m in pair), self.status()])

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
        return pair[1] if (pair := self._tows.get(tow)) else None

    def is_behind(self) -> bool:
        return self._finder.backlog > BEHIND_FILES

    def beat(self) -> None:
        """Greet a new subscriber, or keep the heartbeat."""
        if self._publisher.has_new_subscriber():
            self._publisher.send(self._everything)
        elif time.monotonic() >= self._status_due:
            self._status_due = time.monotonic() + _HEARTBEAT_S
            self._publisher.send(lambda: [self.status()])

    def sign_off(self) -> None:
        self._stopped = True
        self._publisher.send(self._everything)

    def status(self) -> StatusMessage:
        with self._lock:
            self._forget_old_commits()
            counts = [message for message, _ in self._tows.values()]
            newest = max(counts, key=lambda message: message.last_captured_at, default=None)
            signs = self._signs(newest, alarms := self._alarms.current())
            condition, explanation = diagnose(signs, self._config.files.quiet_s)
            span_s = min(_RATE_SPAN_S, max(1, signs.running_s))
            return StatusMessage(
                **self.origin(),
                state="stopped" if self._stopped else "running",
                classified=sum(message.n for message in counts),
                rejected=self._rejected,
                backlog=self._finder.backlog,
                ignored=self._finder.strays,
                rate_per_s=round(sum(added for _, added in self._recent) / span_s, 1),
                provider=self._model.provider,
                tow=newest.tow if newest else None,
                last_captured_at=newest.last_captured_at if newest else None,
                condition=condition,
                explanation=explanation,
                data_age_s=signs.data_age_s,
                disk_free_gb=None if (free := free_bytes(self._config.db)) is None else round(free / 1e9, 2),
                alarms=alarms,
                alerts={label: alert.level_per_m3 for label, alert in self.active_alerts().items()},
            )

    def _signs(self, newest: CountsMessage | None, alarms: dict[str, str]) -> Signs:
        roi_s = datetime.fromisoformat(newest.last_captured_at).timestamp() if newest else 0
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
            pairs = sorted(self._tows.values(), key=lambda pair: pair[0].last_captured_at)
            water: list[Message] = [*filter(None, [self.concentration]), *self._alerts.values()]
        return [*(message for pair in pairs for message in pair), *water, self.status()]

    def origin(self) -> dict[str, Any]:
        return {
            "run": self._run,
            "sent_at": clock.to_text(clock.now_ms()),
            "model": self._model.sha256,
            "model_name": self._model.name,
            "notice": self._model.card.notice,
        }

    def _describe(self, tow: str, model: StoredModel, tally: Tally) -> tuple[CountsMessage, ShiftMessage]:
        whole = self._state(tally.whole())
        end_ms, window = tally.newest_window()
        about = self.origin() | {"tow": tow, "model": model.sha256, "model_name": model.name}
        about["notice"] = model.card.notice
        return (
            CountsMessage(
                **about, n=whole.n, last_captured_at=clock.to_text(tally.last_captured_ms), classes=whole.classes
            ),
            ShiftMessage(
                **about,
                **dict(self._state(window)),
                window_end=clock.to_text(end_ms),
                window_s=self._config.shift.window_s,
                whole_tow=whole,
            ),
        )

    def _state(self, sample: Sample) -> ShiftState:
        threshold = sample.shift.threshold
        columns = (self._labels.names, sample.counts.tolist(), sample.accepted.tolist(), self._labels.living)
        classes = [
            ClassCount(label=label, count=count, accepted=kept, living=living, pure=is_pure(kept, living, threshold))
            for label, count, kept, living in zip(*columns, strict=True)
        ]
        return ShiftState(**sample.shift._asdict(), classes=classes)
