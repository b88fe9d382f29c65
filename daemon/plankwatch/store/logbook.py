"""Writes frames, sensor readings and fixes, each with the place that its file has been read to."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from plankwatch.errors import PlankwatchError
from plankwatch.science.slices import TowSettings
from plankwatch.store.database import Database
from plankwatch.store.readings import Readings
from plankwatch.store.records import LogKind, LogRecord

_ONLY_IN_VIEWS = {"field_of_view_mm", "frame_width_px"}  # Nothing has to be cut again for these.


class Logbook:
    def __init__(self, database: Database) -> None:
        self._db = database
        with database.transaction():
            settings = database.rows("SELECT tow_id, settings FROM tow_folders")
            [(self._last_id,)] = database.rows("SELECT coalesce(max(log_id), 0) FROM log_files")
        self._settings = {tow_id: json.loads(text) for tow_id, text in settings}
        self._reach_ms = max((self.settings(tow_id).reach_ms for tow_id in self._settings), default=0)
        self._logs: dict[tuple[str, str | int], LogRecord] = {}
        self.newest_frame_ms = 0
        self.reload()

    def reload(self) -> None:
        """After a folder was dated anew, which moves its frames."""
        with self._db.transaction():
            rows = self._db.rows("SELECT * FROM log_files WHERE NOT superseded")
            logs = [LogRecord._make([*r[:6], (r[6]["size_bytes"], r[6]["modified_ns"]), *r[7:-1]]) for r in rows]
            self._logs = {log.key: log for log in logs}
            self.newest_frame_ms = max((log.last_ms or 0 for log in logs if log.kind == "frames"), default=0)

    def settings(self, tow_id: int) -> TowSettings:
        return TowSettings.model_validate(self._settings.get(tow_id, {}))

    def given(self, tow_id: int) -> dict[str, Any]:
        given: dict[str, Any] = self._settings.get(tow_id, {})
        return given

    def configure(self, tow_id: int, given: Mapping[str, object]) -> None:
        """Change the settings that are given, and drop those that are None. The tow keeps the others."""
        settings = {key: value for key, value in {**self.given(tow_id), **given}.items() if value is not None}
        if settings != self._settings.get(tow_id):
            with self._db.transaction() as sql:
                before, self._settings[tow_id] = self.settings(tow_id), settings
                full = self.settings(tow_id)
                self._reach_ms = max(self._reach_ms, full.reach_ms)
                sql.execute(
                    "UPDATE tow_folders SET settings = ?, frame_volume_ml = ?, layback_m = ?, frame_columns = ?, "
                    "pixel_mm = ? WHERE tow_id = ?",
                    [
                        json.dumps(settings),
                        full.frame_volume_ml,
                        full.layback_m,
                        full.frame_columns,
                        full.pixel_mm,
                        tow_id,
                    ],
                )
                if full.model_dump(exclude=_ONLY_IN_VIEWS) != before.model_dump(exclude=_ONLY_IN_VIEWS):
                    self._db.outdated.mark(tow_id)

    def find(self, kind: LogKind, name: str) -> LogRecord:
        return self._logs.get((kind, name)) or LogRecord(0, kind, name)

    def find_frames(self, folder_id: int, name: str) -> LogRecord:
        """A frame log belongs to its hour folder, wherever that is mounted."""
        return self._logs.get(("frames", folder_id), LogRecord(0, "frames", name, folder_id))._replace(name=name)

    def refuse(self, log: LogRecord, cause: str | None) -> None:
        """Note why a file cannot be used, or that it can after all. What it gave before is kept."""
        with self._db.transaction():
            self._save(log._replace(refusal=cause))

    def record(self, log: LogRecord, readings: Readings, *, anew: bool) -> None:
        """`anew` means from the file's start. That replaces its earlier rows, unless a logger has reused the name."""
        before = self._logs.get(log.key)
        table = pa.table(
            {
                "at": np.array(readings.at_ms, "datetime64[ms]"),
                "numbers": pa.array(readings.numbers, pa.list_(pa.float64()), from_pandas=True),  # NaN becomes NULL.
            }
        )
        with self._db.transaction() as sql:
            if before and before.last_ms is not None and (anew or list(readings.channels) != before.channels):
                is_later = not readings.at_ms or readings.at_ms[0] > before.last_ms
                if not anew or (log.kind != "frames" and log.settings == before.settings and is_later):
                    sql.execute("UPDATE log_files SET superseded = true WHERE log_id = ?", [log.log_id])
                    log, anew = log._replace(log_id=0), True
                else:
                    self._delete_rows(log)
            if anew:
                log = log._replace(last_ms=None, readings=0, skipped=0, problem=None)
            log = self._save(
                log._replace(
                    channels=list(readings.channels),
                    last_ms=readings.at_ms[-1] if readings.at_ms else log.last_ms,
                    readings=log.readings + len(table),
                    skipped=log.skipped + readings.skipped,
                    problem=log.problem or readings.problem,
                    refusal=None,
                )
            )
            if readings.at_ms:
                sql.register("incoming", table)
                sql.execute("INSERT INTO log_rows SELECT ?, * FROM incoming", [log.log_id])
                self._mark(log, min(readings.at_ms), max(readings.at_ms))
                if log.kind == "frames":
                    self.newest_frame_ms = max(self.newest_frame_ms, max(readings.at_ms))

    def forget(self, name: str) -> None:
        """Remove all that a sensor or navigation source gave."""
        with self._db.transaction() as sql:
            found = sql.execute(
                "DELETE FROM log_files WHERE name = ? AND kind != 'frames' RETURNING log_id, kind", [name]
            )
            logs = [LogRecord(log_id, kind, name) for log_id, kind in found.fetchall()]
            for log in logs:
                self._delete_rows(log)
                self._logs.pop(log.key, None)
        if not logs:
            raise PlankwatchError(f"The database has no sensor or navigation log {name}. The `logs` view lists them.")

    def _save(self, log: LogRecord) -> LogRecord:
        stamp = dict(zip(("size_bytes", "modified_ns"), log.stamp, strict=True))
        if log.log_id:
            self._db.rows("DELETE FROM log_files WHERE log_id = ?", [log.log_id])
        else:
            self._last_id += 1
            log = log._replace(log_id=self._last_id)
        self._db.rows(f"INSERT INTO log_files VALUES ({'?, ' * len(log)} false)", [*log[:6], stamp, *log[7:]])
        self._logs[log.key] = log
        return log

    def _delete_rows(self, log: LogRecord) -> None:
        span = "SELECT epoch_ms(min(measured_at)), epoch_ms(max(measured_at)) FROM log_rows WHERE log_id = ?"
        [(first_ms, last_ms)] = self._db.rows(span, [log.log_id])
        if first_ms is not None:
            self._db.rows("DELETE FROM log_rows WHERE log_id = ?", [log.log_id])
            self._mark(log, first_ms, last_ms)

    def _mark(self, log: LogRecord, first_ms: int, last_ms: int) -> None:
        if log.folder_id is None:
            self._db.outdated.mark_time(first_ms, last_ms, self._reach_ms)
        else:
            [(tow_id,)] = self._db.rows("SELECT tow_id FROM hour_folders WHERE folder_id = ?", [log.folder_id])
            self._db.outdated.mark(tow_id, first_ms)
