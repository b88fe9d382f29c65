import shutil

import pytest

from plankwatch.errors import PlankwatchError
from plankwatch.store import backup
from plankwatch.store.backup import back_up, restore
from rig import put_roi, rows


def test_only_older_backups_of_the_same_database_are_removed(ship, tmp_path):
    folder = tmp_path / "backups"
    ship.run_once()
    other_cruise = back_up(ship.db, folder, 2).path.rename(folder / "cruise-20010101T000000Z.duckdb")
    ship.db.unlink()
    for index, year in enumerate((2090, 2080, 2070)):  # The clock went backwards.
        put_roi(ship.tow, index=index)
        ship.run_once()
        back_up(ship.db, folder, 2).path.rename(folder / f"cruise-{year}0101T000000Z.duckdb")
    counts = {path: rows(path, "SELECT count(*) FROM rois")[0][0] for path in folder.iterdir()}
    assert counts.pop(other_cruise) == 0
    assert sorted(counts.values()) == [2, 3]


def test_a_damaged_database_makes_no_backup_and_costs_none(ship, tmp_path):
    put_roi(ship.tow)
    ship.run_once()
    good = back_up(ship.db, tmp_path / "backups", 1).path.rename(tmp_path / "backups/cruise-20010101T000000Z.duckdb")
    ship.db.write_bytes(damaged := ship.db.read_bytes().replace(b"roi.4500", b"roi.4501"))
    with pytest.raises(PlankwatchError, match="No sound copy"):
        back_up(ship.db, good.parent, 1)
    assert list(good.parent.iterdir()) == [good]
    rois, kept = restore(good, ship.db)
    assert (rois, kept.read_bytes()) == (1, damaged)
    assert ship.run_once().classified == 1


def test_a_copy_that_a_checkpoint_overtook_is_made_again(ship, tmp_path, monkeypatch):
    ship.run_once()
    copy = shutil.copyfile

    def copy_then_change(source, target):
        monkeypatch.undo()
        copy(source, target)
        put_roi(ship.tow)
        ship.run_once()

    monkeypatch.setattr(backup.shutil, "copyfile", copy_then_change)
    assert back_up(ship.db, tmp_path / "backups", 1).rois == 1


def test_a_backup_is_refused_where_it_would_fill_the_disk(ship, tmp_path, monkeypatch):
    ship.run_once()
    monkeypatch.setattr(backup, "free_bytes", lambda _: 2 * ship.db.stat().st_size)
    with pytest.raises(PlankwatchError, match="Make room"):
        back_up(ship.db, tmp_path / "backups", 1)


def test_restoring_something_else_leaves_the_database_alone(ship):
    ship.run_once()
    before = ship.db.read_bytes()
    for wrong in (ship.model, ship.db, ship.db.with_name("missing")):
        with pytest.raises(PlankwatchError):
            restore(wrong, ship.db)
    assert ship.db.read_bytes() == before
