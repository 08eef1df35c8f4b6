"""Solving one pattern at four frequencies: the operator, its preconditioner and the iteration."""
