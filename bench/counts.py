"""How right the counts, their intervals, "pure" and the picture alarm are, on images that calibration never saw.

Each set of labelled images is stored as a tow of its own, and the figures are read from the views. ZooLake's images
are real; their times, the communities, the layer and the faults are simulated.
Usage: python bench/counts.py ZOOLAKE_FOLDER [--model MODEL] [--images test] [--days field]
"""

import argparse
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
from PIL import ImageFilter
from scipy.stats import chi2

from plankwatch.autodeck.clock import Dating
from plankwatch.classify.classes import Labels
from plankwatch.classify.evaluation import Evaluation
from plankwatch.classify.model import Model
from plankwatch.config import ShiftSettings
from plankwatch.read.decode import open_picture
from plankwatch.read.folders import list_labelled
from plankwatch.read.preprocess import preprocess, stack
from plankwatch.science.looks import measure_looks
from plankwatch.science.shift import PURE_PRECISION, bray_curtis
from plankwatch.science.slices import TowSettings
from plankwatch.store.database import Database
from plankwatch.store.ledger import Ledger
from plankwatch.store.logbook import Logbook
from plankwatch.store.models import Models
from plankwatch.store.records import Classified, FolderRecord, TowRecord
from plankwatch.store.state import sole_use
from plankwatch.store.survey import Survey
from plankwatch.store.tallies import Tallies
from plankwatch_training.threshold_law import SAMPLE_SIZE, random_shares

COMMUNITIES, ROIS_PER_S = 200, 20
FAULTS = {
    "blurred by 1 px": lambda picture: picture.filter(ImageFilter.GaussianBlur(1)),
    "blurred by 2 px": lambda picture: picture.filter(ImageFilter.GaussianBlur(2)),
    "dimmed to 70%": lambda picture: picture.point(lambda value: value * 0.7),
    "dimmed to 50%": lambda picture: picture.point(lambda value: value * 0.5),
    "dimmed to 5%": lambda picture: picture.point(lambda value: value * 0.05),
}


class Images(NamedTuple):
    scores: np.ndarray
    looks: np.ndarray
    truth: np.ndarray

    def take(self, rows):
        return Images(*(column[rows] for column in self))


def score(folder, model, labels, change=lambda picture: picture):
    labelled, how = list_labelled(folder, labels.names), model.card.preprocessing
    pictures = [preprocess(change(open_picture(path)), how) for path in labelled]
    batch = stack(pictures, how)
    return Images(
        model.score(batch),
        measure_looks(*batch),
        np.array([labels.names.index(name) for name in labelled.values()]),
    )


def community(images, labels, rng, size=SAMPLE_SIZE):
    """Rows drawn with replacement."""
    chances = (
        random_shares(labels.training_counts, images.truth, rng)[images.truth] / np.bincount(images.truth)[images.truth]
    )
    return rng.choice(len(chances), size, p=chances / chances.sum())


def store(path, model, labels, tows):
    """Through the daemon's own ledger and survey. Each tow begins on the hour."""
    with sole_use(path), closing(Database(path)) as database:
        (models := Models(database)).adopt(model, labels, ShiftSettings(), None)
        ledger = Ledger(database, models)
        for number, (name, images) in enumerate(tows.items(), 1):
            ledger.save_tow(TowRecord(number, name, name))
            ledger.save_folder(FolderRecord(number, number, "d000/h00", 0, 0, dating=Dating(2020, 0, 0)), TowSettings())
            rows = np.arange(len(images.scores))
            files = [np.full_like(rows, number), [f"{row:06}" for row in rows], 0 * rows, 0 * rows]
            measures = np.pad(images.looks, [(0, 0), (0, 2)])
            ledger.record(Classified(*files, rows * 1000 // ROIS_PER_S, measures, images.scores), [], {})
        Tallies(ledger, ShiftSettings()).save()
        Survey(database, Logbook(database), models).update()


def compare(sql, tow, images, labels):
    """A row for each label, with the truth and the precision of the accepted ROIs."""
    rows = {row[0]: row[1:] for row in sql.execute(COLUMNS, [tow]).fetchall()}
    table = dict(zip(NAMES, np.array([rows[name] for name in labels.names], float).T, strict=True))
    predicted = labels.of_class[images.scores.argmax(axis=1)]
    accepted = images.scores.max(axis=1) / 65535 >= labels.filters[images.scores.argmax(axis=1)]
    table["right"] = np.bincount(predicted[accepted & (predicted == images.truth)], minlength=len(labels.names))
    return table | {"truth": np.bincount(images.truth, minlength=len(labels.names))}


NAMES = ("count", "accepted", "estimate", "estimate_low", "estimate_high", "pure", "living")
COLUMNS = f"SELECT label, {', '.join(NAMES)} FROM community WHERE tow = ?"


def distances(table):
    return [bray_curtis(table[name], table["truth"]) for name in ("count", "accepted", "estimate")]


def report(title, tables):
    raw, filtered, corrected = np.mean([distances(table) for table in tables], axis=0)
    worst = max(distances(table)[2] - distances(table)[0] for table in tables)
    print(f"\n{title}")
    print(f"  Bray-Curtis from the truth: raw {raw:.3f}, filtered {filtered:.3f}, estimate {corrected:.3f}")
    print(f"  estimate over filtered: {corrected / filtered:.2f}; at worst {worst:+.3f} on the raw count")
    every = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    truth, count = every["truth"], every["count"]
    poisson = np.nan_to_num(chi2.ppf(0.025, 2 * count) / 2), chi2.ppf(0.975, 2 * count + 2) / 2
    for name, (low, high) in (("estimate", (every["estimate_low"], every["estimate_high"])), ("Poisson", poisson)):
        covered = (low <= truth) & (truth <= high)
        interval_score = np.mean(high - low + 40 * np.abs(truth - truth.clip(low, high)))
        shares = f"{covered[truth > 0].mean():.1%} of present and {covered[truth == 0].mean():.1%} of absent classes"
        print(f"  {name} intervals cover {shares}; interval score {interval_score:.1f}")
    marked = [table for table in tables if (table["pure"] == 1).any()]
    precise = sum(np.mean((t["right"] / t["accepted"].clip(1))[t["pure"] == 1]) > PURE_PRECISION for t in marked)
    held = every["accepted"][every["pure"] == 1].sum() / every["accepted"][every["living"] == 1].sum()
    print(f"  pure classes: marked in {len(marked)} of {len(tables)}, over 90% precise in {precise} of those")
    print(f"  they hold {held:.1%} of the accepted living ROIs")


def rare_and_thin(images, labels, rng):
    """Tows with one confident animal among 5,000 others, and with a class that lives only in a 2 m layer.

    The vehicle crosses the layer at 1 m/s once a minute, and there the class makes half of the ROIs.
    """
    tows = {}
    second = np.arange(10 * 60 * ROIS_PER_S) // ROIS_PER_S
    for index, label in enumerate(labels.names):
        own, others = np.flatnonzero(images.truth == index), np.flatnonzero(images.truth != index)
        if len(sure := own[images.scores[own][:, labels.of_class == index].max(axis=1, initial=0) >= 0.99 * 65535]):
            rows = rng.choice(others, SAMPLE_SIZE)
            rows[SAMPLE_SIZE // 2] = rng.choice(sure)
            tows[f"single {label}"] = images.take(rows)
        if labels.living[index] and len(own) >= 20:
            inside = (second % 60 // 2 == 15) & (rng.random(len(second)) < 0.5)
            tows[f"layer {label}"] = images.take(np.where(inside, *(rng.choice(r, len(second)) for r in (own, others))))
    return tows


def report_rare_and_thin(sql, tows, labels):
    within = """SELECT coalesce(sum(estimate) FILTER ({}), 0) FROM slice_labels JOIN tow_folders USING (tow_id)
                WHERE tow = ? AND label = ?"""
    kept, errors = [], {}
    for tow, images in tows.items():
        kind, _, label = tow.partition(" ")
        if kind == "single":
            moment = f"epoch(slice_at)::BIGINT % 3600 = {SAMPLE_SIZE // 2 // ROIS_PER_S}"
            kept.append(sql.execute(within.format(moment), [tow, label]).fetchone()[0])
        elif kind == "layer":
            [found] = sql.execute(within.format("second(slice_at) // 2 = 15"), [tow, label]).fetchone()
            errors[label] = found / np.sum(images.truth == labels.names.index(label)) - 1
    worst = max(errors, key=lambda label: abs(errors[label]))
    print(f"\nA confident single animal, in {len(kept)} classes: its second's estimate is at least {min(kept):.2f}")
    print(f"A 2 m layer, in {len(errors)} classes: the largest error is {errors[worst]:+.1%} ({worst})")


def report_alarms(sql):
    windows = "SELECT changed = 'pictures', picture_fault FROM shift WHERE starts_with(tow, ?)"
    alarms, faults = zip(*sql.execute(windows, ["community"]).fetchall(), strict=True)
    print(f"\nThe picture alarm is up in {np.mean(alarms):.1%} of the communities' windows: {dict(Counter(faults))}")
    for fault in FAULTS:
        first, last = (sql.execute(f"{windows} AND minute(window_end) = ?", [fault, end]).fetchall() for end in (3, 12))
        fired, causes = [sum(bool(row[0]) for row in rows) for rows in (first, last)], Counter(row[1] for row in last)
        print(f"  {fault}: in {fired[0]} of 20 tows after a minute, and {fired[1]} after a window: {dict(causes)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoolake", type=Path)
    parser.add_argument("--model", default="zoolake")
    parser.add_argument("--images", default="test", help="The folder to resample.")
    parser.add_argument("--days", default="field", help="A folder of days, or none.")
    options = parser.parse_args()
    model, rng = Model(options.model, "cpu"), np.random.default_rng(0)
    labels = Labels(model.card.classes)
    pool = score(options.zoolake / options.images, model, labels)
    days = {day.name: score(day, model, labels) for day in sorted(options.zoolake.glob(f"{options.days}/*"))}
    drawn = {f"community {number}": pool.take(community(pool, labels, rng)) for number in range(COMMUNITIES)}
    tows = days | drawn | rare_and_thin(pool, labels, rng)
    for fault, change in FAULTS.items():
        spoilt = score(options.zoolake / options.images, model, labels, change)
        for number in range(20):  # The fault begins after two minutes.
            before, after = np.split(community(pool, labels, rng, 12 * 60 * ROIS_PER_S), [2 * 60 * ROIS_PER_S])
            tows[f"{fault} {number}"] = Images(
                *map(np.concatenate, zip(pool.take(before), spoilt.take(after), strict=True))
            )

    with tempfile.TemporaryDirectory() as folder:
        store(path := Path(folder, "counts.duckdb"), model, labels, tows)
        with duckdb.connect(path, read_only=True) as sql:
            if tables := {day: compare(sql, day, images, labels) for day, images in days.items()}:
                print(f"{'day':12}{'ROIs':>6}{'raw':>8}{'filtered':>10}{'estimate':>10}  pictures")
                for day, table in tables.items():
                    [fault] = sql.execute("SELECT any_value(fault) FROM pictures WHERE tow = ?", [day]).fetchone()
                    print(
                        "{:12}{:6}{:8.3f}{:10.3f}{:10.3f}".format(day, table["truth"].sum(), *distances(table)),
                        "",
                        fault,
                    )
                report(f"The {len(days)} days", list(tables.values()))
            report(f"{COMMUNITIES} communities", [compare(sql, tow, images, labels) for tow, images in drawn.items()])
            report_rare_and_thin(sql, tows, labels)
            report_alarms(sql)

    evaluation = Evaluation(model.card, pool.scores, pool.truth)
    quality, top_3 = evaluation.quality, evaluation.tables()["top-k"][2]
    print(f"\nP95 filters: mean precision {quality.filtered_precision:.1%}, {quality.discarded_share:.1%} discarded")
    print(f"Top-3 mean recall of the living classes: {top_3['mean_recall']:.1%}")


if __name__ == "__main__":
    main()
