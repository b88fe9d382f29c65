"""Choices about models that the command line needs before it imports anything slow."""

from typing import Literal

# `stretch` fills the square, `pad` keeps the ROI's proportions, and `centre` also never enlarges it.
Fit = Literal["stretch", "pad", "centre"]
Fill = Literal["edge", "median", "black", "white"]
Resampling = Literal["nearest", "bilinear", "bicubic"]
Scaling = Literal["0..255", "0..1", "-1..1", "imagenet", "caffe"]
Precision = Literal["fp32", "fp16", "int8"]
Split = Literal["auto", "day", "cruise", "random"]
