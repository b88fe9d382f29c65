"""Choices and defaults that the command line needs before it imports anything slow."""

from typing import Literal

Device = Literal["auto", "cuda", "cpu"]
TableFormat = Literal["table", "csv", "json"]
LogFormat = Literal["text", "json"]
NamedQuery = Literal["tows", "totals", "profile", "transect", "series", "sizes", "rare", "shift", "health", "compare"]
ExportFormat = Literal["csv", "parquet", "ecotaxa", "odv", "netcdf", "dwca", "aid", "folders"]
Bins = Literal["rois", "series", "profile", "transect", "totals"]
FILTER_SETS = r"none|F1|P([5-9]\d(\.\d+)?|100)"
FILTERS_HELP = "none, F1 for the best F1, or a precision from P50 to P100."
DEFAULT_DATABASE = "cruise.duckdb"
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
DEFAULT_HTTP = "127.0.0.1:8556"
SILENT_PEER_S = 60  # after which a connection is probed, and dropped if its computer has gone
