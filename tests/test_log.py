import json
import logging
import os

import pytest
import structlog

from plankwatch import log
from plankwatch.alarms import Alarms


@pytest.fixture(autouse=True)
def _reset(monkeypatch):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    yield
    structlog.reset_defaults()


def test_a_flapping_alarm_does_not_flood_or_hide_another(capsys, monkeypatch):
    log.start_logging("info", "json")
    alarms = Alarms()
    for number in range(1000):
        alarms.set("source", f"Gone {number}")
        alarms.set("source", None)
    alarms.set("disk", "Full")
    monkeypatch.setattr(log, "_REFILL_S", 1e-9)
    alarms.set("source", "Gone again")
    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert len(lines) == 22
    assert [(line["alarm"], line.get("held_back")) for line in lines[-2:]] == [("disk", None), ("source", 990)]


def test_an_event_is_one_line_with_its_priority_for_the_journal(capfd, monkeypatch):
    status = os.fstat(log.sys.stderr.fileno())
    monkeypatch.setenv("JOURNAL_STREAM", f"{status.st_dev}:{status.st_ino}")
    log.start_logging("info")
    Alarms().set("source", "a\nb\x1b[2J")
    [line] = capfd.readouterr().err.splitlines()
    assert line.startswith("<3>")
    assert r"a b\x1b[2J" in line


def test_a_librarys_traceback_becomes_one_line(capsys):
    log.start_logging("info")
    try:
        raise TimeoutError("stalled")
    except TimeoutError:
        logging.getLogger("uvicorn.error").exception("Exception in ASGI application\n")
    [line] = capsys.readouterr().err.splitlines()
    assert "TimeoutError('stalled')" in line


def test_a_log_on_a_full_disk_stops_nothing(monkeypatch):
    full = open("/dev/full", "w", buffering=1)  # noqa: SIM115
    monkeypatch.setattr(log.sys, "stderr", full)
    log.start_logging("info")
    (alarms := Alarms()).set("disk", "Full")
    assert alarms.current() == {"disk": "Full"}
    with pytest.raises(OSError, match="No space"):
        full.close()


def test_an_alarm_about_a_past_event_lapses():
    alarms = Alarms()
    alarms.set("recovered", "Long ago", lasting_s=0)
    alarms.set("clock step", "Just now", lasting_s=3600)
    assert list(alarms.current()) == ["clock step"]
