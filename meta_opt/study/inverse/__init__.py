"""Inverse design: one cell for each target."""
