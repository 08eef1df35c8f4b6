"""Surrogates of the surface solver: from a flexible sheet's shape to its RCS against angle."""
