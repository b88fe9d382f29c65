import duckdb
import pytest

from plankwatch.cruise import Cruise
from plankwatch.errors import PlankwatchError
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
