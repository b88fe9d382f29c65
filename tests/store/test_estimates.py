"""The corrected count in the views and the messages. The scores are those of simulated colours."""

import random
import shutil

import duckdb
import numpy as np
import pytest
from scipy import stats

from rig import COPEPOD, DIATOM, DOUBTFUL_COPEPOD, at, plankwatch, put_frames, put_roi, subscriber, tenths, undulating

DERIVED = ("community", "abundance", "profile", "shift", "pictures", "slice_counts")


def derived(ship):
    tables = [ship.rows(f"FROM {view} ORDER BY ALL") for view in DERIVED]
    return [[[round(v, 6) if isinstance(v, float) else v for v in row] for row in table] for table in tables]


def put_diatom_bloom(tow):
    """With a few ROIs that lean to copepod, and one that surely is."""
    put_frames(tow, tenths(0, 240), undulating)
    colours = [DOUBTFUL_COPEPOD if number % 20 == 7 else DIATOM for number in range(399)] + [COPEPOD]
    return [put_roi(tow, at(number * 0.6), colour) for number, colour in enumerate(colours)]


def test_doubtful_rois_follow_the_community_and_a_sure_one_stays(ship):
    put_diatom_bloom(ship.tow)
    with ship.running(frame_volume_ml=100) as daemon, subscriber(daemon.endpoint) as receive:
        counts = receive("counts", lambda m: sum(c["estimate"] or 0 for c in m["classes"]) > 399.5)
        water = receive("concentration", lambda m: m["volume_m3"] and sum(c["count"] for c in m["classes"]) == 400)
    [(count, estimate, low, high)] = ship.rows(
        "SELECT count, estimate, estimate_low, estimate_high FROM community WHERE label = 'copepod'"
    )
    assert count == 21
    assert 1 <= estimate < 3
    assert low <= 1
    assert high >= 21
    assert counts["classes"][0]["estimate"] == estimate
    assert water["classes"][0]["per_m3"] == pytest.approx(water["classes"][0]["estimate"] / water["volume_m3"])
    for view in ("abundance", "profile", "concentration()"):
        totals = ship.rows(f"SELECT sum(estimate), sum(per_m3 * volume_m3) FROM {view} WHERE label = 'copepod'")
        assert totals == [pytest.approx((estimate, estimate))]
        assert ship.rows(f"FROM {view} WHERE NOT per_m3 BETWEEN per_m3_low AND per_m3_high") == []


def test_results_depend_on_capture_time_alone(ship, tmp_path):
    rng = random.Random(0)
    put_frames(staged := tmp_path / "staged", tenths(0, 1500), undulating)
    paths = [put_roi(staged, at(n * 2.5), (rng.randint(90, 140), rng.randint(90, 140), 90)) for n in range(600)]
    rng.shuffle(paths)
    for part in (paths[:200], paths[200:400], list(staged.rglob("*.dat")), paths[400:599], paths[599:]):
        for path in part:
            (target := ship.tow / path.relative_to(staged)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, target)
        ship.run_once(frame_volume_ml=100)
    piecemeal = derived(ship)
    ship.db.unlink()
    ship.run_once(frame_volume_ml=100)
    assert derived(ship) == piecemeal


def test_a_tows_interval_takes_its_legs_as_replicates(ship):
    put_frames(ship.tow, tenths(0, 180), undulating)
    for leg, count in enumerate((5, 80, 10, 60, 0, 25)):
        for index in range(count):
            put_roi(ship.tow, at(30 * leg + 15), index=index)
    ship.run_once(frame_volume_ml=100)
    mine = "WHERE label = 'copepod'"
    counts, volumes = np.array(ship.rows(f"SELECT count, volume_m3 FROM concentration(by_leg := true) {mine}")).T
    mean = counts.sum() / volumes.sum()
    half = stats.t.ppf(0.975, len(counts) - 1) * stats.sem(counts - mean * volumes) / volumes.mean()
    limits = "SELECT per_m3, per_m3_high FROM concentration({}) " + mine
    assert ship.rows(limits.format("")) == [pytest.approx((mean, mean + half), rel=0.005)]
    poisson_high = stats.chi2.ppf(0.975, 362) / 2 / volumes.sum()
    assert ship.rows(limits.format("replicates := false")) == [pytest.approx((mean, poisson_high), rel=0.001)]
    assert mean + half > 1.5 * poisson_high


def test_the_t_quantiles_are_scipys(ship):
    ship.run_once()
    with duckdb.connect(ship.db, read_only=True) as sql:
        degrees, ours = np.array(sql.execute("SELECT range, student_t(range) FROM range(1, 200)").fetchall()).T
    assert ours == pytest.approx(stats.t.ppf(0.975, degrees), rel=0.003)


def test_another_filter_set_applies_to_stored_scores_and_holds(ship):
    put_diatom_bloom(ship.tow)
    ship.run_once()
    before = derived(ship)
    accepted = (
        "SELECT (SELECT sum(accepted) FROM community), (SELECT sum(accepted) FROM profile), discarded_share FROM tows"
    )
    assert ship.rows(accepted) == [(380, 380, pytest.approx(0.05))]
    plankwatch("add", "--db", ship.db, "--filters", "None")
    assert ship.rows(accepted) == [(400, 400, 0)]
    ship.run_once()
    assert ship.rows(accepted) == [(400, 400, 0)]
    assert "model calibrate" in plankwatch("add", "--db", ship.db, "--filters", "P90", expect=1).stderr
    assert "not a filter set" in plankwatch("add", "--db", ship.db, "--filters", "P9", expect=1).stderr
    ship.run_once(filters="P95")
    assert derived(ship) == before
