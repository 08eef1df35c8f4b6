"""A whole sweep from the currents at a few of its frequencies."""
