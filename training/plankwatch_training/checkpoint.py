"""The folder in which a run keeps its pictures and its last epoch, so that it can be taken up again."""

import shutil
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from plankwatch.classify.card import Epoch
from plankwatch.errors import PlankwatchError
from plankwatch.files import draft_of

Weights = list[NDArray[np.float32]]
WORK_PER_SAVING = 20  # Large networks on small sets would otherwise spend their time saving.
_SETS_OF_WEIGHTS = ("network", "optimiser", "first", "best")
_CHECKPOINT, _LOCK, PICTURES, FEATURES = "checkpoint.npz", "lock", "pictures", "features"


@dataclass
class State:
    """All that a run has done. `first` and `best` belong to the step that it is in."""

    curves: list[Epoch] = field(default_factory=list)
    network: Weights = field(default_factory=list)
    optimiser: Weights = field(default_factory=list)
    first: Weights = field(default_factory=list)
    best: Weights = field(default_factory=list)


class Checkpoint:
    """`identity` stands for the images and settings: a run goes on only with those that it began with."""

    def __init__(self, folder: Path, identity: str) -> None:
        self._path, self._identity = folder / _CHECKPOINT, identity
        self._due = 0.0

    def load(self) -> State:
        if not self._path.exists():
            return State()
        afresh = f"remove {self._path.parent} to start afresh"
        try:
            with self._path.open("rb") as file, np.load(file) as saved:
                if str(saved["identity"]) != self._identity:
                    raise PlankwatchError(
                        f"An unfinished run for this output had other images or settings. Repeat those, or {afresh}."
                    )
                weights = ([saved[key] for key in saved.files if key.startswith(name)] for name in _SETS_OF_WEIGHTS)
                return State([Epoch.model_validate_json(str(text)) for text in saved["curves"]], *weights)
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise PlankwatchError(f"{self._path} is damaged ({error}), so {afresh}.") from error

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, state: State) -> None:
        started = time.monotonic()
        arrays = {f"{name}{i}": array for name in _SETS_OF_WEIGHTS for i, array in enumerate(getattr(state, name))}
        with draft_of(self._path, overwrite=True) as draft:
            np.savez(draft, identity=self._identity, curves=[e.model_dump_json() for e in state.curves], **arrays)
        self._due = time.monotonic() + WORK_PER_SAVING * (time.monotonic() - started)


@contextmanager
def work_folder(output: Path) -> Iterator[Path]:
    """A folder beside `output`. It outlives the block only if that fails with a checkpoint in it."""
    if output.exists():
        raise PlankwatchError(f"{output} exists. Choose another name, or remove it.")
    folder = output.with_name(f"{output.name}.unfinished")
    if folder.exists() and not (folder / _LOCK).exists() and not (folder / _CHECKPOINT).exists():
        raise PlankwatchError(f"{folder} is in the way of the run's own folder. Rename it, or choose another output.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout as error:
        raise PlankwatchError(f"Another run is training {output}. Wait for it, or choose another output.") from error
    except OSError as error:
        raise PlankwatchError(f"Cannot write {output}: {error.strerror}.") from error
    finished = False
    try:
        with lock:
            yield folder
        finished = True
    finally:
        if finished or not (folder / _CHECKPOINT).exists():
            shutil.rmtree(folder, ignore_errors=True)
