"""Named queries, several cruises, and the manual's examples."""

import json
import re
import shutil
from pathlib import Path
from typing import get_args

import duckdb
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from plankwatch.cruise import Cruise
from plankwatch.errors import PlankwatchError
from plankwatch.options import NamedQuery
from rig import DOUBTFUL_COPEPOD, at, plankwatch, put, put_roi

MANUAL = (Path(__file__).parents[2] / "docs" / "ashore.md").read_text()


@pytest.mark.parametrize("name", ["profile", "rare"])
def test_large_tows_one_at_a_time_give_what_small_ones_do_together(cruise, monkeypatch, name):
    with Cruise(cruise.db) as stored:
        together = stored.table(name, labels=["diatom"])
        monkeypatch.setattr("plankwatch.cruise._SMALL_TOW_ROIS", 0)
        assert len(together) > 1
        assert_frame_equal(stored.table(name, labels=["diatom"]), together)


def test_named_queries_give_what_the_views_do(cruise):
    put(cruise.hour / "roi.4500000009.tif", b"junk")
    cruise.run_once()
    with Cruise(cruise.db) as stored:
        for name, view in (
            ("profile", "profile"),
            ("series", "abundance"),
            ("transect", "transect"),
            ("sizes", "sizes"),
        ):
            found = stored.table(name, "vpr1", ["diatom"])
            plain = stored.query(f"FROM {view} WHERE tow = ? AND label = 'diatom'", ["vpr1"])
            assert found["count"].sum() == 20
            assert sorted(found.per_m3) == pytest.approx(sorted(plain.per_m3))
        assert stored.table("totals", "vpr1", "diatom", until=at(60))["count"].tolist() == [10]
        rare = stored.table("rare", "vpr1", ["diatom"])
        assert rare.label.tolist() == ["diatom"] * 20 + ["copepod"] * 20
        assert stored.table("health", "vpr1")[["kind", "amount"]].values.tolist() == [["rejected files", 1]]
        with pytest.raises(PlankwatchError, match="Choose from"):
            stored.table("profiles")


@pytest.mark.parametrize("count", [0, 1, 2])
def test_every_named_query_works_on_a_few_rois(ship, count):
    for second in range(count):
        put_roi(ship.tow, at(second), DOUBTFUL_COPEPOD)
    ship.run_once()
    with Cruise(ship.db) as stored:
        tables = {name: stored.table(name) for name in get_args(NamedQuery)}
    assert tables["tows"].n.sum() == tables["totals"]["count"].sum() == len(tables["rare"]) == count


def test_query_writes_each_format_and_overwrites_nothing(cruise, tmp_path):
    for ending, read in (("csv", pd.read_csv), ("json", pd.read_json), ("parquet", pd.read_parquet)):
        plankwatch(
            "query", "series", "--db", cruise.db, "--tow", "vpr1", "--output", output := tmp_path / f"out.{ending}"
        )
        assert read(output)["count"].sum() == 120
    assert "exists" in plankwatch("query", "tows", "--db", cruise.db, "--output", output, expect=1).stderr


def test_several_cruises_are_queried_together_and_stay_read_only(cruise, tmp_path):
    other = shutil.copy(cruise.db, tmp_path / "o'ther.duckdb")
    both = ["--db", cruise.db, "--db", other, "--format", "json"]
    done = plankwatch("query", "SELECT cruise, sum(count) AS n FROM profile GROUP BY ALL ORDER BY ALL", *both)
    assert json.loads(done.stdout) == [{"cruise": "cruise", "n": 240}, {"cruise": "o'ther", "n": 240}]
    with Cruise(cruise.db, other) as stored:
        assert stored.table("tows").cruise.tolist() == ["cruise", "cruise", "o'ther", "o'ther"]
        for sql in ("DELETE FROM cruise_0.results", f"COPY rois TO '{tmp_path}/out.csv'"):
            with pytest.raises(PlankwatchError, match="query failed"):
                stored.query(sql)


def test_the_manuals_examples_run(cruise, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    [shell], [python] = (re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL) for language in ("sql", "python"))
    with duckdb.connect("cruise.duckdb", read_only=True) as plain:
        statements = plain.extract_statements(shell)
        assert len(statements) >= 3
        assert all(plain.execute(statement).fetchall() for statement in statements)
    exec(python, {})
    assert "copepod" in capsys.readouterr().out
    assert (tmp_path / "profile.png").exists()
