"""Studies of whole designs: cells on a given stack, or a stack and its cells."""
