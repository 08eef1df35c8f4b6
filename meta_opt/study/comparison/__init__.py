"""Comparisons of optimisers, with their statistics, figures and tables."""
