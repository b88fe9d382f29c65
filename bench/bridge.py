"""The bridge page with a long tow stored: how fast it loads, what five viewers cost, and whether it stays light.

The ROIs are real, and their frames and fixes simulated. Needs `chromium`.
"""

import argparse
import json
import shutil
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from cruises import linkable, real_rois, run_options, store_cruise, write_hour
from live import Live

WHEN_DRAWN = """window.drawn = new Promise((done) => (function look() {
    if (document.getElementById("track-remark")?.textContent) setTimeout(() => done(performance.now()));
    else requestAnimationFrame(look);
})())"""


@contextmanager
def daemon(folder):
    """Running on a fresh copy of the stored tow."""
    shutil.copyfile(folder / "cruise.duckdb", folder / "run.duckdb")
    with Live(*run_options(folder, db="run.duckdb")) as live:
        live.status()
        time.sleep(4)
        yield live


def load_page(folder, browser):
    """Seconds from the first request until the plots are drawn, with nothing cached at either end."""
    with daemon(folder) as live:
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.add_init_script(WHEN_DRAWN)
        page.goto(live.url, wait_until="commit")
        seconds = page.evaluate("drawn") / 1000
        page.close()
    return seconds


def heap_mb(folder, browser, redraws):
    """The page's script memory and number of nodes, before and after many refreshes."""
    script = """async (n) => { for (let i = 0; i < n; i++) {
        document.querySelectorAll("#classes tbody tr")[i % 5].onpointerup();
        await new Promise(done => new MutationObserver((_, seen) => done(seen.disconnect()))
            .observe(document.getElementById("chosen"), {childList: true}));
    } }"""
    with daemon(folder) as live:
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.goto(live.url)
        page.locator("#track-remark", has_text="Positions").wait_for()
        tools = page.context.new_cdp_session(page)
        for count in (50, redraws):
            page.evaluate(script, count)
            tools.send("HeapProfiler.collectGarbage")
            yield tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6, tools.send("Memory.getDOMCounters")["nodes"]
        page.close()


def view(live, rank, stop):
    """The page's own requests at its own pace, for a class of its own. A browser here would take the daemon's cores."""
    seen, label = set(), ""
    while not stop.is_set():
        tow = json.loads(live.get("tow", tow="vpr0", label=label))
        label = label or tow["classes"][rank]["label"]
        for roi in filter(None, [*tow["gallery"], *(row["newest"] for row in tow["classes"])]):
            if (key := (roi["folder_id"], roi["name"])) not in seen:
                seen.add(key)
                live.get("thumbnail", folder=key[0], name=key[1])
        for _ in range(2):
            live.get("state")
            stop.wait(1)


def flat_out_per_s(folder, viewers):
    """The rate while more hours of the same tow are waiting."""
    stop = threading.Event()
    with daemon(folder) as live:
        threads = [threading.Thread(target=view, args=[live, rank, stop]) for rank in range(viewers)]
        for thread in threads:
            thread.start()
        time.sleep(2)
        started, before = time.perf_counter(), live.newest_status()["classified"]
        time.sleep(20)
        after, seconds = live.newest_status(), time.perf_counter() - started
        stop.set()
        for thread in threads:
            thread.join()
    assert after["backlog"] > 0, "The daemon ran out of work. Add --extra-hours."
    return (after["classified"] - before) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rois", type=Path)
    parser.add_argument("--hours", type=int, default=12)
    parser.add_argument("--extra-hours", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, rois = Path(scratch), real_rois(options.rois)
        store_cruise(folder, rois, tows=1, hours=options.hours)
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

        for hour in range(options.extra_hours):
            write_hour(folder, folder / "rois" / "vpr0", 1 + hour, linkable(rois, folder))
        pairs = [(flat_out_per_s(folder, 0), flat_out_per_s(folder, 5)) for _ in range(3)]
        alone, watched_by_five = map(statistics.median, zip(*pairs, strict=True))
        costs = ", ".join(f"{1 - five / none:.1%}" for none, five in pairs)
        print(
            f"Flat out: {alone:,.0f} ROIs/s alone, {watched_by_five:,.0f} with five viewers. Cost in each pair: {costs}"
        )


if __name__ == "__main__":
    main()
