import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from plankwatch.errors import PlankwatchError
from plankwatch.read.labelled import Labelled
from plankwatch.read.preprocess import Batch, Preprocessing
from plankwatch_training.augment import augment
from plankwatch_training.dataset import Sources, load_dataset
from plankwatch_training.pictures import find_middle_share
from plankwatch_training.recipes import RECIPES
from plankwatch_training.split import hold_out
from sorted_images import put_noise, sort_images


@pytest.fixture
def load(tmp_path):
    def load(sources, side_px=16):
        how = Preprocessing(side_px=side_px)
        return load_dataset(sources, how, tmp_path / "pictures", np.random.default_rng(0), load.said.append)

    load.said = []
    return load


def test_copies_and_conflicts_are_reported_and_never_cross_the_split(tmp_path, load):
    images = sort_images(tmp_path / "sorted", 20)
    shutil.copytree(images / "copepod", images / "copepod" / "again")
    Image.open(images / "diatom é" / "3.png").save(images / "marine_snow" / "doubt.bmp")
    data = load(Sources(images))
    assert data.counts(data.training).tolist() == [17, 16, 17]
    assert data.counts(data.validation).tolist() == [3, 3, 3]
    assert "3.png (diatom é) and" in load.said[0]
    assert load.said[1].startswith("Left out 20 copies")

    others = sort_images(tmp_path / "others", 2, seed=1)
    shutil.copy(images / "copepod" / "7.png", others / "copepod")
    data = load(Sources(images, others))
    assert (len(data.training), len(data.validation)) == (59, 6)


def test_classes_are_merged_renamed_and_ignored_and_one_image_is_enough(tmp_path, load):
    images = sort_images(tmp_path / "sorted", 10)
    for name in ("larva", "junk"):
        put_noise(images / name / "only.png", (90, 90, len(name)), np.random.default_rng(len(name)))
    data = load(Sources(images, merges={"alive": ["copepod", "diatom é"], "snow": ["marine_snow"]}, ignored=["junk"]))
    assert data.classes == ["alive", "larva", "snow"]
    assert data.counts(data.training).tolist() == [17, 1, 8]
    with pytest.raises(PlankwatchError, match="Did you mean 'larva'"):
        load(Sources(images, ignored=["larvae"]))
    with pytest.raises(PlankwatchError, match="merged twice"):
        load(Sources(images, merges={"a": ["larva"], "b": ["larva"]}))


def test_a_set_is_not_held_in_memory(tmp_path, load):
    images = sort_images(tmp_path / "sorted", 200)
    tracemalloc.start()
    data = load(Sources(images), side_px=200)
    data.pictures.batch(data.training[:32])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.pictures.pixels.nbytes / 4


def split(days, cruises, truth, how="auto"):
    images = [Labelled(Path(), "", str(day), str(cruise)) for day, cruise in zip(days, cruises, strict=True)]
    return hold_out(images, np.array(truth), how, np.random.default_rng(0))


def test_whole_days_are_held_out_and_a_class_of_one_day_stays_in_training():
    days, truth = np.arange(1000) // 50, np.arange(1000) % 4
    truth[:5] = 4
    held_out, how = split(days, [""] * 1000, truth)
    assert how == "3 of 20 days"
    assert held_out.sum() == 150
    assert not set(days[held_out]) & {0, *days[~held_out]}


def test_cruises_are_held_out_where_days_are_unknown_or_when_asked():
    cruises, truth = np.arange(600) // 100, np.arange(600) % 3
    for days, how in (([""] * 600, "auto"), (np.arange(600) // 10, "cruise")):
        held_out, said = split(days, cruises, truth, how)
        assert (said, held_out.sum(), len(set(cruises[held_out]))) == ("1 of 6 cruises", 100, 1)


def test_days_that_each_hold_one_class_cannot_be_split():
    truth = np.arange(300) // 100
    assert split(truth, [""] * 300, truth)[1] == "15% of each class, at random"
    with pytest.raises(PlankwatchError, match="No day can be held out"):
        split(truth, [""] * 300, truth, "day")
    with pytest.raises(PlankwatchError, match="No image's cruise is known"):
        split(truth, [""] * 300, truth, "cruise")


@pytest.mark.parametrize(("background", "ink"), [(0, 200), (235, 90)])
@pytest.mark.parametrize(("margin", "share"), [(25, 0.6), (11, 0.8), (1, 1)])
def test_only_an_empty_margin_is_cut_off(tmp_path, background, ink, margin, share):
    picture = Image.new("L", (100, 100), background)
    ImageDraw.Draw(picture).line((margin, margin, 99 - margin, 99 - margin), ink, 3)
    picture.save(tmp_path / "rod.png")
    assert find_middle_share([Labelled(tmp_path / "rod.png", "", "", "")]) == share


@pytest.mark.parametrize("recipe", ["default", "plonus-cnn"])
def test_augmenting_a_bright_grey_picture_keeps_it_grey_and_its_object_visible(recipe):
    pixels = np.full((200, 48, 48, 3), 240, np.uint8)
    pixels[:, 16:32, 20:28] = 215
    batch = Batch(pixels, np.ones((200, 2), np.float32))
    changed = augment(batch, RECIPES[recipe].augmentation, np.random.default_rng(0))[0]
    assert np.ptp(changed, axis=3).max() < 0.01
    assert np.ptp(changed, axis=(1, 2, 3)).min() > 10
    assert (changed[:, 0, 0] == changed.max(axis=(1, 2))).all()
    assert len(np.unique(changed, axis=0)) == 200
