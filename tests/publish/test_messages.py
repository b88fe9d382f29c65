"""What a subscriber receives, through a plain ZeroMQ socket."""

from datetime import UTC, datetime, timedelta

import pytest

from plankwatch.errors import PlankwatchError
from rig import COPEPOD, DIATOM, put_roi, subscriber


def test_late_subscribers_get_the_state_of_an_earlier_run(ship):
    put_roi(ship.tow)
    ship.run_once()
    with ship.running() as daemon:
        for _ in range(2):
            with subscriber(daemon.endpoint, "counts") as first, subscriber(daemon.endpoint, "counts") as second:
                for counts in (first("counts"), second("counts")):
                    assert (counts["schema_version"], counts["tow"], counts["n"]) == (1, "vpr1", 1)
                    assert counts["last_captured_at"] == "2021-06-10T12:30:00.000Z"


def test_status_keeps_coming_with_nothing_to_classify(ship):
    with ship.running() as daemon, subscriber(daemon.endpoint) as receive:
        beats = [receive("status") for _ in range(3)]
    assert [(s["state"], s["classified"], s["tow"]) for s in beats] == [("running", 0, None)] * 3


def test_live_messages_are_absolute_grouped_and_agree_with_the_database(ship):
    began = datetime.now(UTC).replace(microsecond=0)  # so that all ROIs are in one window
    settings = {"classes": {"groups": {"alive": ["copepod", "diatom"]}}}
    with ship.running(**settings) as daemon, subscriber(daemon.endpoint) as receive:
        receive("status")
        put_roi(ship.tow, began)
        early = receive("shift")
        for number in range(1, 30):
            put_roi(ship.tow, began + timedelta(milliseconds=number), (COPEPOD, DIATOM)[number % 2])
        counts = receive("counts", lambda message: message["n"] == 30)
        shift = receive("shift")
        assert receive("status")["classified"] == 30
    assert (early["n"], early["bray_curtis"], early["classes"][0]["pure"]) == (1, None, None)
    assert (
        counts["classes"][0].items()
        >= {"label": "alive", "count": 30, "accepted": 30, "living": True, "pure": True}.items()
    )
    assert shift["bray_curtis"] == shift["whole_tow"]["bray_curtis"] == 0.25
    stored = ship.rows("SELECT label, count, accepted, living, pure FROM community ORDER BY ALL")
    assert [tuple(c.values())[:5] for c in counts["classes"]] == stored
    assert ship.rows("SELECT arg_max(threshold, window_end) FROM shift") == [(shift["threshold"],)]


def test_a_port_in_use_is_named_and_the_database_is_let_go(ship, tmp_path):
    with ship.running() as daemon, pytest.raises(PlankwatchError, match="another Plankwatch"):
        ship.run_once(publish=daemon.endpoint, db=tmp_path / "second.duckdb")
    assert ship.run_once(db=tmp_path / "second.duckdb").classified == 0
