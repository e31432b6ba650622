"""Transitive RL, TD-n and Monte Carlo value learning on OGBench."""
