"""With 100 mL a frame and ten frames a second, the window of 60 s is 60 litres."""

import pytest

from plankwatch.errors import PlankwatchError
from rig import at, put_frames, put_roi, subscriber, tenths, wait_until

SETTINGS = {"frame_volume_ml": 100.0, "alerts": {"window_s": 60, "per_m3": {"copepod": 40.0}}}


def test_an_alert_waits_for_the_lower_bound_and_ends_when_the_water_is_below_its_level(ship):
    put_frames(ship.tow, tenths(0, 60), lambda _: 20)
    for second in range(6):
        put_roi(ship.tow, at(second))
    with ship.running(**SETTINGS) as daemon, subscriber(daemon.endpoint) as receive:
        copepod = receive("concentration", lambda m: m["volume_m3"] and m["classes"][0]["count"] == 6)["classes"][0]
        assert (copepod["per_m3"], copepod["per_m3_low"]) == pytest.approx((100, 36.7), abs=0.1)
        assert receive("status")["alerts"] == {}

        put_roi(ship.tow, at(6))
        raised = receive("alert")
        assert (raised["label"], raised["active"], raised["level_per_m3"]) == ("copepod", True, 40)
        assert raised["per_m3_low"] == pytest.approx(46.9, abs=0.1)
        with subscriber(daemon.endpoint, "alert") as late:
            assert late("alert")["active"]

        put_frames(ship.tow, tenths(60, 64), lambda _: 20)  # Three are left: 50 per m³.
        receive("concentration", lambda message: message["classes"][0]["count"] == 3)
        assert receive("status")["alerts"] == {"copepod": 40}
        put_frames(ship.tow, tenths(64, 70), lambda _: 20)
        receive("alert", lambda alert: not alert["active"])
    assert ship.rows("SELECT label, active FROM alerts ORDER BY captured_at") == [("copepod", True), ("copepod", False)]


def test_an_alert_does_not_outlive_its_tow(ship):
    put_frames(ship.tow, tenths(0, 2), lambda _: 20)
    for second in tenths(0, 2):
        put_roi(ship.tow, at(second))
    with ship.running(**SETTINGS | {"alerts": {"window_s": 2, "per_m3": {"copepod": 40.0}}}) as daemon:
        wait_until(lambda: daemon.status().alerts)
        wait_until(lambda: not daemon.status().alerts)


def test_an_alert_for_a_class_that_does_not_exist_is_refused(ship):
    with pytest.raises(PlankwatchError, match="Did you mean 'copepod'"):
        ship.run_once(alerts={"per_m3": {"copepods": 40.0}})
