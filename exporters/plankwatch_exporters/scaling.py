"""The ways in which networks want their pixel values, each as one affine map of red, green and blue."""

import numpy as np
from numpy.typing import NDArray

from plankwatch.model_options import Scaling

GREY = (0.299, 0.587, 0.114)  # Plonus et al. 2021 print 0.144 for blue, but the weights must add up to 1.
_MEANS_AND_SPREADS = {
    "0..255": (0, 1),
    "0..1": (0, 255),
    "-1..1": (127.5, 127.5),
    "imagenet": (255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])),
    "caffe": (np.array([123.68, 116.779, 103.939]), 1),
}


def colour_map(
    scaling: Scaling, *, grey: bool = False, bgr: bool = False
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The 3×3 matrix and the offset that take pixels of 0 to 255 to `pixels @ matrix + offset`."""
    mean, spread = (np.broadcast_to(np.asarray(part), 3) for part in _MEANS_AND_SPREADS[scaling])
    matrix = (np.outer(GREY, np.ones(3)) if grey else np.eye(3)) / spread
    order = slice(None, None, -1 if bgr or scaling == "caffe" else 1)
    return matrix[:, order].astype(np.float32), (-mean / spread)[order].astype(np.float32)
