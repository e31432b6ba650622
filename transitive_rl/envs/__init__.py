"""Environments: a small protocol, with OGBench and Gymnasium behind it. Nothing here imports JAX."""
