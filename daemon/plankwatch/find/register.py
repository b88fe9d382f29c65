"""Enters hour folders in the ledger, each with its tow and its date."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import structlog

from plankwatch.alarms import Alarms
from plankwatch.autodeck import clock
from plankwatch.autodeck.clock import Dating
from plankwatch.autodeck.frames import parse_frame
from plankwatch.autodeck.names import frame_log_path, is_meant_as_roi, parse_roi_name
from plankwatch.autodeck.tree import HourFolder
from plankwatch.config import Config
from plankwatch.errors import UndatedFolderError
from plankwatch.files import printable
from plankwatch.find.tows import identify_tow
from plankwatch.sensors.follow import lines_of
from plankwatch.store.ledger import Ledger
from plankwatch.store.logbook import Logbook
from plankwatch.store.records import FolderRecord

log = structlog.get_logger()
_SAMPLED_FILES = 9
_SAME_CRUISE_DAYS = 90
_DOUBTFUL_OFFSET_H = 11


class Register:
    """A setting always holds. What the settings leave open comes from the folder's file times or, failing that, from
    the date that it already has, or that of a folder near it in the same tree."""

    def __init__(self, root: Path, config: Config, ledger: Ledger, logbook: Logbook, alarms: Alarms) -> None:
        self._root = root
        self._config = config
        self._ledger = ledger
        self._logbook = logbook
        self._alarms = alarms
        self._places: dict[HourFolder, None] = {}
        self._tow_ids: dict[str, int] = {}
        self._folder_ids = {(f.tow_id, f.within_tow): f.folder_id for f in ledger.folders.values()}
        self._samples: dict[HourFolder, list[tuple[int, int]]] = {}
        self._dated: dict[HourFolder, int] = {}  # with the time of day of one of its ROIs
        self._shown: set[tuple[str, int, int]] = set()
        self._days = {f.day for f in ledger.folders.values() if f.dating and f.year_setting == config.year}
        self._first_day = 0

    def add(self, places: Collection[HourFolder]) -> None:
        """Folders that have been found. One from before New Year moves January's into the next year."""
        self._places |= dict.fromkeys(places)
        self._days |= {place.day for place in places}
        before, self._first_day = self._first_day, clock.first_day(self._days)
        if self._first_day != before:
            for place, clock_ms in self._dated.items():
                self._date(place, clock_ms)

    def knows_tows(self) -> bool:
        """Whether the ledger has any tow in the watched folder."""
        root = Path(printable(self._root))
        return any(Path(tow.source).is_relative_to(root) for tow in self._ledger.tows.values())

    def find(self, place: HourFolder) -> FolderRecord | None:
        """The folder's record, if it has one. Its tow must hold files, or it could not be recognised."""
        if place.tow not in self._tow_ids:
            tow = identify_tow(place.tow, self._places, self._root, self._ledger)
            self._ledger.save_tow(tow)
            self._logbook.configure(tow.tow_id, self._config.given_for(tow.name))
            self._tow_ids = {path: tow_id for path, tow_id in self._tow_ids.items() if tow_id != tow.tow_id}
            self._tow_ids[place.tow] = tow.tow_id
        return self._ledger.folders.get(self._folder_ids.get((self._tow_ids[place.tow], place.within_tow)))

    def enter(self, place: HourFolder, clock_ms: int | None) -> int:
        """The folder's id. Given the time of day of one of its ROIs, it is dated too."""
        if clock_ms is not None and place not in self._dated:
            self._date(place, clock_ms)
            self._dated[place] = clock_ms
        return self._save(self._record(place))

    def instants_ms(self, place: HourFolder, clocks_ms: Sequence[int]) -> list[int]:
        """Capture times, from the times of day of some of the folder's ROIs or frames."""
        folder = self._ledger.folders[self.enter(place, clocks_ms[0])]
        return list(map(int, folder.instants_ms(np.array(clocks_ms)).tolist()))

    def _record(self, place: HourFolder) -> FolderRecord:
        return self.find(place) or FolderRecord(
            len(self._ledger.folders) + 1, self._tow_ids[place.tow], place.within_tow, place.day, place.hour
        )

    def _save(self, record: FolderRecord) -> int:
        if self._ledger.save_folder(record, self._logbook.settings(record.tow_id)):
            self._logbook.reload()
        self._folder_ids[record.tow_id, record.within_tow] = record.folder_id
        return record.folder_id

    def _date(self, place: HourFolder, clock_ms: int) -> None:
        record = self._record(place)
        witnessed_ms = self._witness(place)
        dating, source = self._by_file_times(place), "file times"
        if dating is None:
            dating, source = self._without_file_times(place, record, witnessed_ms)
        year_setting = self._config.year or record.year_setting
        self._save(record._replace(witnessed_ms=witnessed_ms, year_setting=year_setting, dating=dating))
        if self._logbook.settings(record.tow_id).true_year:  # The file times are known to be wrong.
            return

        captured_ms = clock.nearest_instant_ms(clock_ms, clock.folder_middle_ms(place.day, place.hour, dating))
        local_middle_ms = clock.folder_middle_ms(place.day, place.hour, dating._replace(utc_offset_h=0))
        offset_h = round((local_middle_ms - captured_ms) / clock.HOUR_MS)
        where, when = printable(place.path), clock.to_text(captured_ms)
        if (place.tow, dating.year, dating.day_base) not in self._shown:
            self._shown.add((place.tow, dating.year, dating.day_base))
            log.info(f"{where} is dated {when}", by=source, day_base=dating.day_base, folder_utc_offset_h=offset_h)
        if witnessed_ms is not None and abs(witnessed_ms - captured_ms) > 12 * clock.HOUR_MS:
            self._alarms.set(
                "date",
                f"The settings date {where} {when}, but its file times say {clock.to_text(witnessed_ms)}. "
                "Correct or remove `year` and `day_base` and start again; the stored times will follow.",
            )
        elif abs(offset_h - dating.utc_offset_h) >= _DOUBTFUL_OFFSET_H:
            self._alarms.set(
                "date",
                f"The names in {where} are about half a day from the folder's hour, so {when} may be a day out. "
                "Set `folder_utc_offset_h` and start again; the stored times will follow.",
            )

    def _year_of(self, place: HourFolder) -> int | None:
        return None if self._config.year is None else self._config.year + (place.day < self._first_day)

    def _by_file_times(self, place: HourFolder) -> Dating | None:
        if (witnessed_ms := self._witness(place)) is None:
            return None
        return clock.dating_that_fits(place.day, place.hour, witnessed_ms, self._year_of(place), self._config.day_base)

    def _without_file_times(
        self, place: HourFolder, record: FolderRecord, witnessed_ms: int | None
    ) -> tuple[Dating, str]:
        config = self._config
        dating: Dating | None
        if year := self._year_of(place):
            dating, source = (self._by_neighbour(place) or Dating(year, 0, 0))._replace(year=year), "settings"
        elif witnessed_ms is not None:
            dating, source = clock.dating_that_fits(place.day, place.hour, witnessed_ms), "settings"
        elif record.dating:
            dating, source = record.dating, "database"
        else:
            dating, source = self._by_neighbour(place), "a neighbouring folder"
        if dating is None:
            raise UndatedFolderError(
                f"Cannot tell the year of {printable(place.path)}: Autodeck records none, and the files' own times do "
                "not agree with their names. Give --year, or set `year` in the config file. "
                "If 1 January is d001, give --day-base 1 too."
            )
        day_base = dating.day_base if config.day_base is None else config.day_base
        offset_h = dating.utc_offset_h if config.folder_utc_offset_h is None else config.folder_utc_offset_h
        return Dating(dating.year, day_base, offset_h), source

    def _by_neighbour(self, place: HourFolder) -> Dating | None:
        def days_from(other: HourFolder) -> int:
            return (place.day - other.day + 183) % 366 - 183

        for other in sorted(self._places, key=lambda other: abs(days_from(other))):
            if abs(days_from(other)) > _SAME_CRUISE_DAYS:
                break
            dating = self._by_file_times(other)
            if not dating and self._config.year is None and self._sample(other) and (record := self.find(other)):
                dating = record.dating
            if dating:
                return dating._replace(year=dating.year + (other.day + days_from(other) - place.day) // 366)
        return None

    def _witness(self, place: HourFolder) -> int | None:
        """A capture time that the folder's file times vouch for, or did before the folder was copied."""
        if not (samples := self._sample(place)):
            return None
        if (record := self.find(place)) and record.witnessed_ms is not None:
            return record.witnessed_ms
        return clock.witnessed_instant_ms(place.day, place.hour, samples)

    def _sample(self, place: HourFolder) -> list[tuple[int, int]]:
        if not self._samples.get(place):
            self._samples[place] = list(islice(_clocks_and_file_times(place), _SAMPLED_FILES)) or _last_frame(place)
        return self._samples[place]


def _clocks_and_file_times(place: HourFolder) -> Iterator[tuple[int, int]]:
    with suppress(OSError), os.scandir(place.path) as entries:
        for entry in entries:
            if is_meant_as_roi(entry.name) and (roi := parse_roi_name(entry.name)):
                with suppress(OSError):
                    yield roi.clock_ms, entry.stat().st_mtime_ns // 1_000_000


def _last_frame(place: HourFolder) -> list[tuple[int, int]]:
    """For an hour without ROIs: the clock of the frame that was logged last, and the log's file time."""
    with suppress(OSError):
        if (path := frame_log_path(Path(place.path))).is_file():
            with path.open("rb") as log:
                log.seek(max(0, path.stat().st_size - 1000))
                frames = filter(None, map(parse_frame, reversed(lines_of(log.read()))))
            return [(clock_ms, path.stat().st_mtime_ns // 1_000_000) for clock_ms, _ in islice(frames, 1)]
    return []
