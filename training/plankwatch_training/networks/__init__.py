"""Bases that turn pictures into features, and heads that turn features into logits."""
