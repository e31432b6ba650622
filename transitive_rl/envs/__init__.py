"""OGBench simulators in worker processes. Nothing here imports JAX."""
