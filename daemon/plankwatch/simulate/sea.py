"""A made-up sea: coastal water, a front, offshore water, and plankton in layers and patches."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plankwatch.errors import PlankwatchError
from plankwatch.simulate.organisms import draw_organism


class _Habit(NamedTuple):
    coastal_per_m3: float
    offshore_per_m3: float
    layer_depth_m: float
    layer_spread_m: float
    patch_length_m: float


_HABITS = {
    "appendicularian": _Habit(1500, 5000, 25, 14, 130),
    "bubble": _Habit(2500, 2500, 3, 7, 90),
    "chaetognath": _Habit(300, 1800, 38, 15, 210),
    "copepod": _Habit(8000, 12000, 22, 9, 110),
    "diatom_chain": _Habit(7000, 0, 12, 14, 170),
    "marine_snow": _Habit(12000, 5000, 30, 40, 260),
    "medusa": _Habit(300, 2200, 30, 18, 150),
    "noctiluca": _Habit(800, 8000, 12, 15, 100),
    "pluteus": _Habit(4500, 30, 18, 16, 190),
}


@dataclass(frozen=True)
class Sea:
    front_m: float  # along the track

    def per_m3(self, distance_m: float, depth_m: float) -> dict[str, float]:
        offshore = self._offshore_share(distance_m)
        return {
            label: (habit.coastal_per_m3 * (1 - offshore) + habit.offshore_per_m3 * offshore)
            * (0.25 + math.exp(-0.5 * ((depth_m - habit.layer_depth_m) / habit.layer_spread_m) ** 2))
            * (1 + 0.35 * math.sin(2 * math.pi * distance_m / habit.patch_length_m))
            for label, habit in _HABITS.items()
        }

    def temperature_c(self, distance_m: float, depth_m: float) -> float:
        return 11 - (3 + self._offshore_share(distance_m)) * math.tanh((depth_m - 22) / 6)

    def salinity(self, distance_m: float) -> float:
        return 31 + 3 * self._offshore_share(distance_m)

    def _offshore_share(self, distance_m: float) -> float:
        return 0.5 + 0.5 * math.tanh((distance_m - self.front_m) / 8)


def draw_training_set(folder: Path, images: int, seed: int) -> int:
    """Write class folders of about `images` drawings, in the coastal water's proportions. Returns their number."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PlankwatchError(f"{folder} is not an empty folder. Name a new one.")
    rng = np.random.default_rng(seed)
    total = sum(habit.coastal_per_m3 for habit in _HABITS.values())
    counts = {label: math.ceil(images * max(0.03, habit.coastal_per_m3 / total)) for label, habit in _HABITS.items()}
    for label, count in counts.items():
        (folder / label).mkdir(parents=True)
        for number in range(count):
            draw_organism(label, rng).save(folder / label / f"simulated_{number:05}.png", compress_level=1)
    return sum(counts.values())
