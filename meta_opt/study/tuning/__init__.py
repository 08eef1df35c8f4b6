"""Tuning and ablation of a model's recipe."""
