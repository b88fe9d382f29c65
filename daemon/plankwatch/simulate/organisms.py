"""Drawings of plankton as a dark-field camera might see them. Nothing here is real data."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFilter

_CANVAS_PX = 240
_BACKGROUND = (8, 12, 9)


class _Pen:
    """Draws in a square from −1 to 1, turned and bent at random. Brightness runs from 0 to 1."""

    def __init__(self, rng: Generator) -> None:
        self.canvas = Image.new("L", (_CANVAS_PX, _CANVAS_PX))
        self._draw = ImageDraw.Draw(self.canvas)
        self._turn = np.exp(2j * np.pi * rng.random())
        self._bend = rng.normal(0, 0.12)
        self._squash = rng.uniform(0.75, 1.1)

    def line(self, x: ArrayLike, y: ArrayLike, brightness: float, width_px: int = 2) -> None:
        self._draw.line(self._place(x, y), fill=int(255 * brightness), width=width_px, joint="curve")

    def shape(self, x: ArrayLike, y: ArrayLike, fill: float, edge: float) -> None:
        self._draw.polygon(self._place(x, y), fill=int(255 * fill))
        self.line(x, y, edge)

    def oval(self, x: float, y: float, half_x: float, half_y: float, fill: float, edge: float) -> None:
        angles = np.linspace(0, 2 * np.pi, 24)
        self.shape(x + half_x * np.cos(angles), y + half_y * np.sin(angles), fill, edge)

    def _place(self, x: ArrayLike, y: ArrayLike) -> list[float]:
        x, y = np.asarray(x, float), np.asarray(y, float)
        points = (x + 1j * (y * self._squash + self._bend * x**2)) * self._turn * _CANVAS_PX * 0.4
        return list(np.column_stack([points.real, points.imag]).ravel() + _CANVAS_PX / 2)


def _span(start: float, end: float) -> NDArray[np.float64]:
    return np.linspace(start, end, 12)


def _copepod(pen: _Pen, rng: Generator) -> None:
    for side in (-1, 1):
        pen.line(0.42 - rng.uniform(0.1, 0.7) * _span(0, 1) ** 2, side * _span(0, 0.85), 0.6)
        pen.line([-0.7, -0.92], [0, side * 0.1], 0.5)
    pen.line([-0.3, -0.7], [0, 0], 0.7, 7)
    pen.oval(0.08, 0, 0.42, rng.uniform(0.14, 0.2), 0.6, 0.9)
    pen.oval(0.05, 0, 0.24, 0.05, 0.95, 0.8)


def _chaetognath(pen: _Pen, rng: Generator) -> None:
    pen.oval(-0.4, 0, 0.22, 0.11, 0.12, 0.25)
    pen.shape([-0.8, -1, -1, -0.8], [0, 0.08, -0.08, 0], 0.2, 0.4)
    pen.oval(0, 0, 0.92, rng.uniform(0.04, 0.07), 0.3, 0.7)
    pen.oval(0.9, 0, 0.07, 0.06, 0.9, 0.9)


def _appendicularian(pen: _Pen, rng: Generator) -> None:
    along = _span(0, 1)
    pen.line(0.5 - 1.4 * along, rng.uniform(0.1, 0.3) * np.sin(rng.uniform(3, 7) * along), 0.45, 9)
    pen.oval(0.55, 0.08, 0.13, 0.22, 0.85, 1)


def _medusa(pen: _Pen, rng: Generator) -> None:
    rim = rng.uniform(0.45, 0.65)
    for root in np.linspace(-rim, rim, rng.integers(5, 10)):
        pen.line(_span(0.1, -rng.uniform(0.4, 0.9)), root + np.cumsum(rng.normal(0, 0.025, 12)), 0.45)
    angles = _span(-np.pi / 2, np.pi / 2)
    pen.shape(0.1 + 0.7 * np.cos(angles), rim * np.sin(angles), 0.2, 0.7)
    pen.oval(0.42, 0, 0.2, 0.08, 0.8, 0.8)


def _pluteus(pen: _Pen, rng: Generator) -> None:
    for spread in np.linspace(-1, 1, rng.choice((4, 6))) * rng.uniform(0.35, 0.7):
        pen.line([-0.6, rng.uniform(0.5, 0.9)], [0, spread], 0.8, 4)
    pen.shape([-0.75, -0.05, -0.05, -0.75], [0, 0.24, -0.24, 0], 0.55, 0.9)


def _noctiluca(pen: _Pen, rng: Generator) -> None:
    pen.oval(0, 0, 0.7, 0.7, 0.15, 0.6)
    for angle in rng.uniform(0, 2 * np.pi, 7):
        pen.line([0.35, 0.68 * np.cos(angle)], [0, 0.68 * np.sin(angle)], 0.3, 1)
    pen.oval(0.35, 0, 0.14, 0.1, 0.9, 0.7)


def _diatom_chain(pen: _Pen, rng: Generator) -> None:
    cells = rng.integers(5, 13)
    for x in np.linspace(-0.85, 0.85, cells):
        pen.line([x, x], np.array([-1, 1]) * rng.uniform(0.05, 0.25), 0.3, 1)
        pen.oval(x, 0, 0.7 / cells, 0.05, 0.7, 0.9)


def _marine_snow(pen: _Pen, rng: Generator) -> None:
    flakes = np.cumsum(rng.normal(0, (0.13, 0.08), (rng.integers(5, 28), 2)), axis=0)
    for x, y in (flakes - flakes.mean(axis=0)).clip(-0.8, 0.8):
        brightness = rng.uniform(0.2, 0.9)
        pen.shape(x + rng.normal(0, 0.09, 6), y + rng.normal(0, 0.09, 6), brightness, brightness)


def _bubble(pen: _Pen, rng: Generator) -> None:
    pen.oval(0, 0, 0.6, 0.6, 0.04, rng.uniform(0.3, 0.8))
    for side in (-1, 1):
        pen.oval(side * 0.45, 0, 0.07, 0.16, 1, 1)


# How each is drawn, and its usual size in pixels.
ORGANISMS: dict[str, tuple[Callable[[_Pen, Generator], None], int]] = {
    "appendicularian": (_appendicularian, 100),
    "bubble": (_bubble, 70),
    "chaetognath": (_chaetognath, 190),
    "copepod": (_copepod, 100),
    "diatom_chain": (_diatom_chain, 120),
    "marine_snow": (_marine_snow, 100),
    "medusa": (_medusa, 150),
    "noctiluca": (_noctiluca, 75),
    "pluteus": (_pluteus, 80),
}


def draw_organism(label: str, rng: Generator) -> Image.Image:
    """One ROI. Some are far out of focus, so that a classifier has something to be unsure about."""
    draw, usual_px = ORGANISMS[label]
    pen = _Pen(rng)
    draw(pen, rng)
    left, top, right, bottom = pen.canvas.getbbox() or (0, 0, _CANVAS_PX, _CANVAS_PX)
    picture = pen.canvas.crop((left - 16, top - 16, right + 16, bottom + 16))
    scale = usual_px * rng.lognormal(0, 0.25) / _CANVAS_PX
    picture = picture.resize((max(16, round(picture.width * scale)), max(16, round(picture.height * scale))))
    blur_px = rng.uniform(4, 16) if rng.random() < 0.12 else rng.uniform(0.3, 1.6)
    light = np.asarray(picture.filter(ImageFilter.GaussianBlur(blur_px)))[..., None] * rng.uniform(0.4, 1)
    colour = light * rng.uniform((0.8, 0.9, 0.7), 1) + _BACKGROUND + rng.normal(0, 2.5, light.shape)
    return Image.fromarray(colour.clip(0, 255).astype(np.uint8))
