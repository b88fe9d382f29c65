"""The test before sailing."""
