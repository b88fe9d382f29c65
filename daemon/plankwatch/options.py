"""Choices and defaults that the command line needs before it imports anything slow."""

from typing import Literal

Device = Literal["auto", "cuda", "cpu"]
TableFormat = Literal["table", "csv", "json"]
LogFormat = Literal["text", "json"]
DEFAULT_DATABASE = "cruise.duckdb"
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
DEFAULT_HTTP = "127.0.0.1:8556"
SILENT_PEER_S = 60  # after which a connection is probed, and dropped if its computer has gone
