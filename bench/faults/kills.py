"""kill -9. The first function's 125 kills and the others' 25 each make 225."""

import shutil
import time

import rig


def kill_at_work(voyage):
    stored = interrupted = 0
    for number in range(kills := voyage.size(125, 3)):
        voyage.write(stored + 4000 - len(voyage.labels))
        voyage.start("many_checkpoints")
        announced = 0
        if number % 5 == 2:
            time.sleep(voyage.random.uniform(0, 1))
        else:
            announced = voyage.status(lambda status, before=stored: status["classified"] > before)["classified"]
            time.sleep(voyage.random.uniform(0, 0.2))
        voyage.kill()
        [(stored,)] = rig.rows_after_kill(voyage.db, "SELECT count(*) FROM results")
        assert stored >= announced, "A ROI that was announced is gone."
        interrupted += stored < len(voyage.labels)
    voyage.start()
    voyage.recover()
    return f"{kills} kills, {interrupted} with work left"


def kill_in_checkpoint(voyage):
    hits = 0
    for _ in range(kills := voyage.size(25, 2)):
        voyage.write(1000)
        hits += _kill_inside(voyage, "flag_checkpoints", 0.02)
    voyage.start()
    voyage.recover()
    return f"{kills} kills, {hits} inside one"


def kill_in_survey(voyage):
    """Each tow's slices, places and estimates are made in a transaction beside the writer's."""
    hits = 0
    for _ in range(kills := voyage.size(25, 2)):
        voyage.write(1000)
        hits += _kill_inside(voyage, "flag_surveys many_checkpoints", 0.6, meanwhile=lambda: voyage.write(1))
    voyage.start()
    voyage.recover()
    surveyed = _surveyed(voyage)
    shutil.rmtree(voyage.db.parent)
    voyage.start()
    voyage.caught_up()
    assert surveyed == _surveyed(voyage), "They differ from those of a run without kills."
    return f"{kills} kills, {hits} inside one"


def _surveyed(voyage):
    estimates = "SELECT label, count, round(estimate, 3) FROM community"
    return [voyage.rows(f"{sql} ORDER BY ALL") for sql in ("FROM slices", "FROM roi_places", estimates)]


def kill_in_first_start(voyage):
    voyage.write(500)
    hits = 0
    for _ in range(kills := voyage.size(25, 2)):
        voyage.stop()
        shutil.rmtree(voyage.db.parent)
        hits += _kill_inside(voyage, "flag_first_start", 0.1)
        voyage.start()
        voyage.recover()
        assert not list(voyage.db.parent.glob(".*")), "A half-made database was left."
    return f"{kills} kills, {hits} while the file was made"


def kill_in_migration(voyage):
    voyage.write(voyage.size(20_000, 500))
    voyage.start()
    voyage.caught_up()
    voyage.stop()
    original, hits = shutil.copy(voyage.db, voyage.folder), 0
    for _ in range(kills := voyage.size(25, 2)):
        voyage.stop()
        shutil.copy(original, voyage.db)
        hits += _kill_inside(voyage, "later_version", 0.1)
        [(version, columns)] = rig.rows_after_kill(
            voyage.db,
            "SELECT version, (SELECT count(*) FROM duckdb_columns() WHERE column_name = 'roi_px') FROM schema_version",
        )
        assert (version, bool(columns)) in ((1, False), (2, True)), "It was left half migrated."
        voyage.start("later_version")
        voyage.recover()
        assert voyage.rows("SELECT count(roi_px) FROM results") == [(len(voyage.labels),)]
    return f"{kills} kills, {hits} inside one, to a simulated version 2"


def _kill_inside(voyage, injected, within_s, meanwhile=lambda: None):
    for name in ("begun", "inside"):
        voyage.flag(name).unlink(missing_ok=True)
    voyage.start(injected)
    voyage.wait(voyage.flag("begun").exists)
    deadline = time.monotonic() + voyage.random.uniform(0, within_s)
    while time.monotonic() < deadline:
        meanwhile()
        time.sleep(0.001)
    voyage.kill()
    return voyage.flag("inside").exists()


FAULTS = [kill_at_work, kill_in_checkpoint, kill_in_survey, kill_in_first_start, kill_in_migration]
