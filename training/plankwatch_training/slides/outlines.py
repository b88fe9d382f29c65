"""From a drawn shape to the object's own outline, and to a picture without its background."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull
from skimage import filters

Mask = NDArray[np.bool_]
_SLACK_PX = 4  # A hand-drawn outline may cut this far into the object.
_GAP_PX = 3  # Gaps in an object's rim of up to twice this are closed.
_FADE_PX = 6
_LEAST_PART = 0.2  # of the largest part's area


def corners_of(shape: str, points: NDArray[np.float64], radius_px: float) -> NDArray[np.float64]:
    """A polygon as (n, 2) of x and y. A point, or a line along the object, gets `radius_px` around it."""
    angles = np.linspace(0, 2 * np.pi, 72, endpoint=False)[:, None]
    ring = np.hstack([np.cos(angles), np.sin(angles)])
    if shape in ("point", "circle"):
        return np.array(points[:2] + ring * (points[2] if shape == "circle" else radius_px))
    corners = points.reshape(-1, 2)
    if shape == "ellipse":  # Its four points are the ends of its axes, in any order.
        spokes = corners - corners.mean(axis=0)
        across = np.abs(spokes @ spokes[0]).argmin()
        return np.array(corners.mean(axis=0) + ring @ spokes[[0, across]])
    if shape == "linestring" and not _is_closed(corners):
        around = (corners[:, None] + ring * radius_px).reshape(-1, 2)
        return np.array(around[ConvexHull(around).vertices])
    return corners


def fill(corners: NDArray[np.float64], size: tuple[int, int]) -> Mask:
    canvas = Image.new("1", size)
    ImageDraw.Draw(canvas).polygon(corners.round().ravel().tolist(), fill=1, outline=1)
    return np.array(canvas)


def refine(pixels: NDArray[np.uint8], rough: Mask) -> Mask | None:
    """The object inside a rough outline, darker or brighter than around it. None if nothing stands out."""
    grey = filters.gaussian(pixels.mean(axis=2), 1)
    outside = grey[~rough] if not rough.all() else grey
    level = np.median(outside)
    contrast, noise = np.abs(grey - level), 1.4826 * np.median(np.abs(outside - level))
    allowed = _grown(rough, _SLACK_PX)
    threshold = max(filters.threshold_otsu(contrast[allowed]), 6 * noise, 2)
    # A frustule's faint parts count where they join its clear ones.
    found = filters.apply_hysteresis_threshold(contrast * allowed, max(threshold / 2, 3 * noise), threshold)
    if not found.any():
        return None
    closed = ~_grown(~ndimage.binary_fill_holes(_grown(found, _GAP_PX)), _GAP_PX) | found
    parts, _ = ndimage.label(closed)
    areas = np.bincount(parts.ravel(), (closed & rough).ravel())
    # A part that runs on out of the outline is a neighbour, unless it is the largest.
    areas[np.setdiff1d(parts[allowed & _grown(~allowed, 1)], areas.argmax())] = 0
    return np.isin(parts, np.flatnonzero(areas >= _LEAST_PART * areas.max())) if areas.any() else None


def mask_background(pixels: NDArray[np.uint8], inside: Mask) -> NDArray[np.uint8]:
    """Fade from the object's edge into the background's mean."""
    if inside.all():
        return pixels
    distance = np.minimum(ndimage.distance_transform_edt(~inside) / _FADE_PX, 1)[..., None]
    kept = (1 + np.cos(np.pi * distance)) / 2
    masked: NDArray[np.uint8] = (kept * pixels + (1 - kept) * pixels[~inside].mean(axis=0)).round().astype(np.uint8)
    return masked


def _grown(mask: Mask, by_px: int) -> Mask:
    return ndimage.distance_transform_edt(~mask) <= by_px if mask.any() else mask


def _is_closed(line: NDArray[np.float64]) -> bool:
    """Whether a line was drawn around the object, not along it."""
    return bool(np.linalg.norm(line[0] - line[-1]) < np.linalg.norm(np.diff(line, axis=0), axis=1).sum() / 4)
