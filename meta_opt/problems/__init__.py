"""Search spaces and objectives, on a surrogate and on the solver."""
