"""The whole finite panel, with its rim. `panel.solve_panel` is the way in.

The conventions are those of `periodic.layers`. The origin is the centre of the top surface, and z
points to the lit side.
"""
