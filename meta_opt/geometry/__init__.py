"""Stacks, patterns, their generators and the fabrication rule."""
