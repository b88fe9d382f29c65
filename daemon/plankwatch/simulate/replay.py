"""Plays a recorded tow, or class folders, into a folder as if Autodeck were writing it."""

import heapq
import os
import random
import shutil
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count, groupby
from pathlib import Path

from plankwatch.autodeck import clock
from plankwatch.autodeck.frames import parse_frame
from plankwatch.autodeck.names import DAY_MS, frame_log_path, is_meant_as_roi, parse_roi_name, roi_path
from plankwatch.autodeck.tiff import encode_autodeck
from plankwatch.autodeck.tree import HourFolder, tow_names, walk
from plankwatch.errors import PlankwatchError, UnusableImageError
from plankwatch.files import printable
from plankwatch.read.decode import open_picture
from plankwatch.read.folders import list_labelled
from plankwatch.tables import csv_writer

_LONGEST_PAUSE_S = 10.0  # of the recording's time
_Step = tuple[int, Callable[[], object]]  # a time in ms, and what is written then


def replay(source: Path, destination: Path, *, speed: float, rate_per_s: float, say: Callable[[str], None]) -> int:
    """Returns the number of ROIs written. A `speed` of 0 is as fast as possible. Nothing is overwritten."""
    source, destination = source.resolve(), destination.resolve()
    if destination.is_relative_to(source):
        raise PlankwatchError(f"{destination} is inside {source}. Replay into another folder.")
    if places := sorted(walk(source).changed_ns):
        tows = {tow: list(hours) for tow, hours in groupby(places, key=lambda place: place.tow)}
        targets = {tow: destination / tow_names(tow)[0] for tow in tows}
        if len(set(targets.values())) < len(targets):
            raise PlankwatchError(f"{source} holds two tows of one name. Replay one cruise at a time.")
        if taken := [target for target in targets.values() if target.exists()]:
            raise PlankwatchError(f"{taken[0]} exists. Replay into another folder, or remove it.")
        say(f"Replaying {', '.join(t.name for t in targets.values())} with the recorded names and file times.")
        return sum(_replay_tow(hours, targets[tow], speed) for tow, hours in tows.items())
    return _replay_classes(source, destination, speed * rate_per_s, say)


def next_tow(rois: Path) -> Path:
    """The first of vpr1, vpr2 and so on that does not exist yet."""
    return next(tow for number in count(1) if not (tow := rois / f"vpr{number}").exists())


def _replay_tow(hours: list[HourFolder], target: Path, speed: float) -> int:
    first_day = clock.first_day([place.day for place in hours])
    written, previous_ms, due = 0, None, time.monotonic()
    for place in sorted(hours, key=lambda place: (place.day < first_day, place.day, place.hour)):
        folder = target / place.within_tow
        folder.mkdir(parents=True)
        rois = sorted(_roi_steps(place, folder), key=lambda step: step[0])
        for instant_ms, write in heapq.merge(rois, _frame_steps(place, folder), key=lambda step: step[0]):
            if speed and previous_ms is not None:
                due += min(max(0, instant_ms - previous_ms) / 1000, _LONGEST_PAUSE_S) / speed
                time.sleep(max(0, due - time.monotonic()))
            previous_ms = instant_ms
            write()
        written += len(rois)
    return written


def _instant_ms(place: HourFolder, clock_ms: int) -> int:
    """On a scale whose zero does not matter."""
    return clock.nearest_instant_ms(clock_ms, place.day * DAY_MS + round((place.hour + 0.5) * clock.HOUR_MS))


def _roi_steps(place: HourFolder, folder: Path) -> Iterator[_Step]:
    for name in filter(is_meant_as_roi, os.listdir(place.path) if os.path.isdir(place.path) else ()):
        if roi := parse_roi_name(name):
            yield _instant_ms(place, roi.clock_ms), partial(_copy, Path(place.path, name), folder / name)


def _frame_steps(place: HourFolder, folder: Path) -> Iterator[_Step]:
    """The lines keep their recorded order, which is not quite that of their times."""
    if (log := frame_log_path(Path(place.path))).is_file():
        latest_ms = None
        for line in log.read_bytes().splitlines(keepends=True):
            if frame := parse_frame(line.decode(errors="replace")):
                instant_ms = _instant_ms(place, frame[0])
                latest_ms = instant_ms if latest_ms is None else max(latest_ms, instant_ms)
                yield latest_ms, partial(_append, frame_log_path(folder), line)


def _copy(original: Path, target: Path) -> None:
    """The copy has its old file time from the moment that it appears, so it cannot be dated today by mistake."""
    Path(shutil.copy2(original, target.with_name(f".{target.name}"))).rename(target)


def _append(path: Path, line: bytes) -> None:
    with path.open("ab") as file:
        file.write(line)


def _replay_classes(source: Path, destination: Path, rate_per_s: float, say: Callable[[str], None]) -> int:
    images = list(list_labelled(source).items())
    random.Random(0).shuffle(images)
    tow = next_tow(destination)
    tow.mkdir(parents=True)
    say(f"Replaying {len(images):,} images as 16-bit TIFFs into {tow}. Its replay.csv says which is which.")
    written, began, moment = 0, time.monotonic(), datetime.fromtimestamp(0, UTC)
    with (tow / "replay.csv").open("x", newline="", encoding="utf-8", buffering=1) as file:
        write_row = csv_writer(file, ["path", "source", "label"])
        for image, label in images:
            try:
                data = encode_autodeck(open_picture(image))
            except UnusableImageError as error:
                say(f"Left out {image}: {error}.")
                continue
            if rate_per_s:
                time.sleep(max(0, began + written / rate_per_s - time.monotonic()))
            moment = max(datetime.now(UTC), moment + timedelta(milliseconds=1))  # Each gets a name of its own.
            path = roi_path(tow, moment, 0)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            write_row([printable(path), printable(image), label])
            written += 1
    return written
