"""What reaches the database through the journal: the watch's notes, levels and reviews, alerts, and live readings."""

import threading
from collections import Counter
from collections.abc import Mapping
from typing import Literal

from plankwatch.autodeck import clock
from plankwatch.store.database import Database
from plankwatch.store.journal import Entry, Journal
from plankwatch.store.logbook import Logbook
from plankwatch.store.mending import keep_last_log
from plankwatch.store.readings import Readings
from plankwatch.store.records import LogKind
from plankwatch.store.reviews import enter_review

NoteKind = Literal["note", "start", "end"]
_STATEMENTS = {
    "note": """INSERT INTO watch_notes VALUES
               ($note_id, $tow, epoch_ms($noted_ms::BIGINT), $mark, $text, epoch_ms($written_ms::BIGINT), NULL)""",
    "withdrawal": "UPDATE watch_notes SET withdrawn_at = epoch_ms($at_ms::BIGINT) WHERE note_id = $note_id",
    "level": "DELETE FROM alert_levels WHERE label = $label",
    "alert": """INSERT INTO alert_events VALUES
                ($tow, $label, $active, $captured_at::TIMESTAMP, $level_per_m3, $per_m3, $per_m3_low)""",
}


def write_readings(journal: Journal, kind: LogKind, name: str, readings: Readings) -> None:
    journal.write("readings", log=[kind, name], readings=vars(readings))


class Entries:
    def __init__(
        self, database: Database, logbook: Logbook, journal: Journal, config_levels: Mapping[str, float]
    ) -> None:
        self._db = database
        self._logbook = logbook
        self._journal = journal
        self._config_levels = config_levels
        self._numbering = threading.Lock()
        self._last_note_id = 0
        self.levels: Mapping[str, float] = {}
        with database.transaction():
            self._load()

    def catch_up(self) -> str | None:
        """Enter what the journal has and the database lacks. Returns an account if the database had lost anything."""
        missed, unreadable = self._journal.attach(self._db, self._apply)
        marked = max((entry["files"] for entry in missed if entry["kind"] == "mark"), default=0)
        lost_files = marked and max(0, marked - self._files())
        # A kill, or a pause, leaves entries waiting. But each mark was made after the entries before it were in.
        if not (self._db.torn_log or lost_files or unreadable or sum(e["kind"] == "mark" for e in missed) > 1):
            return None
        kinds = Counter(entry["kind"] for entry in missed)
        readings = sum(len(entry["readings"]["at_ms"]) for entry in missed if entry["kind"] == "readings")
        account = [
            "The database had lost its latest changes, as after a power cut or a restore.",
            f"{f'At least {lost_files:,}' if lost_files else 'Any lost'} ROIs are classified again if their files are "
            f"still there. The journal gave back {kinds['note']:,} notes, {kinds['decisions']:,} screens of reviews "
            f"and {readings:,} live readings.",
        ]
        if unreadable:
            account.append(f"{unreadable:,} entries of {self._journal.path} are damaged too, and are LOST.")
        if log := self._db.torn_log or keep_last_log(self._db.path):
            account.append(f"The write-ahead log is kept as {log}.")
        return " ".join(account)

    def mark(self, files: int) -> None:
        """Note how many files the database has recorded, so that a later loss shows."""
        self._journal.write("mark", files=files)

    def set_level(self, label: str, per_m3: float | None) -> None:
        """It holds until the config's level for this class is changed. None is no alert."""
        self._journal.write("level", label=label, levels=[per_m3, self._config_levels.get(label)])

    def record_alert(self, tow: str, event: Mapping[str, object]) -> None:
        self._journal.write("alert", tow=tow, **event)

    def add_note(self, tow: str, noted_ms: int, kind: NoteKind, text: str) -> None:
        with self._numbering, self._db.snapshot():  # With the database closed, the next free number is not known.
            note = {"note_id": self._last_note_id + 1, "tow": tow, "noted_ms": noted_ms, "mark": kind, "text": text}
            self._journal.write("note", **note, written_ms=clock.now_ms())

    def withdraw_note(self, note_id: int) -> bool:
        """Hide it from the views. Its row stays. False if there is no such note."""
        with self._db.snapshot() as sql:
            found = sql.execute("FROM watch_notes WHERE note_id = ? AND withdrawn_at IS NULL", [note_id]).fetchall()
        if found:
            self._journal.write("withdrawal", note_id=note_id, at_ms=clock.now_ms())
        return bool(found)

    def _apply(self, entries: list[Entry]) -> None:
        feeds: dict[tuple[LogKind, str], Readings] = {}  # Days of readings go in at once after a restore.
        for entry in entries:
            if entry["kind"] == "readings":
                new = Readings(**entry["readings"])
                key = entry["log"][0], entry["log"][1]
                if key in feeds and feeds[key].channels != new.channels:
                    self._logbook.record(self._logbook.find(*key), feeds.pop(key), anew=False)
                feeds.setdefault(key, Readings(new.channels)).extend(new)
            elif entry["kind"] in ("decisions", "undoing"):
                enter_review(self._db, entry)
            elif statement := _STATEMENTS.get(entry["kind"]):
                self._db.rows(statement, {key: value for key, value in entry.items() if f"${key}" in statement})
                if entry["kind"] == "level":
                    self._db.rows("INSERT INTO alert_levels VALUES (?, ?, ?)", [entry["label"], *entry["levels"]])
                self._load()
        for key, readings in feeds.items():
            self._logbook.record(self._logbook.find(*key), readings, anew=False)

    def _load(self) -> None:
        [(self._last_note_id,)] = self._db.rows("SELECT coalesce(max(note_id), 0) FROM watch_notes")
        stored = self._db.rows("SELECT label, per_m3, config_per_m3 FROM alert_levels")
        entered = {label: level for label, level, overridden in stored if overridden == self._config_levels.get(label)}
        self.levels = {label: level for label, level in {**self._config_levels, **entered}.items() if level is not None}

    def _files(self) -> int:
        with self._db.transaction():
            [(files,)] = self._db.rows("SELECT (SELECT count(*) FROM results) + (SELECT count(*) FROM failures)")
        return int(files)
