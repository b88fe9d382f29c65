"""From a tow's stored scores to the rows of `slice_counts`, `sample_residuals` and `picture_steps`.

Each minute's rows depend only on the ROIs of that minute and the nine before, so on nothing but capture time.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from plankwatch.classify.calibration import expectations_of
from plankwatch.config import ShiftSettings
from plankwatch.science import estimate, looks
from plankwatch.science.filters import judge
from plankwatch.science.series import Times
from plankwatch.store.models import StoredModel
from plankwatch.store.observations import Columns, periods_ms

MINUTE_MS = 60_000
APPRAISED = {"slice_counts": "minute_end", "sample_residuals": "minute_end", "picture_steps": "step_end"}
_CONTEXT_MS = 600_000
_SUMS = ("count", "accepted", "eighths", "excess", "shortfall")
_ROIS = """
    SELECT epoch_ms(captured_at) AS at_ms, scores, light, sharpness, width_px, height_px, accepted, sampled.label
    FROM verdicts LEFT JOIN (FROM decided WHERE tow = $tow AND sampled) AS sampled USING (within_tow, name)
    WHERE tow_id = $tow_id AND captured_at >= epoch_ms($first_ms::BIGINT) AND captured_at < epoch_ms($end_ms::BIGINT)
    ORDER BY captured_at, name
"""


class _Rois(NamedTuple):
    at_ms: Times
    scores: NDArray[np.uint16]
    looks: NDArray[np.int64]
    accepted: NDArray[np.bool_]
    truth: dict[int, str]  # by row, for those of the random sample


class Appraisal:
    """The rows from `since_ms` on, which must be the start of a minute. Each table's first column is its time."""

    def __init__(self, model: StoredModel, shift: ShiftSettings, places: Columns, since_ms: int) -> None:
        self._since_ms = since_ms
        self._labels = labels = model.labels
        self._own_filters = np.array([c.filter for c in model.card.classes])
        self._expected = expectations_of(model.card)
        self._shift = shift
        self._places = places
        self._to_labels = np.eye(len(labels.names), dtype=np.float32)[labels.of_class]
        self._first_class = self._to_labels.argmax(axis=0)  # which stands for its label
        self._label_index = {c.name: i for c, i in zip(labels.classes, labels.of_class, strict=True)}
        self._label_index |= {name: index for index, name in enumerate(labels.names)}

    def rows(self, sql: DuckDBPyConnection, tow_id: int, tow: str) -> Iterator[tuple[str, pa.Table]]:
        """An hour's at a time, with the name of their table."""
        step_ms, done_ms = self._shift.step_s * 1000, self._since_ms
        for start_ms, end_ms in periods_ms(sql, tow_id, self._since_ms // step_ms * step_ms):
            span = {"first_ms": start_ms - _CONTEXT_MS - step_ms, "end_ms": end_ms + step_ms}
            rois = _fetch(sql, {"tow_id": tow_id, "tow": tow, **span}, len(self._labels.classes))
            if minutes := list(_steps(rois.at_ms, MINUTE_MS, max(start_ms, self._since_ms), end_ms)):
                yield from self._count(rois, minutes)
            steps = [step for step in _steps(rois.at_ms, step_ms, start_ms - step_ms, end_ms) if step[0] > done_ms]
            if steps:
                yield "picture_steps", pa.Table.from_pylist([self._look(rois, *step) for step in steps])
                done_ms = steps[-1][0]

    def _count(self, rois: _Rois, minutes: list[tuple[int, slice]]) -> Iterator[tuple[str, pa.Table]]:
        counts, residuals = zip(*(self._count_minute(rois, *minute) for minute in minutes), strict=True)
        for name, parts in (("slice_counts", counts), ("sample_residuals", residuals)):
            yield name, pa.table({key: np.concatenate([p[key] for p in parts]) for key in parts[0]})

    def _count_minute(self, rois: _Rois, end_ms: int, rows: slice) -> tuple[Columns, Columns]:
        context = rois.scores[np.searchsorted(rois.at_ms, end_ms - _CONTEXT_MS) : rows.stop]
        context = context[:: 1 + len(context) // estimate.MOST_IN_PRIOR]
        at_ms, scores = rois.at_ms[rows], rois.scores[rows]
        correction = estimate.correct(
            estimate.probabilities_of(scores), at_ms, estimate.probabilities_of(context), *self._expected[:2]
        )
        shares, chances = (np.clip(part @ self._to_labels, 0, 1) for part in correction)
        counted = self._to_labels[scores.argmax(axis=1)]

        sampled = np.array([row - rows.start for row in rois.truth if rows.start <= row < rows.stop], np.intp)
        truth = np.zeros((len(sampled), shares.shape[1] + 1), np.float32)  # The last is for a class of the reviewer's.
        truth[range(len(sampled)), [self._label_index.get(rois.truth[rows.start + row], -1) for row in sampled]] = 1
        errors = truth[:, :-1] - shares[sampled]
        shares[sampled] = chances[sampled] = truth[:, :-1]
        roi, label = np.nonzero((np.abs(errors) > 0.001) | (counted[sampled] > 0))
        residuals = {
            "minute_end": np.full(len(roi), end_ms, "datetime64[ms]"),
            "class_index": self._first_class[label],
            "rois": counted[sampled][roi, label].astype(np.uint8),
            "residual": errors[roi, label],
        }

        slice_ms = self._places["slice_ms"][np.searchsorted(self._places["captured_ms"], at_ms)]
        slices_ms, starts = np.unique(slice_ms, return_index=True)
        parts = [counted, counted * rois.accepted[rows, None], shares, shares * (1 - chances), (1 - shares) * chances]
        sums = np.add.reduceat(np.stack(parts), starts, axis=1, dtype=float) * np.array([1, 1, 8, 8, 8])[:, None, None]
        # Rounding the running total keeps every sum over time right, and leaves most cells empty.
        whole = np.diff(np.rint(sums.cumsum(axis=1)), axis=1, prepend=0).astype(np.int32)
        cell, label = np.nonzero(whole.any(axis=0))
        counts = {
            "minute_end": np.full(len(cell), end_ms, "datetime64[ms]"),
            "slice_at": slices_ms[cell].astype("datetime64[ms]"),
            "class_index": self._first_class[label],
        }
        return counts | dict(zip(_SUMS, whole[:, cell, label], strict=True)), residuals

    def _look(self, rois: _Rois, end_ms: int, rows: slice) -> dict[str, object]:
        """A step with few ROIs is judged together with those just before it."""
        window_ms = self._shift.window_s * 1000
        earliest = int(np.searchsorted(rois.at_ms, end_ms - min(window_ms, _CONTEXT_MS)))
        pooled = slice(min(rows.start, max(earliest, rows.stop - looks.ENOUGH_ROIS)), rows.stop)
        verdicts = judge(rois.scores[pooled], self._own_filters)
        found = looks.judge_pictures(rois.looks[pooled], verdicts.class_index, verdicts.accepted, *self._expected[2:])
        is_known = len(verdicts.accepted) >= looks.LEAST_ROIS and found.expected_share is not None
        times = {"step_end": end_ms, "in_windows_until": end_ms + window_ms}
        return {
            **{name: np.datetime64(at_ms, "ms").item() for name, at_ms in times.items()},
            "n": rows.stop - rows.start,
            **found._replace(fault=None)._asdict(),
            "fault": (found.fault or "none") if is_known else None,
        }


def _steps(at_ms: Times, step_ms: int, start_ms: int, end_ms: int) -> Iterator[tuple[int, slice]]:
    """The end and the rows of each step that has ROIs and begins within the span."""
    numbers, starts = np.unique(at_ms // step_ms, return_index=True)
    for number, start, stop in zip(numbers.tolist(), starts.tolist(), [*starts[1:].tolist(), len(at_ms)], strict=False):
        if start_ms <= number * step_ms < end_ms:
            yield (number + 1) * step_ms, slice(start, stop)


def _fetch(sql: DuckDBPyConnection, values: dict[str, object], classes: int) -> _Rois:
    table: pa.Table = sql.sql(_ROIS, params=values).to_arrow_table()
    reviewed = np.flatnonzero(table["label"].is_valid().to_numpy())
    return _Rois(
        table["at_ms"].to_numpy(),
        table["scores"].combine_chunks().flatten().to_numpy().reshape(-1, classes),
        np.column_stack([table[name].to_numpy() for name in ("light", "sharpness", "width_px", "height_px")]).astype(
            int
        ),
        table["accepted"].to_numpy(),
        dict(zip(reviewed.tolist(), table["label"].drop_null().to_pylist(), strict=True)),
    )
