"""The bridge page."""
