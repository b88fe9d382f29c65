"""A choice of tow, time and classes."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from plankwatch.classify.classes import require_class
from plankwatch.errors import PlankwatchError


class Selection(NamedTuple):
    """None is everything. A time without a zone is UTC, and `until` itself is left out."""

    tow: str | None = None
    labels: Sequence[str] | None = None
    since: datetime | str | None = None
    until: datetime | str | None = None

    def values(self) -> dict[str, Any]:
        """As the named queries take them."""
        since, until = (moment and utc(moment) for moment in (self.since, self.until))
        if since and until and since >= until:
            raise PlankwatchError(f"The time from {since} until {until} is empty.")
        labels = [self.labels] if isinstance(self.labels, str) else self.labels
        return {"tow": self.tow, "labels": list(labels) if labels else None, "since": since, "until": until}

    def check(self, *cruises: DuckDBPyConnection) -> None:
        """A slip in a name must not pass for an empty sea."""
        rows = [row for sql in cruises for row in sql.execute("SELECT tow, label FROM labels ORDER BY ALL").fetchall()]
        tows, labels = (list(dict.fromkeys(row[column] for row in rows)) for column in (0, 1))
        if self.tow is not None and self.tow not in tows:
            raise PlankwatchError(f"There is no tow {self.tow}. The tows are: {', '.join(tows) or 'none'}.")
        for label in self.values()["labels"] or ():
            require_class(label, labels, "The selection")


def utc(moment: datetime | str) -> datetime:
    """Without a zone, as the database has it."""
    try:
        moment = datetime.fromisoformat(moment.strip()) if isinstance(moment, str) else moment
    except ValueError as error:
        raise PlankwatchError(f"{moment!r} is not a time. Write it like 2019-08-11T06:30, in UTC.") from error
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
