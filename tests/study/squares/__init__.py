"""A kind of study from outside the package. It squares the first few whole numbers."""
