"""Design metasurfaces that reduce radar cross-section, and verify each design by a solver."""

__version__ = "0.7.0"
