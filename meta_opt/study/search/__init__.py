"""A plain search: one optimiser on named variables, which a user's code evaluates."""
