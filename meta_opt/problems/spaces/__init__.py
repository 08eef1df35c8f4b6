"""What may vary, and how a point of a search becomes a design."""
