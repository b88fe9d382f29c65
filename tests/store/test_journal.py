"""Notes and levels, through damage to the database and to the journal itself."""

import shutil
from contextlib import closing, contextmanager

from plankwatch.store.database import Database
from plankwatch.store.entries import Entries
from plankwatch.store.journal import Journal
from plankwatch.store.logbook import Logbook
from plankwatch.store.state import sole_use, state_folder


@contextmanager
def opened(path):
    with sole_use(path), closing(Database(path)) as database:
        entries = Entries(database, Logbook(database), Journal(database), {})
        yield entries, entries.catch_up()


def write_notes(path, *texts):
    with opened(path) as (entries, account):
        for text in texts:
            entries.add_note("vpr1", 0, "note", text)
    return account


def test_an_older_copy_gets_back_notes_withdrawals_and_levels_once(ship, tmp_path):
    write_notes(ship.db, "first")
    older = shutil.copy(ship.db, tmp_path / "older")
    write_notes(ship.db, "second", "third")
    with opened(ship.db) as (entries, _):
        assert entries.withdraw_note(2)
        entries.set_level("copepod", 5)
    shutil.copy(older, ship.db)
    for _ in range(2):
        with opened(ship.db) as (entries, _):
            assert entries.levels == {"copepod": 5}
        assert ship.rows("SELECT note_id, text FROM notes ORDER BY 1") == [(1, "first"), (3, "third")]


def test_a_torn_last_line_costs_nothing_and_a_damaged_one_is_reported(ship, tmp_path):
    write_notes(ship.db)
    empty = shutil.copy(ship.db, tmp_path / "empty")
    write_notes(ship.db, "first", "second")
    [journal] = state_folder(ship.db).glob("*.journal")
    journal.write_bytes(journal.read_bytes() + b'{"number":3,"ki\0\0\0')
    assert write_notes(ship.db, "third") is None
    journal.write_bytes(journal.read_bytes().replace(b"second", bytes(6)))
    shutil.copy(empty, ship.db)
    assert "1 entries" in write_notes(ship.db)
    assert ship.rows("SELECT text FROM notes ORDER BY note_id") == [("first",), ("third",)]


def test_a_database_works_without_its_journal_and_a_new_one_inherits_none(ship, tmp_path):
    write_notes(ship.db, "first")
    ashore = ship.db.rename(tmp_path / "ashore.duckdb")
    assert write_notes(ship.db) is None
    assert ship.rows("FROM notes") == []
    ship.db = ashore
    assert write_notes(ashore, "second") is None
    assert ship.rows("SELECT text FROM notes ORDER BY note_id") == [("first",), ("second",)]
