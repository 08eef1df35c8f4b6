"""Curved sheets, by an RWG moment method. `sheet.SheetSolver` is the way in.

Time dependence is e^{+jwt}. Inside this package lengths are in wavelengths, so k = 2 pi, and the
matrix is in units of j k eta0 / (4 pi), so that its kernel is g = e^{-jkR} / R.
"""
