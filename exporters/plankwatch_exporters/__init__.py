"""Writes models and results in other tools' formats."""
