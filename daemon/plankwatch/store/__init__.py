"""The DuckDB file: the only record of what has been classified."""
