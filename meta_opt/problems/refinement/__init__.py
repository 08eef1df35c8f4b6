"""Improving designs on the solver, verifying them, and ranking what was verified."""
