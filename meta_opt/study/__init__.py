"""The study file, the run loop and the store."""
