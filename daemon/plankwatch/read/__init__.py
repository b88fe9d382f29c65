"""Turns files into a model's input."""
