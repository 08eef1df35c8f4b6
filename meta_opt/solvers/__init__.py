"""Full-wave solvers."""
