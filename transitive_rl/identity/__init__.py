"""What makes two runs the same experiment: their settings, their data and their code. Nothing here imports JAX."""
