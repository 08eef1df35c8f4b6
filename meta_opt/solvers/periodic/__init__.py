"""Periodic cells, by a spectral-domain moment method. `cell.solve_cells` is the way in."""
