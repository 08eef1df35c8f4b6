"""Solved samples in HDF5, made in resumable chunks."""
