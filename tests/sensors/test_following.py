"""Logs that grow, change, break or come over the network."""

import socket
import threading
from datetime import UTC, datetime

import pytest

from plankwatch.classify.model import Model
from plankwatch.sensors import feeds, follow
from plankwatch.simulate.tow import rmc_sentence
from rig import (
    at,
    northward,
    plankwatch,
    put,
    put_frames,
    put_roi,
    put_track,
    subscriber,
    tenths,
    undulating,
    wait_until,
)

FRAMES = "SELECT sum(frames) FROM slices"


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_growing_frame_log_is_followed_past_a_half_written_line(ship):
    began = datetime.now(UTC).replace(minute=5)
    log = put_frames(ship.tow, [0.2, 0, 0.1], lambda _: 10, began)
    line = put_frames(ship.rois.parent / "scratch", [0.3], lambda _: 57, began).read_bytes()
    append(log, line[:32])  # ends within the pressure
    with ship.running(frame_volume_ml=1000.0, year=began.year) as daemon, subscriber(daemon.endpoint) as receive:
        assert receive("concentration")["volume_m3"] == pytest.approx(0.003)
        append(log, line[32:] + line)
        grown = receive("concentration", lambda message: message["volume_m3"] > 0.0035)
        assert grown["depth_m"] == pytest.approx(57, abs=0.001)
    assert ship.rows(FRAMES) == [(4,)]


@pytest.mark.parametrize(("cut", "frames"), [(2, 600), (25, 599)], ids=["no line end", "half a line"])
def test_the_last_line_of_a_finished_log_counts_only_if_it_is_whole(ship, cut, frames):
    whole = (log := put_frames(ship.tow, tenths(0, 60), undulating)).read_bytes()
    put(log, whole[:-cut], at(60))
    ship.run_once()
    assert ship.rows(FRAMES) == [(frames,)]
    put(log, whole, at(61))
    ship.run_once()
    assert ship.rows(f"SELECT ({FRAMES}), readings FROM logs") == [(600, 600)]


def test_a_log_is_read_in_parts_once_and_again_only_if_it_is_rewritten(ship, monkeypatch):
    monkeypatch.setattr(follow, "_CHUNK_BYTES", 5000)
    log = put_frames(ship.tow, tenths(0, 60), undulating)
    for _ in range(2):
        ship.run_once()
        assert ship.rows("SELECT count(*) FROM log_rows") == [(600,)]
    log.unlink()
    put_frames(ship.tow, tenths(100, 170), undulating)
    ship.run_once()
    assert ship.rows(FRAMES) == [(700,)]


def test_another_instruments_columns_and_a_failed_sensor(ship):
    put_roi(ship.tow)
    put(ship.hour.parent / "H12CTD.DAT", b"ctd45000000:17.5,9.25\nctd45000100:-1.#IND00,1.#QNAN0\n", at(0))
    ship.run_once(frame_columns=["depth_m", "temperature_c"])
    assert ship.rows(f"SELECT depth_m, temperature_c, ({FRAMES}) FROM rois") == [(17.5, 9.25, 2)]


def test_water_is_not_counted_as_empty_while_its_rois_are_waiting(ship, monkeypatch):
    put_frames(ship.tow, tenths(0, 60), undulating)
    for second in tenths(0, 60):
        put_roi(ship.tow, at(second))
    gate, score = threading.Event(), Model.score
    monkeypatch.setattr(Model, "score", lambda model, pictures: gate.wait() and score(model, pictures))
    with ship.running(frame_volume_ml=100.0) as daemon, subscriber(daemon.endpoint) as receive:
        try:
            for _ in range(4):
                receive("status", lambda status: status["condition"] == "classifier behind")
        finally:
            gate.set()
        first = receive("concentration", lambda message: message["volume_m3"])
    assert first["classes"][0]["per_m3"] > 9000


def test_a_logger_that_reuses_a_name_loses_nothing_and_a_corrected_file_replaces_its_rows(ship, tmp_path):
    put_roi(ship.tow, at(10.5))
    put_roi(ship.tow, at(110.5))
    gps = tmp_path / "gps.log"
    for seconds, position in (
        (range(100), northward),
        (range(100, 200), northward),
        (range(100, 150), lambda _: (54, 7)),
    ):
        ship.run_once(navigation=put_track(gps, seconds, position))
    assert ship.rows("SELECT latitude FROM rois ORDER BY captured_at") == [
        (pytest.approx(northward(10.5)[0]),),
        (pytest.approx(54),),
    ]
    assert ship.rows("SELECT count(*) FROM log_rows") == [(150,)]


def test_a_file_that_two_entries_match_is_read_with_the_first(ship, tmp_path):
    put_roi(ship.tow)
    local = put(tmp_path / "gps" / "local.csv", b"time,lat,lon\n2021-06-10 14:30:00,54,7\n")
    ship.run_once(navigation=[{"source": str(local), "utc_offset_h": 2.0}, str(local.parent)])
    assert ship.rows("SELECT round(latitude) FROM rois") == [(54,)]


def test_bad_files_are_named_and_cost_neither_rois_nor_good_files(ship, tmp_path):
    put_roi(ship.tow)
    put(ship.hour.parent / "h12ctd.dat", bytes(range(256)) * 20)
    put(tmp_path / "gps" / "a.csv", b"time,x,y\n2021-06-10 12:30:00,1,2\n")
    put_track(tmp_path / "gps" / "b.log", range(9), northward)
    status = ship.run_once(navigation=str(tmp_path / "gps"), sensors=str(tmp_path / "typo.csv"))
    for name in ("h12ctd.dat cannot be used", "a.csv cannot be used", "typo.csv"):
        assert sum(name in alarm for alarm in status.alarms.values()) == 1
    assert ship.rows("SELECT round(latitude) FROM rois") == [(54,)]
    assert ship.rows("SELECT count(*) FROM logs WHERE problem IS NOT NULL") == [(2,)]


def test_gps_and_sensors_are_added_after_the_cruise_without_the_rois(ship, tmp_path):
    roi = put_roi(ship.tow, at(4.5))
    ship.run_once()
    roi.unlink()
    gps = put_track(tmp_path / "gps.log", range(9), northward)
    put(tmp_path / "ctd.csv", b"Time;Depth (m)\n2021-06-10 12:30:00;10,0\n2021-06-10 12:30:09;19,0")
    done = plankwatch("add", "--navigation", "gps.log", "--sensors", "ctd.csv", cwd=tmp_path)
    assert "vpr1: 1 ROIs, 1 with a depth, 1 with a position" in done.stdout
    assert ship.rows("SELECT depth_m, latitude FROM rois") == [pytest.approx((14.5, northward(4.5)[0]))]
    assert "9 readings, 2021-06-10 12:30:00 to 2021-06-10 12:30:08 UTC" in done.stdout
    for data, cause in ((b"", "it is empty"), (b"time,depth\n", "holds no readings")):
        assert cause in plankwatch("add", "--db", ship.db, "--sensors", put(tmp_path / "no.csv", data), expect=1).stderr
    assert "colours.onnx cannot be used" in plankwatch("add", "--db", ship.db, "--sensors", ship.model, expect=1).stderr
    assert "1 with a depth, 0 with a position" in plankwatch("add", "--db", ship.db, "--forget", gps).stdout


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def keep_sending(ship, receive, send, wanted):
    def arrived(message):
        send()
        put_roi(ship.tow, datetime.now(UTC))
        return wanted(message)

    arrived({"latitude": None, "depth_m": None})
    return receive("concentration", arrived)


def test_position_and_depth_arrive_over_udp_among_garbage(ship):
    ports = free_udp_port(), free_udp_port()
    sensors = {"source": f"udp://127.0.0.1:{ports[1]}", "columns": {"depth_m": 2, "temperature_c": 3}}
    with (
        ship.running(navigation=f"udp://127.0.0.1:{ports[0]}", sensors=sensors) as daemon,
        subscriber(daemon.endpoint) as receive,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):

        def send():
            for port, line in zip(ports, (rmc_sentence(datetime.now(UTC), 54.5, 7), "$TRX,17.5,9.25"), strict=True):
                for data in (b"\xff\x00$GPGGA,,x", line.encode()):
                    sender.sendto(data, ("127.0.0.1", port))

        message = keep_sending(ship, receive, send, lambda m: m["latitude"] and m["depth_m"])
    assert [message[key] for key in ("latitude", "depth_m", "temperature_c")] == pytest.approx([54.5, 17.5, 9.25])
    assert message["position_of"] == "ship"


def test_a_tcp_feed_is_joined_across_packets_and_reconnects(ship):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        with ship.running(navigation=f"tcp://127.0.0.1:{server.getsockname()[1]}") as daemon:
            server.accept()[0].close()
            assert "closed the connection" in str(wait_until(lambda: daemon.status().alarms))
            with server.accept()[0] as connection, subscriber(daemon.endpoint) as receive:
                waiting = bytearray()

                def send():
                    waiting.extend(rmc_sentence(datetime.now(UTC), 54.5, 7).encode())
                    connection.sendall(waiting[:-30])
                    del waiting[:-30]

                assert keep_sending(ship, receive, send, lambda m: m["latitude"])["latitude"] == pytest.approx(54.5)
                assert not daemon.status().alarms
    assert ship.rows("SELECT skipped FROM logs") == [(0,)]


def test_a_silent_feed_raises_an_alarm(ship, monkeypatch):
    monkeypatch.setattr(feeds, "SILENCE_S", 0.1)
    with ship.running(navigation=f"udp://127.0.0.1:{free_udp_port()}") as daemon:
        assert "nothing usable" in str(wait_until(lambda: daemon.status().alarms))


def test_a_refusal_ends_when_the_setting_that_caused_it_is_put_back(ship, tmp_path):
    put_roi(ship.tow)
    source = put_track(tmp_path / "gps.log", range(5), northward)
    wrong = {"source": source, "columns": {"latitude": "no such column"}}
    for navigation, is_refused in ((source, False), (wrong, True), (source, False)):
        assert bool(ship.run_once(navigation=[navigation]).alarms) == is_refused
    assert ship.rows("SELECT readings, problem FROM logs") == [(5, None)]
