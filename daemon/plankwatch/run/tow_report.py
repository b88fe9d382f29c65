"""One tow's `counts` and `shift` messages, from the writer's tally and the surveyor's slightly older findings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from plankwatch.autodeck import clock
from plankwatch.classify.classes import Labels
from plankwatch.publish.messages import ClassCount, CountsMessage, ShiftMessage, ShiftState
from plankwatch.science.shift import is_pure
from plankwatch.store.models import StoredModel
from plankwatch.store.tally import Sample, Tally

Estimates = Mapping[str, Mapping[str, float]]  # by label: estimate, estimate_low and estimate_high


class Findings(NamedTuple):
    estimates: Estimates = {}
    window_fault: str | None = None  # with the pictures, which withdraws "pure"
    tow_fault: str | None = None


class TowReport(NamedTuple):
    tow: str
    model: StoredModel
    last_captured_ms: int
    whole: Sample
    window_end_ms: int
    window: Sample

    @classmethod
    def of(cls, tow: str, model: StoredModel, tally: Tally) -> "TowReport":
        return cls(tow, model, tally.last_captured_ms, tally.whole(), *tally.newest_window())

    def messages(self, origin: dict[str, Any], window_s: int, findings: Findings) -> tuple[CountsMessage, ShiftMessage]:
        name, sha256, card, labels, _ = self.model
        about = origin | {"tow": self.tow, "model": sha256, "model_name": name, "notice": card.notice}
        whole = _state(self.whole, labels, findings.tow_fault, findings.estimates)
        last = clock.to_text(self.last_captured_ms)
        return (
            CountsMessage(**about, n=whole.n, last_captured_at=last, classes=whole.classes),
            ShiftMessage(
                **about,
                **dict(_state(self.window, labels, findings.window_fault, {})),
                window_end=clock.to_text(self.window_end_ms),
                window_s=window_s,
                whole_tow=whole,
            ),
        )


def _state(sample: Sample, labels: Labels, fault: str | None, estimates: Estimates) -> ShiftState:
    classes = []
    columns = (labels.names, sample.counts.tolist(), sample.accepted.tolist(), labels.living)
    for label, count, accepted, living in zip(*columns, strict=True):
        pure = is_pure(accepted, living, sample.shift.threshold) and not fault
        classes.append(
            ClassCount(
                label=label, count=count, accepted=accepted, living=living, pure=pure, **estimates.get(label, {})
            )
        )
    return ShiftState(**sample.shift._asdict(), picture_fault=fault, classes=classes)
