"""OGBench: its tasks, simulators and data collectors, and what is known about their physics."""
