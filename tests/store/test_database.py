from contextlib import closing

import duckdb
import pytest

from plankwatch.cruise import Cruise
from plankwatch.errors import PlankwatchError
from plankwatch.store import survey
from plankwatch.store.database import Database
from rig import put_roi


def execute(path, sql):
    with duckdb.connect(path) as connection:
        connection.execute(sql)


def newer(ship):
    ship.run_once()
    execute(ship.db, "UPDATE schema_version SET version = 2")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (newer, "Upgrade Plankwatch"),
        (lambda ship: execute(ship.db, "CREATE TABLE thesis AS SELECT 1"), "not a Plankwatch database"),
        (lambda ship: ship.db.write_text("my notes\n" * 2000), "Cannot open"),
        (lambda ship: ship.db.touch(), "Cannot open"),
    ],
)
def test_a_file_that_is_not_ours_to_write_is_refused_untouched(ship, make, cause):
    make(ship)
    before = ship.db.read_bytes()
    with pytest.raises(PlankwatchError, match=cause):
        ship.run_once()
    assert ship.db.read_bytes() == before


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM results",
        "COPY rois TO '{folder}/out.csv'",
        "ATTACH '{folder}/other.duckdb'",
        "FROM read_blob('{folder}/colours.onnx')",
        "SET enable_external_access = true",
    ],
)
def test_a_query_reaches_nothing_but_the_results(ship, tmp_path, sql):
    put_roi(ship.tow)
    ship.run_once()
    before = ship.db.read_bytes(), sorted(tmp_path.iterdir())
    with pytest.raises(PlankwatchError, match="query failed"), Cruise(ship.db) as cruise:
        cruise.query(sql.format(folder=tmp_path))
    assert (ship.db.read_bytes(), sorted(tmp_path.iterdir())) == before


def test_a_lean_database_gives_a_large_query_its_memory_and_then_takes_it_back(tmp_path):
    with closing(Database(tmp_path / "cruise.duckdb")) as database:
        with database.transaction() as sql:
            sql.execute("CREATE TABLE noise AS SELECT hash(range) AS n FROM range(12_000_000)")
        database.run_lean()
        with database.snapshot() as sql:
            assert sql.execute("SELECT len(list(n)) FROM noise").fetchall() == [(12_000_000,)]
        with database.transaction():
            assert database.rows("SELECT sum(memory_usage_bytes) FROM duckdb_memory()")[0][0] <= 80e6


def test_a_survey_that_outgrows_the_lean_memory_is_made_again_with_more(ship, monkeypatch):
    def hungry(sql, *arguments):
        sql.execute("SELECT len(list(range)) FROM range(12_000_000)").fetchall()
        return cut(sql, *arguments)

    cut = survey._cut
    monkeypatch.setattr(survey, "_cut", hungry)
    put_roi(ship.tow)
    assert not ship.run_once().alarms
    assert ship.rows("SELECT sum(estimate), any_value(stale) FROM community JOIN tows USING (tow)") == [(1, False)]
