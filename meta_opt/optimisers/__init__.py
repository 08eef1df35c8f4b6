"""Optimisers behind one ask and tell on arrays."""
