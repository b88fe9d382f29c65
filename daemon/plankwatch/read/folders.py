"""Lists loose images and class folders."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from plankwatch.autodeck.names import IMAGE_SUFFIXES
from plankwatch.errors import PlankwatchError
from plankwatch.files import printable
from plankwatch.read.sheets import tidy

DATE = re.compile(
    r"(?<![\d.])(?P<year>19[89]\d|20\d\d)([-_./]?)(?P<month>0[1-9]|1[0-2])\2(?P<day>0[1-9]|[12]\d|3[01])(?!\d)"
)


def list_images(root: Path) -> list[Path]:
    """`root` itself if it is a file, or every image at any depth below it, sorted. Hidden names are left out."""
    if root.is_file():
        return [root]

    def refuse(error: OSError) -> None:
        raise PlankwatchError(f"Cannot list {error.filename}: {error.strerror}.") from error

    images = []
    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = sorted(
            name for name in subfolders if name[0] != "." and os.path.realpath(f"{folder}/{name}") not in visited
        )
        images += [Path(folder, n) for n in sorted(names) if n[0] != "." and n.lower().endswith(IMAGE_SUFFIXES)]
    if not images:
        raise PlankwatchError(f"{root} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    return images


def list_labelled(root: Path, known: Collection[str] = (), class_level: int | None = None) -> dict[Path, str]:
    """Each image below a class folder, with its class.

    That is the folder `class_level` deep, or the deepest where there are fewer. Without a level, it is the nearest
    folder with a `known` name, or else the top one that is not named for a date.
    """
    labelled = {}
    for path in list_images(root):
        if not (folders := [tidy(printable(part)) for part in path.relative_to(root).parts[:-1]]):
            continue
        if class_level:
            labelled[path] = folders[:class_level][-1]
        else:
            top = next((name for name in folders if not DATE.fullmatch(name)), folders[0])
            labelled[path] = next((name for name in reversed(folders) if name in known), top)
    if not labelled:
        raise PlankwatchError(f"{root} has no class folders. Put each class's images in a folder of that name.")
    return labelled
