"""`evaluate` and `fit-law`, on simulated colours."""

import json

import pytest
from PIL import Image

from plankwatch.classify.model import Model
from rig import COPEPOD, DIATOM, DOUBTFUL_COPEPOD, plankwatch, put, tiff


def field_set(folder, copepods, mistaken):
    """Some snow looks just like a diatom."""
    images = [("copepod", COPEPOD)] * copepods + [("diatom", DOUBTFUL_COPEPOD)] * 10 + [("snow", DIATOM)] * mistaken
    for number, (label, colour) in enumerate(images + [("snow", (0, 0, 200))] * (300 - len(images))):
        put(folder / label / f"{number}.tif", tiff(colour))
    return folder


def test_evaluate_gives_the_papers_tables_and_plots(ship, tmp_path):
    command = ["evaluate", field_set(tmp_path / "set", 100, 7), "--model", ship.model]
    tables = json.loads(plankwatch(*command, "--format", "json", "--plots", tmp_path / "filters.png").stdout)
    assert tables["accuracy"] == pytest.approx(283 / 300)
    assert tables["threshold"][0]["observed_t"] == 7
    assert [row["mean_precision"] for row in tables["purity"]] == [pytest.approx(100 / 110), 1]
    assert [row["mean_recall"] for row in tables["top-k"][:2]] == [0.5, 1]
    assert (tables["candidates"][1]["found"], tables["candidates"][1]["to_review"]) == (10, 17)
    with Image.open(tmp_path / "filters.png") as plot:
        assert plot.width > 500
    assert "Table 5" in plankwatch(*command).stdout
    unfiltered = plankwatch(*command, "--filters", "none", "--table", "purity", "--format", "csv").stdout
    assert unfiltered.splitlines()[2].startswith("true,1,1,1,0,7,0.952,0.909,")


def test_a_law_is_fitted_on_field_sets(ship, tmp_path):
    sets = [field_set(tmp_path / str(n), copepods, n) for copepods, n in ((150, 2), (100, 8), (50, 24))]
    command = ["fit-law", "--model", ship.model, "--output", output := tmp_path / "refitted.onnx"]
    assert "3 validated sets" in plankwatch(*command, *sets[:2], expect=1).stderr
    assert "too close" in plankwatch(*command, *[sets[0]] * 3, expect=1).stderr
    rows = [line.split() for line in plankwatch(*command, *sets).stdout.splitlines() if str(tmp_path) in line][:3]
    assert [row[3] for row in rows] == ["2", "8", "24"]
    assert all(float(row[3]) <= float(row[4]) < 3 * float(row[3]) for row in rows)
    assert Model(output, "cpu").card.law.b > 3
