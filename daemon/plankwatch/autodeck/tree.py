"""Finds the hour folders and frame logs below a cruise, `rois` or tow folder, without listing any hour."""

import os
from pathlib import Path
from typing import NamedTuple

from plankwatch.autodeck.names import DAY_FOLDER, FRAME_LOG, HOUR_FOLDER, NOT_TOW_DATA
from plankwatch.errors import PlankwatchError
from plankwatch.files import Stamp, stamp_of

_MAX_DEPTH = 5


class HourFolder(NamedTuple):
    tow: str  # the full path of the folder that holds the days
    within_tow: str  # such as d286/h22
    day: int
    hour: int

    @property
    def path(self) -> str:
        return f"{self.tow}/{self.within_tow}"


class FrameLog(NamedTuple):
    path: str
    stamp: Stamp


class Tree(NamedTuple):
    changed_ns: dict[HourFolder, int]  # each folder's modification time; 0 for an hour with only a frame log
    frame_logs: dict[HourFolder, FrameLog]
    problems: list[str]


def refuse_other_data(root: Path) -> None:
    if banned := [part for part in root.parts[-4:] if part.lower() in NOT_TOW_DATA]:
        raise PlankwatchError(f"{root} is in `{banned[0]}`, which holds no tow data. Name the `rois` folder instead.")


def walk(root: Path) -> Tree:
    """Depth differs between institutes, so a tow is whatever holds dDDD/hHH."""
    tree = Tree({}, {}, [])

    def visit(folder: str, depth: int) -> None:
        above, name = os.path.split(folder)
        tow, day_name = os.path.split(above)
        try:
            if (day := DAY_FOLDER.fullmatch(day_name)) and (hour := HOUR_FOLDER.fullmatch(name)):
                place = HourFolder(tow, f"{day_name}/{name}", int(day[1]), int(hour[1]))
                tree.changed_ns[place] = os.stat(folder).st_mtime_ns
                if not depth:
                    _add_frame_logs(tree, above, only_hour=place.hour)
            elif depth <= _MAX_DEPTH:
                for child in _children(folder, root):
                    visit(child, depth + 1)
                if DAY_FOLDER.fullmatch(name):
                    _add_frame_logs(tree, folder)
        except OSError as error:
            if depth == 0 or not isinstance(error, FileNotFoundError):
                tree.problems.append(f"{folder} cannot be read: {error.strerror}.")

    visit(str(root), 0)
    return tree


def _add_frame_logs(tree: Tree, day_folder: str, only_hour: int | None = None) -> None:
    tow, day_name = os.path.split(day_folder)
    names = sorted(os.listdir(day_folder))
    folders = {int(hour[1]): name for name in names if (hour := HOUR_FOLDER.fullmatch(name))}
    for name in names:
        if (log := FRAME_LOG.fullmatch(name)) and only_hour in (None, hour_number := int(log[2])):
            place = HourFolder(tow, f"{day_name}/{folders.get(hour_number, log[1])}", int(day_name[1:]), hour_number)
            status = os.stat(path := f"{day_folder}/{name}", follow_symlinks=os.path.exists(path))
            tree.frame_logs[place] = FrameLog(path, stamp_of(status))
            tree.changed_ns.setdefault(place, 0)


def _children(folder: str, root: Path) -> list[str]:
    with os.scandir(folder) as entries:
        children = [
            entry
            for entry in entries
            if entry.is_dir()
            and not entry.name.startswith((".", "$"))
            and entry.name.lower() not in (*NOT_TOW_DATA, "lost+found", "system volume information")
            and not (entry.is_symlink() and _overlaps(Path(entry.path).resolve(), root))
        ]
    # Whatever stands beside `rois` holds copies and selections, which must not be counted again.
    return [entry.path for entry in [entry for entry in children if entry.name.lower() == "rois"] or children]


def _overlaps(target: Path, root: Path) -> bool:
    return target.is_relative_to(root) or root.is_relative_to(target)


def tow_names(tow: str) -> list[str]:
    """Names for a tow's folder, shortest first: vpr5, then COR2019002/vpr5, and so on."""
    parts = [part for part in Path(tow).parts[1:] if part.lower() != "rois"] or ["rois"]
    return ["/".join(parts[-length:]) for length in range(1, len(parts) + 1)]
