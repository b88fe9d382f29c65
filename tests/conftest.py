import os
import tarfile
from dataclasses import dataclass
from pathlib import Path

import hypothesis
import pytest

import rig
from plankwatch.cli.tuning import tune_any_command
from plankwatch.run.daemon import Daemon

tune_any_command()

_UNTIMED = {"deadline": None, "database": None, "suppress_health_check": list(hypothesis.HealthCheck)}
hypothesis.settings.register_profile("long", max_examples=20_000, **_UNTIMED)  # pytest --hypothesis-profile long
hypothesis.settings.register_profile("seeded", max_examples=200, derandomize=True, **_UNTIMED)
hypothesis.settings.load_profile("seeded")


@dataclass
class Ship:
    """A cruise folder, a model and a database."""

    rois: Path
    model: Path
    db: Path

    @property
    def tow(self):
        return self.rois / "vpr1"

    @property
    def hour(self):
        return self.tow / "d160" / "h12"

    def config(self, **settings):
        quick = {"rois": self.rois, "model": self.model, "db": self.db, "files": {"settle_s": 0.1, "give_up_s": 0.2}}
        return rig.config_for(**quick | settings)

    def run_once(self, **settings):
        with Daemon(self.config(**settings), once=True) as daemon:
            return daemon.run()

    def running(self, **settings):
        return rig.running(self.config(**{"publish": "tcp://127.0.0.1:*"} | settings))

    def rows(self, sql):
        return rig.rows(self.db, sql)


@pytest.fixture
def ship(tmp_path):
    rois = tmp_path / "CRUISE1" / "rois"
    rois.mkdir(parents=True)
    return Ship(rois, rig.write_model(tmp_path / "colours.onnx"), tmp_path / "cruise.duckdb")


@pytest.fixture(scope="session")
def real_files():
    if not (folder := os.environ.get("PLANKWATCH_TEST_DATA")):
        pytest.skip("PLANKWATCH_TEST_DATA does not name a folder with the real images and logs.")
    return Path(folder)


@pytest.fixture(scope="session")
def real_data(real_files, tmp_path_factory):
    """A function that unpacks one of the public archives, once, and returns the folder that it is in."""
    folders = {}

    def unpack(name):
        if name not in folders:
            folders[name] = tmp_path_factory.mktemp(name)
            with tarfile.open(real_files / f"{name}.tar.xz") as archive:
                archive.extractall(folders[name], filter="data")
        return folders[name]

    return unpack
