"""The trained networks that walk the ant and the humanoid, and their trainer. Only `ppo` imports JAX."""
