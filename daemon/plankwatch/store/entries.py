"""What the watch enters, and the alerts that follow from it."""

from collections.abc import Mapping
from typing import Literal

from plankwatch.autodeck import clock
from plankwatch.store.database import Database

NoteKind = Literal["note", "start", "end"]


class Entries:
    def __init__(self, database: Database, config_levels: Mapping[str, float]) -> None:
        self._db = database
        self._config_levels = config_levels
        with database.transaction():
            stored = database.rows("SELECT label, per_m3, config_per_m3 FROM alert_levels")
        entered = {label: level for label, level, overridden in stored if overridden == config_levels.get(label)}
        self.levels: Mapping[str, float] = {k: v for k, v in {**config_levels, **entered}.items() if v is not None}

    def set_level(self, label: str, per_m3: float | None) -> None:
        """It holds until the config's level for this class is changed. None is no alert."""
        with self._db.transaction() as sql:
            sql.execute("DELETE FROM alert_levels WHERE label = ?", [label])
            sql.execute("INSERT INTO alert_levels VALUES (?, ?, ?)", [label, per_m3, self._config_levels.get(label)])
            self.levels = {k: v for k, v in {**self.levels, label: per_m3}.items() if v is not None}

    def record_alert(self, tow: str, event: Mapping[str, object]) -> None:
        with self._db.transaction() as sql:
            sql.execute(
                """INSERT INTO alert_events
                   SELECT tow_id, $label, $active, $captured_at::TIMESTAMP, $level_per_m3, $per_m3, $per_m3_low
                   FROM tow_folders WHERE tow = $tow""",
                {"tow": tow, **event},
            )

    def add_note(self, tow_id: int, noted_ms: int, kind: NoteKind, text: str) -> None:
        with self._db.transaction() as sql:
            sql.execute(
                """INSERT INTO watch_notes
                   SELECT count(*) + 1, ?, epoch_ms(?::BIGINT), ?, ?, epoch_ms(?::BIGINT), NULL FROM watch_notes""",
                [tow_id, noted_ms, kind, text, clock.now_ms()],
            )

    def withdraw_note(self, note_id: int) -> bool:
        """Hide it from the views. Its row stays. False if there is no such note."""
        with self._db.transaction():
            [(changed,)] = self._db.rows(
                "UPDATE watch_notes SET withdrawn_at = epoch_ms(?::BIGINT) WHERE note_id = ? AND withdrawn_at IS NULL",
                [clock.now_ms(), note_id],
            )
        return bool(changed)
