"""What the page's server gives, and to whom."""

import json
from urllib.parse import urlencode, urlsplit

import pytest

from plankwatch.errors import PlankwatchError
from rig import ask, at, put, put_frames, put_roi, tenths, undulating, wait_until

OPEN = {"http_names": ["bridge.example"]}  # as behind a proxy, so that the tests need only loopback


def state(daemon):
    return json.loads(ask(daemon, "/api/state")[1])


@pytest.fixture
def serve(ship):
    put_frames(ship.tow, tenths(0, 60), undulating)
    put_roi(ship.tow)
    ship.run_once()
    return lambda **settings: ship.running(**{"http": "127.0.0.1:0"} | settings)


def test_other_names_and_other_sites_are_refused(serve):
    with serve() as daemon:
        token = {"Authorization": f"Bearer {state(daemon)['token']}"}
        note = {"tow": "vpr1", "text": "hello"}
        for headers in (
            {"Host": "evil.example"},
            {"Host": "127.0.0.1.evil.example"},
            {"Origin": "http://evil.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec_Fetch_Site": "cross-site"},
        ):
            assert ask(daemon, "/api/state", **headers)[0] == 403
            assert ask(daemon, "/api/note", note, **headers, **token)[0] == 403
        assert ask(daemon, "/", Sec_Fetch_Site="cross-site")[0] == 200  # a link from the ship's own pages
        assert ask(daemon, "/api/note", note)[0] == 401
        assert ask(daemon, "/api/note", note, Host="localhost:1", Origin="http://localhost:1", **token)[0] == 204


def test_an_open_page_is_view_only_without_the_token_which_lasts(serve, ship):
    writes = {
        "note": {"tow": "vpr1", "text": "hello"},
        "withdraw": {"note_id": 1},
        "alert": {"label": "snow", "per_m3": 5},
    }
    with serve(**OPEN) as daemon:
        assert state(daemon)["token"] is None
        assert ask(daemon, "/api/tow?tow=vpr1", Host="bridge.example")[0] == 200
        assert ask(daemon, "/api/tow?tow=vpr1", Host="evil.example")[0] == 403
        for name, body in writes.items():
            for wrong in ("", "Bearer ", "Bearer None", "Bearer é"):
                assert ask(daemon, f"/api/{name}", body, Authorization=wrong)[0] == 401
    path = ship.db.with_name("cruise.duckdb.token")
    assert path.stat().st_mode & 0o077 == 0
    token = path.read_text().strip()
    with serve(**OPEN) as daemon:
        for name, body in writes.items():
            assert ask(daemon, f"/api/{name}", body, Authorization=f"Bearer {token}")[0] == 204
    assert ship.rows("SELECT (SELECT count(*) FROM notes), text FROM watch_notes") == [(0, "hello")]


def test_a_page_on_every_interface_gives_its_token_to_nobody(serve):
    with serve(http="0.0.0.0:0") as daemon:
        assert state(daemon)["token"] is None
        assert [ask(daemon, "/", Host=host)[0] for host in ("192.0.2.7:8556", "evil.example")] == [200, 403]


def test_a_level_from_the_page_lasts_until_the_configs_changes(serve):
    with serve(alerts={"per_m3": {"snow": 9.0}}) as daemon:
        token = f"Bearer {state(daemon)['token']}"
        for label, level in (("snow", None), ("diatom", 5)):
            ask(daemon, "/api/alert", {"label": label, "per_m3": level}, Authorization=token)
    for in_config, expected in ((9.0, {"diatom": 5}), (7.0, {"diatom": 5, "snow": 7})):
        with serve(alerts={"per_m3": {"snow": in_config}}) as daemon:
            assert state(daemon)["levels"] == expected


def test_no_file_outside_the_roi_tree_is_served(serve, ship, tmp_path):
    link = put_roi(ship.tow, at(1))
    put(ship.hour / "stray.tif")
    with serve() as daemon:
        wait_until(lambda: daemon.status().classified == 2)
        link.unlink()
        link.symlink_to(put(tmp_path / "private.tif"))

        def thumbnail(name):
            return ask(daemon, f"/api/thumbnail?{urlencode({'folder': 1, 'name': name})}")

        assert thumbnail("roi.4500000000.tif")[1].startswith(b"\xff\xd8")
        for name in (
            link.name,
            "stray.tif",
            "../../../../../private.tif",
            str(tmp_path / "private.tif"),
            "' OR 1=1 --",
            "\0",
        ):
            assert thumbnail(name)[0] == 404
        for path in ("/../api.py", "/%2e%2e/api.py", "/..%2fapi.py", f"/{ship.db}", "/cruise.duckdb"):
            assert ask(daemon, path)[0] == 404


def test_bad_requests_get_a_reason_and_the_daemon_goes_on(serve, ship):
    with serve() as daemon:
        token = f"Bearer {state(daemon)['token']}"
        for query, status in (
            ("tow=vpr1'--", 404),
            ("tow=vpr1&sql=DROP", 422),
            ("tow=vpr1&span_s=1;DROP", 422),
            ("tow=vpr1&top_m=9&bottom_m=3", 422),
            ("tow=vpr1&label=x'--", 200),
        ):
            assert ask(daemon, f"/api/tow?{query}")[0] == status
        for note, status in (
            ({"text": " "}, 422),
            ({"text": "x" * 1001}, 422),
            ({"text": "x" * 20_000}, 413),
            ({"text": "\ud800"}, 422),
            ({"text": "x", "at_ms": 10**30}, 422),
            ({"text": "a\0'b"}, 204),
        ):
            assert ask(daemon, "/api/note", {"tow": "vpr1"} | note, Authorization=token)[0] == status
        assert ask(daemon, "/api/alert", {"label": "snow", "per_m3": -1}, Authorization=token)[0] == 422
    assert ship.rows("SELECT text, noted_at::VARCHAR FROM notes") == [("a\0'b", "2021-06-10 12:30:59.1")]


def test_a_port_in_use_or_a_bad_address_is_named(serve, ship, tmp_path):
    with serve() as daemon:
        taken, db = urlsplit(daemon.url).netloc, tmp_path / "second.duckdb"
        with serve(http=taken, db=db) as second:
            assert "in use" in second.status().alarms["page"]
        with pytest.raises(PlankwatchError, match="in use"):
            ship.run_once(http=taken, db=db)
        with pytest.raises(PlankwatchError, match=r"like 127\.0\.0\.1:8556"), serve(http="8556", db=db):
            pass
