"""Lists loose images and class folders."""

import os
import unicodedata
from collections.abc import Collection
from pathlib import Path

from plankwatch.autodeck.names import IMAGE_SUFFIXES
from plankwatch.errors import PlankwatchError
from plankwatch.files import printable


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


def list_labelled(root: Path, known: Collection[str] = ()) -> dict[Path, str]:
    """Each image below a class folder, with its class.

    That is the nearest enclosing folder with a `known` name, so that `day/class` works too, or else the top one.
    """
    labelled = {}
    for path in list_images(root):
        # macOS spells accents in file names differently from other systems.
        folders = [unicodedata.normalize("NFC", printable(part)) for part in path.relative_to(root).parts[:-1]]
        if folders:
            labelled[path] = next((name for name in reversed(folders) if name in known), folders[0])
    if not labelled:
        raise PlankwatchError(f"{root} has no class folders. Put each class's images in a folder of that name.")
    return labelled
