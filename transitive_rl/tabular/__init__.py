"""Exact, small-scale versions of the same ideas, in NumPy."""
