"""Faults of the database and its disk."""

import json
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import rig
from plankwatch.store.connections import log_of
from plankwatch.store.state import state_folder

_FIXES = "SELECT count(*), count(DISTINCT measured_at) FROM log_rows"


def torn_log(voyage):
    """A zeroed page, a tail of garbage, a log that is all zeros, and one that is cut short."""

    def zero_a_page(data):
        return data[: len(data) // 2] + bytes(4096) + data[len(data) // 2 + 4096 :]

    def spoil_the_tail(data):
        return data[: len(data) // 3] + voyage.random.randbytes(len(data) - len(data) // 3)

    tears = [zero_a_page, lambda data: bytes(len(data)), spoil_the_tail, lambda data: data[: len(data) // 2]]
    tears = tears * 5 if not voyage.quick else tears[:2]
    for number, tear in enumerate(tears, 1):
        voyage.start("impatient")
        voyage.status()
        for _ in range(4):
            voyage.write(100)
            voyage.caught_up()
            voyage.send_fixes(5)
        voyage.note(f"note {number}")
        voyage.wait(lambda n=number: voyage.fixes_in_journal() == 20 * n)
        voyage.wait(lambda: f'"files":{len(voyage.labels)}}}' in voyage.journal())
        voyage.kill()
        log_of(voyage.db).write_bytes(torn := tear(log_of(voyage.db).read_bytes()))
        voyage.start()
        assert "journal gave back" in voyage.recover()["alarms"]["recovered"]
        assert max(state_folder(voyage.db).glob("*Z-cruise.duckdb.wal")).read_bytes() == torn
        assert voyage.rows("SELECT count(*), count(DISTINCT text) FROM notes") == [(number, number)]
        assert voyage.rows(_FIXES) == [(20 * number, 20 * number)]
    return f"{len(tears)} tears; every note and fix came back"


def torn_checkpoint(voyage):
    """Only some of its pages reach the disk. The ROIs' files are gone, so none of them can be classified again."""
    for _ in range(tears := voyage.size(20, 1)):
        voyage.start()
        paths = voyage.write(voyage.random.randint(500, 2000))
        voyage.caught_up()
        voyage.kill()
        for path in paths:
            path.unlink()
        rig.tear_checkpoint(voyage.db, voyage.random)
        voyage.start()
        assert "recovered" not in voyage.recover()["alarms"]
        voyage.stop()
    return f"{tears} tears, each with a wrong checksum"


def disk_nearly_full(voyage):
    voyage.settings["files.least_free_mb"] = 20
    filler = _fill_disk(voyage, leave_bytes=10**7)
    assert "MB free" in voyage.alarm("disk")
    voyage.write(500)
    voyage.send_fixes(10)
    voyage.note("written on a full disk")
    status = voyage.status(lambda status: status["backlog"] == 500)
    assert (status["condition"], status["classified"]) == ("paused", 200)
    filler.unlink()
    voyage.recover("disk")
    assert voyage.rows("SELECT text FROM notes") == [("written on a full disk",)]
    assert voyage.rows(_FIXES) == [(10, 10)]


def disk_full_in_commit(voyage):
    _survive_full_disk(voyage, 0, "Failed to commit")


def disk_full_in_checkpoint(voyage):
    """The batch is committed although its commit fails, so a retry would double it."""
    _survive_full_disk(voyage, 250_000, "checkpoint", "many_checkpoints")


def backup_and_restore(voyage):
    """Backups are made at full speed. The file is then destroyed, and the first backup put in its place."""
    voyage.start("many_checkpoints" if voyage.quick else "")
    voyage.write(200)
    voyage.caught_up()
    writing = threading.Thread(target=voyage.write, args=[voyage.size(60_000, 500)])
    writing.start()
    for _ in range(backups := voyage.size(5, 1)):
        before = voyage.status()["classified"]
        made = rig.plankwatch("backup", voyage.folder / "backups", "--config", voyage.config, "--keep", 9).stdout
        [(rois, distinct)] = rig.rows(made.split()[1].rstrip(","), "SELECT count(*), count(DISTINCT path) FROM rois")
        assert before <= rois == distinct
        time.sleep(1)
    writing.join()
    voyage.write(100)
    voyage.caught_up()
    voyage.note("after the backup")
    voyage.send_fixes(10)
    first = min((voyage.folder / "backups").iterdir())
    assert "in use" in rig.plankwatch("restore", first, "--config", voyage.config, expect=1).stderr
    voyage.stop()
    voyage.db.write_bytes(bytes(10_000))
    assert "restore" in rig.plankwatch("run", "--config", voyage.config, expect=1).stderr
    rig.plankwatch("restore", first, "--config", voyage.config)
    voyage.start()
    voyage.recover()
    assert voyage.rows("SELECT text FROM notes") == [("after the backup",)]
    assert voyage.rows(_FIXES) == [(10, 10)]
    return f"{backups} live backups; later notes and fixes came back"


def second_daemon(voyage):
    voyage.start()
    voyage.write(200)
    voyage.caught_up()
    assert "in use" in rig.plankwatch("run", "--config", voyage.config, expect=1).stderr
    voyage.write(200)
    voyage.recover()
    assert json.loads(rig.plankwatch("status", "--config", voyage.config, "--json").stdout)["classified"] == 400
    return "it is refused"


def _fill_disk(voyage, leave_bytes, *injected):
    voyage.mount("-t", "tmpfs", "-o", "size=60m", "disk", voyage.db.parent)
    voyage.start(*injected)
    voyage.write(200)
    voyage.caught_up()
    filler = Path(voyage.db.parent, "filler")
    with filler.open("wb", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(65_536))
        os.ftruncate(file.fileno(), max(0, file.tell() - leave_bytes))
    return filler


def _survive_full_disk(voyage, leave_bytes, cause, *injected):
    voyage.settings["files.least_free_mb"] = 0
    # With no room at all, the daemon would wait and not try.
    filler = _fill_disk(voyage, leave_bytes + 4096, *injected)
    voyage.write(3000)
    assert cause in (alarm := voyage.alarm("database")), alarm
    assert voyage.page("state")["status"]["condition"] == "paused"
    voyage.send_fixes(200)
    voyage.write(500)
    time.sleep(voyage.size(5, 1))
    filler.unlink()
    voyage.recover("database", "disk")
    voyage.wait(lambda: voyage.fixes_in_journal() == 200)
    assert voyage.rows(_FIXES) == [(200, 200)]
    assert ("database",) in voyage.rows("SELECT name FROM alarms")


FAULTS = [
    torn_log,
    torn_checkpoint,
    disk_nearly_full,
    disk_full_in_commit,
    disk_full_in_checkpoint,
    backup_and_restore,
    second_daemon,
]
