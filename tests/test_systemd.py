"""The units, as systemd's own tools see them."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed.")
UNITS = sorted(Path(__file__).parents[1].glob("systemd/*"))


@pytest.fixture
def units(tmp_path):
    """`verify` wants the program to exist, so these name the one under test."""
    for unit in UNITS:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/plankwatch", sys.prefix))
    return tmp_path


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *map(str, arguments)], capture_output=True, text=True)


def test_the_units_verify_and_a_misspelt_one_would_not(units):
    done = analyze("verify", "--recursive-errors=no", *units.iterdir())
    assert (len(UNITS), done.returncode, done.stderr) == (5, 0, "")
    service = units / "plankwatch.service"
    service.write_text(service.read_text().replace("WatchdogSec", "WatchdogSecs"))
    assert analyze("verify", "--recursive-errors=no", service).returncode


@pytest.mark.parametrize("name", ["plankwatch.service", "plankwatch-backup.service"])
def test_the_services_have_an_exposure_under_3(units, name):
    done = analyze("security", "--offline=true", "--threshold=29", units / name)
    assert done.returncode == 0, done.stdout + done.stderr
