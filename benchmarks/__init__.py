"""Speed and memory, alone or side by side with the authors' code: `python -m benchmarks --help`."""
