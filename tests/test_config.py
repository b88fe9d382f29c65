import re
from pathlib import Path

import pytest

from plankwatch.config import Config
from plankwatch.config_file import load_config, write_template
from plankwatch.errors import PlankwatchError

REQUIRED = 'rois = "share"\nmodel = "demo"\n'


def load(tmp_path, text, encoding="utf-8", **flags):
    (path := tmp_path / "cruise.toml").write_bytes(text.encode(encoding))
    return load_config(path, flags)


def test_the_template_shows_every_setting_and_each_is_valid(tmp_path):
    write_template(path := tmp_path / "template.toml")
    config = load(tmp_path, re.sub(r"^# (\w+ = )", r"\1", path.read_text(), flags=re.MULTILINE))
    for section in (config, config.files, config.classes, config.shift, config.alerts):
        assert section.model_fields_set == set(type(section).model_fields)
    defaults = Config(rois=Path(), model="demo")
    assert (config.files, config.shift) == (defaults.files, defaults.shift)


def test_the_template_overwrites_nothing(tmp_path):
    (path := tmp_path / "mine.toml").write_text("year = 2019")
    with pytest.raises(PlankwatchError, match="exists"):
        write_template(path)
    assert path.read_text() == "year = 2019"


def test_flags_win_and_paths_are_relative_to_the_file(tmp_path):
    config = load(tmp_path, 'rois = "share"\nmodel = "vpr.onnx"\nyear = 2018\nday_base = 1', year=2019, day_base=None)
    assert (config.year, config.day_base) == (2019, 1)
    assert (config.rois, config.model) == (tmp_path / "share", str(tmp_path / "vpr.onnx"))
    assert config.db == tmp_path / "cruise.duckdb"


def test_logs_are_relative_to_the_file_too(tmp_path):
    config = load(tmp_path, 'navigation = ["udp://:10110", "gps/*.log"]\n[[sensors]]\nsource = "ctd.csv"')
    expected = ["udp://:10110", str(tmp_path / "gps/*.log"), str(tmp_path / "ctd.csv")]
    assert [source.source for _, source in config.log_sources] == expected


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    assert load(tmp_path, REQUIRED.replace("\n", "\r\n"), "utf-8-sig") == load(tmp_path, REQUIRED)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (REQUIRED + "yaer = 2019", "yaer is not a setting. Did you mean year"),
        (REQUIRED + "[shift]\nyear = 2019", "shift.year is not a setting. Did you mean year, above the first"),
        (REQUIRED + "year = 19", "year is 19"),
        (REQUIRED + "day_base = 2", "day_base is 2"),
        (REQUIRED + "frame_volume_ml = 83663", "looks like mm³. Write millilitres: 83.663"),
        (REQUIRED + "frame_volume_ml = 83,663", "not valid TOML.*line 3"),
        (REQUIRED + "frame_volume_ml = nan", "frame_volume_ml is nan"),
        (REQUIRED + "[shift]\nwindow_s = 90", "multiple of step_s"),
        ('navigation = "udp://10110"', "is not a feed"),
        ('sensors = "udp://:5001"', "needs `columns`"),
        ('sensors = [{ source = "a.csv", columns = { depth = 2 } }]', "depth would not be used. Write depth_m"),
        ('navigation = [{ source = "a.csv", colums = {} }]', "Did you mean columns"),
        ("[tows.vpr1]\nframe_volume_ml = 83663", "tows.vpr1.frame_volume_ml: 83663 looks like"),
        ('rois = ""\nmodel = "demo"', "rois is empty"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(PlankwatchError, match=cause):
        load(tmp_path, text)
