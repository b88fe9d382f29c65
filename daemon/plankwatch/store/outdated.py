"""Which tows' slices are behind their observations, and from when."""

from duckdb import DuckDBPyConnection

from plankwatch.science.track import LONGEST_FOLLOWING_MS


class Outdated:
    """Called within transactions, so the mark is committed with the change.

    The database keeps only that a tow is behind. After a crash, all of it is cut again.
    """

    def __init__(self, sql: DuckDBPyConnection) -> None:
        self._sql = sql
        spans = sql.execute(
            "SELECT tow_id, epoch_ms(min(start_at)), epoch_ms(max(start_at)) FROM time_slices GROUP BY 1"
        )
        self.spans_ms: dict[int, tuple[int, int]] = {tow_id: (first, last) for tow_id, first, last in spans.fetchall()}
        self._marked = {row[0] for row in sql.execute("SELECT tow_id FROM tow_folders WHERE stale_slices").fetchall()}
        self.since_ms: dict[int, int] = dict.fromkeys(self._marked, 0)

    def mark(self, tow_id: int, since_ms: int = 0) -> None:
        self.since_ms[tow_id] = min(since_ms, self.since_ms.get(tow_id, since_ms))
        if tow_id not in self._marked:
            self._sql.execute("UPDATE tow_folders SET stale_slices = true WHERE tow_id = ?", [tow_id])
            self._marked.add(tow_id)

    def mark_time(self, first_ms: int, last_ms: int, reach_ms: int) -> None:
        """Every tow that readings of this time could affect. The span of one that is behind is not known."""
        earliest_ms, latest_ms = first_ms - reach_ms, last_ms + reach_ms + LONGEST_FOLLOWING_MS
        near = {tow_id for tow_id, (start, end) in self.spans_ms.items() if start <= latest_ms and end >= earliest_ms}
        for tow_id in near | self._marked:
            self.mark(tow_id, first_ms)

    def clear(self, tow_id: int) -> None:
        """After its slices were saved, unless it has been marked again since they were begun."""
        if tow_id not in self.since_ms:
            self._sql.execute("UPDATE tow_folders SET stale_slices = false WHERE tow_id = ?", [tow_id])
            self._marked.discard(tow_id)
