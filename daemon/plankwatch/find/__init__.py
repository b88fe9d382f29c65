"""Finds the ROIs that the database does not hold yet, fresh ones first."""
