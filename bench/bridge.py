"""The bridge page with a long tow stored: how fast it loads, what five viewers cost, and whether it stays light.

The ROIs are real, and their frames and fixes simulated. Needs `chromium`.
Usage: python bench/bridge.py FOLDER_OF_ROIS [--hours N] [--keep FOLDER]
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

from playwright.sync_api import sync_playwright

from long_tow import BEGAN, write_hour

URL = "http://127.0.0.1:8557/"
WHEN_DRAWN = """window.drawn = new Promise((done) => (function look() {
    if (document.getElementById("track-remark")?.textContent) setTimeout(() => done(performance.now()));
    else requestAnimationFrame(look);
})())"""


def command(folder, db):
    options = f"--model zoolake --year {BEGAN.year} --frame-volume-ml 35 --publish off --db {db}".split()
    return [sys.executable, "-m", "plankwatch", "run", folder / "rois", "--navigation", folder / "gps-*.log", *options]


def get(path, **query):
    with urlopen(f"{URL}api/{path}?{urlencode(query)}") as reply:
        return reply.read()


def status():
    with suppress(OSError):
        return json.loads(get("state"))["status"]


@contextmanager
def daemon(folder):
    """Running on a fresh copy of the stored tow."""
    shutil.copyfile(folder / "stored.duckdb", folder / "run.duckdb")
    arguments = [*command(folder, "run.duckdb"), "--http", URL.split("/")[2]]
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not status():
                assert process.poll() is None, "The daemon did not start."
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


def load_page(folder, browser):
    """Seconds from the first request until the plots are drawn, with nothing cached at either end."""
    with daemon(folder):
        time.sleep(4)
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.add_init_script(WHEN_DRAWN)
        page.goto(URL, wait_until="commit")
        seconds = page.evaluate("drawn") / 1000
        page.screenshot(path=folder / "page.png")
        page.close()
    return seconds


def heap_mb(folder, browser, redraws):
    """The page's script memory and number of nodes, before and after many refreshes."""
    script = """async (n) => { for (let i = 0; i < n; i++) {
        document.querySelectorAll("#classes tbody tr")[i % 5].onpointerup();
        await new Promise(done => new MutationObserver((_, seen) => done(seen.disconnect()))
            .observe(document.getElementById("chosen"), {childList: true}));
    } }"""
    with daemon(folder):
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.goto(URL)
        page.locator("#track-remark", has_text="Positions").wait_for()
        tools = page.context.new_cdp_session(page)
        for count in (50, redraws):
            page.evaluate(script, count)
            tools.send("HeapProfiler.collectGarbage")
            yield tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6, tools.send("Memory.getDOMCounters")["nodes"]
        page.close()


def view(rank, stop):
    """The page's own requests at its own pace, for a class of its own. A browser here would take the daemon's cores."""
    seen, label = set(), ""
    while not stop.is_set():
        tow = json.loads(get("tow", tow="vpr1", label=label))
        label = label or tow["classes"][rank]["label"]
        for roi in filter(None, [*tow["gallery"], *(row["newest"] for row in tow["classes"])]):
            if (key := (roi["folder_id"], roi["name"])) not in seen:
                seen.add(key)
                get("thumbnail", folder=key[0], name=key[1])
        for _ in range(2):
            get("state")
            stop.wait(1)


def flat_out_per_s(folder, viewers):
    """The rate while more hours of the same tow are waiting."""
    stop = threading.Event()
    with daemon(folder):
        threads = [threading.Thread(target=view, args=[rank, stop]) for rank in range(viewers)]
        for thread in threads:
            thread.start()
        time.sleep(4)
        started, before = time.perf_counter(), status()["classified"]
        time.sleep(25)
        after, seconds = status(), time.perf_counter() - started
        stop.set()
        for thread in threads:
            thread.join()
    assert after["backlog"] > 0, "The daemon ran out of work. Add --extra-hours."
    return (after["classified"] - before) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rois", type=Path)
    parser.add_argument("--hours", type=int, default=12)
    parser.add_argument("--extra-hours", type=int, default=4)
    parser.add_argument("--keep", type=Path, help="Build the tow here, or use the one that is here.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if not (folder / "stored.duckdb").exists():
            (folder / "originals").mkdir(parents=True)
            originals = cycle([shutil.copy(path, folder / "originals") for path in options.rois.rglob("roi*.tif")])
            for hour in range(options.hours + options.extra_hours):
                write_hour(folder, folder / ("rois" if hour < options.hours else "later") / "vpr1", hour, originals)
            subprocess.run(
                [*command(folder, "stored.duckdb"), "--once"], cwd=folder, check=True, stderr=subprocess.DEVNULL
            )

        with sync_playwright() as playwright:
            quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
            loads = [load_page(folder, browser) for _ in range(3)]
            print(f"Page load, cold: {statistics.median(loads):.2f} s ({min(loads):.2f} to {max(loads):.2f})")
            for when, (megabytes, nodes) in zip(
                ("At first", "After 1,000 refreshes"), heap_mb(folder, browser, 1000), strict=True
            ):
                print(f"{when}: {megabytes:.1f} MB of script memory, {nodes:,} nodes")
            browser.close()

        moves = [(path, folder / "rois" / path.relative_to(folder / "later")) for path in folder.glob("later/*/*/*")]
        for waiting, watched in moves:
            os.renames(waiting, watched)
        try:
            pairs = [(flat_out_per_s(folder, 0), flat_out_per_s(folder, 5)) for _ in range(3)]
        finally:
            for waiting, watched in moves:
                os.renames(watched, waiting)
        alone, watched_by_five = map(statistics.median, zip(*pairs, strict=True))
        costs = ", ".join(f"{1 - five / none:.1%}" for none, five in pairs)
        print(
            f"Flat out: {alone:,.0f} ROIs/s alone, {watched_by_five:,.0f} with five viewers. Cost in each pair: {costs}"
        )


if __name__ == "__main__":
    main()
