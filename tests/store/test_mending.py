"""Checkpoints that were cut off, simulated by keeping only some of the pages that a real one wrote."""

import random
import shutil

import duckdb
import pytest

from plankwatch.cruise import Cruise
from plankwatch.errors import PlankwatchError
from plankwatch.store import backup
from plankwatch.store.blocks import HEADER_BYTES, torn_blocks
from plankwatch.store.connections import log_of
from rig import at, put_roi, rows, tear_checkpoint

BLOCK_BYTES = 2**18


@pytest.fixture
def crashed(ship):
    """The files are gone, and the log holds what no journal has. So nothing could be had again."""
    paths = [put_roi(ship.tow, at(second)) for second in range(50)]
    ship.run_once()
    for path in paths:
        path.unlink()
    with duckdb.connect(ship.db) as sql:
        sql.execute("PRAGMA disable_checkpoint_on_shutdown; UPDATE results SET width_px = 77")
    return ship


def flip(path, place):
    with path.open("r+b") as file:
        file.seek(place)
        byte = file.read(1)[0]
        file.seek(place)
        file.write(bytes([byte ^ 1]))


def files(ship):
    return ship.db.read_bytes(), log_of(ship.db).exists() and log_of(ship.db).read_bytes()


@pytest.mark.parametrize("seed", range(3))
def test_a_checkpoint_that_was_cut_off_costs_nothing(crashed, seed):
    tear_checkpoint(crashed.db, random.Random(seed))
    with pytest.raises(duckdb.Error, match="checksum"):
        crashed.rows("FROM rois")
    with pytest.raises(PlankwatchError, match="`plankwatch run` or `correct` mends it"):
        Cruise(crashed.db)
    assert not crashed.run_once().alarms
    assert crashed.rows("SELECT count(*), min(width_px) FROM rois") == [(50, 77)]


def test_a_wrong_checksum_that_no_crash_explains_stays_wrong(crashed):
    tear_checkpoint(crashed.db, random.Random(0))
    log_of(crashed.db).unlink()
    before = files(crashed)
    with pytest.raises(PlankwatchError, match="restore"):
        crashed.run_once()
    assert files(crashed) == before


def test_a_file_with_other_damage_too_is_refused_and_left_as_it_was(crashed):
    [(block,)] = crashed.rows("SELECT max(block_id) FROM pragma_storage_info('slice_counts')")
    tear_checkpoint(crashed.db, random.Random(0))
    flip(crashed.db, HEADER_BYTES + block * BLOCK_BYTES + 100)
    before = files(crashed)
    with pytest.raises(PlankwatchError, match="restore"):
        crashed.run_once()
    assert files(crashed) == before


def test_every_metadata_block_is_checked_also_behind_a_long_list_of_free_ones(ship):
    ship.run_once()
    with duckdb.connect(ship.db) as sql:
        sql.execute("CREATE TABLE noise AS SELECT hash(range) FROM range(20_000_000); CHECKPOINT")
        sql.execute("; ".join(f"CREATE TABLE t{n} AS SELECT hash(range) FROM range(9)" for n in range(150)))
        sql.execute("CHECKPOINT; DROP TABLE noise")
    assert ship.rows("SELECT free_blocks > 512 FROM pragma_database_size()") == [(True,)]
    starts = {HEADER_BYTES + n * BLOCK_BYTES for (n,) in ship.rows("SELECT block_id FROM pragma_metadata_info()")}
    assert len(starts) > 1
    assert torn_blocks(ship.db) == {}
    for start in starts:
        flip(ship.db, start)
    assert torn_blocks(ship.db).keys() == starts


@pytest.mark.parametrize("data", [b"", bytes(10**6), b"\x01" * 10**6, random.Random(0).randbytes(10**6)], ids=len)
def test_a_file_of_another_kind_has_no_torn_blocks(tmp_path, data):
    (path := tmp_path / "other").write_bytes(data)
    assert torn_blocks(path) == {}


def test_a_query_during_a_tow_copies_again_if_its_copy_met_a_checkpoint(crashed, monkeypatch):
    def copy_and_tear(source, target):
        monkeypatch.undo()
        shutil.copyfile(source, target)
        shutil.copyfile(log_of(source), log_of(target))
        tear_checkpoint(target, random.Random(0))

    def in_use(_):
        raise backup.DatabaseInUseError

    monkeypatch.setattr(backup, "open_for_reading", in_use)
    monkeypatch.setattr(backup.shutil, "copyfile", copy_and_tear)
    with backup.readable(crashed.db) as copy:
        assert copy != crashed.db
        assert rows(copy, "SELECT count(*), min(width_px) FROM rois") == [(50, 77)]
