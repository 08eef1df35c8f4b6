"""How many cells a pair has."""

PAIR_CELLS = 2
