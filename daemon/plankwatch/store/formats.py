"""The database's format version, and the way from an earlier one to this one."""

import hashlib
from importlib.resources import files
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from plankwatch.errors import DatabaseError

SCHEMA_VERSION = 1


def version_of(sql: DuckDBPyConnection, path: Path) -> int:
    """A file that is not ours, or is too new, is refused."""
    try:
        [(version,)] = sql.execute("SELECT version FROM schema_version").fetchall()
    except (duckdb.CatalogException, duckdb.BinderException, ValueError) as error:
        raise DatabaseError(f"{path} is not a Plankwatch database. Name another file.") from error
    except duckdb.Error as error:
        raise DatabaseError(f"{path} is damaged: {error}\n`plankwatch restore` a backup.") from error
    if version > SCHEMA_VERSION:
        raise DatabaseError(
            f"{path} has schema version {version}, and this Plankwatch reads up to {SCHEMA_VERSION}. "
            "Upgrade Plankwatch."
        )
    return int(version)


def create(sql: DuckDBPyConnection) -> None:
    sql.begin()
    sql.execute(_script("schema.sql"))
    sql.execute("INSERT INTO schema_version VALUES (?)", [SCHEMA_VERSION])
    sql.execute("INSERT INTO bookkeeping VALUES (uuid(), 0, '')")
    sql.commit()


def migrate(sql: DuckDBPyConnection, path: Path) -> None:
    """Run `to_N.sql` for each later version N, and renew the views if they differ from this program's.

    It is one transaction, alone in the write-ahead log, so a crash leaves the file wholly before or wholly after it.
    """
    steps = [f"to_{version + 1}.sql" for version in range(version_of(sql, path), SCHEMA_VERSION)]
    views = "".join(map(_script, ("views.sql", "estimates.sql", "concentration.sql")))
    digest = hashlib.sha256(views.encode()).hexdigest()
    if not steps and sql.execute("SELECT views_sha256 FROM bookkeeping").fetchall() == [(digest,)]:
        return
    sql.execute("CHECKPOINT")
    sql.begin()
    for script in (*map(_script, steps), views):
        sql.execute(script)
    sql.execute("UPDATE schema_version SET version = ?", [SCHEMA_VERSION])
    sql.execute("UPDATE bookkeeping SET views_sha256 = ?", [digest])
    sql.commit()
    sql.execute("CHECKPOINT")


def _script(name: str) -> str:
    return (files("plankwatch.store") / name).read_text(encoding="utf-8")
