"""Stored results, for a notebook. Nothing here can change them, and it works while a daemon runs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self, get_args

import duckdb
import pyarrow as pa

from plankwatch.batches import BATCH_ROWS
from plankwatch.errors import PlankwatchError
from plankwatch.options import NamedQuery
from plankwatch.store import fixed
from plankwatch.store.backup import readable
from plankwatch.store.connections import open_for_reading, open_together
from plankwatch.store.selection import Selection

if TYPE_CHECKING:
    import pandas as pd

_BY_TOW = ("profile", "rare")  # They can have millions of rows, which are sorted a tow at a time.
_SMALL_TOW_ROIS = 30_000  # Planning a query costs as much as running it on so many, so such tows go together.
_LARGE_TOWS = """SELECT tow FROM tow_folders
                 WHERE (SELECT count(*) FROM results) > ? * (SELECT count(*) FROM tow_folders) ORDER BY tow"""


class Cruise(ExitStack):
    """One database or several, as they are when it is opened. With several, every view has a column `cruise`."""

    def __init__(self, *databases: str | Path) -> None:
        super().__init__()
        paths = [Path(database) for database in databases]
        if not paths or len({path.resolve() for path in paths}) < len(paths):
            raise PlankwatchError("Name one database or more, and none of them twice.")
        names = [path.stem for path in paths]
        names = names if len(set(names)) == len(names) else [str(path) for path in paths]
        with ExitStack() as opened:
            self._files = {name: opened.enter_context(readable(path)) for name, path in zip(names, paths, strict=True)}
            self.connections = {name: opened.enter_context(open_for_reading(p)) for name, p in self._files.items()}
            self.push(opened.pop_all())

    def __enter__(self) -> Self:
        return self

    def query(self, sql: str, parameters: object = None) -> "pd.DataFrame":
        """`parameters` are bound to the query's ? or $name."""
        with self.stream(sql, parameters) as reader:
            return reader.read_pandas()

    def table(
        self,
        name: NamedQuery,
        tow: str | None = None,
        labels: Sequence[str] | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
    ) -> "pd.DataFrame":
        """A named query, such as "profile"."""
        with self.stream_table(name, Selection(tow, labels, since, until)) as reader:
            return reader.read_pandas()

    def notices(self) -> list[str]:
        query = "SELECT DISTINCT notice FROM tow_models WHERE notice IS NOT NULL"
        return sorted({notice for sql in self.connections.values() for (notice,) in sql.execute(query).fetchall()})

    @contextmanager
    def stream(self, sql: str, parameters: object = None) -> Iterator[pa.RecordBatchReader]:
        with _explained(), ExitStack() as opened:
            [connection, *others] = self.connections.values()
            connection = opened.enter_context(open_together(self._files)) if others else connection
            if not (statements := connection.extract_statements(sql)):
                raise PlankwatchError('The query is empty. Try "FROM community".')
            for statement in statements[:-1]:
                connection.execute(statement)
            if (relation := connection.sql(statements[-1].query, params=parameters)) is None:
                raise PlankwatchError("The query gives no table. End it with a SELECT.")
            yield relation.to_arrow_reader(BATCH_ROWS)

    @contextmanager
    def stream_table(self, name: str, selection: Selection) -> Iterator[pa.RecordBatchReader]:
        if name not in get_args(NamedQuery):
            raise PlankwatchError(f"There is no query {name!r}. Choose from: {', '.join(get_args(NamedQuery))}.")
        with _explained():
            selection.check(*self.connections.values())
            values, [first, *others] = selection.values(), self.connections.values()
            schema = fixed.relation(first, name, **values | {"tow": ""}).to_arrow_reader().read_all().schema

            def batches() -> Iterator[pa.RecordBatch]:
                for cruise, sql in self.connections.items():
                    by_tow = name in _BY_TOW and not selection.tow
                    tows = sql.execute(_LARGE_TOWS, [_SMALL_TOW_ROIS]).fetchall() if by_tow else []
                    for (tow,) in tows or [(selection.tow,)]:
                        for batch in fixed.relation(sql, name, **values | {"tow": tow}).to_arrow_reader(BATCH_ROWS):
                            yield batch.add_column(0, "cruise", pa.repeat(cruise, len(batch))) if others else batch

            schema = schema.insert(0, pa.field("cruise", pa.string())) if others else schema
            yield pa.RecordBatchReader.from_batches(schema, batches())


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, pa.ArrowException) as error:
        raise PlankwatchError(f"The query failed. {error}") from error
