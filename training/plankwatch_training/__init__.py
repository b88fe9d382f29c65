"""Trains and calibrates models ashore. Needs the `train` extra."""

import os

# TensorFlow reads these once, when it is imported. oneDNN doubles its speed on a CPU.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ["KERAS_BACKEND"] = "tensorflow"
