"""A database and a model of each released format must open whole in this version."""

import duckdb
import pytest

from formats import version1
from plankwatch.errors import PlankwatchError
from plankwatch.store.connections import log_of
from rig import SNOW, at, put_roi, rows


def test_version_1_opens_whole_and_takes_new_rois(ship, tmp_path):
    columns = (
        "SELECT table_name, column_name, data_type, is_nullable FROM duckdb_columns() WHERE NOT internal ORDER BY ALL"
    )
    ship.run_once()
    fresh = ship.rows(columns)
    ship.db, ship.model = version1.generate(tmp_path)
    put_roi(ship.rois / "vpr2", at(600), SNOW)
    status = ship.run_once()
    assert (status.classified, status.rejected) == (31, 1)
    assert ship.rows(columns) == fresh
    assert ship.rows("SELECT label, count, volume_m3 FROM concentration() WHERE tow = 'vpr1' ORDER BY 1") == [
        (label, count, pytest.approx(0.06)) for label, count in (("copepod", 20), ("diatom", 10), ("snow", 0))
    ]
    assert ship.rows("SELECT count(depth_m), count(latitude) FROM rois WHERE tow = 'vpr1'") == [(30, 30)]
    for view in ("notes", "rejects", "earlier_rois", "alarms", "alert_levels", "models", "reviews", "corrections"):
        assert len(rows(ship.db, f"FROM {view}")) == 1, view


def test_a_newer_database_is_left_untouched_even_with_a_torn_log(ship, tmp_path):
    ship.db, ship.model = version1.generate(tmp_path)
    with duckdb.connect(ship.db) as sql:
        sql.execute("UPDATE schema_version SET version = 99; CHECKPOINT; PRAGMA disable_checkpoint_on_shutdown")
        sql.execute("INSERT INTO alert_levels SELECT 'label ' || range, 1, 1 FROM range(100)")
    (log := log_of(ship.db)).write_bytes(log.read_bytes().replace(b"label 50", b"label ??"))
    before = ship.db.read_bytes(), log.read_bytes()
    with pytest.raises(PlankwatchError, match="Upgrade Plankwatch"):
        ship.run_once()
    assert (ship.db.read_bytes(), log.read_bytes()) == before
