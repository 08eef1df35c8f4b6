"""Bent panels, by physical optics with each cell at its own angle of incidence."""
