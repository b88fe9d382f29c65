"""The page in headless Chromium. Set PLANKWATCH_SCREENSHOTS to a folder to get a picture of each state."""

import os
import shutil
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from plankwatch.classify.model import Model
from rig import DIATOM, at, northward, put_frames, put_roi, put_track, tenths, undulating

expect.set_options(timeout=30_000)
HOSTILE = "<img src=x onerror=alert(1)>&amp;"
CELL_COLOURS = """([id, places]) => {
    const canvas = document.getElementById(id);
    const pen = canvas.getContext("2d");
    return places.map(([x, y]) => [...pen.getImageData(x * canvas.width, y * canvas.height, 1, 1).data]);
}"""


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def page(browser):
    """A test fails if the page throws, breaks its content policy, opens an alert, or asks anything of another host."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: urlsplit(request.url).hostname != "127.0.0.1" and faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog.message))
        yield page
        assert not faults


@pytest.fixture
def layered(ship, tmp_path):
    """Eight legs with 10,000 copepods per m³ between 10 and 20 m, and three diatoms."""
    put_frames(ship.tow, frames := tenths(0, 240), undulating)
    for second in frames:
        if 10 <= undulating(second) < 20:
            put_roi(ship.tow, at(second))
    for second in (1, 2, 3):
        put_roi(ship.tow, at(second), DIATOM)
    ship.run_once(
        frame_volume_ml=100.0,
        navigation=put_track(tmp_path / "gps.log", range(241), lambda second: (northward(second)[0] - 9, 7)),
    )
    return ship


def serve(ship, **settings):
    return ship.running(**{"http": "127.0.0.1:0"} | settings)


def test_the_table_the_section_and_the_track_show_the_layer(layered, page):
    with serve(layered) as daemon:
        page.goto(daemon.url)
        rows = page.locator("#classes tbody tr")
        expect(rows.nth(0)).to_contain_text("copepod800 counted ▲ recall unknown3,3303,110–3,570✔ pure")
        expect(rows.nth(1)).to_contain_text("diatom3 counted ▲ too few animals")
        expect(rows.nth(1)).to_contain_text("? uncertain")
        expect(page.locator("#shift")).to_contain_text("somewhat unlike what the model learnt")
        expect(page.locator("#track-remark")).to_contain_text("Positions are the ship’s")
        expect(page.locator("#gallery img").first).to_have_js_property("naturalWidth", 30)

        box = page.locator("#section").bounding_box()
        for share_down, words in ((0.12, "Not sampled"), (0.45, "10,000 per m³"), (0.8, "0 per m³ (0–")):
            page.mouse.move(box["x"] + 0.51 * box["width"], box["y"] + share_down * box["height"])
            expect(page.locator("#tooltip")).to_contain_text(words)
        blank, layer, zero = page.evaluate(CELL_COLOURS, ["section", [(0.51, 0.13), (0.51, 0.45), (0.51, 0.8)]])
        assert (blank[3], layer, zero) == (0, [253, 231, 37, 255], [68, 1, 84, 255])

        page.fill("#top", "10")
        page.fill("#bottom", "20")
        page.press("#bottom", "Tab")
        expect(page.locator("#usual-depths")).to_be_visible()
        page.locator("#track").hover(position=_track_middle(page))
        expect(page.locator("#tooltip")).to_contain_text("10,000 per m³")

        rows.nth(1).click()
        expect(page.locator("#section-panel h2")).to_contain_text("diatom ▲ too few animals")
        page.click("#palette")
        page.reload()
        expect(page.locator("#chosen")).to_have_text("diatom")
        expect(page.locator("body")).to_have_css("background-color", "rgb(0, 0, 0)")


def _track_middle(page):
    box = page.locator("#track").bounding_box()
    return {"x": box["width"] / 2, "y": box["height"] / 2}


def test_notes_marks_and_alerts_need_the_token_and_stay_text(layered, page):
    with serve(layered, http_names=["bridge.example"], classes={"groups": {HOSTILE: ["copepod"]}}) as daemon:
        page.goto(daemon.url)
        expect(page.locator("#chosen")).to_have_text(HOSTILE)
        expect(page.locator("#note")).to_be_hidden()
        page.fill("#token", "wrong")
        page.click("text=Unlock")
        expect(page.locator("#refusal")).to_contain_text("not the token")
        page.fill("#token", Path(f"{layered.db}.token").read_text().strip())
        page.click("text=Unlock")

        entries = (("Start transect", "T1"), ("Add note", "typo"), ("Add note", HOSTILE), ("End transect", ""))
        page.locator("#series").click()
        for number, (button, text) in enumerate(entries, 1):
            page.fill("#note-text", text)
            page.get_by_role("button", name=button).click()
            expect(page.locator("#notes li")).to_have_count(number)
        page.locator("#notes li", has_text="typo").get_by_label("Withdraw").click()
        expect(page.locator("#notes li span")).to_have_text(["■ Transect ended", HOSTILE, "▶ Transect started T1"])

        page.fill("#alert-level", "1000")
        page.press("#alert-level", "Enter")
        put_frames(layered.tow, tenths(240, 241), undulating)
        expect(page.locator("#banners .alert")).to_have_text(f"◆ {HOSTILE} is above 1,000 per m³")
    [(name, seconds)] = layered.rows("SELECT name, epoch(end_at - start_at) FROM marked_transects")
    assert (name, seconds) == ("T1", pytest.approx(120, abs=10))


def test_an_empty_start_follows_the_newest_tow_and_an_earlier_one_can_be_opened(ship, page):
    with serve(ship) as daemon:
        page.goto(daemon.url)
        expect(page.locator("#empty")).to_be_visible()
        put_roi(ship.rois / (name := "<b>vpr1"))
        expect(page.locator("#water")).to_contain_text("Counts only: frame_volume_ml is not set")
        put_roi(ship.rois / "vpr2", at(900), DIATOM)
        expect(page.locator("#chosen")).to_have_text("diatom")
        page.select_option("#tow", name)
        expect(page.locator("#chosen")).to_have_text("copepod")
        expect(page.locator("#banners")).to_contain_text(f"an earlier tow, {name}")


@contextmanager
def camera(ship, depth_m=undulating, *, animals=True):
    stop = threading.Event()

    def run():
        while not stop.wait(0.1):
            put_frames(ship.tow, [0], lambda _: depth_m(time.time() * 3), now := datetime.now(UTC))
            if animals:
                put_roi(ship.tow, now)

    (thread := threading.Thread(target=run)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_every_state_looks_different_by_day_and_by_night_and_the_page_reconnects(ship, page, tmp_path, monkeypatch):
    looks = {"day": set(), "night": set()}
    style = "e => ['backgroundColor', 'backgroundImage', 'borderStyle'].map(key => getComputedStyle(e)[key]).join()"

    def see(condition):
        expect(page.locator("#condition-name")).to_have_text(condition)
        for palette, seen in looks.items():
            seen.add(page.locator("#condition").evaluate(style))
            if folder := os.environ.get("PLANKWATCH_SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{condition} by {palette}.png"))
            page.click("#palette")

    gate, score = threading.Event(), Model.score
    monkeypatch.setattr(Model, "score", lambda model, pictures: gate.wait() and score(model, pictures))
    settings = {"frame_volume_ml": 100.0, "files": {"quiet_s": 2.0}}
    gate.set()
    with serve(ship, **settings) as daemon:
        page.goto(daemon.url)
        with camera(ship):
            expect(page.locator("#chosen")).to_have_text("copepod")
            see("live")
        with camera(ship, animals=False):
            see("no plankton")
        with camera(ship, lambda _: 0):
            see("not counting")
        see("no frames")
        gate.clear()
        try:
            for number in range(400):
                put_roi(ship.tow, datetime.now(UTC) - timedelta(seconds=10), index=number % 100)
            see("classifier behind")
        finally:
            gate.set()
        expect(page.locator("#backlog")).to_have_text("0")
        ship.rois.rename(tmp_path / "away")
        see("share gone")
        (tmp_path / "away").rename(ship.rois)
    see("daemon unreachable")
    expect(page.locator("main")).to_have_css("opacity", "0.3")
    assert [len(seen) for seen in looks.values()] == [7, 7]

    with serve(ship, http=urlsplit(daemon.url).netloc, **settings), camera(ship):
        expect(page.locator("#condition-name")).to_have_text("live")


def test_a_page_whose_script_has_stopped_does_not_look_live(ship, page):
    with serve(ship) as daemon, camera(ship):
        page.goto(daemon.url)
        expect(page.locator("#condition-name")).to_have_text("live")
        page.wait_for_timeout(9000)
        assert page.locator("#frozen").evaluate("e => getComputedStyle(e).opacity") == "0"
        page.evaluate("window.setTimeout = () => {}")
        expect(page.locator("#frozen")).to_have_css("opacity", "1")


@pytest.mark.parametrize(("width", "height"), [(768, 1024), (1024, 768), (1280, 800), (3840, 2160)])
def test_it_fits_a_tablet_and_a_wall_screen(layered, page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    with serve(layered) as daemon:
        page.goto(daemon.url)
        expect(page.locator("#chosen")).to_have_text("copepod")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#section").bounding_box()["height"] > 120


def test_review_works_by_keyboard_alone(layered, page):
    def press(*keys):
        page.wait_for_function("() => [...document.images].every((image) => image.complete)")
        for key in keys:
            page.keyboard.press(key) if key[0].isupper() else page.keyboard.type(key)

    with layered.running(http="127.0.0.1:0") as daemon:
        page.goto(f"{daemon.url}#label=diatom")
        expect(page.locator("#chosen")).to_have_text("diatom")
        page.click("#review")
        expect(page.locator("#grid figure")).to_have_count(3)
        press("Space", "ArrowRight", "n", HOSTILE, "Enter", "Enter")
        expect(page.locator("#refusal")).to_have_text("Enter your name first.")
        press("watch", "Enter", "Enter")
        expect(page.locator("#task")).to_contain_text("No more images")
        press("u")
        expect(page.locator("#grid figure")).to_have_count(3)

        page.select_option("#purpose", "random")
        expect(page.locator("#grid figure")).to_have_count(48)
        press("n", "sn", "Enter", "ArrowDown", "Space", "Enter")
        expect(page.locator("#progress")).to_contain_text("48 named, 48 of them")

        page.select_option("#purpose", "group")
        expect(page.locator("#task")).to_contain_text("name this group")
        press("Space", "n", "reds", "Enter", "Enter")
        expect(page.locator("#progress")).to_contain_text("95 named")
    assert layered.rows("SELECT label FROM decisions WHERE undone_at IS NOT NULL ORDER BY name") == [
        ("diatom",),
        (HOSTILE,),
        (None,),
    ]
    found = dict(layered.rows("SELECT label, count(*) FROM reviews GROUP BY ALL"))
    assert (found["snow"], found["reds"], sum(found.values())) == (2, 47, 95)
