"""The latest messages, laid out for a terminal."""

import time

from rich import box
from rich.console import Group, JustifyMethod, RenderableType
from rich.table import Table
from rich.text import Text

from plankwatch.log import one_line
from plankwatch.publish.messages import (
    ClassCount,
    ConcentrationMessage,
    Message,
    ShiftMessage,
    ShiftState,
    StatusMessage,
)

_SILENCE_S = 3.0
_NOT_YET = "not yet known"


class Board:
    def __init__(self, endpoint: str) -> None:
        self._endpoint = endpoint
        self._status: StatusMessage | None = None
        self._water: ConcentrationMessage | None = None
        self._shifts: dict[str, ShiftMessage] = {}
        self._heard = time.monotonic()

    def update(self, message: Message) -> None:
        self._heard = time.monotonic()
        if isinstance(message, StatusMessage):
            self._status = message
        elif isinstance(message, ShiftMessage):
            self._shifts[message.tow] = message
        elif isinstance(message, ConcentrationMessage):
            self._water = message

    def headline(self) -> Text:
        status, silent_s = self._status, time.monotonic() - self._heard
        if status is None:
            return Text(f"Waiting for a daemon at {self._endpoint}", "yellow")
        if status.state == "stopped":
            return Text(
                f"The daemon has stopped. {status.classified:,} classified, {status.rejected:,} rejected", "bold"
            )
        if silent_s > _SILENCE_S:
            return Text(f"NOT LIVE: nothing from {self._endpoint} for {silent_s:.0f} s", "bold white on red")
        return Text(f"{status.condition.capitalize()}: {_totals(status)}", "bold")

    def summary(self) -> Text:
        """One line, for a log."""
        parts = [self.headline().plain, *self._alarms()]
        if shift := self._shift():
            top = ", ".join(f"{c.label} {c.count:,}" for c in _by_count(shift.whole_tow)[:3])
            parts += [top, f"Bray-Curtis {_NOT_YET if shift.bray_curtis is None else f'{shift.bray_curtis:.2f}'}"]
        return Text("; ".join(parts))

    def render(self, height: int) -> RenderableType:
        lines = [self.headline(), *(Text(alarm, "bold red") for alarm in self._alarms())]
        if status := self._status:
            lines.append(Text(f"Model {status.model_name} on {status.provider}"))
            if status.notice:
                lines.append(Text(status.notice, "yellow"))
        if not (shift := self._shift()) or not status:
            return Group(*lines)
        window = _last(shift.window_s)
        water = self._water if self._water and self._water.tow == shift.tow else None
        per_m3 = {c.label: f"{c.per_m3:,.0f}" for c in water.classes if c.per_m3 is not None} if water else {}
        lines += [
            Text(f"Tow {shift.tow}, newest ROI {status.last_captured_at}{_where(water)}"),
            Text(f"  whole tow: {_describe(shift.whole_tow)}"),
            Text(f"  {window}: {_describe(shift)}"),
            Text(),
        ]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for heading in ("class", "count", "estimate", "accepted", "whole tow", window, ""):
            side: JustifyMethod = "left" if heading in ("class", "whole tow", "") else "right"
            table.add_column(heading, justify=side, no_wrap=heading == "class")
        if water and per_m3:
            table.add_column(f"per m³,\n{_last(water.window_s)}", justify="right")
        recent = {c.label: c for c in shift.classes}
        seen, room = _by_count(shift.whole_tow), max(3, height - len(lines) - 6)
        for c in seen[:room]:
            now, estimate = recent[c.label], "" if c.estimate is None else f"{c.estimate:,.0f}"
            cells = (
                Text(c.label),
                f"{c.count:,}",
                estimate,
                f"{c.accepted:,}",
                _trust(c),
                f"{now.count:,}",
                _trust(now),
            )
            table.add_row(*cells, *([per_m3[c.label]] if c.label in per_m3 else []))
        return Group(*lines, table, *([Text(f"and {len(seen) - room} rarer classes")] if len(seen) > room else []))

    def _alarms(self) -> list[str]:
        return _warnings(self._status) if self._status else []

    def _shift(self) -> ShiftMessage | None:
        return self._shifts.get(self._status.tow or "") if self._status else None


def describe_status(status: StatusMessage) -> str:
    lines = [f"{status.condition.upper()}: {one_line(status.explanation)}", f"{_totals(status)}."]
    if status.tow:
        lines.append(f"Tow {one_line(status.tow)}, newest ROI {status.last_captured_at}.")
    lines.append(f"Model {status.model_name} on {status.provider}. {status.notice or ''}".strip())
    lines.append(f"{status.disk_free_gb or 0:,.1f} GB free.")
    return "\n".join([*lines, *(_warnings(status) or ["No alarms."])])


def _totals(status: StatusMessage) -> str:
    counts = f"{status.classified:,} classified, {status.rejected:,} rejected, {status.backlog:,} waiting"
    return f"{counts}, {status.rate_per_s:,.0f} a second"


def _warnings(status: StatusMessage) -> list[str]:
    alerts = (f"ALERT: {label} is above {level:,g} per m³" for label, level in status.alerts.items())
    return [*(f"ALARM: {one_line(text)}" for text in status.alarms.values()), *alerts]


def _last(seconds: int) -> str:
    return f"last {seconds / 60:g} min" if seconds >= 60 else f"last {seconds} s"


def _where(water: ConcentrationMessage | None) -> str:
    return f", at {water.depth_m:.0f} m" if water and water.depth_m is not None else ""


def _by_count(state: ShiftState) -> list[ClassCount]:
    return sorted((c for c in state.classes if c.count), key=lambda c: -c.count)


def _describe(state: ShiftState) -> str:
    discarded = f"{state.discarded_share or 0:.0%} of {state.n:,} discarded"
    if state.bray_curtis is None:
        return f"shift {_NOT_YET}, {discarded}"
    return f"Bray-Curtis {state.bray_curtis:.2f}, pure above {state.threshold:.1f}, {discarded}"


def _trust(c: ClassCount) -> Text:
    if not c.living:
        return Text("not living", "dim")
    return Text(_NOT_YET, "dim") if c.pure is None else Text("pure", "cyan") if c.pure else Text("uncertain", "yellow")
