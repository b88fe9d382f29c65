"""Makes the reduced sets of docs/figures.md from ZooLake.

Usage: python bench/zoolake_sets.py ZOOLAKE OUTPUT

six/       the six largest classes, with 100 training and 30 validation images each
thousand/  1,000 training images in all, grey and inverted, as a stand-in for a bright-field camera
2018.csv, later.csv
           reports in BIIGLE's form, as two expeditions: each image is a slide with a rectangle around its middle
"""

import csv
import json
import random
import shutil
import sys
from collections import Counter
from pathlib import Path

from PIL import Image, ImageOps

from plankwatch.read.labelled import day_in

PER_EXPEDITION = 60


def main(source, output):
    rng = random.Random(0)
    images = {part: sorted((source / part).rglob("*.jpeg")) for part in ("train", "validation", "test")}
    for paths in images.values():
        rng.shuffle(paths)
    by_size = [name for name, _ in Counter(path.parent.name for path in images["train"]).most_common()]

    def place(name, part, path):
        (folder := output / name / part / path.parent.name).mkdir(parents=True, exist_ok=True)
        return folder / path.name

    for part, count in (("train", 100), ("validation", 30), ("test", None)):
        for name in by_size[:6]:
            for path in [path for path in images[part] if path.parent.name == name][:count]:
                shutil.copyfile(path, place("six", part, path))

    for part, count in (("train", 1000), ("test", None)):
        for path in images[part][:count]:
            ImageOps.invert(Image.open(path).convert("L")).save(place("thousand", part, path).with_suffix(".png"))

    found = {(year, name): [] for year in ("2018", "later") for name in by_size}
    for path in images["train"]:
        found["2018" if day_in(path.name) < "2019" else "later", path.parent.name].append(path)
    both = [name for name in by_size if min(len(found["2018", name]), len(found["later", name])) >= PER_EXPEDITION][:10]
    for year in ("2018", "later"):
        with (output / f"{year}.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["annotation_id", "label_name", "filename", "shape_name", "points"])
            for number, path in enumerate(path for name in both for path in found[year, name][:PER_EXPEDITION]):
                width, height = Image.open(path).size
                corners = ((0.2, 0.2), (0.8, 0.2), (0.8, 0.8), (0.2, 0.8))
                points = [round(value) for x, y in corners for value in (x * width, y * height)]
                writer.writerow([number, path.parent.name, path.name, "Rectangle", json.dumps(points)])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
