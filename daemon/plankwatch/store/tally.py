"""A tow's running counts, and the shift monitor over them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plankwatch.classify.classes import Labels
from plankwatch.config import ShiftSettings
from plankwatch.science.shift import Shift, ThresholdLaw, measure_shift
from plankwatch.store.records import Counts, ShiftUpdate


class Sample(NamedTuple):
    """The ROIs of a tow or a window, by label."""

    counts: NDArray[np.int64]
    accepted: NDArray[np.int64]
    shift: Shift


class Tally:
    """Counts are kept in fixed steps of capture time, so the order in which ROIs arrive makes no difference.

    A window ends with each step that holds a ROI.
    """

    def __init__(self, tow_id: int, labels: Labels, law: ThresholdLaw, settings: ShiftSettings) -> None:
        self.tow_id = tow_id
        self.last_captured_ms = 0
        self._labels = labels
        self._law = law
        self._step_ms = settings.step_s * 1000
        self._window_steps = settings.window_s // settings.step_s
        self._nothing = np.zeros((2, len(labels.names)), np.int64)  # discarded and accepted
        self._total = self._nothing.copy()
        self._steps: dict[int, NDArray[np.int64]] = {}
        self._changed: set[int] = set()

    @property
    def n(self) -> int:
        return int(self._total.sum())

    def add(self, counts: Counts) -> None:
        """Take this tow's rows of `counts`."""
        _, captured_ms, class_index, accepted, n = (column[counts.tow_id == self.tow_id] for column in counts)
        steps, of_row = np.unique(captured_ms // self._step_ms, return_inverse=True)
        changes = np.zeros((len(steps), *self._nothing.shape), np.int64)
        np.add.at(changes, (of_row, accepted, self._labels.of_class[class_index]), n)
        for step, change in zip(steps.tolist(), changes, strict=True):
            self._steps[step] = self._steps.get(step, self._nothing) + change
            if not self._steps[step].any():
                del self._steps[step]
            self._changed.add(step)
        self._total += changes.sum(axis=0)
        self.last_captured_ms = int(captured_ms.max(initial=self.last_captured_ms))

    def whole(self) -> Sample:
        return self._sample(self._total)

    def newest_window(self) -> tuple[int, Sample]:
        """The window's end in ms, and what it holds."""
        step = max(self._steps, default=self.last_captured_ms // self._step_ms)
        return (step + 1) * self._step_ms, self._window(step)

    def forget_changes(self) -> None:
        self._changed.clear()

    def take_update(self, *, complete: bool) -> ShiftUpdate:
        """The windows that changed since the last call, or all of them."""
        if complete:
            steps = set(self._steps)
        else:
            reached = {step + later for step in self._changed for later in range(self._window_steps)}
            steps = self._changed | (reached & self._steps.keys())
        self.forget_changes()
        windows = {(step + 1) * self._step_ms: self._window(step).shift for step in sorted(steps)}
        return ShiftUpdate(self.tow_id, self.whole().shift, windows, complete)

    def _window(self, last_step: int) -> Sample:
        steps = range(last_step, last_step - self._window_steps, -1) if last_step in self._steps else ()
        return self._sample(sum((self._steps[step] for step in steps if step in self._steps), self._nothing))

    def _sample(self, by_verdict: NDArray[np.int64]) -> Sample:
        counts, accepted = by_verdict.sum(axis=0), by_verdict[1].copy()
        shift = measure_shift(counts, int(accepted.sum()), self._labels.training_counts, self._law)
        return Sample(counts, accepted, shift)
