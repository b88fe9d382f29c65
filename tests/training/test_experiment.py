import csv
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from plankwatch.errors import PlankwatchError
from plankwatch_training.experiment.analysis import analyse
from plankwatch_training.experiment.design import Design, plan_runs
from plankwatch_training.experiment.run import run_experiment
from plankwatch_training.recipes import Changes
from rig import COPEPOD, DIATOM, SNOW
from sorted_images import sort_images


def test_the_design_is_that_of_the_papers_table():
    truth, sets = np.arange(1600) % 2, {"A": np.arange(800), "B": np.arange(800, 1600)}
    runs = list(plan_runs(Design(), sets, truth, 0))
    sizes = Counter(
        (r.share, r.trained_on + r.tested_on, len(r.training), len(r.validation), len(r.test)) for r in runs
    )
    assert sizes == {
        **{(1, pair, 480, 120, 200): 4 for pair in ("AA", "BB")},
        **{(1, pair, 640, 160, 800): 3 for pair in ("AB", "BA")},
        **{(0.1, pair, 48, 12, 20): 4 for pair in ("AA", "BB")},
        **{(0.1, pair, 64, 16, 80): 5 for pair in ("AB", "BA")},
    }
    assert sorted(np.concatenate([run.test for run in runs[:4]])) == list(range(800))
    for run in runs:
        assert np.bincount(np.concatenate(run[-3:])).max() == 1
        assert truth[run.test].mean() == truth[run.training].mean() == 0.5


def test_the_analysis_finds_planted_effects_and_agrees_with_scipy():
    cells = product(("vgg", "alex"), (1.0, 0.1), (False, True), "AB", "AB", range(4))
    runs = pd.DataFrame(cells, columns=["recipe", "share", "masked", "trained_on", "tested_on", "repeat"])
    noise = np.random.default_rng(0).normal(0, 0.004, len(runs))
    runs["f1_micro"] = runs["f1_macro"] = 0.9 - 0.1 * (runs.recipe == "alex") - 0.06 * (runs.share < 1) + noise
    analysis = analyse(runs)
    effects = analysis.effects.query("score == 'f1_macro'").set_index("term")["effect"]
    planted = dict.fromkeys(effects.index, 0) | {"baseline": 0.9, "recipe=alex": -0.1, "share=0.1": -0.06}
    assert effects.to_dict() == pytest.approx(planted, abs=0.005)
    assert "share=0.1:masked=False:out_of_set=True" in effects
    assert set(analysis.anova.query("p < 1e-4")["term"]) == {"recipe", "share"}
    assert set(analysis.means["runs"]) == {4}

    two = runs.query("recipe == 'vgg' and share == 1 and trained_on == tested_on")
    expected = stats.f_oneway(two.f1_micro[two.masked], two.f1_micro[~two.masked])
    assert analyse(two).anova.loc[0, ["F", "p"]].tolist() == pytest.approx(list(expected))


def test_an_experiment_runs_whole_and_goes_on_after_an_interruption(tmp_path):
    """The classes differ only once they are masked, and in set B they have changed colours."""
    for seed, (name, colours) in enumerate({"A": (COPEPOD, DIATOM), "B": (DIATOM, COPEPOD)}.items()):
        sort_images(tmp_path / name / "plain", 12, seed, dict.fromkeys("xy", SNOW))
        sort_images(tmp_path / name / "masked", 12, seed, dict(zip("xy", colours, strict=True)))
    design, said = Design(shares=(1.0,), folds=2, replicates=1, least_images=5), []
    changes = Changes(epochs=40, weights="none", side_px=32, copies=1, learning_rate=0.01)

    def interrupt(text):
        if text.startswith("Run 8/"):
            raise KeyboardInterrupt

    def run(say, seed=0):
        return run_experiment([tmp_path / "A", tmp_path / "B"], tmp_path / "out", design, changes, seed, say)

    with pytest.raises(KeyboardInterrupt):
        run(interrupt)
    with pytest.raises(PlankwatchError, match="other images or settings"):
        run(print, seed=1)
    means = run(said.append).means
    assert [text.split()[1] for text in said if text.startswith("Run")] == ["9/12:", "10/12:", "11/12:", "12/12:"]
    assert means[means.masked]["f1_macro"].tolist() == [1, 1, 0, 0]
    assert means[~means.masked]["f1_macro"].max() < 0.8
    anova = list(csv.DictReader((tmp_path / "out" / "anova.csv").read_text().splitlines()))
    assert [row["term"] for row in anova[:4]] == ["masked", "out_of_set", "masked:out_of_set", "Residual"]
