"""Studies of a bent panel: against its radius, over random shapes, and its extreme shapes."""
