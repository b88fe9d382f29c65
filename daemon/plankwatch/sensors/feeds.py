"""Lines from the network: UDP datagrams sent to us, or a TCP server that we connect to."""

import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from plankwatch.alarms import Alarms
from plankwatch.autodeck import clock
from plankwatch.config import LogSource
from plankwatch.errors import DatabaseError, UnusableLogError
from plankwatch.sensors.follow import Passage, lines_of
from plankwatch.sensors.nmea import parse_nmea, stated_instant_ms
from plankwatch.sensors.table import parse_table
from plankwatch.store.entries import write_readings
from plankwatch.store.journal import Journal
from plankwatch.store.readings import Readings
from plankwatch.store.records import LogKind

SILENCE_S = 20.0
_COMMIT_EVERY_S = 0.5
_RETRY_S = 1.0
_LONGEST_LINE_BYTES = 4096
_MOST_HELD = 200_000  # readings, while not even the journal can be written: two days of GPS


class Feed:
    """A feed cannot be read again, so its readings go to the journal twice a second, and once more at a stop."""

    def __init__(self, kind: LogKind, source: LogSource, journal: Journal, alarms: Alarms) -> None:
        self._kind = kind
        self._source = source
        self._journal = journal
        self._alarms = alarms
        self._name = f"{kind} {source.source}"
        self._address = urlsplit(source.source)
        self._waiting = Readings([])
        self._last_ms: int | None = None
        self._vouched_ms: int | None = None  # the receiver's clock less the monotonic one
        self._retry_at = 0.0
        self._used = time.monotonic()  # when it last gave a reading
        self._problem: str | None = None  # since then

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with self._open() as connection:
                    self._listen(connection, stop)
            except OSError as error:
                self._alarms.set(self._name, f"No {self._kind} from {self._source.source}: {error.strerror or error}.")
                stop.wait(_RETRY_S)
            finally:
                self._retry_at = 0
                self._commit()

    def complaint(self) -> str:
        """For when it has given no reading."""
        cause = f"only unusable lines, such as {self._problem}" if self._problem else "nothing usable"
        return f"No {self._kind} from {self._source.source}: it sends {cause}."

    def _open(self) -> socket.socket:
        address = (self._address.hostname or "", self._address.port or 0)
        if self._address.scheme == "tcp":
            return socket.create_connection(address, timeout=3)
        listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # Other programs hear a broadcast too.
            listener.bind(address)
        except OSError:
            listener.close()
            raise
        return listener

    def _listen(self, connection: socket.socket, stop: threading.Event) -> None:
        connection.settimeout(0.1)
        is_stream, unfinished = self._address.scheme == "tcp", b""
        heard = committed = time.monotonic()
        while not stop.is_set():
            with suppress(TimeoutError):
                data = connection.recv(65_536)
                heard = time.monotonic()
                if is_stream:
                    if not data:
                        raise ConnectionError("the server closed the connection")
                    data = unfinished + data
                    end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
                    data, unfinished = data[:end], data[end:][-_LONGEST_LINE_BYTES:]
                self._take(lines_of(data))
            if (now := time.monotonic()) - committed >= _COMMIT_EVERY_S:
                committed = now
                self._commit()
                if is_stream and now - heard > SILENCE_S:  # A server that lost power never says so.
                    raise ConnectionError("the server has gone silent")
                if now - self._used > SILENCE_S:
                    self._alarms.set(self._name, self.complaint())

    def _take(self, lines: list[str]) -> None:
        passage, now_ms = Passage(lines, head=lines, last_ms=self._last_ms), clock.now_ms()
        try:
            if self._source.columns:
                readings = parse_table(passage, self._kind, self._source, now_ms)
            else:
                readings = parse_nmea(passage, self._source, self._steady_ms(lines, now_ms))
        except UnusableLogError as error:
            readings = Readings([], skipped=len(lines), problem=str(error))
        self._problem = readings.problem or self._problem
        if len(self._waiting.at_ms) >= _MOST_HELD:
            self._alarms.set(self._name, f"The disk is full, and readings from {self._source.source} are being LOST.")
            return
        self._waiting.extend(readings)
        if readings.at_ms:
            self._waiting.channels = readings.channels
            self._last_ms, self._used, self._problem = readings.at_ms[-1], time.monotonic(), None
            self._alarms.set(self._name, None)

    def _steady_ms(self, lines: list[str], now_ms: int) -> int:
        """The present, by the receiver once it has given a date, since our own clock may be wrong or may jump."""
        ticks_ms = time.monotonic_ns() // 1_000_000
        if stated_ms := stated_instant_ms(lines, self._source):
            self._vouched_ms = stated_ms - ticks_ms
            message = (
                f"{self._source.source} says that it is {clock.to_text(stated_ms)}, and this computer "
                f"{clock.to_text(now_ms)}. Fixes keep the receiver's time. Set the computer's clock, in UTC."
            )
            disagree = abs(stated_ms - now_ms) > clock.TOLERANCE_MS
            self._alarms.set(f"clock {self._source.source}", message if disagree else None)
        return now_ms if self._vouched_ms is None else self._vouched_ms + ticks_ms

    def _commit(self) -> None:
        if self._waiting.at_ms and time.monotonic() >= self._retry_at:
            try:
                write_readings(self._journal, self._kind, self._source.source, self._waiting)
                self._waiting, problem = Readings([]), None
            except DatabaseError as error:
                self._retry_at = time.monotonic() + 2 * _RETRY_S
                problem = f"Readings from {self._source.source} are held in memory, so do not restart. {error}"
            self._alarms.set(f"journal {self._source.source}", problem)
