"""A BIIGLE report and its slides to class folders."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from plankwatch.errors import PlankwatchError, UnusableImageError
from plankwatch.read.sheets import tidy
from plankwatch.tables import csv_writer
from plankwatch_training.progress import Say, tracked
from plankwatch_training.slides import outlines
from plankwatch_training.slides.biigle import Annotation, read_report
from plankwatch_training.slides.slide import Box, Slide

LARGEST_CUTOUT_PIXELS = 9_000_000  # Refining one takes about 60 bytes a pixel.
_SURROUNDINGS_PX = 8  # read beyond the margin, since the refined outline may lie a little outside the drawn one
VERSIONS = ("plain", "masked")


@dataclass(frozen=True)
class Cutting:
    annotator: str | None = None
    margin_px: int = 10
    radius_px: int = 50  # around a point, or a line along the object
    refine: bool = True


def cut_out(report: Path, slides: Path, output: Path, how: Cutting, say: Say = print) -> Counter[str]:
    """Write `plain/CLASS`, `masked/CLASS` and `cutouts.csv` in the new folder `output`. Returns each class's count."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise PlankwatchError(f"{output} exists. Choose another name, or remove it.")
    annotations = sorted(read_report(report, how.annotator, say), key=lambda annotation: annotation.slide)
    paths = _find_slides(slides, {annotation.slide for annotation in annotations})
    folders = _folder_names({annotation.label for annotation in annotations})
    counts: Counter[str] = Counter()
    rough = 0
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch:
        (draft := Path(scratch, "draft")).mkdir()
        with (draft / "cutouts.csv").open("w", newline="", encoding="utf-8") as file:
            write_row = csv_writer(file, ["path", "label", "slide", "annotation_id", *Box._fields, "refined"])
            for name, own in groupby(annotations, lambda annotation: annotation.slide):
                slide = Slide(paths[name])
                for annotation in tracked(list(own), name):
                    try:
                        box, pictures, refined = _cut(slide, annotation, how)
                    except UnusableImageError as error:
                        say(f"Left out annotation {annotation.number} on {name}: {error}.")
                        continue
                    relative = f"{folders[annotation.label]}/{annotation.number}.png"
                    for version, pixels in zip(VERSIONS, pictures, strict=True):
                        (path := draft / version / relative).parent.mkdir(parents=True, exist_ok=True)
                        Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(path)
                    write_row([f"plain/{relative}", annotation.label, name, annotation.number, *box, refined])
                    counts[annotation.label] += 1
                    rough += how.refine and not refined
        if not counts:
            raise PlankwatchError(f"No annotation in {report} could be cut out.")
        draft.replace(output)
    if rough:
        say(f"Nothing stood out inside {rough:,} outlines, so they are used as drawn. See `refined` in cutouts.csv.")
    return counts


def _cut(slide: Slide, annotation: Annotation, how: Cutting) -> tuple[Box, Sequence[NDArray[np.uint8]], bool]:
    """The cut-out's place, its plain and masked pixels, and whether its outline was refined."""
    corners = outlines.corners_of(annotation.shape, annotation.points, how.radius_px)
    if np.prod(np.ptp(corners, axis=0) + 2 * how.margin_px) > LARGEST_CUTOUT_PIXELS:
        raise UnusableImageError(f"it is larger than the limit of {LARGEST_CUTOUT_PIXELS:,} pixels")
    around = slide.box_around(corners, how.margin_px + _SURROUNDINGS_PX)
    if not min(around[2:]) or not (drawn := outlines.fill(corners - around[:2], around[2:])).any():
        raise UnusableImageError("it lies outside the slide")
    pixels = slide.read(around)
    refined = outlines.refine(pixels, drawn) if how.refine else None
    inside = drawn if refined is None else refined
    box = slide.box_around(np.argwhere(inside)[:, ::-1] + np.array(around[:2], float), how.margin_px)
    left, top = box.left - around.left, box.top - around.top
    window = np.s_[top : top + box.height, left : left + box.width]
    return box, (pixels[window], outlines.mask_background(pixels[window], inside[window])), refined is not None


def _find_slides(folder: Path, names: set[str]) -> dict[str, Path]:
    if not folder.is_dir():
        raise PlankwatchError(f"{folder} is not a folder. Name the one that holds the slides.")
    by_name = defaultdict(list)
    for path in folder.rglob("*"):
        by_name[tidy(path.name)].append(path)
    found = {}
    for name in sorted(names):
        paths = by_name[PureWindowsPath(name).name]
        paths = [path for path in paths if path == folder / name] or paths
        if len(paths) != 1:
            raise PlankwatchError(f"{folder} holds {len(paths) or 'no'} files named {name}, a slide in the report.")
        found[name] = paths[0]
    return found


def _folder_names(labels: set[str]) -> dict[str, str]:
    """Names that every file system takes, and keeps apart."""
    folders: dict[str, str] = {}
    for label in sorted(labels):
        folder = re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.', "_", label)[:100].rstrip(". ") or "_"
        if twin := next((other for other, name in folders.items() if name.casefold() == folder.casefold()), None):
            raise PlankwatchError(f"The labels {twin!r} and {label!r} would share one folder. Rename one in BIIGLE.")
        folders[label] = folder
    return folders
