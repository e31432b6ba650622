"""From OGBench files to batches on the device. Only `sampler` and `window` import JAX."""
