"""Checks of what the instrument and the ship send. They run the daemon's own code on a scratch database."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from plankwatch.alarms import Alarms
from plankwatch.autodeck import clock
from plankwatch.autodeck.names import is_meant_as_roi, parse_roi_name
from plankwatch.autodeck.tree import HourFolder, Tree, walk
from plankwatch.check.computer import mount_of
from plankwatch.check.findings import Finding, duration
from plankwatch.config import Config
from plankwatch.errors import UndatedFolderError
from plankwatch.files import printable
from plankwatch.find.register import Register
from plankwatch.read.readers import Readers
from plankwatch.run.crew import Crew
from plankwatch.run.setup import Setup
from plankwatch.science.filters import judge
from plankwatch.sensors.feeds import Feed
from plankwatch.sensors.files import LogFiles
from plankwatch.store.database import Database
from plankwatch.store.entries import Entries
from plankwatch.store.journal import Journal
from plankwatch.store.ledger import Ledger
from plankwatch.store.logbook import Logbook
from plankwatch.store.models import Models

_TRIED_FILES = 5  # The newest may still be being written.
_NEWEST_READING = """
    SELECT epoch_ms(measured_at), numbers FROM log_rows JOIN log_files USING (log_id)
    WHERE kind = ? AND (? IS NULL OR name = ?) ORDER BY measured_at DESC LIMIT 1
"""


class Sample(NamedTuple):
    """One of the newest ROIs."""

    place: HourFolder
    name: str
    clock_ms: int
    written_s: float


def check_share(root: Path) -> tuple[Finding, Tree]:
    tree, (kind, options) = walk(root), mount_of(root)
    tows = len({place.tow for place in tree.changed_ns})
    if tree.problems:
        return Finding("FAIL", "share", f"{printable(tree.problems[0])} Check the mount and its permissions."), tree
    if not tows:
        advice = "Is the share mounted, and is this the folder that Autodeck writes to?"
        return Finding("FAIL", "share", f"{root} holds no dDDD/hHH folders. {advice}"), tree
    text = f"{root} ({kind}). Tows: {tows:,}. Hours: {len(tree.changed_ns):,}."
    if kind.startswith("nfs") and not {"noac", "acdirmax=0", "acdirmax=1"} & set(options):
        return Finding(
            "warn", "share", f"{text} NFS hides new files for up to a minute. Mount it with actimeo=1."
        ), tree
    return Finding("ok", "share", text), tree


def check_roi(setup: Setup, tree: Tree) -> tuple[Finding, Sample | None]:
    problem = "There is no ROI to try. Let Autodeck save a few, on deck if need be, and check again."
    with closing(Readers(setup.model.card.preprocessing, setup.root)) as readers:
        for place, name, clock_ms in _newest_rois(tree):
            [(_, ([reading], picture, _))] = readers.read([path := f"{place.path}/{name}"])
            if reading.problem:
                problem = f"{printable(path)}: {reading.problem}. Check the share's permissions and Autodeck."
                continue
            [index], [probability], _ = judge(setup.model.score(picture), setup.labels.filters)
            [(width_px, height_px)] = picture.size_px
            text = f"{name} ({width_px:.0f} × {height_px:.0f} px) is {setup.labels.classes[index].label}"
            sample = Sample(place, name, clock_ms, reading.stamp[1] / 1e9)
            return Finding("ok", "ROI", f"{text}, with probability {probability:.2f}."), sample
    return Finding("FAIL", "ROI", problem), None


def check_time(setup: Setup, tree: Tree, sample: Sample, scratch: Database) -> Finding:
    alarms, ledger = Alarms(), Ledger(scratch, Models(scratch))
    register = Register(setup.root, setup.config, ledger, Logbook(scratch), alarms)
    register.add(tree.changed_ns)
    try:
        [captured_ms] = register.instants_ms(sample.place, [sample.clock_ms])
    except UndatedFolderError as error:
        return Finding("FAIL", "time", str(error))
    if problem := alarms.current().get("date"):
        return Finding("FAIL", "time", problem)
    age_ms = clock.now_ms() - captured_ms
    relation = f"{duration(age_ms / 1000)} {'before' if age_ms >= 0 else 'after'} this computer's clock"
    text = f"The newest ROI is dated {clock.to_text(captured_ms)}, {relation}."
    if abs(age_ms) <= clock.TOLERANCE_MS:
        return Finding("ok", "time", text)
    if age_ms < 0 or time.time() - sample.written_s < clock.TOLERANCE_MS / 1000:
        return Finding("FAIL", "time", f"{text} Set both clocks to UTC, and check `year` and `day_base`.")
    return Finding("warn", "time", f"{text} To test the clocks, check again while Autodeck is saving.")


def check_volume(config: Config, tree: Tree) -> Finding:
    if not config.frame_volume_ml and not any(tow.frame_volume_ml for tow in config.tows.values()):
        return Finding("warn", "volume", "There will be counts, but none per m³. Set `frame_volume_ml`.")
    if not tree.frame_logs and not config.frame_rate_hz:
        return Finding("warn", "volume", "Autodeck has written no hHHctd.dat. If it writes none, set `frame_rate_hz`.")
    frames = f"{len(tree.frame_logs):,} frame logs" if tree.frame_logs else f"{config.frame_rate_hz:g} frames a second"
    return Finding("ok", "volume", f"From `frame_volume_ml` and {frames}.")


def check_logs(config: Config, scratch: Database, listen_s: float) -> Iterator[Finding]:
    """Listens to the feeds until each has given a reading, or for `listen_s`."""
    if not config.navigation:
        yield Finding("warn", "navigation", "ROIs will have no position. Set `navigation` to the ship's GPS.")
    alarms, logbook, journal, crew = Alarms(), Logbook(scratch), Journal(scratch), Crew(threading.Event())
    Entries(scratch, logbook, journal, {}).catch_up()
    feeds = {(kind, source.source): Feed(kind, source, journal, alarms) for kind, source in config.feeds}
    crew.start(feed.run for feed in feeds.values())
    deadline = time.monotonic() + listen_s
    problems = LogFiles(config.log_sources, logbook, alarms).read_all(threading.Event())
    while time.monotonic() < deadline and not all(logbook.find(*key).readings for key in feeds):
        time.sleep(0.1)
    crew.join()
    crew.raise_failure()

    yield from (Finding("FAIL", name.split()[0], problem) for name, problem in problems.items())
    for kind in dict.fromkeys(kind for kind, source in config.log_sources if not source.is_feed):
        if finding := _newest(scratch, kind, None):
            yield finding
    for (kind, name), feed in feeds.items():
        silence = alarms.current().get(f"{kind} {name}") or feed.complaint()
        yield _newest(scratch, kind, name) or Finding("FAIL", kind, f"{silence} Check the sender, cable and port.")


def _newest(scratch: Database, kind: str, feed: str | None) -> Finding | None:
    with scratch.snapshot() as sql:
        if not (found := sql.execute(_NEWEST_READING, [kind, feed, feed]).fetchone()):
            return None
    values = ", ".join("-" if number is None else f"{number:g}" for number in found[1][:4])
    text = f"{feed or 'The files'} last gave {values} at {clock.to_text(found[0])}."
    if abs(age_ms := clock.now_ms() - found[0]) <= clock.TOLERANCE_MS:
        return Finding("ok", kind, text)
    advice = f"That is {duration(age_ms / 1000)} from this computer's clock. Is it running, and are both clocks in UTC?"
    return Finding("FAIL" if feed or age_ms < 0 else "warn", kind, f"{text} {advice}")


def _newest_rois(tree: Tree) -> list[tuple[HourFolder, str, int]]:
    for place in sorted(tree.changed_ns, key=lambda place: (tree.changed_ns[place], place), reverse=True):
        with suppress(OSError):
            rois = {
                name: roi for name in filter(is_meant_as_roi, os.listdir(place.path)) if (roi := parse_roi_name(name))
            }
            if newest := sorted(rois, key=lambda name: rois[name], reverse=True)[:_TRIED_FILES]:
                return [(place, name, rois[name].clock_ms) for name in newest]
    return []
