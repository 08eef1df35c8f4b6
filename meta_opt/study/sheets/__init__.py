"""Studies of a flexible sheet: its RCS over random shapes, and its extreme shapes."""
